/* The jobs as they run on a real host. Each is started with a Context. agent/core/jobs.h says when. */
#pragma once

#include "agent/core/jobs.h"
#include "agent/jobs/context.h"

extern const JobOps image_job_ops;
extern const JobOps env_job_ops;
extern const JobOps fitness_job_ops;
extern const JobOps cordon_job_ops;
extern const JobOps drain_job_ops;
extern const JobOps revision_job_ops;
extern const JobOps survey_job_ops;
extern const JobOps uncordon_job_ops;
extern const JobOps prefetch_job_ops;
extern const JobOps prune_job_ops;

extern const JobTable job_table;

/* This one lacks the jobs that need a cluster. */
extern const JobTable job_table_standalone;

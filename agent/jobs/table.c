#include "agent/jobs/table.h"

const JobTable job_table = {
    [JOB_IMAGE] = &image_job_ops,       [JOB_ENV] = &env_job_ops,       [JOB_FITNESS] = &fitness_job_ops,
    [JOB_CORDON] = &cordon_job_ops,     [JOB_DRAIN] = &drain_job_ops,   [JOB_REVISION] = &revision_job_ops,
    [JOB_UNCORDON] = &uncordon_job_ops, [JOB_SURVEY] = &survey_job_ops, [JOB_PREFETCH] = &prefetch_job_ops,
    [JOB_PRUNE] = &prune_job_ops,
};

const JobTable job_table_standalone = {
    [JOB_IMAGE] = &image_job_ops,
    [JOB_ENV] = &env_job_ops,
    [JOB_FITNESS] = &fitness_job_ops,
    [JOB_PRUNE] = &prune_job_ops,
};

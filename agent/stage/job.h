/* What the agent hands to the stage runner, and what it gets back. Both travel as files, so that the runner
 * outlives the agent, and so that users' text and secrets stay out of unit properties.
 *
 * The runner is `nodewright-agent stage JOB-FILE`, the main process of a transient unit. */
#pragma once

#include "common/api/entry.h"
#include "common/api/revision.h"

/* Names a package's folders and markers on the host. */
typedef struct JobIdentity {
    char *copy_root; /* /var/lib/skyhook */
    char *log_root;  /* /var/log/skyhook */
    char *resource;
    char *uid;
    int64_t generation;
    char *package;
    char *version;
} JobIdentity;

DECLARE_CODEC(job_identity, JobIdentity)

typedef LIST(JobIdentity) JobIdentityList;

DECLARE_CODEC(job_identity_list, JobIdentityList)

/* The caller frees each. */
char *job_state_path(const JobIdentity *identity);  /* <copy root>/<resource> */
char *job_logs_path(const JobIdentity *identity);   /* <log root>/<resource> */
char *job_copy_path(const JobIdentity *identity);   /* <state>/<package>-<version>-<uid>-<generation> */
char *job_resource_id(const JobIdentity *identity); /* <resource>-<uid>-<generation>_<package>_<version> */

/* The file is 0600 on a tmpfs, as it holds secret values. The runner removes it once read. */
typedef struct Job {
    JobIdentity identity;
    Stage stage;
    unsigned attempt; /* At this stage, from 1: NODEWRIGHT_ATTEMPT. */
    char *result_path;
    unsigned node_order;
    char *runtime_units; /* The setting. */

    /* For a stage with steps. */
    char *tree;         /* The image's unpacked /skyhook-package. */
    char *artifact;     /* "registry/repository@digest" if the package is an artifact, or NULL. */
    Revision revision;  /* For the package's configMap, and for packages.json. */
    StringMap env;      /* The service variables and the package's `env`, resolved. */
    StringList secrets; /* Values to mask. */
    StringMap node_labels;
    StringMap node_annotations;
    char *pass; /* If set, a step's flag counts only if it was written in this pass. */

    /* If there are any, only the checks of these stages run, and they leave no trace. */
    StageList checks;
    bool before_work; /* They must show that the host needs nothing of those stages. */
    bool keep_copy;   /* The package's folder is in use, so it is filled only if no stage has done that. */

    /* For an interrupt other than a reboot. */
    Interrupt interrupt;
    bool resume; /* Skip the commands that are marked as done. Otherwise the markers are of an older debt. */
} Job;

DECLARE_CODEC(job, Job)

int job_write(const char *path, const Job *job, Error *err);
int job_read(const char *path, Job *ret, Error *err);

typedef enum Outcome {
    OUTCOME_RUNNING, /* Or the runner died. */
    OUTCOME_SUCCEEDED,
    OUTCOME_FAILED,
    OUTCOME_STOPPED,   /* Asked to stop, with steps left and none failed. */
    OUTCOME_CUT_SHORT, /* A step ended, however it ended, while the host was shutting down. */
    OUTCOME_NO_CHECK,  /* The package lacks the checks that the job is for. */
} Outcome;

DECLARE_ENUM(outcome, Outcome)

/* Replaced and synced when the runner starts, before each step and at the end. */
typedef struct JobResult {
    Outcome outcome;
    char *mode;         /* Such as "config-check". With `step`, the one running, or the first that failed. */
    char *step;         /* Its path, or an interrupt's command. NULL outside a step. */
    int exit_code;      /* 128 + n after signal n; -1 if no step ended. */
    char *message;      /* Why it failed: "step x.sh of config-check exited with 143". */
    StringList output;  /* That step's last lines, masked and printable. */
    usec_t duration;    /* Of the whole attempt; 0 until it has ended. */
    bool out_of_memory; /* The kernel has killed one of the stage's processes. systemd may not know. */
    bool refuted;       /* The failure is that of a check which ran to its end and said no. */
    bool skipped;       /* A flag has kept some step from running. */
} JobResult;

DECLARE_CODEC(job_result, JobResult)

int job_result_write(const char *path, const JobResult *result, Error *err);

/* Fails with -ENOENT if the runner never started. */
int job_result_read(const char *path, JobResult *ret, Error *err);

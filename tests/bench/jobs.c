#include "tests/bench/jobs.h"
#include "agent/cluster/values.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* An image is ready at once, and a host is always fit. */
static void *instant_start(void *context, const JobRequest *request) {
    context_notify(context);
    return context;
}

static void instant_cancel(void *job) {
}

static JobState instant_result(const void *job) {
    return (JobState){ .input = { INPUT_READY, DIGEST }, .fitness = { { INPUT_READY }, { INPUT_READY } } };
}

/* The environment is read from the API server as usual, and then not used. */
static void *env_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;

    return values_new(context->link, &(ValuesOptions){ context->changed, context->userdata });
}

static void env_cancel(void *job) {
    values_free(job);
}

static JobState env_result(const void *job) {
    return (JobState){ .input.state = values_state(job)->ready ? INPUT_READY : INPUT_PENDING };
}

static const JobOps instant_ops = { instant_start, instant_cancel, instant_result };
static const JobOps env_ops = { env_start, env_cancel, env_result };

const JobTable bench_job_table = {
    [JOB_IMAGE] = &instant_ops,         [JOB_ENV] = &env_ops,           [JOB_FITNESS] = &instant_ops,
    [JOB_CORDON] = &cordon_job_ops,     [JOB_DRAIN] = &drain_job_ops,   [JOB_REVISION] = &revision_job_ops,
    [JOB_UNCORDON] = &uncordon_job_ops, [JOB_SURVEY] = &survey_job_ops,
};

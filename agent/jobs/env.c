#include <sys/utsname.h>

#include "agent/cluster/values.h"
#include "agent/jobs/env.h"
#include "agent/jobs/table.h"

struct EnvJob {
    const Context *context;
    char *revision;
    Package package;
    Values *values;            /* NULL for work that has no cluster. */
    unsigned unsealer_changes; /* As of the last result. */

    Input input;
    ResolvedEnv resolved;
    OwnNode node;
};

static void env_refuse(EnvJob *env, InputState state, const char *message) {
    env->input.state = state;
    wait_set(&env->input.wait, REASON_VALUE_MISSING, "%s%s",
             state == INPUT_FAILING ? "Cannot prepare the environment of steps: " : "", message);
}

static void env_finish(EnvJob *env, const ClusterValues *values) {
    Error err;

    codec_copy(&own_node_codec, &env->node, &values->node);
    resolved_env_done(&env->resolved);

    /* In a cluster, someone may yet create a missing key. */
    int r = env_resolve(&env->package, values, &env->resolved, &err);
    if (r < 0)
        env_refuse(env, r == -ENOKEY && env->values ? INPUT_FAILING : INPUT_INVALID, err.message);
    else
        env->input.state = INPUT_READY;
}

static void env_combine(EnvJob *env, ClusterValues values) {
    const Context *context = env->context;
    Error err;

    values.namespace = (char *) context->settings->namespace;
    if (package_names_values(&env->package)) {
        const GrantValues *granted = unsealer_values(&context->unsealer, env->revision, &err);
        if (!granted) {
            /* This is no fault of the node or the package, so it has no deadline. */
            env->input.state = INPUT_PENDING;
            wait_set(&env->input.wait, REASON_VALUES_UNSENT, "%s", err.message);
            return;
        }
        if (granted->fault) {
            env_refuse(env, INPUT_FAILING, granted->fault);
            return;
        }

        values.secrets = granted->secrets;
        values.config_maps = granted->config_maps;
    }
    env_finish(env, &values);
}

static void env_on_values(void *userdata) {
    EnvJob *env = userdata;
    const ValuesState *state = values_state(env->values);

    env->unsealer_changes = env->context->unsealer.changes;
    if (state->ready)
        env_combine(env, state->values);
    else {
        env->input.state = INPUT_FAILING;
        codec_copy(&wait_codec, &env->input.wait, &state->wait);
    }
    context_notify(env->context);
}

static void *env_job_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;
    const Subject subject = record_subject(request->record, request->package);
    EnvJob *env = NEW(EnvJob);

    *env = (EnvJob){ context, xstrdup(subject.revision_name) };
    codec_copy(&package_codec, &env->package, subject.package);

    if (request->record->local || !context->link) {
        struct utsname host = {};

        (void) uname(&host);
        env_finish(env, &(ClusterValues){ .node.name = host.nodename });
        context_notify(context);
        return env;
    }

    env->values = values_new(context->link, &(ValuesOptions){ env_on_values, env });
    return env;
}

/* The coordinator seals the values again whenever they change. */
static void env_job_update(void *job, const JobRequest *request) {
    EnvJob *env = job;

    if (!env->values || !values_state(env->values)->ready)
        return;
    if (env->unsealer_changes != env->context->unsealer.changes)
        env_on_values(env);
}

static void env_job_cancel(void *job) {
    EnvJob *env = job;

    values_free(env->values);
    package_done(&env->package);
    resolved_env_done(&env->resolved);
    own_node_done(&env->node);
    wait_done(&env->input.wait);
    free(env->revision);
    free(env);
}

static JobState env_job_result(const void *job) {
    const EnvJob *env = job;

    return (JobState){ .input = env->input };
}

const JobOps env_job_ops = { env_job_start, env_job_cancel, env_job_result, env_job_update };

void env_job_fill_stage(const EnvJob *env, Job *stage) {
    assert(env && env->input.state == INPUT_READY);

    codec_copy(&codec_string_map, &stage->env, &env->resolved.variables);
    codec_copy(&codec_string_list, &stage->secrets, &env->resolved.secrets);
    codec_copy(&codec_string_map, &stage->node_labels, &env->node.labels);
    codec_copy(&codec_string_map, &stage->node_annotations, &env->node.annotations);
}

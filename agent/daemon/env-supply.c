#include <sys/utsname.h>

#include "agent/cluster/values.h"
#include "agent/daemon/env-supply.h"

#define ENV_FRESH (30 * USEC_PER_SEC)

struct EnvSupply {
    const Context *context;
    Package package;
    Values *values;

    SupplyState state;
    Wait wait;
    ResolvedEnv resolved;
    OwnNode node;
    usec_t ready_at;
};

static void env_take(EnvSupply *env, const ClusterValues *values) {
    Error err;

    env->state = env_resolve(&env->package, values, &env->resolved, &err) < 0 ? SUPPLY_INVALID : SUPPLY_READY;
    if (env->state == SUPPLY_INVALID)
        wait_set(&env->wait, FAILURE_VALUES, "%s", err.message);

    codec_copy(&own_node_codec, &env->node, &values->node);
    env->ready_at = clock_now(CLOCK_MONOTONIC);
}

static void env_on_values(void *userdata) {
    EnvSupply *env = userdata;
    const ValuesState *state = values_state(env->values);

    if (state->ready) {
        env_take(env, &state->values);
        env->values = values_free(env->values);
    } else {
        env->state = SUPPLY_FAILING;
        codec_copy(&wait_codec, &env->wait, &state->wait);
    }
    env->context->changed(env->context->userdata);
}

EnvSupply *env_supply_new(const Context *context, const Package *package, bool local) {
    const Settings *settings = context->settings;
    EnvSupply *env = NEW(EnvSupply);

    env->context = context;
    codec_copy(&package_codec, &env->package, package);

    if (local || !context->client) {
        struct utsname host = {};

        (void) uname(&host);
        env_take(env, &(ClusterValues){ .node.name = host.nodename });
        context->changed(context->userdata);
        return env;
    }

    const ValuesOptions options = {
        .node_name = settings->node_name,
        .namespace = settings->namespace,
        .package = package,
        .cache_directory = STATE_DIRECTORY,
        .changed = env_on_values,
        .userdata = env,
    };
    env->values = values_new(context->client, &options);
    return env;
}

EnvSupply *env_supply_free(EnvSupply *env) {
    if (!env)
        return NULL;

    values_free(env->values);
    package_done(&env->package);
    resolved_env_done(&env->resolved);
    own_node_done(&env->node);
    wait_done(&env->wait);
    free(env);
    return NULL;
}

Supply env_supply_state(const EnvSupply *env) {
    return (Supply){ .state = env->state, .wait = env->wait };
}

bool env_supply_is_stale(const EnvSupply *env) {
    return env->state == SUPPLY_READY && clock_now(CLOCK_MONOTONIC) > env->ready_at + ENV_FRESH;
}

void env_supply_fill_job(const EnvSupply *env, Job *job) {
    codec_copy(&codec_string_map, &job->env, &env->resolved.variables);
    codec_copy(&codec_string_list, &job->secrets, &env->resolved.secrets);
    codec_copy(&codec_string_map, &job->node_labels, &env->node.labels);
    codec_copy(&codec_string_map, &job->node_annotations, &env->node.annotations);
}

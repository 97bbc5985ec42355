#include "coordinator/housekeeping/health-rules.h"

/* A label that selects a rule may go with the very GPU that the rule is about. So a node keeps a rule that it
 * has for as long as the policy does. */
#define RULES_SELECT(to, from, former, codec, node)                                        \
    LIST_FOREACH(_rule, from) {                                                            \
        bool _applies = selector_matches(&_rule->nodes, &(node)->object->metadata.labels); \
        LIST_FOREACH(_had, former)                                                         \
            _applies |= codec_identical(&(codec), _had, _rule);                            \
        if (_applies)                                                                      \
            codec_copy(&(codec), LIST_ADD(&(to)), _rule);                                  \
    }

static void rules_update(const Reconcile *reconcile, const NodeInfo *node, const Rollout *rollout,
                         NodeHealthRules *rules) {
    const Cluster *cluster = reconcile->cluster;
    const HealthRules *policy = &cluster->maintenance.spec.health;
    const char *taint = cluster->settings->runtime_taint.key;

    if (cluster->maintenance.fault || !rollout || rollout->resource->fault == SPEC_UNREADABLE)
        return;

    _cleanup_(node_health_rules_done) NodeHealthRules former = TAKE_STRUCT(*rules);
    rules->runtime_taint = streq(taint, API_GROUP) ? NULL : xstrdup(taint);
    rules->rules.timeout = policy->timeout;
    rules->rules.volume_timeout = policy->volume_timeout;
    rules->rules.allocatable = rollout->resource->spec.allocatable ?: policy->allocatable;
    RULES_SELECT(rules->rules.conditions, policy->conditions, former.rules.conditions, condition_rule_codec,
                 node)
    RULES_SELECT(rules->rules.pods, policy->pods, former.rules.pods, pod_rule_codec, node)
}

void health_rules_update(const Reconcile *reconcile, const NodeInfo *node, const Grant *grant,
                         NodeHealthRules *rules) {
    rules_update(reconcile, node, reconcile_find_rollout(reconcile, grant->resource), rules);
}

void soak_rules_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    LIST_FOREACH(rollout, reconcile->rollouts) {
        if (!rollout_target(reconcile, rollout, node)->soaking)
            continue;
        if (node->cached->assignment.status.protocol < AGENT_PROTOCOL)
            break;

        spec->soak = spec->soak ?: NEW(NodeHealthRules);
        rules_update(reconcile, node, rollout, spec->soak);
        return;
    }

    if (spec->soak)
        node_health_rules_done(spec->soak);
    free(TAKE_PTR(spec->soak));
}

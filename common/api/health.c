#include "common/api/health.h"
#include "common/api/label.h"

static const char *const allocatable_rule_names[] = {
    [ALLOCATABLE_UNCHANGED] = "Unchanged",
    [ALLOCATABLE_IGNORE] = "Ignore",
};
const Codec allocatable_rule_codec = CODEC_ENUM(allocatable_rule_names);

static const Field condition_rule_fields[] = {
    FIELD(ConditionRule, type, "type", codec_string, FIELD_REQUIRED),
    FIELD(ConditionRule, status, "status", codec_string, FIELD_REQUIRED),
    FIELD(ConditionRule, nodes, "nodeSelector", selector_codec, 0),
    {},
};
const Codec condition_rule_codec = CODEC_STRUCT(ConditionRule, condition_rule_fields);
static const Codec condition_rules_codec = CODEC_LIST(condition_rule_codec);

static const Field pod_rule_fields[] = {
    FIELD(PodRule, namespace, "namespace", codec_string, FIELD_REQUIRED),
    FIELD(PodRule, pods, "selector", selector_codec, FIELD_REQUIRED),
    FIELD(PodRule, nodes, "nodeSelector", selector_codec, 0),
    {},
};
const Codec pod_rule_codec = CODEC_STRUCT(PodRule, pod_rule_fields);
static const Codec pod_rules_codec = CODEC_LIST(pod_rule_codec);

static const Field rules_fields[] = {
    FIELD(HealthRules, timeout, "timeout", codec_duration, 0),
    FIELD(HealthRules, volume_timeout, "volumeTimeout", codec_duration, 0),
    FIELD(HealthRules, allocatable, "allocatable", allocatable_rule_codec, 0),
    FIELD(HealthRules, conditions, "conditions", condition_rules_codec, 0),
    FIELD(HealthRules, pods, "pods", pod_rules_codec, 0),
    {},
};
const Codec health_rules_codec = CODEC_STRUCT(HealthRules, rules_fields);

static const Field node_rules_fields[] = {
    FIELD(NodeHealthRules, rules, "rules", health_rules_codec, 0),
    FIELD(NodeHealthRules, runtime_taint, "runtimeTaint", codec_string, 0),
    {},
};
const Codec node_health_rules_codec = CODEC_STRUCT(NodeHealthRules, node_rules_fields);

static const Field amount_fields[] = {
    FIELD_KEY(Amount, name),
    FIELD(Amount, count, "", codec_int64, FIELD_ALWAYS),
    {},
};
static const Codec amount_codec = CODEC_STRUCT(Amount, amount_fields);
const Codec amount_list_codec = CODEC_MAP(amount_codec);

static const Field baseline_fields[] = {
    FIELD(HealthBaseline, is_new, "new", codec_bool, 0),
    FIELD(HealthBaseline, resources, "resources", amount_list_codec, 0),
    FIELD(HealthBaseline, devices, "devices", amount_list_codec, 0),
    FIELD(HealthBaseline, taints, "taints", codec_string_list, 0),
    {},
};
const Codec health_baseline_codec = CODEC_STRUCT(HealthBaseline, baseline_fields);

static int timeout_validate(const char *field, usec_t timeout, Error *err) {
    if (timeout > HEALTH_TIMEOUT_MAX || (timeout > 0 && timeout < USEC_PER_SEC))
        return error_set(err, -EBADMSG, "spec.health.%s: must be from 1s to %s", field,
                         duration_format(HEALTH_TIMEOUT_MAX).text);
    return 0;
}

static int condition_rule_validate(const ConditionRule *rule, Error *err) {
    if (isempty(rule->type))
        return error_set(err, -EBADMSG, "type: is empty");
    if (!streq(rule->status, "True") && !streq(rule->status, "False"))
        return error_set(err, -EBADMSG, "status: must be \"True\" or \"False\"");
    return selector_validate("nodeSelector", &rule->nodes, err);
}

static int pod_rule_validate(const PodRule *rule, Error *err) {
    if (!dns_name_is_valid(rule->namespace))
        return error_set(err, -EBADMSG, "namespace: is not the name of a namespace");
    if (selector_is_empty(&rule->pods))
        return error_set(err, -EBADMSG, "selector: is empty; name the labels of the pods to wait for");
    if (selector_validate("selector", &rule->pods, err) < 0)
        return -EBADMSG;
    return selector_validate("nodeSelector", &rule->nodes, err);
}

int health_rules_validate(const HealthRules *rules, Error *err) {
    Error fault;

    if (timeout_validate("timeout", rules->timeout, err) < 0 ||
        timeout_validate("volumeTimeout", rules->volume_timeout, err) < 0)
        return -EBADMSG;
    if (MAX(rules->conditions.n, rules->pods.n) > HEALTH_ITEMS_MAX)
        return error_set(err, -EBADMSG, "spec.health.%s: has more than %d items",
                         rules->pods.n > HEALTH_ITEMS_MAX ? "pods" : "conditions", HEALTH_ITEMS_MAX);

    LIST_FOREACH(rule, rules->conditions)
        if (condition_rule_validate(rule, &fault) < 0)
            return error_set(err, -EBADMSG, "spec.health.conditions[%td].%s", rule - rules->conditions.items,
                             fault.message);
    LIST_FOREACH(rule, rules->pods)
        if (pod_rule_validate(rule, &fault) < 0)
            return error_set(err, -EBADMSG, "spec.health.pods[%td].%s", rule - rules->pods.items,
                             fault.message);
    return 0;
}

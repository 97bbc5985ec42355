#include "common/api/maintenance.h"
#include "common/plan/health.h"
#include "tests/unit/test.h"

#define GPUS(n) "'allocatable':{'nvidia.com/gpu':'" #n "','memory':'" #n "Gi'}"
#define TAINT(key, effect) "'taints':[{'key':'" key "','effect':'" effect "'}]"
#define SLICE(generation, devices)                                                    \
    "{'spec':{'driver':'gpu.nvidia.com','pool':{'name':'n','generation':" #generation \
    "},'devices':[" devices "]}}"
#define POD(ready, started, more)                                                                     \
    "{'metadata':{'namespace':'gpu','name':'v','labels':{'app':'validator'}" more "},'status':{"      \
    "'conditions':[{'type':'Ready','status':'" ready "'}],'containerStatuses':[{'state':{'running':{" \
    "'startedAt':'1970-01-01T" started ":00Z'}}}]}}"
#define WANTS_POD "'pods':[{'namespace':'gpu','selector':{'matchLabels':{'app':'validator'}}}]"
#define WANTS_CONDITION "'conditions':[{'type':'GpuMemWatch','status':'False'}]"
#define NEW_NODE TAINT(API_GROUP, "NoSchedule")

/* What they point to lives until the next call. */
static HealthFacts facts_from(const char *members) {
    static struct {
        TaintList taints;
        StringMap allocatable;
        ConditionList conditions;
        DeviceSliceList slices;
        PodArray pods;
    } kept[2];
    static unsigned calls;
    __auto_type node = &kept[calls++ % 2];
    const json_t *json = test_json("{%s}", members), *item;
    size_t i;

    (void) codec_decode(&taint_list_codec, json_at(json, "taints"), &node->taints, NULL);
    (void) codec_decode(&codec_string_map, json_at(json, "allocatable"), &node->allocatable, NULL);
    (void) codec_decode(&condition_list_codec, json_at(json, "conditions"), &node->conditions, NULL);
    json_array_foreach(json_at(json, "slices"), i, item)
        device_slice_from_json(item, LIST_ADD(&node->slices));
    json_array_foreach(json_at(json, "pods"), i, item)
        pod_from_json(item, LIST_ADD(&node->pods));

    return (HealthFacts){
        .ready = !json_at(json, "unready"),
        .boot_id = json_string_at(json, "boot") ?: "now",
        .quarantined = json_at(json, "quarantined"),
        .accepted = json_at(json, "accepted"),
        .taints = &node->taints,
        .allocatable = &node->allocatable,
        .conditions = &node->conditions,
        .slices = &node->slices,
        .pods = &node->pods,
    };
}

static const struct {
    const char *rules, *before, *after, *faults;
} verdicts[] = {
    { "", GPUS(8), GPUS(8), NULL },
    { "", GPUS(8), GPUS(9), NULL },
    { "", GPUS(8), GPUS(7), "it has 7 of 8 nvidia.com/gpu" },
    { "", GPUS(8), "", "it has 0 of 8 nvidia.com/gpu" },
    { "", "'allocatable':{'rdma/a':'1k'}", "'allocatable':{'rdma/a':'999'}", "it has 999 of 1000 rdma/a" },
    { "", "'allocatable':{'hugepages-2Mi':'2Gi','kubernetes.io/batch':'1'}", "", NULL },
    { "'allocatable':'Ignore'", GPUS(8) ",'slices':[" SLICE(1, "{}") "]", GPUS(7), NULL },
    { "", GPUS(8) "," NEW_NODE, GPUS(7), NULL },

    { "", GPUS(8), GPUS(8) ",'boot':'before'", "its kubelet has not reported in this boot" },
    { "", "", "'unready':1", "it is not Ready" },
    { "", "", "'quarantined':1", "NVSentinel has quarantined it" },

    { "", "'slices':[" SLICE(1, "{},{}") "]", "'slices':[" SLICE(1, "{}") "," SLICE(1, "{}") "]", NULL },
    { "", "'slices':[" SLICE(1, "{},{}") "]", "'slices':[" SLICE(1, "{},{}") "," SLICE(2, "{}") "]",
      "it has 1 of 2 devices of gpu.nvidia.com" },

    { "", "", TAINT("bad", "NoExecute"), "it has the new taint bad:NoExecute" },
    { "", TAINT("bad", "NoSchedule"), TAINT("bad", "NoSchedule"), NULL },
    { "", TAINT("bad", "NoSchedule"), TAINT("bad", "NoExecute"), "it has the new taint bad:NoExecute" },
    { "", "", TAINT("bad", "PreferNoSchedule"), NULL },
    { "", "", TAINT("node.kubernetes.io/unschedulable", "NoSchedule"), NULL },
    { "", GPUS(8), GPUS(7) "," NEW_NODE, "it has 7 of 8 nvidia.com/gpu" },
    { "", "", TAINT("a\\u001b", "NoSchedule"), "it has the new taint a\\x1b:NoSchedule" },

    { WANTS_CONDITION, "", "'conditions':[{'type':'GpuMemWatch','status':'False'}]", NULL },
    { WANTS_CONDITION, "", "", "it has no condition GpuMemWatch" },
    { WANTS_CONDITION, NEW_NODE, "", NULL },
    { WANTS_CONDITION, NEW_NODE, "'conditions':[{'type':'GpuMemWatch','status':'True'}]",
      "its condition GpuMemWatch is True" },

    { WANTS_POD, "", "'pods':[" POD("True", "02:00", "") "]", NULL },
    { WANTS_POD, "", "'pods':[" POD("False", "02:00", "") "]", "the pod gpu/v is not Ready" },
    { WANTS_POD, "", "'pods':[" POD("True", "00:30", "") "]", "the pod gpu/v has not started in this boot" },
    { WANTS_POD, "", "'pods':[" POD("True", "02:00", ",'deletionTimestamp':'x'") "]",
      "it has no pod in gpu that matches {\"matchLabels\":{\"app\":\"validator\"}}" },
    { WANTS_POD, NEW_NODE, "", NULL },

    { WANTS_POD, GPUS(8), "'accepted':1," TAINT("bad", "NoSchedule"), NULL },
    { "", "", "'accepted':1,'quarantined':1,'unready':1", "NVSentinel has quarantined it; it is not Ready" },
};

TEST_EACH(a_node_is_compared_with_its_baseline_and_the_rules, verdicts) {
    _cleanup_(node_health_rules_done) NodeHealthRules rules = {};
    const HealthFacts before = facts_from(verdicts[_i].before), after = facts_from(verdicts[_i].after);
    Error err;

    assert_ok(codec_decode(&health_rules_codec, test_json("{%s}", verdicts[_i].rules), &rules.rules, &err));
    _cleanup_(health_baseline_done) HealthBaseline baseline = health_baseline_take(&before, &rules);
    _cleanup_free_ char *faults =
        health_find_faults(&after, &(HealthStandard){ &rules, &baseline, "now", USEC_PER_HOUR });
    ck_assert_pstr_eq(faults, verdicts[_i].faults);
}

TEST(a_renamed_runtime_taint_marks_a_new_node) {
    const HealthFacts facts = facts_from(GPUS(8) "," TAINT("example.com/new", "NoSchedule"));
    _cleanup_(health_baseline_done) HealthBaseline baseline =
        health_baseline_take(&facts, &(NodeHealthRules){ .runtime_taint = (char *) "example.com/new" });

    ck_assert(baseline.is_new && baseline.taints.n == 0 && baseline.resources.n == 0);
}

static const struct {
    const char *health, *fault;
} bad_rules[] = {
    { "'timeout':'25h'", "spec.health.timeout: must be from 1s to 24h" },
    { "'volumeTimeout':'1ms'", "spec.health.volumeTimeout: must be" },
    { "'allocatable':'Fewer'", "spec.health.allocatable" },
    { "'conditions':[{'type':'A','status':'false'}]", "spec.health.conditions[0].status" },
    { "'pods':[{'namespace':'A','selector':{'matchLabels':{'a':'b'}}}]", "spec.health.pods[0].namespace" },
    { "'pods':[{'namespace':'a','selector':{}}]", "spec.health.pods[0].selector: is empty" },
    { "'pods':[{'namespace':'a','selector':{'matchLabels':{'a b':''}}}]", "spec.health.pods[0].selector" },
};

TEST_EACH(a_policy_with_a_bad_rule_names_its_field, bad_rules) {
    _cleanup_(maintenance_policy_done) MaintenancePolicy policy = {};
    Error err;

    assert_ok(maintenance_policy_decode(
        test_json("{'metadata':{'name':'default'},'spec':{'health':{%s}}}", bad_rules[_i].health), &policy,
        &err));
    assert_contains(policy.fault, bad_rules[_i].fault);
}

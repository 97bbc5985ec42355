#include "coordinator/cli/model/blockers.h"
#include "tests/unit/test.h"

#define MANAGED ",'ownerReferences':[{'controller':true,'uid':'set'}]"
#define READY "'phase':'Running','conditions':[{'type':'Ready','status':'True'}]"
#define UNREADY "'phase':'Running'"
#define BUDGET(namespace, spec, status) \
    "{'metadata':{'namespace':'" namespace "','name':'b'},'spec':{" spec "},'status':{" status "}}"
#define WEB "'selector':{'matchLabels':{'app':'web'}}"
#define TIGHT BUDGET("ns", WEB, "")

static const struct {
    const char *spec;
    const char *metadata;
    const char *status;
    const char *budgets;
    Reason reason;
} cases[] = {
    { "", MANAGED, READY, "", REASON_NONE },
    { "", "", READY, "", REASON_UNMANAGED_POD },
    { "'drainConfig':{'force':true}", "", READY, "", REASON_NONE },
    { "'drainConfig':{'deleteEmptyDirData':false}", MANAGED, READY, "", REASON_EMPTY_DIR },
    { "'podNonInterruptLabels':{'matchLabels':{'app':'web'}}", "", READY, TIGHT, REASON_PROTECTED_POD },
    { "", MANAGED, READY, TIGHT, REASON_DISRUPTION_BUDGET },
    { "", MANAGED, READY, BUDGET("ns", "'selector':{}", ""), REASON_DISRUPTION_BUDGET },
    { "", MANAGED, READY, BUDGET("ns", "", ""), REASON_NONE },
    { "", MANAGED, READY, BUDGET("other", WEB, ""), REASON_NONE },
    { "", MANAGED, READY, BUDGET("ns", WEB, "'disruptionsAllowed':1"), REASON_NONE },
    { "", MANAGED, READY, TIGHT "," TIGHT, REASON_EVICTION_REFUSED },
    { "'drainConfig':{'disableEviction':true}", MANAGED, READY, TIGHT, REASON_NONE },
    { "", MANAGED, "'phase':'Pending'", TIGHT, REASON_NONE },
    { "", MANAGED, UNREADY, BUDGET("ns", WEB, "'desiredHealthy':1"), REASON_DISRUPTION_BUDGET },
    { "", MANAGED, UNREADY, BUDGET("ns", WEB, "'desiredHealthy':1,'currentHealthy':1"), REASON_NONE },
    { "", MANAGED, UNREADY, BUDGET("ns", WEB ",'unhealthyPodEvictionPolicy':'AlwaysAllow'", ""),
      REASON_NONE },
};

TEST_EACH(a_pod_on_a_drained_node_is_judged_as_the_agent_and_the_api_server_would, cases) {
    static const char *const nodes[] = { "drained", "undisturbed", "unselected" };
    ForecastGroup groups[] = {
        { .plan = { &(PlanStep){ .drain = true }, 1 }, .nodes = { (char **) &nodes[0], 1 } },
        { .plan = { &(PlanStep){}, 1 }, .nodes = { (char **) &nodes[1], 1 } },
    };
    const Forecast forecast = { .groups = { groups, ELEMENTSOF(groups) } };
    const json_t *budgets = test_json("[%s]", cases[_i].budgets), *budget;
    _cleanup_(workloads_done) Workloads workloads = { .pods_known = true };
    _cleanup_(revision_done) Revision revision = {};
    Error err;
    size_t i;

    assert_ok(codec_decode(&revision_codec, test_json("{%s}", cases[_i].spec), &revision, &err));
    workloads_add_node(&workloads, nodes[0]);
    workloads_add_node(&workloads, nodes[1]);
    ARRAY_FOREACH(node, nodes)
        workloads_add_pod(&workloads,
                          test_json("{'metadata':{'namespace':'ns','name':'p','labels':{'app':'web'}%s},"
                                    "'spec':{'nodeName':'%s','volumes':[{'emptyDir':{}}]},'status':{%s}}",
                                    cases[_i].metadata, *node, cases[_i].status));
    json_array_foreach(budgets, i, budget)
        assert_ok(workloads_add_budget(&workloads, budget, &err));

    _cleanup_(node_blocker_list_done) NodeBlockerList blockers =
        blockers_find(&workloads, &forecast, &revision);
    ck_assert_uint_eq(blockers.n, cases[_i].reason != REASON_NONE);
    LIST_FOREACH(item, blockers) {
        ck_assert_str_eq(item->node, "drained");
        ck_assert_str_eq(item->blocker.reason, reason_name(cases[_i].reason));
    }
}

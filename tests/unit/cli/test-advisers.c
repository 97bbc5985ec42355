/* Checks the plugin's advice against every cause in reasons.def. */
#include "coordinator/cli/model/remedy.h"
#include "tests/unit/test.h"

#define RESOURCE                                                                                    \
    "{'metadata':{'name':'r','uid':'u'},'spec':{'packages':{'tool':{'image':'i','version':'1.0.0'," \
    "'env':[{'name':'A','valueFrom':{'secretKeyRef':{'name':'s','key':'k'}}}]}}}}"
#define NODE "{'metadata':{'name':'n','uid':'v','labels':{'" API_GROUP "/ignore':'true'}}}"

/* Returns the remedy for a node that has every detail which some cause needs. */
static Remedy remedy_of(Reason cause, bool failed) {
    _cleanup_(resource_done) Resource resource = {};
    _cleanup_(node_done) Node node = {};
    char name[] = "tool", message[] = "the Secret \"s\" has no key \"k\"";
    Error err;

    assert_ok(resource_decode(test_json(RESOURCE), KIND_NODEWRIGHT, &resource, &err));
    assert_ok(node_decode(test_json(NODE), &node, &err));

    Blocker blockers[_REASON_MAX];
    for (Reason reason = 0; reason < _REASON_MAX; reason++)
        blockers[reason] = (Blocker){ name, name, (char *) reason_name(reason) };

    NodeView view = {
        .name = "n",
        .node = &node,
        .entries = &(EntryList){ &(Entry){ .name = name, .state = STATE_ERRORING }, 1 },
        .moving = true,
        .failed = failed,
        .cause = cause,
        .message = message,
        .subject = "other",
        .taint = &(Taint){ .key = name },
        .report = &(Report){},
        .progress = &(ResourceReport){},
        .blockers = { blockers, _REASON_MAX },
    };
    const ResourceView whole = { "r", &resource, .cause = cause, .nodes = { &view, 1 } };
    const AdviceContext context = { &whole, &view, "ns", .predecessor = &(Predecessor){} };

    _cleanup_(cause_groups_done) CauseGroupList groups = cause_groups_find(&whole, &view);
    ck_assert_uint_eq(groups.n, 1);
    return remedy_find(&context, groups.items);
}

TEST(every_cause_is_advised_with_its_remedy_from_the_table) {
    for (Reason cause = 0; cause < _REASON_MAX; cause++) {
        if (!reason_is_cause(cause))
            continue;

        _cleanup_(remedy_done) Remedy remedy = remedy_of(cause, false);
        unsigned found = 0;

        LIST_FOREACH(advice, remedy)
            found += streq(advice->text, reason_remedy(cause));
        ck_assert_msg(found == 1, "%s gives its remedy %u times", reason_name(cause), found);
    }
}

TEST(advice_has_commands_if_and_only_if_it_ends_in_a_colon) {
    for (Reason cause = 0; cause < _REASON_MAX; cause++) {
        if (!reason_is_cause(cause))
            continue;

        _cleanup_(remedy_done) Remedy remedy = remedy_of(cause, true);
        LIST_FOREACH(advice, remedy)
            ck_assert_msg(endswith(advice->text, ":") == (advice->commands.n > 0),
                          "%s has %zu commands after \"%s\"", reason_name(cause), advice->commands.n,
                          advice->text);
    }
}

TEST(retry_follows_the_fix_only_if_a_node_has_failed) {
    _cleanup_(remedy_done) Remedy waiting = remedy_of(REASON_PULL_FAILED, false);
    _cleanup_(remedy_done) Remedy failed = remedy_of(REASON_PULL_FAILED, true);

    ck_assert_uint_eq(waiting.n, 1);
    ck_assert_uint_eq(failed.n, 2);
    ck_assert_str_eq(failed.items[1].commands.items[0], "kubectl nodewright retry r");
}

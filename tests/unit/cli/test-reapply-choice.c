/* Which nodes `reapply` asks. */
#include "coordinator/cli/model/reapply.h"
#include "tests/unit/cli/reports.h"

#define NEW_ENV "'env':[{'name':'A','value':'1'}]"

static void start(unsigned nodes) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_finish();
}

static void assert_choice(const char *package, bool forced, const char *expected) {
    _cleanup_(reconcile_done) Reconcile result = world_observe();
    _cleanup_(reapply_done) Reapply reapply = {};
    _cleanup_free_ char *text = NULL;
    Error err;

    if (reapply_begin(&world.cluster, result.rollouts.items, package, forced, &reapply, &err) < 0) {
        ck_assert_str_eq(err.message, expected);
        return;
    }

    LIST_FOREACH(target, result.rollouts.items->targets)
        reapply_add_node(&reapply, target);
    LIST_FOREACH(item, reapply.items)
        string_append(&text, "%s; ", item->refusal ?: item->target->node->name);
    string_append(&text, "%u drained, %u rebooted, %u left out", reapply.drained, reapply.rebooted,
                  reapply.underway);
    ck_assert_str_eq(text, expected);
}

TEST(only_outdated_packages_are_taken_unless_both_node_and_package_are_named) {
    start(2);
    assert_choice(NULL, true, "0 drained, 0 rebooted, 0 left out");
    assert_choice("tool", false, "0 drained, 0 rebooted, 0 left out");
    assert_choice("tool", true, "n000; n001; 2 drained, 2 rebooted, 0 left out");

    node_edit_entry("n000", "{'inputs':null}");
    tool_edit(NEW_ENV);
    assert_choice(NULL, false, "n001; 1 drained, 1 rebooted, 0 left out");

    tool_edit("'interrupt':{'type':'noop'}");
    assert_choice(NULL, false, "n001; 1 drained, 0 rebooted, 0 left out");
}

TEST(a_node_is_not_asked_for_what_it_is_going_to_do_anyway) {
    start(3);
    tool_edit("'configMap':{'a':'1'}");
    assert_choice(NULL, false, "0 drained, 0 rebooted, 3 left out");

    tool_edit(NEW_ENV);
    node_edit_entry("n000", "{'reapplyAsked':true}");
    world_patch(
        SHELF_ASSIGNMENTS, "n001",
        "{'spec':{'requests':[{'number':9,'type':'Reapply','resource':'r','package':'tool','version':'1.0.0'}]}}");
    assert_choice("tool", true, "n002; 1 drained, 1 rebooted, 2 left out");

    tool_edit("'reapplyOn':['Env']");
    assert_choice(NULL, false, "0 drained, 0 rebooted, 3 left out");
}

TEST(what_cannot_be_applied_again_is_refused) {
    start(2);
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'protocol':1}}");
    node_edit_entry("n001", "{'version':'0.9.0'}");
    world_add_node("n002");
    assert_choice(
        "tool", true,
        "its agent is too old to apply a package again; it does not have that version yet; its agent has not reported; 0 drained, 0 rebooted, 0 left out");
    assert_choice("other", true, "r has no package \"other\"");

    tool_edit("'uninstall':{'enabled':true,'apply':true}");
    assert_choice("tool", true, "tool has uninstall.apply, so it cannot be applied");
}

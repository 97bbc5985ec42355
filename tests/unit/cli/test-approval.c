#include "coordinator/cli/model/approval.h"
#include "tests/unit/coordinator/world.h"

#define RING(name, more) \
    "{'name':'" name "','selector':{'matchLabels':{'name':'" name "'}},'budget':{'count':1}" more "}"
#define STEPS                                         \
    "'compartments':[" RING("n000", "") "," RING(     \
        "n001",                                       \
        ",'after':['n000'],'approval':'Manual'") "]," \
                                                 "'default':{'budget':{'count':1},'after':['n001'],'approval':'Manual'}"

static void check_choice(const char *wanted, const char *expected) {
    _cleanup_(fleet_view_done) FleetView view = fleet_explain(&world.cluster, world.now);
    _cleanup_(string_list_done) StringList names = {};
    Error err;

    if (approval_choose(view.resources.items, wanted, &names, &err) < 0) {
        ck_assert_str_eq(err.message, expected);
        return;
    }

    _cleanup_free_ char *text = string_list_join(&names, " ");
    ck_assert_str_eq(text, expected);
}

TEST(one_approval_opens_one_step) {
    world_start(3);
    world_add_policy("p", STEPS);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    world_settle();
    check_choice(
        NULL, "no compartment waits for an approval yet; give --compartment with one of: __default__, n001");
    check_choice("__default__", "__default__");
    check_choice("n000", "");
    check_choice("default", "r has no compartment \"default\"; it has: __default__, n000, n001");

    ck_assert_str_eq(world_finish(), "1");
    check_choice(NULL, "n001");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':{'rollout':{'approvals':{'n001':'%s'}}}}",
                text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision"));
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    check_choice(NULL, "__default__");
}

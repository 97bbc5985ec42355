#include "coordinator/rules.h"
#include "coordinator/status/explain.h"
#include "tests/unit/coordinator/world.h"

TEST(gates_with_a_stronger_effect_are_asked_first) {
    for (const Gate *gate = coordinator_rules.gates; gate[1].check; gate++)
        ck_assert_msg(gate[0].effect >= gate[1].effect, "gate %td is out of order",
                      gate - coordinator_rules.gates);
}

static usec_t opening;

static GateResult gate_first_node_later(const Reconcile *reconcile, const Rollout *rollout,
                                        const Target *target) {
    if (reconcile->now.wall >= opening || !streq(target->node->name, "n000"))
        return (GateResult){};
    return (GateResult){ REASON_EARLIER, "lunch", opening };
}

static const char *admitted(const Reconcile *reconcile) {
    const AdmissionList *admissions = &reconcile->rollouts.items[0].batches.state.admissions;

    ck_assert_uint_eq(admissions->n, 1);
    return admissions->items[0].node;
}

TEST(a_row_and_a_check_are_enough_to_hold_a_node_explain_that_and_wake_for_the_opening) {
    const Gate gates[] = { { gate_first_node_later, GATE_DELAYS }, {} };
    const Rules rules = { gates, coordinator_rules.find_origin, coordinator_rules.take_over };
    _cleanup_(reconcile_done) Reconcile reconcile = { &rules };

    /* These rules have no gate for the pause. */
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r",
                       "'packages':{'tool':{'image':'r/tool','version':'1.0.0'}},"
                       "'interruptionBudget':{'count':1}");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    world_settle();
    opening = world.now.wall + USEC_PER_HOUR;

    ck_assert_uint_eq(reconcile_run(&reconcile, &world.cluster, world.now),
                      world.now.monotonic + USEC_PER_HOUR);
    ck_assert_str_eq(admitted(&reconcile), "n001");

    const Rollout *rollout = &reconcile.rollouts.items[0];
    Explanation explanation = target_explain(&reconcile, rollout, &rollout->targets.items[0]);
    _cleanup_free_ char *text = explanation_text(&explanation);
    ck_assert_str_eq(text, "waiting for the earlier resource lunch until 2027-01-15T09:00:00Z");

    world.now.wall = opening;
    (void) reconcile_run(&reconcile, &world.cluster, world.now);
    ck_assert_str_eq(admitted(&reconcile), "n000");
}

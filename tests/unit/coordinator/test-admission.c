#include "tests/unit/coordinator/world.h"

#define ONE_AT_A_TIME TOOL ",'interruptionBudget':{'count':1}"

static void start(unsigned nodes, const char *spec) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", "%s", spec);
}

static unsigned dice(unsigned *seed, unsigned sides) {
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % sides;
}

static void one_node_ends(unsigned *seed) {
    const StringList *working = world_working();

    if (working->n == 0)
        return;

    const char *node = working->items[dice(seed, (unsigned) working->n)];
    if (streq(text_at(SHELF_ASSIGNMENTS, node, "spec.grant.mode"), "Run"))
        (dice(seed, 5) == 0 ? node_fail : node_succeed_unready)(node);
}

static void something_happens(unsigned *seed) {
    const char *node = node_name(dice(seed, 6));
    unsigned what = dice(seed, 40);

    if (what < 12)
        one_node_ends(seed);
    else if (what < 34 && !isempty(text_at(SHELF_ASSIGNMENTS, node, "status.bootID")))
        node_become_ready(node);
    else if (what == 34)
        world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'configMap':{'k':'%u'}}}}}", *seed);
    else if (what == 35)
        world_reset_batch("r");
    else if (what == 36)
        world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'%s'}}}",
                    dice(seed, 3) ? "false" : "true");
}

/* Each kind of object lags by its own amount, and any write may be lost, as when the coordinator crashes. */
TEST_LOOP(the_budget_holds_through_stale_caches_and_lost_writes, 12) {
    unsigned seed = (unsigned) _i;

    start(6, TOOL ",'interruptionBudget':{'count':2}");
    for (unsigned step = 0; step < 250; step++) {
        for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
            if (step == 0 || dice(&seed, 2) == 0)
                world_refresh(shelf);

        _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
        if (dice(&seed, 2) == 0)
            world_run_agents();
        something_happens(&seed);
        LIST_FOREACH(write, list.writes)
            if (dice(&seed, 4) > 0)
                world_apply(write);
        world.now.monotonic += USEC_PER_SEC / 4;
    }

    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':null}}");
    world_reset_batch("r");
    for (unsigned round = 0; round < 3; round++) {
        for (unsigned i = 0; i < 6; i++)
            node_become_ready(node_name(i));
        world_wait(2 * USEC_PER_SEC);
        world_finish();
    }
    ck_assert_str_eq(status_of("r"), "complete");
    ck_assert_uint_eq(world.most_down, 2);
}

static void refresh_all(void) {
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
        world_refresh(shelf);
}

/* Makes the writes of one decision, on the facts as they are. */
static void decide_once(void) {
    _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);

    LIST_FOREACH(write, list.writes)
        world_apply(write);
}

static void make_youngest(const char *node) {
    world_patch(SHELF_NODES, node, "{'metadata':{'creationTimestamp':'2030-01-01T00:00:00Z'}}");
}

static bool is_admitted(const char *node) {
    return json_object_get(json_at(world_get(SHELF_NODEWRIGHTS, "r"), "status.rollout.admissions"), node);
}

/* Stops where the status names the node and its grant is not written. */
static void run_until_admitted(const char *node) {
    while (!is_admitted(node)) {
        world_run_agents();
        refresh_all();
        decide_once();
    }
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, node, "spec.grant"), "");
}

TEST(a_new_leader_honours_an_admission_whose_grant_was_never_written) {
    start(2, ONE_AT_A_TIME);
    run_until_admitted("n000");

    make_youngest("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(an_admission_that_is_cancelled_cannot_be_used_by_a_late_write) {
    start(2, ONE_AT_A_TIME);
    run_until_admitted("n000");
    world_refresh(SHELF_NODEWRIGHTS);
    char *version = xstrdup(text_at(SHELF_ASSIGNMENTS, "n000", "metadata.resourceVersion"));
    json_t *stale = json_deep_copy(world_get(SHELF_NODEWRIGHTS, "r"));

    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_ne(text_at(SHELF_ASSIGNMENTS, "n000", "metadata.resourceVersion"), version);

    /* A deposed leader that sees everything anew but the status. */
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':null}}}");
    world_refresh(SHELF_NODES);
    ck_assert_int_eq(cluster_put_resource(&world.cluster, KIND_NODEWRIGHT, stale, NULL), 0);
    _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
    LIST_FOREACH(write, list.writes)
        world_apply(write);
    world_run_agents();

    ck_assert_str_eq(world_working_text(), "n001");
    json_decref(stale);
    free(version);
}

TEST(a_leader_that_has_yet_to_see_another_leaders_grant_admits_no_one_beside_it) {
    start(2, ONE_AT_A_TIME);
    run_until_admitted("n000");
    _cleanup_json_ json_t *stale = json_deep_copy(world_get(SHELF_ASSIGNMENTS, "n000"));

    make_youngest("n000");
    world_settle();
    world_annotate("n000", PREFIX "cordon_r", NULL);
    world_refresh(SHELF_NODES);
    ck_assert_int_eq(cluster_put_assignment(&world.cluster, stale, world.now.monotonic, NULL), 0);
    decide_once();

    ck_assert(!is_admitted("n001"));
}

/* Listing again settles the doubt, even if it shows nothing new. */
static void assert_lists_again_once(void) {
    _cleanup_(string_list_done) StringList met = {};

    ck_assert(cluster_may_trail_admissions(&world.cluster, &met));
    ck_assert(!cluster_may_trail_admissions(&world.cluster, &met));
}

TEST(an_admission_of_a_node_that_is_not_in_sight_takes_a_new_list) {
    start(2, ONE_AT_A_TIME);
    run_until_admitted("n000");
    refresh_all();

    cluster_drop_node(&world.cluster, "n000");
    assert_lists_again_once();
}

TEST(an_admission_of_a_namesake_that_is_not_in_sight_takes_a_new_list) {
    start(1, ONE_AT_A_TIME);
    world_finish();
    _cleanup_json_ json_t *old_node = json_deep_copy(world_get(SHELF_NODES, "n000"));
    _cleanup_json_ json_t *old_assignment = json_deep_copy(world_get(SHELF_ASSIGNMENTS, "n000"));

    world_add_node("n000");
    run_until_admitted("n000");
    refresh_all();

    ck_assert_int_ge(cluster_put_node(&world.cluster, old_node, NULL), 0);
    assert_lists_again_once();
    ck_assert_int_eq(cluster_put_assignment(&world.cluster, old_assignment, world.now.monotonic, NULL), 0);
    assert_lists_again_once();
}

TEST(an_admitted_node_that_is_seen_to_be_deleted_takes_no_new_list) {
    _cleanup_(string_list_done) StringList met = {};

    start(2, ONE_AT_A_TIME);
    run_until_admitted("n000");
    refresh_all();
    ck_assert(!cluster_may_trail_admissions(&world.cluster, &met));

    world_delete(SHELF_NODES, "n000");
    refresh_all();
    ck_assert(!cluster_may_trail_admissions(&world.cluster, &met));
}

TEST(a_node_keeps_its_place_while_its_deleted_assignment_is_made_anew) {
    start(2, ONE_AT_A_TIME);
    world_settle();
    world_annotate("n000", PREFIX "cordon_r", NULL);
    string_list_add(&world.absent_agents, "n000");
    world_delete(SHELF_ASSIGNMENTS, "n000");
    world_wait(USEC_PER_HOUR);
    ck_assert_str_eq(world_working_text(), "");

    /* Its agent turns out to have nothing under way. */
    string_list_done(&world.absent_agents);
    world_settle();
    ck_assert_str_eq(world_finish(), "1 1");
    ck_assert(!is_admitted("n000") && !is_admitted("n001"));
}

TEST(a_node_that_only_its_agent_vouches_for_is_listed_before_its_next_grant) {
    start(2, ONE_AT_A_TIME);
    world_settle();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':null}");
    world_patch(SHELF_ASSIGNMENTS, "n000",
                "{'spec':{'places':null,'grant':null},'status':{'finished':true}}");
    refresh_all();
    decide_once();

    ck_assert(is_admitted("n000"));
}

TEST(a_node_that_turns_up_with_a_place_counts_towards_the_open_batch) {
    world_start(2);
    string_list_add(&world.absent_agents, "n001");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':2}");
    world_wait(USEC_PER_MINUTE);

    world_patch(SHELF_ASSIGNMENTS, "n001",
                "{'status':{'nodeUID':'%s','protocol':%d,'finished':true,"
                "'resources':[{'name':'r','holdsPlace':true}]}}",
                text_at(SHELF_NODES, "n001", "metadata.uid"), AGENT_PROTOCOL);
    world_settle();
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.compartmentStatuses.__default__.batch.size"),
                     "2");
}

TEST(the_room_in_a_batch_goes_by_its_stored_size) {
    start(3, TOOL ",'interruptionBudget':{'count':2}");
    world_settle();
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_settle();
    world_reset_batch("r");
    world_wait(USEC_PER_MINUTE);

    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':null}}}");
    world_refresh(SHELF_NODES);
    _cleanup_(write_list_done) WriteList lost = decide_from_scratch(&world.cluster, world.now);
    ck_assert_pstr_eq(shadow_check(&world.shadow, &world.cluster, world.now, &lost), NULL);

    node_succeed("n001");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000 n002");
}

TEST(a_nodewright_takes_over_the_admissions_of_the_skyhook_that_it_replaces) {
    world_start(2);
    world_add_resource(KIND_SKYHOOK, "r", ONE_AT_A_TIME);
    while (!json_at(world_get(SHELF_SKYHOOKS, "r"), "status.rollout.admissions.n000")) {
        world_run_agents();
        refresh_all();
        decide_once();
    }
    world_refresh(SHELF_SKYHOOKS);
    decide_once();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.mode"), "Run");

    /* The watch on the assignments has yet to bring that grant. */
    make_youngest("n000");
    world_add_resource(KIND_NODEWRIGHT, "r", ONE_AT_A_TIME);
    for (unsigned i = 0; i < 4; i++) {
        for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
            if (shelf != SHELF_ASSIGNMENTS)
                world_refresh(shelf);
        decide_once();
    }
    ck_assert(!is_admitted("n001"));
}

TEST(a_place_is_charged_until_the_node_is_ready_in_its_new_boot) {
    start(2, ONE_AT_A_TIME);
    world_settle();
    node_succeed_unready("n000");
    world_settle();

    ck_assert_str_eq(world_working_text(), "");
    ck_assert_str_eq(annotation_of("n000", PREFIX "status_r"), "in_progress");
    ck_assert_str_eq(condition_of("r", "Waiting", "reason"), "WaitingForNodeReady");

    node_become_ready("n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
}

TEST(a_member_that_is_done_stays_complete_when_it_goes_down_later) {
    start(2, TOOL);
    world_settle();
    node_succeed("n000");
    world_settle();
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'bootID':'another'}}");
    world_settle();

    ck_assert_str_eq(annotation_of("n000", PREFIX "status_r"), "complete");
}

TEST(a_node_that_never_becomes_ready_fails) {
    start(2, ONE_AT_A_TIME);
    world_settle();
    node_succeed_unready("n000");
    world_settle();
    world_wait(world.settings.ready_timeout);

    assert_contains(condition_of("r", "BudgetExhausted", "message"),
                    "n000: its work is done, but the Node has not become Ready");
}

TEST(a_node_with_no_agent_waits_and_holds_nobody_up) {
    start(2, ONE_AT_A_TIME);
    string_list_add(&world.absent_agents, "n000");
    world_settle();
    world_wait(5 * USEC_PER_SEC);

    ck_assert_str_eq(world_finish(), "1");
    world_wait(USEC_PER_HOUR);
    ck_assert_str_eq(status_of("r"), "waiting");
    ck_assert_str_eq(condition_of("r", "Waiting", "message"), "n000: waiting for its agent to report.");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant"), "");
}

TEST(an_unanswered_offer_goes_to_another_node_with_its_order) {
    start(2, ONE_AT_A_TIME);
    run_until_admitted("n000");
    string_list_add(&world.absent_agents, "n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "");

    world_wait(world.settings.offer_timeout);
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n001", "spec.grant.order"), "");
    ck_assert_str_eq(batch_state_of("r"), "batch 1, completed 0, failed 0, in a row 0");

    string_list_done(&world.absent_agents);
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(a_reported_place_counts_when_the_status_and_the_spec_have_lost_it) {
    start(2, ONE_AT_A_TIME);
    world_settle();
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'spec':{'places':null}}");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'status':null}");

    ck_assert_str_eq(world_finish(), "1 1");
    ck_assert_uint_eq(world.most_down, 1);
}

TEST(an_edit_goes_first_to_those_that_hold_a_place) {
    start(3, ONE_AT_A_TIME);
    world_settle();
    node_succeed("n000");
    world_settle();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'configMap':{'k':'v'}}}}}");
    world_settle();

    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n001", "spec.grant.revision"),
                     text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision"));
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.configUpdates"), "{'tool':['k']}");
    ck_assert_str_eq(world_finish(), "1 1 1");
    ck_assert_uint_eq(world.most_down, 1);
}

TEST_LOOP(holders_that_are_still_in_service_keep_to_a_lowered_budget, 2) {
    world_start(3);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();
    for (unsigned i = 0; i < 3; i++) {
        world_annotate(node_name(i), PREFIX "cordon_r", NULL);
        if (_i)
            node_fail(node_name(i));
    }
    world_settle();

    world_patch(
        SHELF_NODEWRIGHTS, "r",
        "{'spec':{'interruptionBudget':{'count':1,'percent':null},'packages':{'tool':{'version':'1.0.1'}}}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    assert_contains(condition_of("r", "Waiting", "message"), "n001, n002: more nodes hold a place");
    ck_assert_str_eq(world_finish(), "1 1 1");
    ck_assert_str_eq(status_of("r"), "complete");
}

static void lower_the_budget_and_edit(void) {
    world_patch(
        SHELF_NODEWRIGHTS, "r",
        "{'spec':{'interruptionBudget':{'count':1,'percent':null},'packages':{'tool':{'version':'1.0.1'}}}}");
}

TEST_LOOP(a_holder_that_is_not_ready_uses_up_a_turn_though_it_has_no_cordon_of_ours, 2) {
    const char *unready = node_name((unsigned) _i);

    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();
    for (unsigned i = 0; i < 2; i++) {
        world_annotate(node_name(i), PREFIX "cordon_r", NULL);
        node_fail(node_name(i));
    }
    world_patch(SHELF_NODES, unready, "{'status':{'nodeInfo':{'bootID':'an earlier one'}}}");
    lower_the_budget_and_edit();
    world_settle();
    ck_assert_str_eq(world_working_text(), unready);
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(a_holder_does_not_take_its_turn_while_another_may_still_act_on_its_old_grant) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();
    world_annotate("n000", PREFIX "cordon_r", NULL);
    world_annotate("n001", PREFIX "cordon_r", NULL);
    node_fail("n000");
    string_list_add(&world.absent_agents, "n001");
    lower_the_budget_and_edit();
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");

    string_list_done(&world.absent_agents);
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(a_holder_that_was_uncordoned_by_hand_waits_for_its_turn) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    world_settle();
    node_fail("n000");
    node_fail("n001");
    world_patch(SHELF_NODES, "n000", "{'spec':{'unschedulable':false}}");
    lower_the_budget_and_edit();
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
}

TEST(a_failed_node_that_was_ignored_does_not_go_down_beside_its_replacement) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':1}");
    world_settle();
    node_fail("n000");
    world_annotate("n000", PREFIX "cordon_r", NULL);
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_settle();

    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'" PREFIX "ignore':null}}}");
    world_reset_batch("r");
    world_settle();
    world_wait(USEC_PER_MINUTE);
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(an_edit_that_leaves_nodes_complete_needs_no_grant) {
    start(2, TOOL);
    world_finish();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'env':[{'name':'A','value':'b'}]}}}}");

    ck_assert_str_eq(world_finish(), "");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.serial"), "1");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.observedGeneration"), "2");
    ck_assert_str_eq(condition_of("r", "Ready", "status"), "True");
}

TEST(a_deleted_node_frees_its_place_and_a_namesake_inherits_nothing) {
    start(2, ONE_AT_A_TIME);
    world_settle();
    world_delete(SHELF_NODES, "n000");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.nodeStatus"), "{'n001':'in_progress'}");

    world_finish();
    world_add_node("n001");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n001");
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n001", "spec.nodeUID"),
                     text_at(SHELF_NODES, "n001", "metadata.uid"));
}

TEST(a_place_stays_with_its_compartment_when_labels_change) {
    world_start(2);
    world_add_policy(
        "pace", "'default':{'budget':{'count':1},'strategy':{'fixed':{}}},"
                "'compartments':[{'name':'b','selector':{'matchLabels':{'b':'y'}},'budget':{'count':1}}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'pace'");
    world_settle();
    world_patch(SHELF_NODES, "n000", "{'metadata':{'labels':{'b':'y'}}}");

    ck_assert_str_eq(world_finish(), "1 1");
}

TEST(taints_and_the_ignore_label_block_nodes_until_they_go) {
    start(3, TOOL ",'additionalTolerations':[{'key':'gpu','operator':'Exists'}]");
    world_patch(SHELF_NODES, "n000", "{'spec':{'taints':[{'key':'other','effect':'NoSchedule'}]}}");
    world_patch(SHELF_NODES, "n001", "{'metadata':{'labels':{'" PREFIX "ignore':'true'}}}");
    world_patch(SHELF_NODES, "n002", "{'spec':{'taints':[{'key':'gpu','value':'x','effect':'NoSchedule'}]}}");

    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(status_of("r"), "blocked");
    ck_assert_str_eq(condition_of("r", "Ready", "message"),
                     "1/3 nodes complete (n002), 2 blocked (n000, n001)");
    assert_contains(condition_of("r", "TaintNotTolerable", "message"), "n000");
    assert_contains(condition_of("r", "NodesIgnored", "message"), "n001");

    world_patch(SHELF_NODES, "n000", "{'spec':{'taints':null}}");
    ck_assert_str_eq(world_finish(), "1");
}

TEST(pause_stops_the_work_and_keeps_the_place) {
    start(2, ONE_AT_A_TIME);
    world_settle();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.mode"), "Pause");
    ck_assert_str_eq(label_of("n001", PREFIX "status_r"), "paused");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':null}}");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(old_revisions_are_pruned) {
    start(0, TOOL);
    for (unsigned i = 0; i < 15; i++) {
        world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'configMap':{'k':'%u'}}}}}", i);
        world_settle();
    }

    ck_assert_uint_eq(json_object_size(world.shelves[SHELF_REVISIONS]), 10);
    ck_assert_str_eq(
        text_at(SHELF_REVISIONS, text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision"), "revision"),
        "15");
}

TEST(nothing_is_written_or_timed_at_rest) {
    start(3, TOOL);
    world_finish();
    unsigned writes = world.writes;
    world_wait(100 * USEC_PER_HOUR);

    _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
    ck_assert_uint_eq(world.writes, writes);
    ck_assert(list.wake == USEC_INFINITY);
}

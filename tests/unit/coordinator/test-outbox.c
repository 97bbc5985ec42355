/* Which notifications a rollout makes, and how long its status keeps them. */
#include "coordinator/status/outbox.h"
#include "tests/unit/coordinator/world.h"

#define RECEIVER(name, more) "{'name':'" name "','format':'CloudEvents','url':'http://" name "'" more "}"
#define CHAT "'notifications':[" RECEIVER("chat", "") "]"

static void start(unsigned nodes) {
    world_start(nodes);
    world_set_maintenance(CHAT);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
}

static const Outbox *outbox(void) {
    return &world.cluster.resources[KIND_NODEWRIGHT].items[0].status.outbox;
}

/* Lets the receiver take all that is due, and returns the types. */
static const char *take(const char *receiver) {
    static char *text;

    string_set(&text, "");
    world_settle();
    for (DueNotice due; (due = deliveries_find_due(&world.cluster, receiver)).notice;) {
        string_append(&text, "%s%s", *text ? " " : "", notice_type_to_string(due.notice->type));
        deliveries_put(&world.cluster.deliveries, receiver, due.notice->id, NULL);
    }
    world_settle();
    deliveries_tidy(&world.cluster);
    return text;
}

#define assert_takes(receiver, expected) ck_assert_str_eq(take(receiver), (expected))

static void upgrade(unsigned version) {
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'%u.0.0'}}}}", version);
}

TEST(each_change_is_announced_once_and_nothing_is_kept_after_it_is_taken) {
    start(3);
    assert_takes("chat", "RolloutStarted");

    node_fail("n000");
    world_settle();
    ck_assert_str_eq(outbox()->pending.items[0].message,
                     "NodeWright r has failed on n000: tool: step.sh exited with 7.");
    ck_assert_str_eq(outbox()->pending.items[0].nodes.items[0], "n000");
    assert_takes("chat", "NodeFailed RolloutStopped");
    world_wait(USEC_PER_MINUTE);
    assert_takes("chat", "");

    world_reset_batch("r");
    world_settle();
    node_fail("n000");
    assert_takes("chat", "NodeFailed RolloutStopped");

    world_reset_batch("r");
    world_finish();
    assert_takes("chat", "RolloutComplete");
    ck_assert_uint_eq(outbox()->pending.n, 0);
    ck_assert_uint_eq(world.cluster.deliveries.items[0].taken.n, 0);

    upgrade(2);
    world_finish();
    assert_takes("chat", "RolloutStarted RolloutComplete");
}

TEST(an_edit_with_no_work_and_a_new_node_in_a_complete_fleet_are_no_rollout) {
    start(1);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'runtimeRequired':true}}");
    world_finish();
    take("chat");

    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'env':[{'name':'A','value':'b'}]}}}}");
    assert_takes("chat", "");

    world_add_node("new");
    world_patch(SHELF_NODES, "new",
                "{'spec':{'taints':[{'key':'" API_GROUP
                "','value':'runtime-required','effect':'NoSchedule'}]}}");
    ck_assert_str_eq(world_finish(), "1");
    assert_takes("chat", "");
}

TEST(an_approval_is_asked_for_once_for_each_revision) {
    world_start(1);
    world_set_maintenance(CHAT);
    world_add_policy("p", "'default':{'budget':{'count':1},'strategy':{'fixed':{}},'approval':'Manual'}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    assert_takes("chat", "ApprovalNeeded");
    world_wait(USEC_PER_MINUTE);
    assert_takes("chat", "");

    upgrade(2);
    assert_takes("chat", "ApprovalNeeded");
}

TEST(a_canary_that_fails_its_soak_is_announced_once_with_the_stop) {
    world_start(2);
    world_set_maintenance(CHAT);
    world_patch(SHELF_NODES, "n001", "{'metadata':{'labels':{'ring':'canary'}}}");
    world_add_policy("p", "'compartments':[{'name':'canary','selector':{'matchLabels':{'ring':'canary'}},"
                          "'budget':{'count':1},'soak':'24h'}],"
                          "'default':{'budget':{'count':1},'after':['canary']}");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'deploymentPolicy':'p'");
    world_settle();
    node_succeed("n001");
    assert_takes("chat", "RolloutStarted");

    world_patch(SHELF_NODES, "n001", "{'status':{'conditions':[{'type':'Ready','status':'False'}]}}");
    assert_takes("chat", "");
    world_wait(USEC_PER_HOUR);
    ck_assert_uint_eq(outbox()->pending.n, 2);
    LIST_FOREACH(notice, outbox()->pending)
        assert_contains(notice->message, "the Node is not Ready");
    assert_takes("chat", "NodeFailed RolloutStopped");

    world_wait(USEC_PER_HOUR);
    assert_takes("chat", "");
}

TEST(a_receiver_gets_only_its_events_and_no_old_news) {
    start(2);
    node_fail("n000");
    world_settle();
    world_set_maintenance("'notifications':[" RECEIVER("chat", "") "," RECEIVER("late", "") "," RECEIVER(
        "picky", ",'events':['RolloutStarted','DriftFound']") "]");
    assert_takes("late", "");

    world_reset_batch("r");
    world_finish();
    assert_takes("late", "RolloutComplete");
    assert_takes("picky", "");
    assert_takes("chat", "RolloutStarted NodeFailed RolloutStopped RolloutComplete");
}

TEST(the_first_receiver_gets_no_old_news_either) {
    world_start(2);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    node_fail("n000");
    world_settle();
    world_set_maintenance(CHAT);
    assert_takes("chat", "");
}

TEST(a_new_leader_sends_what_is_not_known_to_be_taken_under_the_same_id) {
    start(1);
    _cleanup_free_ char *id = xstrdup(outbox()->pending.items[0].id);

    deliveries_put(&world.cluster.deliveries, "chat", id, NULL);
    deliveries_done(&world.cluster.deliveries);
    world_wait(USEC_PER_MINUTE);
    ck_assert_str_eq(deliveries_find_due(&world.cluster, "chat").notice->id, id);
}

TEST(a_nodewright_takes_over_the_unsent_notices_of_its_skyhook) {
    world_start(1);
    world_set_maintenance(CHAT);
    world_add_resource(KIND_SKYHOOK, "r", TOOL);
    world_finish();
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_settle();
    assert_takes("chat", "RolloutStarted RolloutComplete");
}

TEST(a_dead_receiver_holds_nothing_up_and_loses_the_oldest_notices) {
    start(1);
    for (unsigned version = 2; version <= OUTBOX_MAX / 2 + 1; version++) {
        ck_assert_str_eq(world_finish(), "1");
        upgrade(version);
    }
    world_settle();
    ck_assert_uint_eq(outbox()->pending.n, OUTBOX_MAX);
    ck_assert_int_eq(outbox()->dropped, 1);
    ck_assert_int_eq(outbox()->pending.items[0].type, NOTICE_ROLLOUT_COMPLETE);

    world_set_maintenance("'notifications':[]");
    world_settle();
    ck_assert_uint_eq(outbox()->pending.n, 0);
}

TEST(a_policy_that_cannot_be_read_loses_no_news) {
    start(2);
    world_set_maintenance(CHAT ",'gates':[{'name':'broken'}]");
    node_fail("n000");
    world_settle();
    world_set_maintenance(CHAT);
    assert_takes("chat", "RolloutStarted NodeFailed RolloutStopped");
}

TEST(the_policy_says_that_a_receiver_fails_until_an_attempt_succeeds) {
    start(1);
    deliveries_put(&world.cluster.deliveries, "chat", NULL, "it answers 500");
    world_settle();
    deliveries_done(&world.cluster.deliveries);
    world_settle();
    assert_contains(text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status.conditions"),
                    "'message':'chat: it answers 500.'");

    take("chat");
    ck_assert(!strstr(text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status"), "chat"));
}

TEST(a_rollout_whose_failed_nodes_fill_a_limit_is_announced_as_stopped) {
    world_start(3);
    world_set_maintenance(CHAT ",'limits':[{'name':'fleet','maxUnavailable':1}]");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL_AT_ONCE);
    assert_takes("chat", "RolloutStarted");

    node_fail("n000");
    assert_takes("chat", "NodeFailed RolloutStopped");
}

#include "tests/unit/coordinator/world.h"

#define HEX(c) c c c c c c c c
#define DIGEST(c) "sha256:" HEX(HEX(c))

static void start(unsigned nodes, unsigned at_once) {
    world_start(nodes);
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL ",'interruptionBudget':{'count':%u}", at_once);
    world_settle();
}

static int64_t round_now(void) {
    return json_integer_value(json_at(world_get(SHELF_NODEWRIGHTS, "r"), "status.rollout.imageRound"));
}

static void node_resolve(const char *node, int64_t round, const char *digest) {
    Report report = node_report(node);
    ResourceReport *resource = report_find(&report, "r");

    if (!resource) {
        resource = LIST_ADD(&report.resources);
        resource->name = xstrdup("r");
    }
    string_set(&resource->revision, text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.revision"));
    string_map_set(&resource->resolved, "tool", digest);
    resource->resolved_round = round;
    node_put_report(node, &report);
    world_settle();
}

static const char *pin_in_status(void) {
    return text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.images.tool.digest");
}

static const char *pin_of(const char *node) {
    return text_at(SHELF_ASSIGNMENTS, node, "spec.content.images.tool.digest");
}

TEST(the_first_digest_is_pinned_for_the_batch_and_for_nodes_that_join_later) {
    start(2, 2);
    node_resolve("n001", round_now(), DIGEST("a"));
    node_resolve("n000", round_now(), DIGEST("b"));
    ck_assert_str_eq(pin_in_status(), DIGEST("a"));
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.rollout.images.tool.resolvedBy"), "n001");
    ck_assert_str_eq(pin_of("n000"), DIGEST("a"));
    ck_assert_str_eq(pin_of("n001"), DIGEST("a"));

    world_finish();
    world_add_node("late");
    world_settle();
    ck_assert_str_eq(pin_of("late"), DIGEST("a"));
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.content"), "");
}

TEST(no_node_gets_a_pin_that_the_status_has_not_stored) {
    start(2, 2);
    Report report = node_report("n000");
    string_map_set(&report_find(&report, "r")->resolved, "tool", DIGEST("a"));
    report_find(&report, "r")->resolved_round = round_now();
    node_put_report("n000", &report);
    world_refresh(SHELF_ASSIGNMENTS);

    _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
    LIST_FOREACH(write, list.writes)
        world_apply(write);
    ck_assert_str_eq(pin_in_status(), DIGEST("a"));
    ck_assert_str_eq(pin_of("n000"), "");
}

static const struct {
    const char *node;
    int rounds_ago;
    const char *digest;
} ignored_reports[] = {
    { "n001", 0, DIGEST("a") }, /* It has no grant. */
    { "n000", 1, DIGEST("a") },
    { "n000", 0, "other.example/image@" DIGEST("a") },
    { "n000", 0, "sha256:../../etc" },
};

TEST_EACH(a_node_can_pin_only_a_digest_and_only_for_work_that_it_is_granted, ignored_reports) {
    start(2, 1);
    ck_assert_str_eq(world_working_text(), "n000");
    node_resolve(ignored_reports[_i].node, round_now() - ignored_reports[_i].rounds_ago,
                 ignored_reports[_i].digest);
    ck_assert_str_eq(pin_in_status(), "");
}

TEST(a_new_revision_has_no_pins) {
    start(1, 1);
    node_resolve("n000", round_now(), DIGEST("a"));
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'2.0.0'}}}}");
    world_settle();
    ck_assert_str_eq(pin_in_status(), "");
    ck_assert_str_eq(pin_of("n000"), "");
}

TEST(an_edit_resolves_the_tag_again_and_says_if_it_has_moved) {
    start(1, 1);
    node_resolve("n000", round_now(), DIGEST("a"));
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'other':{'image':'r/o','version':'1.0.0'}}}}");
    world_settle();
    ck_assert_str_eq(pin_of("n000"), "");

    node_resolve("n000", round_now(), DIGEST("b"));
    assert_contains(condition_of("r", "ImageMoved", "message"), "from " DIGEST("a") " to " DIGEST("b"));
}

TEST(a_node_at_work_gets_its_pin_after_an_invalid_edit) {
    start(1, 1);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'01.x'}}}}");
    world_settle();
    node_resolve("n000", round_now(), DIGEST("a"));
    ck_assert_str_eq(pin_of("n000"), DIGEST("a"));
}

TEST_LOOP(a_retry_resolves_the_tag_again_and_says_if_it_has_moved, 2) {
    const char *now = _i ? DIGEST("b") : DIGEST("a");

    start(2, 1);
    node_resolve("n000", round_now(), DIGEST("a"));
    node_fail("n000");
    world_settle();

    world_reset_batch("r");
    world_settle();
    ck_assert_str_eq(world_working_text(), "n000");
    ck_assert_str_eq(pin_of("n000"), "");

    node_resolve("n000", round_now(), now);
    ck_assert_str_eq(pin_of("n000"), now);
    ck_assert_int_eq(string_list_contains(&world.events, "ImageMoved"), _i);
    if (_i)
        assert_contains(condition_of("r", "ImageMoved", "message"), "from " DIGEST("a") " to " DIGEST("b"));
}

TEST(a_reset_with_nothing_to_retry_keeps_the_pins) {
    start(2, 1);
    node_resolve("n000", round_now(), DIGEST("a"));
    world_reset_batch("r");
    world_settle();
    node_succeed("n000");
    world_settle();
    ck_assert_str_eq(pin_of("n001"), DIGEST("a"));
}

#define PLAIN(more) "'packages':{'tool':{'image':'r/tool','version':'1.0.0'" more "}}"

static const struct {
    const char *spec;
    const char *need;
    const char *pull_secret;
    bool signatures;
} needs[] = {
    { PLAIN(""), NULL },
    { TOOL, "a drain" },
    { PLAIN(",'env':[{'name':'A','valueFrom':{'secretKeyRef':{'name':'s','key':'k'}}}]"),
      "values of Secrets" },
    { PLAIN(""), "the pull secret", "pull" },
    { PLAIN(""), "signatures", NULL, true },
};

static void agent_set_protocol(const char *node, unsigned protocol) {
    world_patch(SHELF_ASSIGNMENTS, node, "{'status':{'protocol':%u}}", protocol);
    world_settle();
}

/* The last node's agent is from before there were protocols. */
static void start_with_old_agent(unsigned nodes, const char *spec) {
    world_add_resource(KIND_NODEWRIGHT, "r", "%s", spec);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':{'" PREFIX "pause':'true'}}}");
    world_settle();
    agent_set_protocol(node_name(nodes - 1), 0);
    world_patch(SHELF_NODEWRIGHTS, "r", "{'metadata':{'annotations':null}}");
    world_settle();
}

TEST_EACH(an_old_agent_gets_only_work_that_it_can_do_and_the_rest_once_it_is_upgraded, needs) {
    world_start(1);
    world.settings.image_pull_secret = needs[_i].pull_secret;
    world.settings.requires_signatures = needs[_i].signatures;
    start_with_old_agent(1, needs[_i].spec);

    if (needs[_i].need) {
        ck_assert_str_eq(world_working_text(), "");
        assert_contains(text_at(SHELF_NODEWRIGHTS, "r", "status.conditions"), "too old");
        assert_contains(text_at(SHELF_NODEWRIGHTS, "r", "status.conditions"), needs[_i].need);
        ck_assert(string_list_contains(&world.events, "AgentTooOld"));
        agent_set_protocol("n000", AGENT_PROTOCOL);
    }
    ck_assert_str_eq(world_working_text(), "n000");
}

TEST(an_old_agent_gets_no_work_whose_tag_is_pinned) {
    world_start(2);
    start_with_old_agent(2, PLAIN("") ",'interruptionBudget':{'count':1}");
    node_resolve("n000", round_now(), DIGEST("a"));

    ck_assert_str_eq(world_finish(), "1");
    ck_assert_str_eq(annotation_of("n001", PREFIX "status_r"), "blocked");
}

TEST(a_deletion_keeps_the_pins_for_the_uninstall) {
    world_start(1);
    world_add_resource(KIND_NODEWRIGHT, "r",
                       PLAIN(",'interrupt':{'type':'reboot'},'uninstall':{'enabled':true}"));
    world_settle();
    node_resolve("n000", round_now(), DIGEST("a"));
    node_succeed_unready("n000");
    world_settle();

    world_delete(SHELF_NODEWRIGHTS, "r");
    world_settle();
    node_become_ready("n000");
    world_settle();
    ck_assert_str_eq(text_at(SHELF_ASSIGNMENTS, "n000", "spec.grant.mode"), "Remove");
    ck_assert_str_eq(pin_of("n000"), DIGEST("a"));
}

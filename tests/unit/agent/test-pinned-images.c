#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define REBOOTING SPEC(PACKAGE("a", REBOOT))

/* Sends the content for the world's revision. `pin` is that of the package "a", and may be NULL. */
static void content_set(World *world, int64_t round, const char *pin) {
    _cleanup_json_ json_t *json = codec_encode(&revision_codec, &world->revision);
    Content *content = &world->assignment.spec.content;

    content_done(content);
    *content = (Content){ revision_name(WORLD_RESOURCE, "uid", json), round };
    if (pin)
        *LIST_ADD(&content->images) = (ImageContent){ xstrdup("a"), xstrdup(pin) };
}

static void grant_with_pin(World *world, const char *spec, int64_t round, const char *pin) {
    Error err;

    revision_done(&world->revision);
    assert_ok(codec_decode(&revision_codec, test_json("%s", spec), &world->revision, &err));
    content_set(world, round, pin);
    world_offer(world, GRANT_RUN);
}

static void pin_arrives(World *world, int64_t round, const char *pin) {
    content_set(world, round, pin);
    world_run(world);
}

static const char *images(const World *world) {
    static char *text;

    string_take(&text, string_list_join(&world->images, " "));
    return text;
}

static const char *resolved(const World *world) {
    return string_map_get(&world_report(world)->resolved, "a");
}

TEST(a_pin_wins_over_the_tag) {
    World *world = world_new();

    world->tag = "moved";
    grant_with_pin(world, REBOOTING, 1, "pinned");
    assert_complete(world);
    ck_assert_str_eq(images(world), "pinned");
    ck_assert_ptr_null(resolved(world));
}

TEST_LOOP(a_node_that_resolves_a_tag_waits_uncordoned_and_runs_whatever_is_pinned, 2) {
    const char *pin = _i ? "ours" : "theirs";
    World *world = world_new();

    world->tag = "ours";
    grant_with_pin(world, REBOOTING, 1, NULL);
    world->tag = "later";
    world_run_for(world, USEC_PER_HOUR);
    assert_waits(world, REASON_PIN);
    assert_trace(world, "");
    ck_assert_pstr_eq(resolved(world), "ours");
    ck_assert_int_eq(world_report(world)->resolved_round, 1);

    pin_arrives(world, 1, pin);
    assert_complete(world);
    ck_assert_str_eq(images(world), pin);
    ck_assert_ptr_null(resolved(world));
}

TEST(a_digest_in_the_spec_needs_no_pin) {
    World *world = world_new();

    grant_with_pin(world, SPEC(PACKAGE("a", ",'containerSHA':'named'")), 1, NULL);
    assert_complete(world);
    ck_assert_str_eq(images(world), "named");
}

TEST(with_no_coordinator_that_pins_one_install_still_runs_one_image) {
    World *world = world_new();

    world->tag = "first";
    world->held = "a:apply";
    world_grant(world, REBOOTING);
    world->tag = "second";
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_complete(world);
    ck_assert_str_eq(images(world), "first");
}

TEST(a_new_pin_does_not_change_the_image_of_an_install_that_is_going_well) {
    World *world = world_new();

    world->held = "a:apply";
    grant_with_pin(world, REBOOTING, 1, "first");
    pin_arrives(world, 2, "second");
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_complete(world);
    ck_assert_str_eq(images(world), "first");
}

TEST_LOOP(an_edit_changes_the_image_of_an_install_only_if_it_is_of_that_package, 4) {
    bool own = _i & 1, paused = _i & 2;
    World *world = world_new();

    world->held = "a:apply";
    grant_with_pin(world, REBOOTING, 1, "first");
    if (paused) {
        world_offer(world, GRANT_PAUSE);
        world_end_held(world, OUTCOME_SUCCEEDED);
        world_run(world);
    }
    grant_with_pin(world,
                   own ? SPEC(PACKAGE("a", REBOOT ",'env':[{'name':'A','value':'1'}]"))
                       : SPEC(PACKAGE("a", REBOOT) "," PACKAGE("b", ",'containerSHA':'first'")),
                   2, "moved");
    if (!paused && !own)
        world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_complete(world);
    ck_assert_str_eq(images(world), own ? "first moved" : "first");
}

TEST_LOOP(an_install_that_stood_still_through_a_retry_goes_on_from_the_new_pin, 2) {
    World *world = world_new();

    world->artifacts = _i;
    world->held = "a:apply";
    grant_with_pin(world, REBOOTING, 1, "broken");
    world_offer(world, GRANT_PAUSE);
    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);

    grant_with_pin(world, REBOOTING, 2, "fixed");
    assert_complete(world);
    ck_assert_str_eq(images(world), "broken fixed");
}

static World *world_failed_and_retried(void) {
    World *world = world_new();

    world->failing = "a:config";
    grant_with_pin(world, REBOOTING, 1, "broken");
    world_run_for(world, USEC_PER_HOUR);
    world_assert_failed(world, REASON_STEP_FAILED);

    world->failing = NULL;
    world->tag = "fixed";
    world_request(world, REQUEST_RETRY);
    world_run(world);
    content_set(world, 2, NULL);
    world_offer(world, GRANT_RUN);
    return world;
}

TEST(a_retry_resolves_the_tag_again) {
    World *world = world_failed_and_retried();

    assert_waits(world, REASON_PIN);
    ck_assert_pstr_eq(resolved(world), "fixed");
    ck_assert_int_eq(world_report(world)->resolved_round, 2);

    pin_arrives(world, 2, "fixed");
    assert_complete(world);
    ck_assert_str_eq(images(world), "broken fixed");
    ck_assert_uint_eq(world_report(world)->events.n, 0);
}

TEST(a_cordoned_node_finishes_without_a_pin_and_says_so) {
    World *world = world_failed_and_retried();

    world_run_for(world, 59 * USEC_PER_SEC);
    assert_waits(world, REASON_PIN);
    world_run_for(world, USEC_PER_SEC);
    assert_complete(world);
    ck_assert_str_eq(images(world), "broken fixed");
    ck_assert_uint_eq(world_report(world)->events.n, 1);
    ck_assert_str_eq(world_report(world)->events.items[0].reason, NODE_EVENT_RAN_UNPINNED);
}

TEST(what_a_tag_stood_for_before_a_retry_is_not_offered_after_it) {
    World *world = world_new();

    world->tag = "before";
    grant_with_pin(world, REBOOTING, 1, NULL);
    world->tag = "after";
    pin_arrives(world, 2, NULL);
    ck_assert_pstr_eq(resolved(world), "after");
}

TEST_LOOP(only_an_artifact_is_uninstalled_by_what_installed_it, 2) {
    World *world = world_new();

    world->artifacts = _i;
    grant_with_pin(world, SPEC(PACKAGE("a", REMOVABLE)), 1, "first");
    grant_with_pin(world, SPEC(PACKAGE("a", REMOVED)), 2, "second");
    assert_contains(world_take_trace(world), "a:uninstall");
    ck_assert_str_eq(images(world), _i ? "first" : "first second");
}

TEST(an_assignment_with_an_unknown_field_starts_nothing_until_the_agent_knows_it) {
    World *world = world_new();

    world->unknown_field = "grant.window";
    world_grant(world, REBOOTING);
    assert_trace(world, "");
    ck_assert_int_eq(world->assignment.status.serial, 0);
    ck_assert(wait_is(&world->assignment.status.wait, REASON_AGENT_TOO_OLD));
    assert_contains(world->assignment.status.wait.message, "grant.window");

    world->unknown_field = NULL;
    world_run(world);
    assert_complete(world);
}

TEST(a_revision_that_another_agent_has_stored_is_read_again) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, REBOOTING);

    /* As if it had skipped a field. */
    Progress *progress = record_find(&world->record, WORLD_RESOURCE);
    progress->revision_protocol = 0;
    interrupt_done(&progress->revision.packages.items[0].interrupt);

    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt uncordon");
}

static const struct {
    InputState state;
    Reason reason;
} refusals[] = { { INPUT_INVALID, REASON_PIN_UNUSABLE }, { INPUT_FAILING, REASON_UNSIGNED } };

TEST_EACH(a_dependency_drains_no_node_for_an_image_that_is_gone_or_unsigned, refusals) {
    World *world = world_new();

    world->bad_image = "b";
    world->bad_image_state = refusals[_i].state;
    world->bad_image_reason = refusals[_i].reason;
    world_grant(world, SPEC(PACKAGE("a", REBOOT) "," PACKAGE("b", AFTER("a"))));
    world_run_for(world, 2 * USEC_PER_HOUR);
    assert_trace(world, "");
    ck_assert_uint_eq(world_report(world)->failures.n, 1);
}

TEST(a_node_begins_no_package_while_another_waits_for_its_signature) {
    World *world = world_new();

    world->bad_image = "b";
    world->bad_image_state = INPUT_FAILING;
    world->bad_image_reason = REASON_UNSIGNED;
    world_grant(world, SPEC(PACKAGE("a", "") "," PACKAGE("b", "")));
    world_run_for(world, 10 * USEC_PER_MINUTE);
    assert_waits(world, REASON_UNSIGNED);
    assert_trace(world, "");
}

TEST(a_node_begins_no_package_while_another_waits_for_its_pin) {
    World *world = world_new();

    grant_with_pin(world, SPEC(PACKAGE("a", "") "," PACKAGE("b", ",'containerSHA':'b'")), 1, NULL);
    world_run_for(world, USEC_PER_HOUR);
    assert_waits(world, REASON_PIN);
    assert_trace(world, "");
}

TEST(a_node_says_so_when_its_old_image_stands_in_for_the_tag) {
    World *world = world_new();

    grant_with_pin(world, SPEC(PACKAGE("a", ",'configMap':{'k':'1'}")), 1, world->tag);
    world->unresolved = "429 Too Many Requests";
    grant_with_pin(world, SPEC(PACKAGE("a", ",'configMap':{'k':'2'}")), 2, NULL);
    ck_assert_uint_eq(world_report(world)->events.n, 1);
    ck_assert_str_eq(world_report(world)->events.items[0].reason, NODE_EVENT_TAG_UNRESOLVED);
    assert_contains(world_report(world)->events.items[0].message, "429");
}

#include "agent/apply/manifest.h"
#include "agent/daemon/local-grant.h"
#include "agent/host/record-file.h"
#include "common/util/file.h"
#include "common/util/yaml.h"
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define REBOOTING SPEC(PACKAGE("a", REBOOT))

TEST(an_offer_is_not_acted_on_before_its_acceptance_is_stored) {
    World *world = world_new();

    world->api_down = true;
    world_grant(world, REBOOTING);

    const Facts facts = {
        .limits = &world->limits,
        .machine_id = world->machine_id,
        .boot_id = world->boot_id,
        .host = &world->host,
        .assignment = &world->assignment,
    };
    _cleanup_(decision_done) Decision decision = agent_decide(&world->record, &facts);
    ck_assert(decision.accepting && !world->record.grant);

    _cleanup_(report_done) Report report = agent_report(&world->record, &facts, &decision);
    ck_assert(report.serial == 1 && !report.finished && report_find(&report, WORLD_RESOURCE)->holds_place);
}

TEST(a_pause_stops_a_stage_that_has_a_grace_period_and_keeps_the_place) {
    World *world = world_new();

    world->held = "a:config";
    world_grant(world, SPEC(PACKAGE("a", REBOOT ",'gracefulShutdown':'30s'")));
    world_offer(world, GRANT_PAUSE);
    assert_trace(world, "drain a:apply a:config stop");
    ck_assert(world->assignment.status.finished && world_report(world)->holds_place && world->cordoned);
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 0);

    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:config reboot a:post-interrupt uncordon");
}

TEST(a_pause_lets_the_step_of_any_other_stage_finish) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, REBOOTING);
    world_offer(world, GRANT_PAUSE);
    world_run_for(world, 10 * USEC_PER_MINUTE);
    assert_trace(world, "drain a:apply");
    ck_assert(string_list_contains(&world->decision.needs.paused_units, world_held_unit(world)->name));
    assert_contains(world->assignment.status.wait.message, "pausing after the running step of apply");

    world_end_held(world, OUTCOME_STOPPED);
    world_run(world);
    ck_assert(world->assignment.status.finished && world_report(world)->holds_place);
    ck_assert_uint_eq(world_entry(world, "a")->restarts, 0);
    assert_trace(world, "");
}

TEST(an_edit_stops_a_step_that_a_pause_was_waiting_for) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", "")));
    world_offer(world, GRANT_PAUSE);
    world_grant(world, SPEC(PACKAGE("a", ",'env':[{'name':'A','value':'b'}]")));
    assert_trace(world, "a:apply stop a:apply a:config");
}

TEST(a_deselected_node_that_has_begun_no_stage_lets_go) {
    World *world = world_new();

    world->pods_stay = true;
    world_grant(world, REBOOTING);
    ck_assert(world_report(world)->untouched);

    world_deselect(world);
    assert_trace(world, "drain uncordon");
    assert_complete(world);
}

TEST(a_deselected_node_that_has_begun_a_stage_finishes) {
    World *world = world_new();

    world->held = "a:apply";
    world_grant(world, REBOOTING);
    world_deselect(world);
    ck_assert(!world_report(world)->untouched);

    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "drain a:apply a:config reboot a:post-interrupt uncordon");
}

TEST(a_pause_does_not_use_up_the_drain_timeout) {
    World *world = world_new();

    world->pods_stay = true;
    world_grant(world, SPEC_WITH(PACKAGE("a", REBOOT), ",'drainConfig':{'timeout':'5m'}"));
    world_offer(world, GRANT_PAUSE);
    world->now += USEC_PER_HOUR;

    world_offer(world, GRANT_RUN);
    assert_waits(world, REASON_DRAIN_BLOCKED);
}

TEST_LOOP(a_grant_that_goes_with_its_assignment_does_not_use_up_the_drain_timeout, 2) {
    World *world = world_new();

    world->pods_stay = true;
    world_grant(world, SPEC_WITH(PACKAGE("a", REBOOT), ",'drainConfig':{'timeout':'5m'}"));

    char *node_uid = xstrdup(_i ? "new" : world->assignment.spec.node_uid);
    assignment_done(&world->assignment);
    world->assignment =
        (Assignment){ .name = xstrdup("node"), .uid = xstrdup("second"), .spec.node_uid = node_uid };
    world_run(world);
    world->now += USEC_PER_HOUR;

    world_offer(world, GRANT_RUN);
    assert_waits(world, REASON_DRAIN_BLOCKED);
}

TEST(a_grant_that_ends_on_another_failure_does_not_use_up_the_drain_timeout) {
    World *world = world_new();

    world->pods_stay = true;
    world_grant(world, SPEC_WITH(PACKAGE("a", REBOOT), ",'drainConfig':{'timeout':'5m'}"));
    world->bad_image = "a";
    world->bad_image_state = INPUT_INVALID;
    world_run(world);
    ck_assert_uint_eq(world_report(world)->failures.n, 1);
    world->now += USEC_PER_HOUR;

    world->bad_image = NULL;
    world_request(world, REQUEST_RETRY);
    world_offer(world, GRANT_RUN);
    assert_waits(world, REASON_DRAIN_BLOCKED);
}

TEST(a_reboot_that_was_refused_before_a_pause_is_asked_for_again_after_it) {
    World *world = world_new();

    world->limits.retries = 0;
    world->refusal = "Access denied";
    world_grant(world, REBOOTING);
    world_offer(world, GRANT_PAUSE);
    world->now += USEC_PER_HOUR;

    world->refusal = NULL;
    world_offer(world, GRANT_RUN);
    assert_trace(world, "drain a:apply a:config refused reboot a:post-interrupt uncordon");
}

TEST(finish_lets_the_stage_end_and_starts_nothing) {
    World *world = world_new();

    world->held = "a:config";
    world_grant(world, REBOOTING);
    world_offer(world, GRANT_FINISH);
    ck_assert(!world->assignment.status.finished);

    world_end_held(world, OUTCOME_SUCCEEDED);
    world_run(world);
    assert_trace(world, "drain a:apply a:config");
    ck_assert(world->assignment.status.finished);
}

TEST(a_deletion_ends_the_retries_and_uninstalls_what_can_be) {
    World *world = world_new();

    world->failing = "a:config";
    world_grant(world, SPEC(PACKAGE("a", REBOOT) "," PACKAGE("b", REMOVABLE)));
    world_take_trace(world);

    world_offer(world, GRANT_REMOVE);
    assert_trace(world, "b:uninstall uncordon");
    assert_complete(world);
    ck_assert(world_entry(world, "a") && !world_entry(world, "b"));
}

TEST(a_request_is_carried_out_once_and_starts_nothing) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", "") "," PACKAGE("b", "")));
    world_take_trace(world);

    world_request(world, REQUEST_RESET)->package = xstrdup("b");
    world_run(world);
    assert_trace(world, "");
    ck_assert_int_eq(world->assignment.status.last_request, 1);

    world_offer(world, GRANT_RUN);
    world_offer(world, GRANT_RUN);
    assert_trace(world, "b:apply b:config");
}

TEST(a_reimaged_host_repeats_neither_a_finished_grant_nor_a_request) {
    World *world = world_new();
    Error err;

    assert_ok(codec_decode(&entry_list_codec,
                           test_json("[{'name':'a','version':'1.0.0','stage':'config','state':'complete'}]"),
                           &world_request(world, REQUEST_ADOPT)->entries, &err));
    world_grant(world, SPEC(PACKAGE("a", "")));
    assert_trace(world, "");

    record_done(&world->record);
    world_run(world);
    ck_assert_uint_eq(world->assignment.status.resources.n, 0);

    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:apply a:config");
}

TEST(a_node_that_registers_anew_keeps_its_debt_but_not_its_grant) {
    World *world = world_new();

    world->host.inhibitor = xstrdup("someone");
    world_grant(world, REBOOTING);
    world_take_trace(world);

    assignment_done(&world->assignment);
    world->assignment =
        (Assignment){ .name = xstrdup("node"), .uid = xstrdup("second"), .spec.node_uid = xstrdup("new") };
    world->cordoned = false;
    decision_done(&world->decision);
    string_set(&world->host.inhibitor, NULL);
    world_run(world);
    assert_trace(world, "");
    ck_assert(!world_report(world)->holds_place);

    world_grant(world, REBOOTING);
    assert_trace(world, "drain reboot a:post-interrupt uncordon");
}

TEST(nothing_starts_beside_a_unit_that_the_record_does_not_know) {
    World *world = world_new();

    *LIST_ADD(&world->host.units) =
        (StageUnit){ .name = xstrdup(STAGE_UNIT_PREFIX "old.service"), .running = true };
    world_grant(world, REBOOTING);
    assert_trace(world, "");
    assert_contains(world->decision.wait.message, "old.service");
}

static int world_apply(World *world, const char *manifest, Error *err) {
    _cleanup_json_ json_t *documents = NULL;

    int r = yaml_parse(manifest, strlen(manifest), &documents, err);
    return r < 0 ? r : manifest_to_grants(documents, &world->record, "run", &world->local, err);
}

#define HEAD "apiVersion: " API_GROUP "/v1alpha1\nkind: NodeWright\n"
#define MANIFEST                                                                  \
    "kind: DeploymentPolicy\n---\n" HEAD "metadata: {name: " WORLD_RESOURCE "}\n" \
    "spec: {packages: {aa: {image: example/aa, version: 1.0.0, interrupt: {type: reboot}}}}\n"

TEST(a_local_manifest_needs_no_cordon_and_holds_for_copies_of_the_disk) {
    World *world = world_new();
    Error err;

    assert_ok(world_apply(world, MANIFEST, &err));
    ck_assert(!local_grants_have_ended(&world->local, &world->record));
    world_run(world);
    assert_trace(world, "aa:apply aa:config reboot aa:post-interrupt");
    ck_assert_ptr_null(local_grants_current(&world->local, &world->record));

    world->machine_id = "copy";
    world_boot(world);
    world_grant(world, SPEC(PACKAGE("aa", REBOOT)));
    assert_trace(world, "");
}

TEST(what_the_cluster_installed_does_not_hold_for_copies_of_the_disk) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", "")));
    world_boot(world);
    world->machine_id = "copy";
    world_offer(world, GRANT_RUN);
    assert_trace(world, "a:apply a:config a:apply a:config");
}

static const char *const bad_manifests[][2] = {
    { "knid: NodeWright", "document 1: is not a Kubernetes object" },
    { "kind: ConfigMap", "no NodeWright" },
    { HEAD "metadata: {name: ../x}\nspec: {packages: {}}", "metadata.name" },
    { HEAD "metadata: {name: x, uid: one}\nspec: {packages: {}}", "metadata.uid" },
    { HEAD "metadata: {name: x}\nspec: {pakages: {}}", "spec.pakages: there is no such field" },
    { HEAD "metadata: {name: x}\nspec: {packages: {aa: {image: i, version: v1, interupt: {}}}}",
      "spec.packages.aa.interupt: there is no such field" },
    { MANIFEST "---\napiVersion: nodewright.nvidia.com/v1alpha1\nkind: Nodewright",
      "kind: expected NodeWright, " },
    { HEAD "metadata: {name: x}\nspec: {packages: {aa: {image: i, version: 1.0}}}",
      "NodeWright x: spec.packages.aa.version: must be of type string" },
    { MANIFEST "---\n" MANIFEST, "two resources are named" },
};

TEST_EACH(a_bad_manifest_is_refused_by_name, bad_manifests) {
    Error err;

    ck_assert_int_lt(world_apply(world_new(), bad_manifests[_i][0], &err), 0);
    assert_contains(err.message, bad_manifests[_i][1]);
}

static const struct {
    const char *text;
    int result;
} bad_records[] = {
    { "", -EBADMSG },
    { "{}", -EBADMSG },
    { "{\"format\":1,\"machineID\":\"m\",\"bootID\":\"b\"}", -EBADMSG },
    { "{\"format\":2}", -EPROTONOSUPPORT },
};

TEST_EACH(a_damaged_or_newer_record_is_not_taken_for_an_empty_one, bad_records) {
    Record record;
    Error err;

    assert_ok(
        file_replace(test_path("record"), bad_records[_i].text, strlen(bad_records[_i].text), 0600, &err));
    ck_assert_int_eq(record_load(test_path("record"), &record, &err), bad_records[_i].result);
}

TEST(a_stage_that_fails_with_no_place_gets_fresh_attempts_with_the_next) {
    World *world = world_new();

    world->limits.retries = 0;
    world->held = "a:config";
    world_grant(world, SPEC(PACKAGE("a", "")));
    assignment_done(&world->assignment);
    world->assignment =
        (Assignment){ .name = xstrdup("node"), .uid = xstrdup("second"), .spec.node_uid = xstrdup("new") };
    world_run(world);
    world_end_held(world, OUTCOME_FAILED);
    world_run(world);

    world_offer(world, GRANT_RUN);
    assert_complete(world);
}

TEST(a_node_that_lacks_its_values_through_an_outage_does_not_fail) {
    World *world = world_new();

    world->values_unsent = true;
    world_grant(world, REBOOTING);
    world->now += 24 * USEC_PER_HOUR;
    world_run(world);
    assert_waits(world, REASON_VALUES_UNSENT);
    assert_trace(world, "");

    world->values_unsent = false;
    world_run(world);
    assert_complete(world);
}

/* `reapplyOn`, and which edits show as not acted on. */
#include "common/plan/inputs.h"
#include "tests/unit/agent/specs.h"
#include "tests/unit/agent/world.h"

#define SCRIPT(text) ",'configMap':{'apply.sh':'" text "'}"
#define SHA ",'containerSHA':'sha256:1'"
#define AGAIN "drain a:apply a:config reboot a:post-interrupt uncordon"

static const char *changes_left(const World *world) {
    static char *text;

    string_take(&text, changes_describe(
                           entries_changes(&world_report(world)->entries, world->revision.packages.items)));
    return text;
}

static const char *pass_of(const World *world) {
    return strempty(world->record.resources.items[0].tasks.items[0].pass);
}

static const struct {
    const char *before, *after, *trace, *left;
    Stepless stepless;
} edits[] = {
    { SPEC(PACKAGE("a", REBOOT ENV("1"))), SPEC(PACKAGE("a", REBOOT ENV("2"))), "", "env" },
    { SPEC(PACKAGE("a", REBOOT)), SPEC(PACKAGE("a", REBOOT SHA ENV("2"))), "", "env and image" },
    { SPEC(PACKAGE("a", SCRIPT("1"))), SPEC(PACKAGE("a", SCRIPT("2"))), "a:config", "configMap" },
    { SPEC(PACKAGE("a", CONFIG("1"))), SPEC(PACKAGE("a", CONFIG("2"))), "a:config", "" },
    { SPEC(PACKAGE("a", CONFIG("1"))),
      SPEC(PACKAGE("a", CONFIG("2"))),
      "a:config",
      "configMap",
      { .config = true } },
    { SPEC(PACKAGE("a", "")), SPEC(PACKAGE_AT("a", "2.0.0", ENV("2"))), "a:upgrade a:config", "" },
    { SPEC(PACKAGE("a", "")),
      SPEC(PACKAGE_AT("a", "2.0.0", "")),
      "a:upgrade a:config",
      "version",
      { .upgrade = true } },
    { SPEC(PACKAGE("a", "")),
      SPEC(PACKAGE_AT("a", "2.0.0", "")),
      "a:upgrade a:config",
      "",
      { .apply = true, .upgrade = true } },

    { SPEC(PACKAGE("a", REBOOT ENV("1"))), SPEC(PACKAGE("a", REBOOT ENV("2") REAPPLY_ON("'Env'"))), AGAIN,
      "" },
    { SPEC(PACKAGE("a", REBOOT)), SPEC(PACKAGE("a", REBOOT SHA REAPPLY_ON("'Image'"))), AGAIN, "" },
    { SPEC(PACKAGE("a", REBOOT SCRIPT("1"))),
      SPEC(PACKAGE("a", REBOOT SCRIPT("2") REAPPLY_ON("'ConfigMap'"))), AGAIN, "" },
    { SPEC(PACKAGE("a", REBOOT)), SPEC(PACKAGE_AT("a", "2.0.0", REBOOT REAPPLY_ON("'Version'"))),
      "drain a:upgrade a:apply a:config reboot a:post-interrupt uncordon", "" },
    { SPEC(PACKAGE("a", "")), SPEC(PACKAGE_AT("a", "2.0.0", ENV("2") REAPPLY_ON("'Env'"))),
      "a:upgrade a:apply a:config", "" },
    { SPEC(PACKAGE("a", ENV("1"))), SPEC(PACKAGE("a", ENV("2") REAPPLY_ON("'Image'"))), "", "env" },
    { SPEC(PACKAGE("a", REBOOT ENV("1"))),
      SPEC(PACKAGE("a", REBOOT ENV("1") REAPPLY_ON("'Version','Env','ConfigMap','Image'"))), "", "" },

    /* The key's interrupt is not lost to the new `apply`. */
    { SPEC(PACKAGE("a", CONFIG("1") ON_CHANGE_REBOOT)),
      SPEC(PACKAGE("a", CONFIG("2") ON_CHANGE_REBOOT REAPPLY_ON("'ConfigMap'"))),
      "a:apply drain a:config reboot a:post-interrupt uncordon", "" },
};

TEST_EACH(an_edit_is_acted_on_or_shows_as_left, edits) {
    World *world = world_new();

    world->stepless = edits[_i].stepless;
    world_grant(world, edits[_i].before);
    (void) world_take_trace(world);

    world_grant(world, edits[_i].after);
    assert_trace(world, edits[_i].trace);
    assert_complete(world);
    ck_assert_str_eq(changes_left(world), edits[_i].left);
    ck_assert_int_eq(!isempty(pass_of(world)), !!strstr(edits[_i].trace, "a:apply"));
}

TEST(the_attempts_at_one_reapply_share_their_flags_and_the_next_reapply_does_not) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", ENV("1") REAPPLY_ON("'Env'"))));
    world->failing = "a:apply";
    world_grant(world, SPEC(PACKAGE("a", ENV("2") REAPPLY_ON("'Env'"))));
    _cleanup_free_ char *pass = xstrdup(pass_of(world));
    world_run_for(world, USEC_PER_HOUR);
    ck_assert_str_eq(pass_of(world), pass);

    world_grant(world, SPEC(PACKAGE("a", ENV("3") REAPPLY_ON("'Env'"))));
    ck_assert_str_ne(pass_of(world), pass);
}

TEST(a_request_applies_the_package_again_once) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", REBOOT ENV("1"))));
    Request *request = world_request(world, REQUEST_REAPPLY);
    request->package = xstrdup("a");
    request->version = xstrdup("1.0.0");
    (void) world_take_trace(world);

    world_grant(world, SPEC(PACKAGE("a", REBOOT ENV("2"))));
    assert_trace(world, AGAIN);
    ck_assert_str_eq(changes_left(world), "");
    ck_assert_uint_eq(world_entry(world, "a")->reboots, 2);

    world_offer(world, GRANT_RUN);
    assert_trace(world, "");
}

TEST(an_apply_that_skips_its_steps_brings_nothing_level) {
    World *world = world_new();

    world->limits.reapply_on_reboot = true;
    world_grant(world, SPEC(PACKAGE("a", ENV("1"))));
    world->skips = true;
    world_boot(world);
    world_grant(world, SPEC(PACKAGE("a", ENV("2"))));
    assert_trace(world, "a:apply a:config a:apply a:config");
    ck_assert_str_eq(changes_left(world), "env");
}

TEST(what_an_older_agent_did_not_store_is_unknown_and_causes_no_work) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", REBOOT ENV("1"))));
    Entry *entry = world->record.resources.items[0].entries.items;
    string_set(&entry->inputs, NULL);
    string_set(&entry->digest, NULL);
    entry->applied_at = entry->reboots = 0;
    (void) world_take_trace(world);

    world_grant(world, SPEC(PACKAGE("a", REBOOT ENV("1") REAPPLY_ON("'Version','Env','ConfigMap','Image'"))));
    assert_trace(world, "");
    ck_assert(world_entry(world, "a")->inputs_assumed);
    ck_assert_uint_eq(world_entry(world, "a")->applied_at, 0);
    ck_assert_str_eq(world_entry(world, "a")->digest, world->tag);

    world_grant(world, SPEC(PACKAGE("a", REBOOT ENV("2") REAPPLY_ON("'Env'"))));
    assert_trace(world, AGAIN);
}

/* With other digests, every node would take an upgrade of the agent for an edit. */
TEST(the_digests_of_inputs_never_change) {
    World *world = world_new();

    world_grant(world, SPEC(PACKAGE("a", ENV("1") SCRIPT("true") SHA)));
    ck_assert_str_eq(world_entry(world, "a")->inputs, "92521fc3de05550cb7c04d51c31225bab5bea41b");
}

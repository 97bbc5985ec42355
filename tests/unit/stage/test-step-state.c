/* Flags, history, interrupt markers and the environment. */
#include "agent/stage/environment.h"
#include "agent/stage/flag.h"
#include "agent/stage/history.h"
#include "agent/stage/marker.h"
#include "common/util/digest.h"
#include "common/util/log.h"
#include "tests/unit/stage/files.h"

static PackageStep step_with(const char *members) {
    json_t *json = test_json("{'name':'s','path':'sub/x.sh','arguments':[],'returncodes':[0],'on_host':true,"
                             "'idempotence':false,'upgrade_step':false}");
    PackageStep step;
    Error err;

    json_object_update(json, test_json("{%s}", members));
    assert_ok(codec_decode(&package_step_codec, json, &step, &err));
    return step;
}

static const struct {
    const char *members, *python;
} literals[] = {
    { "'arguments':['a','b c',''],'returncodes':[0,2]", "['a', 'b c', '']_[0, 2]" },
    { "'arguments':['it\\u0027s']", "[\"it's\"]_[0]" },
    { "'arguments':['\\u0027\\u0022','\\u0022']", "['\\'\"', '\"']_[0]" },
    { "'arguments':['\\\\\\n\\t\\r\\u0001\\u007f']", "['\\\\\\n\\t\\r\\x01\\x7f']_[0]" },
    { "'arguments':['é😀\\u00a0\\u200b']", "['é😀\\xa0\\u200b']_[0]" },
};

TEST_EACH(a_flag_spells_arguments_as_python_does, literals) {
    _cleanup_(package_step_done) PackageStep step = step_with(literals[_i].members);
    _cleanup_free_ char *name = flag_encoded_name(&step), *text = NULL;

    ck_assert_int_eq(base64_decode(name + strlen("sub/x.sh_"), &text, NULL), 0);
    ck_assert_str_eq(text, literals[_i].python);
}

TEST(flags_have_the_names_that_upstream_gives_them) {
    _cleanup_(package_step_done) PackageStep bare = step_with(""),
                                             prepare = step_with("'arguments':['prepare']"),
                                             rich =
                                                 step_with("'arguments':['<&','b'],'env':{'Z':'1','A':'2'}");
    _cleanup_free_ char *first = flag_encoded_name(&bare), *second = flag_encoded_name(&prepare);
    _cleanup_free_ char *hashed = flag_hashed_name(&rich);
    _cleanup_free_ char *expected =
        xasprintf("x.sh-%s.flag",
                  digest_of_string("{\"path\":\"sub/x.sh\",\"arguments\":[\"\\u003c\\u0026\",\"b\"],"
                                   "\"returnCodes\":[0],\"env\":{\"A\":\"2\",\"Z\":\"1\"},\"onHost\":true}")
                      .text);

    ck_assert_str_eq(first, "sub/x.sh_W11fWzBd");
    ck_assert_str_eq(second, "sub/x.sh_WydwcmVwYXJlJ11fWzBd");
    ck_assert_str_eq(hashed, expected);
}

TEST(flags_are_written_found_and_removed_even_with_long_arguments) {
    _cleanup_(package_config_done)
        PackageConfig config = { .name = xstrdup("p"), .version = xstrdup("1.0.0") };
    _cleanup_free_ char *wordy = xasprintf("'arguments':['%0400d']", 0);
    const char *state = test_path("state");
    Error err;

    *LIST_ADD(&config.modes[MODE_APPLY]) = step_with("");
    *LIST_ADD(&config.modes[MODE_APPLY]) = step_with(wordy);
    LIST_FOREACH(step, config.modes[MODE_APPLY]) {
        ck_assert(!flag_exists(state, &config, step, NULL));
        assert_ok(flag_write(state, &config, step, NULL, &err));
        ck_assert(flag_exists(state, &config, step, NULL));
    }
    assert_mode("state/flags/p/1.0.0/sub/x.sh_W11fWzBd", 0600);

    assert_ok(flag_remove_all(state, &config, &err));
    LIST_FOREACH(step, config.modes[MODE_APPLY])
        ck_assert(!flag_exists(state, &config, step, NULL));
}

static void assert_current_version(const char *expected) {
    _cleanup_free_ char *version = NULL;
    Error err;

    assert_ok(history_current_version(test_path("state"), "p", &version, &err));
    ck_assert_str_eq(version, expected);
}

TEST(history_keeps_the_newest_hundred) {
    _cleanup_free_ char *text = xstrdup("{\"current-version\":\"0.99.0\",\"history\":[");
    _cleanup_json_ json_t *json = NULL;
    Error err;

    assert_current_version("unknown");
    for (int i = 99; i >= 0; i--)
        string_append(&text, "{\"version\":\"0.%d.0\",\"time\":\"t\"}%s", i, i ? "," : "]}");
    put_file("state/history/p.json", text, 0644);
    assert_current_version("0.99.0");

    assert_ok(history_record(test_path("state"), "p", "1.0.0", &err));
    assert_current_version("1.0.0");
    assert_mode("state/history/p.json", 0600);
    assert_ok(json_parse_file(test_path("state/history/p.json"), SIZE_MAX, &json, &err));
    ck_assert_uint_eq(json_array_size(json_at(json, "history")), 100);
    ck_assert_str_eq(json_string_at(json_array_get(json_at(json, "history"), 0), "version"), "1.0.0");
    ck_assert_str_eq(json_string_at(json_array_get(json_at(json, "history"), 99), "version"), "0.1.0");
}

static const char *const corruptions[] = { "", "{\"current-", "[]",
                                           "{\"current-version\":\"1\",\"history\":1}" };

TEST_EACH(a_corrupt_history_is_set_aside, corruptions) {
    put_file("state/history/p.json", corruptions[_i], 0600);
    assert_current_version("unknown");
    assert_folder("state/history", "p.json.backup");
    assert_file("state/history/p.json.backup", corruptions[_i]);
}

static Error warning;

static void keep_warning(int priority, const LogField *fields, const char *message) {
    if (priority == LOG_WARNING)
        error_write(&warning, "%s", message);
}

TEST(a_history_past_its_limit_is_set_aside_with_a_warning) {
    put_file("state/history/p.json", "", 0600);
    ck_assert_int_eq(truncate(test_path("state/history/p.json"), (16 << 20) + 1), 0);
    log_set_writer(keep_warning);

    assert_current_version("unknown");
    assert_folder("state/history", "p.json.backup");
    assert_contains(warning.message, "p.json aside: it is over the limit of 16777216 bytes");
}

static Job job_with(const char *members) {
    Job job;
    Error err;

    assert_ok(
        codec_decode(&job_codec,
                     test_json("{'identity':{'copyRoot':'%s','logRoot':'/logs','resource':'cr','uid':'u',"
                               "'generation':3,'package':'key','version':'v1.2'},'resultPath':'r',%s}",
                               test_path("lib"), members),
                     &job, &err));
    return job;
}

#define MARKERS "lib/cr/interrupts/flags/cr-u-3_key_v1.2"

TEST(a_reboot_marker_goes_from_pending_to_complete_and_round_again) {
    _cleanup_(job_done) Job job = job_with("'stage':'interrupt'");
    Error err;

    ck_assert_int_eq(reboot_marker_read(&job.identity, NULL, &err), REBOOT_MARKER_NONE);
    for (int round = 0; round < 2; round++) {
        _cleanup_free_ char *boot_id = NULL;

        assert_ok(reboot_marker_set_pending(&job.identity, "boot-1", &err));
        assert_file(MARKERS "/node_restart_0.pending", "boot-id:boot-1\n");
        ck_assert_int_eq(reboot_marker_read(&job.identity, &boot_id, &err), REBOOT_MARKER_PENDING);
        ck_assert_str_eq(boot_id, "boot-1");

        assert_ok(reboot_marker_complete(&job.identity, &err));
        assert_ok(reboot_marker_complete(&job.identity, &err));
        assert_folder(MARKERS, "node_restart_0.complete");
        ck_assert_int_eq(reboot_marker_read(&job.identity, NULL, &err), REBOOT_MARKER_COMPLETE);
    }
}

TEST(clearing_one_type_of_marker_leaves_the_others) {
    _cleanup_(job_done) Job job = job_with("'stage':'interrupt'");
    Error err;

    for (InterruptType type = INTERRUPT_NOOP; type < INTERRUPT_REBOOT; type++)
        assert_ok(marker_write(&job.identity, type, 0, &err));
    ck_assert(marker_exists(&job.identity, INTERRUPT_SERVICE, 0));
    ck_assert(!marker_exists(&job.identity, INTERRUPT_SERVICE, 1));

    assert_ok(marker_clear(&job.identity, INTERRUPT_SERVICE, &err));
    assert_folder(MARKERS, "no_op.complete|restart_all_services_0.complete");
}

TEST(later_groups_of_variables_win_and_arguments_see_only_the_jobs) {
    _cleanup_(job_done) Job job = job_with(
        "'stage':'upgrade','nodeOrder':4,'env':{'HOME':'/srv','SKYHOOK_LOG_DIR':'lost','A':'job','E':''}");
    _cleanup_(package_step_done) PackageStep step = step_with(
        "'arguments':['env:A','env:E','env:SKYHOOK_RESOURCE_ID','$A','env:OWN'],"
        "'env':{'A':'step','OWN':'1','COPY_RESOLV':'true','STEP_ROOT':'lost','CURRENT_VERSION':'lost'}");
    _cleanup_(string_map_done) StringMap env = environment_of_job(&job, "host");
    _cleanup_(string_list_done) StringList argv = {};
    Error err;

    ck_assert_int_eq(environment_expand_arguments(&env, &step, NULL, &argv, &err), -ENOENT);
    assert_contains(err.message, "OWN is not set");
    assert_joined(&argv, "job||cr-u-3_key_v1.2|$A");

    environment_add_step(&env, &step, "/copy", &(UpgradeVersions){ "1.0.0", "2.0.0" });
    ck_assert_str_eq(string_map_get(&env, "HOME"), "/srv");
    ck_assert_str_eq(string_map_get(&env, "SKYHOOK_LOG_DIR"), "/logs/cr");
    ck_assert_str_eq(string_map_get(&env, "SKYHOOK_NODE_ORDER"), "4");
    ck_assert_str_eq(string_map_get(&env, "A"), "step");
    ck_assert_str_eq(string_map_get(&env, "COPY_RESOLV"), "true");
    ck_assert_str_eq(string_map_get(&env, "STEP_ROOT"), "/copy/skyhook_dir");
    ck_assert_str_eq(string_map_get(&env, "CURRENT_VERSION"), "2.0.0");
}

TEST(an_interrupt_gets_none_of_the_packages_variables) {
    _cleanup_(job_done) Job job = job_with("'stage':'interrupt','env':{'PATH':'/srv'}");
    _cleanup_(string_map_done) StringMap env = environment_of_job(&job, "host");

    ck_assert_str_eq(string_map_get(&env, "PATH"), STEP_SEARCH_PATH);
}

TEST(a_switch_is_on_only_when_it_says_true) {
    _cleanup_(job_done) Job job = job_with("'stage':'apply','env':{'A':'TRUE','B':'1'}");

    ck_assert(environment_switch(&job, "A", false));
    ck_assert(!environment_switch(&job, "B", true));
    ck_assert(environment_switch(&job, "C", true));
}

#include <stdio.h>

#include "agent/package/check.h"
#include "agent/package/config.h"
#include "tests/unit/stage/files.h"

#define STEP(path)                                                                                      \
    "{'name':'s','path':'" path "','arguments':[],'returncodes':[0],'on_host':true,'idempotence':true," \
    "'upgrade_step':false}"

#define CONFIG_MODES "'config':[" STEP("x.sh") "],'config-check':[" STEP("x.sh") "]"

/* Writes a good package, with the members of `top` and `step` in place of its own and its apply step's. */
static void write_package(const char *top, const char *step) {
    json_t *json = test_json("{'schema_version':'v1','package_name':'a_b','package_version':'1.0.0',"
                             "'expected_config_files':[],'modes':{'apply':[%s],'apply-check':[%s]}}",
                             STEP("x.sh"), STEP("x_check.sh"));

    json_object_update(json_array_get(json_at(json, "modes.apply"), 0), test_json("{%s}", step));
    json_object_update(json, test_json("{%s}", top));

    _cleanup_free_ char *text = json_canonical(json);
    put_file("tree/config.json", text, 0644);
    put_file("tree/skyhook_dir/x.sh", "#!/bin/bash\n", 0644);
    put_file("tree/skyhook_dir/x_check.sh", "#! /usr/bin/env not-installed-yet\n", 0644);
}

static Findings check(const StringMap *config_map) {
    Findings findings = {};

    package_check_from(test_path("tree"), STAGE_APPLY, config_map, &findings);
    return findings;
}

/* With NULL, asserts that there is none. */
static void assert_one_fault(const StringMap *config_map, const char *part) {
    _cleanup_(findings_done) Findings findings = check(config_map);
    _cleanup_free_ char *faults = string_list_join(&findings.faults, "|");

    ck_assert_msg(findings.faults.n == (part ? 1 : 0), "faults: %s", faults);
    assert_contains(faults, strempty(part));
}

static const struct {
    const char *top, *step, *fault;
} configs[] = {
    { "", "", NULL },
    { "'root_dir':'/','future':1", "'future':1,'env':{'A':'b'},'requires_interrupt':true", NULL },
    { "", "'path':'./x.sh'", NULL },
    { "'modes':{" CONFIG_MODES ",'apply':[],'interrupt':[],'post-interrupt-check':[" STEP("x.sh") "]}", "",
      NULL },
    { "'schema_version':'v2'", "", "config.json: schema_version: \"v2\"" },
    { "'package_name':'../up'", "", "package_name: \"../up\"" },
    { "'package_name':null", "", "package_name: required" },
    { "'package_version':'v1.0.0'", "", "package_version: \"v1.0.0\"" },
    { "'package_version':'1.0'", "", "package_version: \"1.0\"" },
    { "'expected_config_files':[1]", "", "expected_config_files[0]: expected a string" },
    { "'expected_config_files':['../x']", "", "expected_config_files: \"../x\"" },
    { "'modes':[]", "", "modes: expected an object" },
    { "'modes':{'apply-check':[" STEP("x.sh") "]}", "", "modes: needs a step" },
    { "'modes':{'upgrade':[" STEP("x.sh") "]}", "", "modes.upgrade-check: needs a step" },
    { "'modes':{" CONFIG_MODES ",'post_interrupt':[]}", "", "modes.post_interrupt: unknown mode" },
    { "", "'name':'a b\\u001b'", "modes.apply[0].name: \"a b\\x1b\"" },
    { "", "'path':'gone.sh'", "modes.apply[0].path: skyhook_dir/gone.sh is missing" },
    { "", "'path':'../skyhook_dir/x.sh'", "relative path inside skyhook_dir" },
    { "", "'path':'/bin/true'", "relative path inside skyhook_dir" },
    { "", "'arguments':'a'", "modes.apply[0].arguments: expected a list" },
    { "", "'returncodes':[]", "modes.apply[0].returncodes: needs at least one" },
    { "", "'on_host':false", "modes.apply[0].on_host: false is not supported" },
    { "", "'idempotence':null", "modes.apply[0].idempotence: required" },
    { "", "'upgrade_step':true", "modes.apply[0].upgrade_step: allowed only in upgrade" },
    { "", "'env':{'A':1}", "modes.apply[0].env.A: expected a string" },
    { "", "'env':{'A=B':''}", "modes.apply[0].env: \"A=B\"" },
};

TEST_EACH(a_fault_in_config_json_names_its_field, configs) {
    write_package(configs[_i].top, configs[_i].step);
    assert_one_fault(NULL, configs[_i].fault);
}

TEST(every_fault_is_listed) {
    write_package("'schema_version':1,'package_version':'x'",
                  "'name':null,'upgrade_step':true,'arguments':['a']");
    put_file("tree/skyhook_dir/x_check.sh", "true\n", 0644);

    _cleanup_(findings_done) Findings findings = check(NULL);
    ck_assert_uint_eq(findings.faults.n, 6);
}

static const struct {
    const char *text, *fault;
} scripts[] = {
    { "\177ELF\r\n", NULL },
    { "#!/bin/sh", NULL },
    { "#!/bin/bash\r\ntrue\r\n", "skyhook_dir/x.sh has CRLF line ends" },
    { "\xef\xbb\xbf#!/bin/bash\n", "byte order mark" },
    { "\xff\xfe#", "UTF-16" },
    { "", "has no #! line" },
    { "\n#!/bin/bash\n", "has no #! line" },
    { "#! \ntrue\n", "names no interpreter" },
};

TEST_EACH(a_script_that_cannot_be_executed_says_why, scripts) {
    write_package("", "");
    put_file("tree/skyhook_dir/x.sh", scripts[_i].text, 0644);
    assert_one_fault(NULL, scripts[_i].fault);
}

static const struct {
    const char *mode;
    Stage stage;
    bool bars;
} ways[] = {
    { "apply", STAGE_APPLY, true },           { "apply", STAGE_UPGRADE, false },
    { "upgrade", STAGE_UPGRADE, true },       { "upgrade", STAGE_APPLY, false },
    { "config", STAGE_UPGRADE, true },        { "config", STAGE_UNINSTALL, false },
    { "post-interrupt", STAGE_CONFIG, true }, { "uninstall", STAGE_UNINSTALL, true },
    { "uninstall", STAGE_APPLY, false },
};

TEST_EACH(a_broken_script_bars_only_the_stages_that_lead_to_it, ways) {
    _cleanup_free_ char *modes = xasprintf("'modes':{'%s':[%s],'%s-check':[%s]}", ways[_i].mode, STEP("x.sh"),
                                           ways[_i].mode, STEP("x_check.sh"));
    _cleanup_(findings_done) Findings on_host = {}, for_author = {};

    write_package(modes, "");
    put_file("tree/skyhook_dir/x_check.sh", "true\n", 0644);
    package_check_from(test_path("tree"), ways[_i].stage, &(StringMap){}, &on_host);
    package_check(test_path("tree"), &for_author);

    ck_assert_uint_eq(on_host.faults.n, ways[_i].bars);
    ck_assert_uint_eq(on_host.warnings.n, !ways[_i].bars);
    ck_assert_uint_eq(for_author.faults.n, 1);
}

TEST(root_dir_and_expected_files_matter_to_all_but_an_uninstall) {
    _cleanup_(findings_done) Findings findings = {};

    write_package("'expected_config_files':['given']", "");
    put_file("tree/root_dir", "", 0644);
    assert_one_fault(NULL, "root_dir is a file");

    package_check_from(test_path("tree"), STAGE_UNINSTALL, &(StringMap){}, &findings);
    ck_assert_uint_eq(findings.faults.n, 0);
}

TEST(an_unchecked_step_and_mixed_line_ends_only_draw_warnings) {
    write_package("", "'path':'y.sh'");
    put_file("tree/skyhook_dir/y.sh", "#!/bin/sh\ntrue\r\n", 0644);

    _cleanup_(findings_done) Findings findings = check(NULL);
    ck_assert_uint_eq(findings.faults.n, 0);
    ck_assert_uint_eq(findings.warnings.n, 2);
    assert_contains(findings.warnings.items[0], "CRLF line ends after its first line");
    assert_contains(findings.warnings.items[1], "has no y_check.sh to check y.sh");
}

TEST(an_expected_file_comes_from_the_config_map_or_the_image) {
    _cleanup_(string_map_done) StringMap config_map = {};

    write_package("'expected_config_files':['shipped','given']", "");
    put_file("tree/configmaps/shipped", "", 0644);
    assert_one_fault(NULL, NULL);
    assert_one_fault(&config_map, "configmaps/given is missing");
    string_map_set(&config_map, "given", "");
    assert_one_fault(&config_map, NULL);
}

TEST(links_lead_only_to_regular_files_of_the_package) {
    write_package("", "'path':'link.sh'");
    put_link("tree/skyhook_dir/link.sh", "x.sh");
    assert_one_fault(NULL, NULL);

    ck_assert_int_eq(unlink(test_path("tree/skyhook_dir/x.sh")), 0);
    ck_assert_int_eq(mkfifo(test_path("tree/skyhook_dir/x.sh"), 0644), 0);
    assert_one_fault(NULL, "skyhook_dir/link.sh is not a regular file");

    ck_assert_int_eq(rename(test_path("tree/config.json"), test_path("tree-beside")), 0);
    assert_one_fault(NULL, "config.json is missing");
    put_link("tree/config.json", "../tree-beside");
    assert_one_fault(NULL, "config.json is a link that leads out of the package");
}

TEST(config_json_is_read_as_people_save_it_and_within_a_bound) {
    _cleanup_free_ char *text = NULL;
    Error err;

    write_package("", "");
    assert_ok(file_read(test_path("tree/config.json"), SIZE_MAX, &text, NULL, &err));
    _cleanup_free_ char *saved = xasprintf("\xef\xbb\xbf{\r\n%s\r\n", text + 1);
    put_file("tree/config.json", saved, 0644);
    assert_one_fault(NULL, NULL);

    ck_assert_int_eq(truncate(test_path("tree/config.json"), PACKAGE_CONFIG_SIZE_MAX + 1), 0);
    assert_one_fault(NULL, "config.json is over the limit");
    put_file("tree/config.json", "{\n\"a\": 1,\n}", 0644);
    assert_one_fault(NULL, "config.json is not valid JSON: line 3");
}

TEST(a_mode_has_a_limit_on_its_steps) {
    _cleanup_free_ char *modes = xstrdup("'modes':{'apply-check':[" STEP("x.sh") "],'apply':[" STEP("x.sh"));

    for (unsigned steps = 2; steps <= PACKAGE_STEPS_MAX + 1; steps++) {
        string_append(&modes, "," STEP("x.sh"));
        if (steps < PACKAGE_STEPS_MAX)
            continue;

        _cleanup_free_ char *top = xasprintf("%s]}", modes);
        write_package(top, "");
        assert_one_fault(NULL,
                         steps > PACKAGE_STEPS_MAX ? "apply: 257 steps are over the limit of 256" : NULL);
    }
}

/* Writes a package from words such as "apply:run.sh:argument". A file whose name has "gone" is left out. */
static void write_steps(const char *words, const char *script) {
    _cleanup_free_ char *copy = xstrdup(words);
    json_t *modes = test_json("{}");

    write_package("", "");
    put_file("tree/skyhook_dir/run.sh", script, 0644);
    put_link("tree/skyhook_dir/link.sh", "run.sh");
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        const char *mode = strsep(&word, ":"), *path = strsep(&word, ":");
        _cleanup_free_ char *file = xasprintf("tree/skyhook_dir/%s", path);
        json_t *step = test_json(STEP("%s"), path);

        if (word)
            json_object_update(step, strchr(word, '=') ? test_json("{'env':{'A':'%s'}}", word)
                                                       : test_json("{'arguments':['%s']}", word));
        if (!json_at(modes, mode))
            json_put(modes, mode, json_array());
        json_array_append(json_at(modes, mode), step);
        if (!has_file(file) && !strstr(path, "gone"))
            put_file(file, "#!/bin/sh\n", 0644);
    }

    _cleanup_free_ char *text = json_canonical(modes), *top = xasprintf("'modes':%s", text);
    write_package(top, "");
    put_file("tree/skyhook_dir/run.sh", script, 0644);
}

#define NO_CHECK(modes, name) "config.json: " modes ": has no " name "_check.sh to check " name ".sh"

static const char *const pairings[][2] = {
    { "apply:run.sh:a apply-check:run.sh:a_check config:run.sh:c config-check:run.sh:c_check", "" },
    { "apply:run.sh apply-check:./run.sh:check", "" },
    { "apply:run.sh:MODE=a apply-check:run.sh:MODE=check", "" },
    { "apply:run.sh apply-check:link.sh", "" },
    { "apply:./x.sh apply-check:x_check.sh", "" },
    { "apply:run.sh:a apply-check:verify.sh:a config:run.sh:c config-check:config_check.sh", "" },
    { "apply:gone.sh apply-check:x_check.sh config:y.sh config-check:gone_check.sh", "" },
    { "apply:run.sh:a apply-check:run.sh:a", NO_CHECK("modes.apply-check", "run") },
    { "apply:run.sh:a apply:y.sh apply-check:run.sh:check", NO_CHECK("modes.apply-check", "y") },
    { "apply:run.sh:a apply:x.sh apply-check:x_check.sh config:run.sh:c config-check:run.sh:check",
      NO_CHECK("modes.apply-check", "run") },
    { "apply:y.sh apply:./y.sh apply-check:x_check.sh upgrade:y.sh upgrade-check:x_check.sh",
      NO_CHECK("modes.apply-check, modes.upgrade-check", "y") },
};

TEST_EACH(only_a_file_that_nothing_checks_draws_a_warning_and_only_one, pairings) {
    write_steps(pairings[_i][0], "#!/bin/sh\n");

    _cleanup_(findings_done) Findings findings = check(NULL);
    assert_joined(&findings.warnings, pairings[_i][1]);
}

static const char *const shared_files[][4] = {
    { "run.sh", "true\n", "skyhook_dir/run.sh has no #! line", NULL },
    { "run.sh", "#!/bin/sh\ntrue\r\n", NULL, "skyhook_dir/run.sh has CRLF line ends after" },
    { "gone.sh", "", "modes.apply[0].path: skyhook_dir/gone.sh is missing", NULL },
};

TEST_EACH(a_file_of_several_modes_has_one_finding, shared_files) {
    const char *const *row = shared_files[_i];
    _cleanup_free_ char *words = xasprintf(
        "apply:%s:a apply-check:./%s:b uninstall:%s:c uninstall-check:%s:d", row[0], row[0], row[0], row[0]);

    write_steps(words, row[1]);
    assert_one_fault(NULL, row[2]);

    _cleanup_(findings_done) Findings findings = check(NULL);
    ck_assert_uint_eq(findings.warnings.n, !!row[3]);
    if (row[3])
        assert_contains(findings.warnings.items[0], row[3]);
}

#include "coordinator/cli/args/pattern.h"
#include "coordinator/cli/complete.h"
#include "coordinator/cli/route.h"
#include "tests/unit/test.h"

/* Splits the line at spaces. The list ends in NULL. */
static StringList words_of(const char *line) {
    _cleanup_free_ char *copy = xstrdup(line);
    StringList words = {};

    for (char *rest = copy; rest;)
        string_list_add(&words, strsep(&rest, " "));
    string_list_add(&words, NULL);
    return words;
}

static const struct {
    const char *line;
    const char *reading;
} readings[] = {
    { "pause x", "pause: x" },
    { "-ojson pause -y x", "pause: output=json confirm=true x" },
    { "--nodewright node node list -o=WIDE", "node list: nodewright=node output=wide" },
    { "reset -yvn ns --package=a:1=2 x", "reset: confirm=true verbose=true namespace=ns package=a:1=2 x" },
    { "dp --dry-run=false reset -- -x", "deployment-policy reset: dry-run=false -x" },
    { "node reset reset - --skyhook=a", "node reset: nodewright=a reset -" },
    { "pause x --request-timeout 5", "pause: request-timeout=5 x" },
    { "pause x -o xml", "--output takes table, wide, json, yaml or csv, not \"xml\"" },
    { "pause x --stage apply", "unknown flag --stage" },
    { "pause x -yq", "unknown flag -q" },
    { "pause x --conf", "unknown flag --conf" },
    { "pause x --context", "--context needs a value" },
    { "pause x --dry-run=server", "--dry-run takes true or false, not \"server\"" },
    { "pause x y", "\"y\" is one argument too many" },
    { "pause ", "NAME is empty" },
    { "version --timeout=soon", "--timeout takes a duration such as 30s or 5m, not \"soon\"" },
    { "node list", "--nodewright is required" },
    { "node list --skyhook a --nodewright a",
      "--skyhook is the former name of --nodewright; give only one of them" },
    { "reset x --package=", "--package is empty" },
    { "update-state a b c d e --node= --node=n", "--node is empty" },
};

TEST_EACH(a_command_line_is_read_as_kubectl_would, readings) {
    _cleanup_(string_list_done) StringList words = words_of(readings[_i].line);
    _cleanup_(route_done) Route route = {};
    _cleanup_(cli_done) Cli cli = {};
    Error err;

    if (route_parse((const char *const *) words.items, &route, &cli, &err) < 0 ||
        verb_check(route.verb, &cli.line, &err) < 0) {
        ck_assert_str_eq(err.message, readings[_i].reading);
        return;
    }

    _cleanup_free_ char *reading = xasprintf("%s:", route.verb->name);
    LIST_FOREACH(setting, cli.line.settings)
        string_append(&reading, " %s=%s", setting->flag->name, setting->value);
    LIST_FOREACH(argument, cli.line.arguments)
        string_append(&reading, " %s", *argument);
    ck_assert_str_eq(reading, readings[_i].reading);
}

TEST(no_verb_has_two_flags_with_the_same_name_or_letter) {
    for (const Verb *const *verb = all_verbs; *verb; verb++) {
        _cleanup_(flag_set_done) FlagSet flags = verb_flag_set(*verb);

        LIST_FOREACH(a, flags)
            for (const Flag **b = flags.items; b < a; b++)
                ck_assert_msg(!streq((*a)->name, (*b)->name) &&
                                  (!(*a)->letter || (*a)->letter != (*b)->letter),
                              "%s: --%s and --%s", (*verb)->name, (*a)->name, (*b)->name);
    }
}

static const struct {
    const char *line;
    const char *candidates;
    bool files;
} completions[] = {
    { "no", "node" },
    { "help resu", "resume" },
    { "dp ", "reset" },
    { "-o json node un", "unignore" },
    { "reset x --sk", "--skip-batch-reset" },
    { "package rerun --stage ", "apply config interrupt post-interrupt" },
    { "pause --output=", "csv json table wide yaml" },
    { "update-state a b 1 un", "uninstall uninstall-interrupt" },
    { "update-state a b 1 apply e", "erroring" },
    { "version ", "" },
    { "nothing ", "" },
    { "pause --kubeconfig ", "", true },
};

TEST_EACH(completion_follows_the_tables, completions) {
    _cleanup_(string_list_done) StringList words = words_of(completions[_i].line), candidates = {};

    ck_assert_int_eq(complete_words((const char *const *) words.items, &candidates), completions[_i].files);

    _cleanup_free_ char *joined = string_list_join(&candidates, " ");
    ck_assert_str_eq(strempty(joined), completions[_i].candidates);
}

static const struct {
    const char *pattern;
    const char *name;
    int result;
} matches[] = {
    { "gpu-1", "gpu-1", 1 },
    { "gpu-1", "gpu-10", 0 },
    { "gpu-.", "gpu-10", 0 },
    { "pu-.*", "gpu-1", 0 },
    { "a|b", "ab", 0 },
    { "a|ab", "ab", 1 },
    { "^gpu-\\d{2}$", "gpu-10", 1 },
    { "gpu-\\d", "gpu-d", 0 },
    { "(?:gpu|cpu)[\\w\\-]+", "cpu-a1", 1 },
    { "[[:alpha:]\\d]+\\.x", "a1.x", 1 },
    { "ip-1.ec2.internal", "ip-1.ec2.internal", 1 },
    { "gpu-(", "", -EINVAL },
    { "gpu\\s", "", -EINVAL },
    { "gpu\\", "", -EINVAL },
};

TEST_EACH(a_pattern_matches_whole_names, matches) {
    _cleanup_(string_list_done) StringList texts = {};
    _cleanup_(patterns_done) Patterns patterns = {};
    Error err;

    string_list_add(&texts, matches[_i].pattern);
    int r = patterns_parse(&texts, &patterns, &err);
    ck_assert_int_eq(r < 0 ? r : patterns_match(&patterns, matches[_i].name), matches[_i].result);
}

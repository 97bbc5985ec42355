#include "common/api/quantity.h"
#include "common/api/revision.h"
#include "common/api/version.h"
#include "tests/unit/test.h"

static const char *const rising_versions[] = {
    "junk",
    "0.9",
    "1.0.0-1",
    "1.0.0-alpha",
    "1.0.0-alpha.1",
    "1.0.0-alpha.beta",
    "1.0.0-beta.2",
    "1.0.0-beta.11",
    "v1",
    "1.2",
    "1.10.0+build.01",
    "99999999999999999999999.0.0",
};

TEST(versions_are_ordered_by_precedence) {
    ARRAY_FOREACH(a, rising_versions)
        ARRAY_FOREACH(b, rising_versions)
            ck_assert_msg(CMP(version_compare(*a, *b), 0) == CMP(a, b), "%s against %s", *a, *b);

    ck_assert_int_eq(version_compare("v1.0", "1.0.0+x"), 0);
}

static const char *const bad_versions[] = { "",       "v",      "01.0.0",   "1.",       "1.2.3.4",
                                            "1.2-rc", "1.2.3-", "1.2.3-01", "1.2.3+a/b" };

TEST_EACH(malformed_versions_are_invalid, bad_versions) {
    ck_assert(!version_is_valid(bad_versions[_i]));
}

TEST(a_strict_version_is_not_abridged) {
    ck_assert(version_is_strict("1.2.3-rc.1") && !version_is_strict("v1.2.3") && !version_is_strict("1.2"));
}

static const struct {
    const char *text;
    int64_t milli; /* Or an errno. */
} quantities[] = {
    { "500m", 500 },    { "0.1", 100 },    { "1.5Gi", 1610612736000 }, { "2k", 2000000 },
    { "1e3", 1000000 }, { "1n", 1 },       { "8Ei", INT64_MAX },       { "-1", -ERANGE },
    { "1GB", -EINVAL }, { "Mi", -EINVAL }, { "1 ", -EINVAL },
};

TEST_EACH(quantities_read_as_in_kubernetes, quantities) {
    int64_t milli = 0;
    int r = quantity_parse(quantities[_i].text, &milli);

    ck_assert_int_eq(r < 0 ? r : milli, quantities[_i].milli);
}

static const struct {
    const char *selector;
    bool matches;
} selectors[] = {
    { "{}", true },
    { "{'matchLabels':{'gpu':'a','zone':'b'}}", false },
    { "{'matchExpressions':[{'key':'gpu','operator':'In','values':['a','b']}]}", true },
    { "{'matchExpressions':[{'key':'gpu','operator':'NotIn','values':['a']}]}", false },
    { "{'matchExpressions':[{'key':'zone','operator':'NotIn','values':['a']}]}", true },
    { "{'matchExpressions':[{'key':'zone','operator':'Exists'}]}", false },
    { "{'matchLabels':{'gpu':'a'},'matchExpressions':[{'key':'zone','operator':'DoesNotExist'}]}", true },
};

TEST_EACH(selectors_match_as_in_kubernetes, selectors) {
    _cleanup_(selector_done) Selector selector = {};
    _cleanup_(string_map_done) StringMap labels = {};
    Error err;

    string_map_set(&labels, "gpu", "a");
    assert_ok(codec_decode(&selector_codec, test_json("%s", selectors[_i].selector), &selector, &err));
    ck_assert_int_eq(selector_matches(&selector, &labels), selectors[_i].matches);
}

TEST(a_revision_leaves_out_defaults_and_what_only_the_coordinator_reads) {
    _cleanup_(revision_done) Revision revision = {};
    Error err;

    assert_ok(codec_decode(
        &revision_codec,
        test_json("{'priority':1,'serial':false,'drainConfig':{'ignoreDaemonSets':true,'gracePeriod':'0'},"
                  "'packages':{'aa':{'image':'i','version':'1','uninstall':{}}}}"),
        &revision, &err));

    _cleanup_json_ json_t *spec = codec_encode(&revision_codec, &revision);
    ck_assert(json_equal(
        spec,
        test_json("{'drainConfig':{'gracePeriod':'0s'},'packages':{'aa':{'image':'i','version':'1'}}}")));
}

/* A resource that does not write `force` keeps the name of its revision, and every agent reads one that does.
 */
TEST_LOOP(a_revision_has_force_exactly_as_it_was_written, 3) {
    static const char *const specs[] = { "{}", "{'drainConfig':{'force':false}}",
                                         "{'drainConfig':{'force':true}}" };
    _cleanup_(revision_done) Revision revision = {};
    Error err;

    assert_ok(codec_decode(&revision_codec, test_json("%s", specs[_i]), &revision, &err));

    _cleanup_json_ json_t *spec = codec_encode(&revision_codec, &revision);
    ck_assert(json_equal(spec, test_json("%s", specs[_i])));
}

TEST(only_a_pattern_with_a_star_is_a_glob) {
    ck_assert(config_pattern_matches("*.conf", ".hidden.conf") && config_pattern_matches("a?[bc]*", "axb"));
    ck_assert(!config_pattern_matches("a?", "ab") && !config_pattern_matches("*.conf", "a.conf.d"));
}

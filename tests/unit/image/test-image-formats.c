#include "agent/image/challenge.h"
#include "agent/image/fault.h"
#include "agent/image/manifest.h"
#include "agent/image/toml.h"
#include "common/api/reference.h"
#include "tests/unit/test.h"

#define HEX16 "0123456789abcdef"
#define SHA(last) "sha256:" HEX16 HEX16 HEX16 "0123456789abcde" last

typedef struct Row {
    const char *text, *expected;
} Row;

static const Row references[] = {
    { "tuned", "docker.io/library/tuned:latest" },
    { "tuned:1.2.0", "docker.io/library/tuned:1.2.0" },
    { "team/tuned:v1", "docker.io/team/tuned:v1" },
    { "index.docker.io/tuned:1", "docker.io/library/tuned:1" },
    { "localhost/tuned:1", "localhost/tuned:1" },
    { "registry:5000/tuned", "registry:5000/tuned:latest" },
    { "[::1]:5000/a/b__c/d--e:1", "[::1]:5000/a/b__c/d--e:1" },
    { "r.example/tuned:1@" SHA("0"), "r.example/tuned@" SHA("0") },
};

TEST_EACH(references_are_completed_by_dockers_rules, references) {
    _cleanup_(reference_done) Reference reference = {};
    Error err;

    assert_ok(reference_parse(references[_i].text, &reference, &err));
    _cleanup_free_ char *full = reference_format(&reference);
    ck_assert_str_eq(full, references[_i].expected);
}

static const Row bad_references[] = {
    { "", "not a repository's name" },
    { "r.example/Tuned:1", "not a repository's name" },
    { "r.example/../v2:1", "not a repository's name" },
    { "r.example/a:1:2", "not a repository's name" },
    { "r.example/a\n:1", "not a repository's name" },
    { "https://r.example/a:1", "not a registry's host" },
    { "r.example/a:1.0.0+build", "not a tag" },
    { "r.example/a@sha256:abc", "64 lowercase hex digits" },
};

TEST_EACH(a_bad_reference_names_its_bad_part, bad_references) {
    Reference reference;
    Error err;

    ck_assert_int_eq(reference_parse(bad_references[_i].text, &reference, &err), IMAGE_INVALID);
    assert_contains(err.message, bad_references[_i].expected);
}

TEST_LOOP(a_tag_has_a_limit_on_its_length, 2) {
    _cleanup_free_ char *text = xasprintf("r.example/a:%0*d", 128 + _i, 1);
    _cleanup_(reference_done) Reference reference = {};
    Error err = {};

    ck_assert_int_eq(reference_parse(text, &reference, &err), _i ? IMAGE_INVALID : 0);
    assert_contains(err.message, _i ? "use up to 128" : "");
}

static const Row documents[] = {
    { "\xef\xbb\xbf# note\r\na = true # why\r\n\r\nb = 'c:\\d'\r\n", "{'a':true,'b':'c:\\\\d'}" },
    { "a = \"\\t\\u00e9\\u20ac\\U0001F600#\"", "{'a':'\\té€😀#'}" },
    { "a = \"\"\"\nx\\\n   y\n\"\"\"\nb = '''z'''", "{'a':'xy\\n','b':'z'}" },
    { "a = \"\"\"x\"\"\"\"\"", "{'a':'x\\\"\\\"'}" },
    { "a = [-1_0, 1.5e+3, 1979-05-27 07:32:00Z, inf]", "{'a':[null,null,null,null]}" },
    { "a = [ # one\n 'x',\n [], ]\nb = {c.d = false}", "{'a':['x',[]],'b':{'c':{'d':false}}}" },
    { "[ host . \"a.b\" ]\nx = ''\n[host]\ny.z = \"\"", "{'host':{'a.b':{'x':''},'y':{'z':''}}}" },
    { "[[r]]\n[[r.m]]\n[[r.m]]\nx = true\n[[r]]", "{'r':[{'m':[{},{'x':true}]},{}]}" },
};

TEST_EACH(toml_reads_as_json, documents) {
    _cleanup_json_ json_t *json = NULL;
    Error err;

    assert_ok(toml_parse(documents[_i].text, &json, &err));
    _cleanup_free_ char *found = json_canonical(json);
    _cleanup_free_ char *expected = json_canonical(test_json("%s", documents[_i].expected));
    ck_assert_str_eq(found, expected);
}

static const Row bad_documents[] = {
    { "a = 1\nb = \"x\ny\"", "line 2: a string does not end" },
    { "a = \"\\", "line 1: bad escape" },
    { "a = \"\\u0000\"", "line 1: bad escape" },
    { "a = '\xff'", "line 1: a string is not UTF-8" },
    { "a = 1\na = 2", "line 2: a key is defined twice" },
    { "a = []\n[a.b]", "line 2: a key is defined twice" },
    { "[a]\n[[a]]", "line 2: a key is defined twice" },
    { "a = secret", "line 1: expected a value" },
    { "a = [1", "line 1: expected a comma or a closing bracket" },
    { "a = '' b = ''", "line 1: expected the end of the line" },
    { "[a", "line 1: expected a closing bracket" },
    { "a", "line 1: expected \"=\"" },
    { "= 1", "line 1: expected a key" },
    { "a = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "line 1: nested deeper than the limit of 32" },
    { "[a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a]",
      "line 1: nested deeper than the limit of 32" },
};

TEST_EACH(bad_toml_names_its_line, bad_documents) {
    json_t *json;
    Error err;

    ck_assert_int_eq(toml_parse(bad_documents[_i].text, &json, &err), -EBADMSG);
    ck_assert_str_eq(err.message, bad_documents[_i].expected);
}

static const struct {
    const char *header;
    ChallengeScheme scheme;
    const char *realm, *scope;
} challenges[] = {
    { "Bearer realm=\"https://a/t\",scope=\"r:x:pull,push\"", CHALLENGE_BEARER, "https://a/t",
      "r:x:pull,push" },
    { "basic Realm = \"a \\\"b\\\"\"", CHALLENGE_BASIC, "a \"b\"" },
    { "Basic realm=x, Bearer realm=y, Other scope=z", CHALLENGE_BEARER, "y" },
    { "Bearer realm=\"open\\", CHALLENGE_BEARER, "open\\" },
    { "Negotiate abc==, =", CHALLENGE_NONE },
};

TEST_EACH(the_best_challenge_is_picked, challenges) {
    _cleanup_(challenge_done) Challenge challenge = challenge_parse(challenges[_i].header);

    ck_assert_int_eq(challenge.scheme, challenges[_i].scheme);
    ck_assert_pstr_eq(string_map_get(&challenge.parameters, "realm"), challenges[_i].realm);
    ck_assert_pstr_eq(string_map_get(&challenge.parameters, "scope"), challenges[_i].scope);
}

TEST(an_index_yields_the_baseline_image_for_linux) {
    const json_t *index =
        test_json("{'manifests':["
                  "{'digest':'%s','platform':{'os':'unknown','architecture':'unknown'}},"
                  "{'digest':'%s','platform':{'os':'windows','architecture':'amd64'}},"
                  "{'digest':'%s','platform':{'os':'linux','architecture':'amd64','variant':'v3'}},"
                  "{'digest':'%s','platform':{'os':'linux','architecture':'amd64'}},"
                  "{'digest':'%s','platform':{'os':'linux','architecture':'arm64','variant':'v8'}}]}",
                  SHA("0"), SHA("1"), SHA("2"), SHA("3"), SHA("4"));
    _cleanup_free_ char *amd64 = NULL, *arm64 = NULL, *none = NULL;
    Error err;

    assert_ok(index_select(index, "amd64", &amd64, &err));
    ck_assert_str_eq(amd64, SHA("3"));
    assert_ok(index_select(index, "arm64", &arm64, &err));
    ck_assert_str_eq(arm64, SHA("4"));
    ck_assert_int_eq(index_select(index, "s390x", &none, &err), IMAGE_INVALID);
    ck_assert_str_eq(
        err.message,
        "there is no image for linux/s390x; the index offers windows/amd64, linux/amd64, linux/arm64");
}

#define BLOB(size) "{'digest':'" SHA("0") "','size':" #size "}"

static const Row bad_manifests[] = {
    { "{'layers':[]}", "config" },
    { "{'config':" BLOB(9000000) "}", "config is over the limit" },
    { "{'config':" BLOB(1) ",'layers':[{'digest':'sha256:../x','size':1}]}", "not a SHA-256 digest" },
    { "{'config':" BLOB(1) ",'layers':[" BLOB(-1) "]}", "negative size" },
    { "{'config':" BLOB(1) ",'layers':[" BLOB(40000000000) "," BLOB(40000000000) "]}", "limit of 64 GiB" },
};

TEST_EACH(a_bad_manifest_is_refused_before_any_download, bad_manifests) {
    Manifest manifest;
    Error err;

    ck_assert_int_eq(manifest_parse(test_json("%s", bad_manifests[_i].text), &manifest, &err), IMAGE_INVALID);
    assert_contains(err.message, bad_manifests[_i].expected);
}

TEST(the_config_must_fit_the_host_and_the_manifest) {
    _cleanup_(manifest_done) Manifest manifest = {};
    const json_t *config = test_json("{'os':'linux','architecture':'arm64','rootfs':{'diff_ids':['d']}}");
    Error err;

    assert_ok(manifest_parse(test_json("{'config':" BLOB(1) ",'layers':[" BLOB(1) "]}"), &manifest, &err));
    ck_assert_int_eq(manifest_apply_config(&manifest, config, "amd64", &err), IMAGE_INVALID);
    ck_assert_str_eq(err.message, "there is no image for linux/amd64; this one is for linux/arm64");

    assert_ok(manifest_apply_config(&manifest, config, "arm64", &err));
    ck_assert_str_eq(manifest.layers.items[0].diff_id, "d");

    config = test_json("{'rootfs':{'diff_ids':['d','e']}}");
    ck_assert_int_eq(manifest_apply_config(&manifest, config, "arm64", &err), IMAGE_INVALID);
}

static const struct {
    const char *os, *written, *host;
    bool fits;
} platforms[] = {
    { "linux", "x86_64", "amd64", true },    { "linux", "x86-64", "amd64", true },
    { "linux", "aarch64", "arm64", true },   { "Linux", "AMD64", "amd64", true },
    { "linux", "x86_64", "arm64", false },   { "linux", "aarch64", "amd64", false },
    { "windows", "x86_64", "amd64", false },
};

TEST_EACH(an_architecture_may_have_the_kernels_name, platforms) {
    json_t *platform = test_json("{'os':'%s','architecture':'%s'}", platforms[_i].os, platforms[_i].written);
    json_t *index = test_json("{'manifests':[{'digest':'%s'}]}", SHA("0"));
    int expected = platforms[_i].fits ? 0 : IMAGE_INVALID;
    _cleanup_free_ char *digest = NULL;

    json_object_set(json_array_get(json_at(index, "manifests"), 0), "platform", platform);
    ck_assert_int_eq(index_select(index, platforms[_i].host, &digest, NULL), expected);
    ck_assert_int_eq(manifest_apply_config(&(Manifest){}, platform, platforms[_i].host, NULL), expected);
}

#include "agent/image/fault.h"
#include "agent/image/source.h"
#include "agent/image/trust.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define HEX16 "0123456789abcdef"
#define BY_DIGEST "@sha256:" HEX16 HEX16 HEX16 HEX16
#define CERTS "/etc/containerd/certs.d/"
#define CONF "/etc/containers/registries.conf"

static void path_describe(char **text, const char *label, const char *path) {
    if (path)
        string_append(text, " %s=%s", label, startswith(path, scratch_root()));
}

static void source_describe(char **text, const Source *source) {
    string_append(text, "%s%s://%s%s/%s", *text ? "; " : "",
                  source->plain          ? "http"
                  : source->may_be_plain ? "http[s]"
                                         : "https",
                  source->host, source->api_path, source->repository);
    if (source->upstream)
        string_append(text, " for=%s", source->upstream);
    string_append(text, "%s%s%s", source->skip_verify ? " unverified" : "",
                  source->no_resolve ? " no-resolve" : "", source->no_pull ? " no-pull" : "");
    LIST_FOREACH(file, source->ca_files)
        path_describe(text, "ca", *file);
    path_describe(text, "cert", source->certificate_file);
    path_describe(text, "key", source->key_file);
    LIST_FOREACH(header, source->headers)
        string_append(text, " [%s]", *header);
}

static void assert_sources(const char *image, int code, const char *expected) {
    _cleanup_(reference_done) Reference reference = {};
    _cleanup_(source_list_done) SourceList sources = {};
    _cleanup_free_ char *found = NULL;
    Error err;

    assert_ok(reference_parse(image, &reference, &err));
    ck_assert_int_eq(sources_find(scratch_root(), &reference, &sources, &err), code);
    LIST_FOREACH(source, sources)
        source_describe(&found, source);

    if (code < 0)
        assert_contains(err.message, expected);
    else
        ck_assert_pstr_eq(found, expected);
}

TEST(unconfigured_registries_need_verified_tls_except_on_loopback) {
    assert_sources("tuned", 0, "https://registry-1.docker.io/v2/library/tuned");
    assert_sources("r.example:5000/a", 0, "https://r.example:5000/v2/a");
    assert_sources("localhost:5000/a", 0, "http[s]://localhost:5000/v2/a unverified");
}

TEST(hosts_toml_lists_mirrors_in_order_and_then_the_server) {
    scratch_write(CERTS "r.example/hosts.toml", "server = 'https://main.example/'\n"
                                                "ca = '/ca.pem'\n"
                                                "[host.'http://z.example:80']\n"
                                                "capabilities = ['pull']\n"
                                                "header = {x-team = ['a', 'b']}\n"
                                                "[host.'a.example/v2/cache']\n"
                                                "override_path = true\n"
                                                "skip_verify = true\n"
                                                "client = [['c.pem', '/k.pem']]\n");

    assert_sources("r.example/a", 0,
                   "http://z.example:80/v2/a for=r.example no-resolve [x-team: a] [x-team: b]; "
                   "https://a.example/v2/cache/a for=r.example unverified cert=" CERTS
                   "r.example/c.pem key=/k.pem; "
                   "https://main.example/v2/a for=r.example ca=/ca.pem");
}

TEST(containerds_folder_is_found_by_port_or_default) {
    scratch_write(CERTS "r.example_5000_/ca.crt", "");
    scratch_write(CERTS "s.example:5000/hosts.toml", "server = 'http://s.example:5000'");
    scratch_write(CERTS "_default/hosts.toml", "[host.'https://m.example']");

    assert_sources("r.example:5000/a", 0, "https://r.example:5000/v2/a ca=" CERTS "r.example_5000_/ca.crt");
    assert_sources("s.example:5000/a", 0, "http://s.example:5000/v2/a");
    assert_sources("x/a", 0, "https://m.example/v2/x/a for=docker.io; https://registry-1.docker.io/v2/x/a");
}

TEST(config_path_moves_the_folder_even_from_an_import) {
    scratch_write("/etc/containerd/config.toml", "version = 3\nimports = ['conf.d/*.toml', './config.toml']");
    scratch_write("/etc/containerd/conf.d/a.toml",
                  "[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '/none:/hosts'");
    scratch_write("/hosts/r.example/hosts.toml", "skip_verify = true");
    scratch_write(CERTS "r.example/hosts.toml", "server = 'unused.example'");

    assert_sources("r.example/a", 0, "https://r.example/v2/a unverified");
}

TEST(the_older_mirror_tables_apply_too) {
    scratch_write("/etc/containerd/config.toml", "[plugins.'io.containerd.grpc.v1.cri'.registry]\n"
                                                 "mirrors.'r.example'.endpoint = ['https://m.example']\n"
                                                 "mirrors.'s.example'.endpoint = ['http://s.example']\n"
                                                 "configs.'m.example'.tls.ca_file = '/m.pem'\n");

    assert_sources("r.example/a", 0,
                   "https://m.example/v2/a for=r.example ca=/m.pem; https://r.example/v2/a");
    assert_sources("s.example/a", 0, "http://s.example/v2/a");
}

TEST(dockers_folder_gives_certificates) {
    scratch_write("/etc/docker/certs.d/r.example/me.cert", "");
    scratch_write("/etc/docker/certs.d/r.example/me.key", "");
    scratch_write("/etc/containers/certs.d/r.example/ca.crt", "");

    assert_sources("r.example/a", 0,
                   "https://r.example/v2/a ca=/etc/containers/certs.d/r.example/ca.crt "
                   "cert=/etc/docker/certs.d/r.example/me.cert key=/etc/docker/certs.d/r.example/me.key");
}

TEST(registries_conf_rewrites_the_longest_prefix) {
    scratch_write(CONF, "[[registry]]\nprefix = 'r.example/team'\nlocation = 'moved.example/x'\n"
                        "[[registry.mirror]]\nlocation = 'm.example/y'\ninsecure = true\n"
                        "[[registry.mirror]]\nlocation = 'd.example'\npull-from-mirror = 'digest-only'\n"
                        "[[registry]]\nlocation = 'r.example'\ninsecure = true\n"
                        "[[registry]]\nprefix = '*.example'\n[[registry.mirror]]\nlocation = 'all.test'\n");

    assert_sources("r.example/team/a", 0,
                   "http[s]://m.example/v2/y/a unverified; https://moved.example/v2/x/a");
    assert_sources(
        "r.example/team/a" BY_DIGEST, 0,
        "http[s]://m.example/v2/y/a unverified; https://d.example/v2/a; https://moved.example/v2/x/a");
    assert_sources("r.example/teams", 0, "http[s]://r.example/v2/teams unverified");
    assert_sources("s.example/a", 0, "https://all.test/v2/a; https://s.example/v2/a");
}

TEST(a_drop_in_overrides_and_may_block) {
    scratch_write(CONF, "[registries.block]\nregistries = ['old.example', 'r.example']");
    scratch_write(CONF ".d/10-a.conf", "[[registry]]\nlocation = 'r.example'\nblocked = true\n"
                                       "mirror-by-digest-only = true\nmirror = [{location = 'm.example'}]");
    scratch_write(CONF ".d/20-b.conf.bak", "not TOML");

    assert_sources("old.example/a", IMAGE_INVALID, "registries.conf blocks its registry");
    assert_sources("old.example:5000/a", 0, "https://old.example:5000/v2/a");
    assert_sources("r.example/a", IMAGE_INVALID, "10-a.conf blocks its registry");
    assert_sources("r.example/a" BY_DIGEST, 0, "https://m.example/v2/a");
}

TEST(a_broken_file_is_named_rather_than_passed_over) {
    scratch_write(CERTS "r.example/hosts.toml", "\n[host.https://m.example]");
    scratch_write(CERTS "s.example/hosts.toml", "server = 'ftp://m.example'");
    scratch_write(CERTS "t.example/hosts.toml", "header = {x = [\"a\\tb\\n\"]}");

    assert_sources("r.example/a", IMAGE_REFUSED, "r.example/hosts.toml: line 2");
    assert_sources("s.example/a", IMAGE_REFUSED, "s.example/hosts.toml: a host is not of the form");
    assert_sources("t.example/a", IMAGE_REFUSED, "t.example/hosts.toml: a header holds a line break");
}

static const struct {
    const char *image, *refusal;
} verdicts[] = {
    { "other.test/a", "policy.json rejects this image" },
    { "r.example/open/a", NULL },
    { "r.example/open/a:2", "rejects" },
    { "r.example/opened", "demands a signature (\"signedBy\")" },
    { "a.b.example:5000/x", "demands a signature (\"sigstoreSigned\")" },
    { "debian", NULL },
};

TEST_EACH(the_most_specific_scope_of_the_policy_decides, verdicts) {
    _cleanup_(reference_done) Reference reference = {};
    Error err;

    assert_ok(reference_parse(verdicts[_i].image, &reference, &err));
    assert_ok(trust_check(scratch_root(), &reference, &err));

    scratch_write_json("/etc/containers/policy.json",
                       "{'default':[{'type':'reject'}],'transports':{'docker':{"
                       "'r.example':[{'type':'insecureAcceptAnything'},{'type':'signedBy'}],"
                       "'r.example/open':[{'type':'insecureAcceptAnything'}],"
                       "'r.example/open/a:2':[{'type':'reject'}],"
                       "'docker.io/library':[{'type':'insecureAcceptAnything'}],"
                       "'*.example':[{'type':'sigstoreSigned'}]}}}");
    ck_assert_int_eq(trust_check(scratch_root(), &reference, &err), verdicts[_i].refusal ? IMAGE_INVALID : 0);
    if (verdicts[_i].refusal)
        assert_contains(err.message, verdicts[_i].refusal);

    scratch_write("/etc/containers/policy.json", "{");
    ck_assert_int_eq(trust_check(scratch_root(), &reference, &err), IMAGE_REFUSED);
}

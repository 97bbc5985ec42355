#include "agent/image/fault.h"
#include "agent/image/source.h"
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
    ck_assert_int_eq(sources_find(scratch_runtime(), &reference, &sources, &err), code);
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

#define MIRROR "plugins.cri.registry.mirrors.'r.example'.endpoint = ['https://m.example']\n"
#define OTHER_MIRROR "plugins.cri.registry.mirrors.'r.example'.endpoint = ['https://other.example']\n"
#define MIRRORED "https://m.example/v2/a for=r.example; https://r.example/v2/a"

TEST(dockers_folder_may_hold_hosts_toml) {
    scratch_write("/etc/docker/certs.d/r.example/hosts.toml", "[host.'https://m.example']");
    assert_sources("r.example/a", 0, MIRRORED);

    scratch_write(CERTS "r.example/hosts.toml", "server = 'first.example'");
    assert_sources("r.example/a", 0, "https://first.example/v2/a for=r.example");
}

TEST(dockers_certificates_hide_no_mirror) {
    scratch_write("/etc/docker/certs.d/r.example/ca.crt", "");
    scratch_write("/etc/containerd/config.toml", MIRROR);

    assert_sources("r.example/a", 0, MIRRORED " ca=/etc/docker/certs.d/r.example/ca.crt");
}

static const char *const distributions_files[] = {
    "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
    "/var/lib/rancher/rke2/agent/etc/containerd/config.toml",
    "/etc/k0s/containerd.toml",
    "/run/k0s/containerd.toml",
    "/var/snap/microk8s/current/args/containerd.toml",
};

TEST_EACH(a_distributions_containerd_overrides_the_hosts, distributions_files) {
    scratch_write("/etc/containerd/config.toml", "imports = ['more.toml']");
    scratch_write("/etc/containerd/more.toml", OTHER_MIRROR);
    scratch_write(distributions_files[_i], MIRROR);

    assert_sources("r.example/a", 0, MIRRORED);
}

TEST(a_moved_data_folder_is_followed) {
    scratch_write("/etc/rancher/rke2/config.yaml", "data-dir: /old");
    scratch_write("/etc/rancher/rke2/config.yaml.d/50-disk.yaml", "data-dir: /data/rke2");
    scratch_write("/etc/rancher/rke2/config.yaml.d/60-empty.yaml", "");
    scratch_write("/old/agent/etc/containerd/config.toml", OTHER_MIRROR);
    scratch_write("/data/rke2/agent/etc/containerd/config.toml", MIRROR);

    assert_sources("r.example/a", 0, MIRRORED);
}

/* The first is as the installer of k3s writes it. */
static const char *const units[][2] = {
    { "k3s", "ExecStart=/usr/local/bin/k3s \\\n    server \\\n\t'--data-dir' \\\n\t'/data' \\\n\n" },
    { "k3s-agent", "ExecStart=/usr/local/bin/k3s agent -d /data" },
    { "rke2-server", "Environment=RKE2_DATA_DIR=/data" },
    { "rke2-agent", "Environment=RKE2_DATA_DIR=/old\nExecStart=/usr/bin/rke2 agent --config /moved.yaml" },
    { "containerd", "ExecStart=/usr/bin/containerd --config=/data/agent/etc/containerd/config.toml" },
};

TEST_EACH(a_unit_may_move_containerds_file, units) {
    _cleanup_free_ char *path = xasprintf("/etc/systemd/system/%s.service", units[_i][0]);
    _cleanup_free_ char *unit = xasprintf("[Service]\n%s", units[_i][1]);

    scratch_write(path, unit);
    scratch_write("/etc/containerd/config.toml", OTHER_MIRROR);
    scratch_write("/etc/rancher/k3s/config.yaml", "data-dir: /old");
    scratch_write("/moved.yaml", "data-dir: /data");
    scratch_write("/data/agent/etc/containerd/config.toml", MIRROR);

    assert_sources("r.example/a", 0, MIRRORED);
}

TEST(the_running_containerds_file_overrides_one_that_k3s_has_left_behind) {
    scratch_write("/etc/containerd/config.toml", MIRROR);
    scratch_write("/var/lib/rancher/k3s/agent/etc/containerd/config.toml", OTHER_MIRROR);
    scratch_run_daemon("containerd", "containerd\n--config=/etc/containerd/config.toml\n");

    assert_sources("r.example/a", 0, MIRRORED);
}

TEST(the_running_containerd_names_its_file) {
    scratch_write("/etc/containerd/config.toml", OTHER_MIRROR);
    scratch_write("/opt/containerd.toml", MIRROR);
    scratch_run_daemon("containerd", "containerd\n-c\n/opt/containerd.toml\n");

    assert_sources("r.example/a", 0, MIRRORED);
}

static const struct {
    const char *table, *repository;
} rewrites[] = {
    { "'^team/(.*)' = 'cache/hub/$1'", "cache/hub/a" },
    { "'(.*)' = '/cache//$1'", "cache/team/a" },
    { "'^other/(.*)' = 'x/$1'", "team/a" },
    { "'^team' = 'team'\n'^t' = 'first/t'\n'a$' = 'second'", "first/team/a" },
    { "'^team/(.*)' = 'first/$1'\n'(.*)' = 'second/$1'", "first/a" },
    { "'^(?!x)(.*)' = 'bad/$1'\n'^' = 'good/'", "good/team/a" },
    { "'^team' = '../..'", "team/a" },
    { "'$' = '?x'", "team/a" },
};

TEST_EACH(a_rewrite_renames_the_image_at_its_mirror_alone, rewrites) {
    _cleanup_free_ char *hosts = xasprintf("[host.'https://m.example/v2'.rewrite]\n%s", rewrites[_i].table);
    _cleanup_free_ char *config =
        xasprintf(MIRROR "[plugins.cri.registry.mirrors.'r.example'.rewrite]\n%s", rewrites[_i].table);
    _cleanup_free_ char *expected = xasprintf(
        "https://m.example/v2/%s for=r.example; https://r.example/v2/team/a", rewrites[_i].repository);

    scratch_write("/etc/containerd/config.toml", config);
    assert_sources("r.example/team/a", 0, expected);

    scratch_write("/etc/containerd/config.toml", "");
    scratch_write(CERTS "r.example/hosts.toml", hosts);
    assert_sources("r.example/team/a", 0, expected);
}

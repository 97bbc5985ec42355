#include "agent/image/keyring.h"
#include "common/util/file.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

static const struct {
    const char *pattern, *name;
    bool matches;
} patterns[] = {
    { "r.example", "r.example/a", true },
    { "https://r.example/v2/", "r.example/a", true },
    { "https://index.docker.io/v1/", "docker.io/library/a", true },
    { "*.dkr.ecr.*.example", "1.dkr.ecr.eu-1.example/a", true },
    { "*-docker.example:5000/team", "eu-docker.example:5000/team/a", true },
    { "[::1]:5000", "[::1]:5000/a", true },
    { "*.example", "a.b.example/a", false },
    { "*.example", "example/a", false },
    { "r.example", "r.example.test/a", false },
    { "r.example", "r.example:5000/a", false },
    { "r.example/team", "r.example/other/a", false },
};

TEST_EACH(patterns_match_by_the_kubelets_rules, patterns) {
    ck_assert_int_eq(image_pattern_matches(patterns[_i].pattern, patterns[_i].name), patterns[_i].matches);
}

static Keyring keyring_for(const char *docker_config) {
    ck_assert_int_eq(unsetenv("HOME"), 0);
    return (Keyring){ scratch_runtime(), docker_config, "r.example/team/a", USEC_PER_MINUTE };
}

static void assert_credentials(Keyring *keyring, const char *expected) {
    _cleanup_free_ char *found = xstrdup("");

    for (const Credential *credential; (credential = keyring_next(keyring));)
        string_append(&found, "%s%s:%s", *found ? " " : "", credential->username, credential->password);
    ck_assert_str_eq(found, expected);
}

static void kubelet_pretend(const char *status) {
    static const char arguments[] =
        "kubelet\0--root-dir=/data\0--image-credential-provider-config\0/providers\0"
        "--image-credential-provider-bin-dir=/plugins";
    Error err;

    scratch_write("/proc/77/status", status);
    assert_ok(file_replace(test_path("root/proc/77/cmdline"), arguments, sizeof(arguments), 0644, &err));
}

#define HOST_KUBELET "Name:\tkubelet\nUid:\t0\t0\t0\t0\nNSpid:\t77\n"

static void plugin_install(const char *script) {
    scratch_write("/plugins/cloud", script);
    scratch_write("/providers/cloud.yaml", "providers:\n"
                                           "- {name: absent, apiVersion: v1, matchImages: [s.example]}\n"
                                           "- name: cloud\n"
                                           "  apiVersion: credentialprovider.kubelet.k8s.io/v1\n"
                                           "  matchImages: ['*.example']\n"
                                           "  args: [user]\n"
                                           "  env: [{name: TOKEN, value: token}]\n");
}

#define GOOD_PLUGIN                                                                                  \
    "#!/bin/sh\ngrep -q '\"image\":\"r.example/team/a\"' || exit 1\n"                                \
    "printf '{\"kind\":\"CredentialProviderResponse\",\"auth\":{\"*.example\":{\"username\":\"%s\"," \
    "\"password\":\"%s\"}}}' \"$1\" \"$TOKEN\"\n"

TEST(credentials_come_from_the_secret_then_files_then_plugins) {
    scratch_write("/etc/crio/crio.conf.d/10-auth", "[crio.image]\nglobal_auth_file = '/auth.json'");
    scratch_write("/etc/containerd/config.toml",
                  "plugins.cri.registry.configs.'r.example'.auth.auth = 'azM6NQ=='");

    _cleanup_(keyring_done) Keyring keyring =
        keyring_for("{\"auths\":{\"r.example\":{\"auth\":\"YTpiOmM\"},\"s.example\":{\"auth\":\"eDp5\"},"
                    "\"r.example/team\":{\"username\":\"team\",\"password\":\"1\"}}}");

    kubelet_pretend(HOST_KUBELET);
    plugin_install(GOOD_PLUGIN);
    scratch_write_json("/data/config.json", "{'auths':{'r.example':{'username':'kubelet','password':'2'}}}");
    scratch_write_json("/root/.dockercfg", "{'r.example':{'username':'old','password':'3'}}");
    scratch_write_json("/auth.json", "{'auths':{'r.example':{'username':'crio','password':'4'}}}");

    assert_credentials(&keyring, "team:1 a:b:c kubelet:2 old:3 crio:4 k3:5 user:token");
    ck_assert_uint_eq(keyring.faults.n, 0);
}

static const struct {
    const char *config, *expected;
} containerd_logins[] = {
    { "[plugins.'io.containerd.grpc.v1.cri'.registry.configs.'r.example'.auth]\nusername = 'u'\npassword = '2'",
      "u:2" },
    { "[plugins.'io.containerd.cri.v1.images'.registry.configs.'r.example'.auth]\nusername = 'u'\npassword = '3'",
      "u:3" },
    { "[plugins.cri.registry.auths.'https://r.example']\nusername = 'u'\npassword = '1'", "u:1" },
    { "[plugins.cri.registry.configs.'r.example:5000'.auth]\nusername = 'u'", "" },
    { "[plugins.cri.registry.configs.'*.example'.auth]\nusername = 'u'", "" },
    { "[plugins.cri.registry.configs.'r.example'.tls]\nca_file = '/ca'", "" },
};

TEST_EACH(containerds_login_is_for_exactly_its_host, containerd_logins) {
    scratch_write("/var/lib/rancher/k3s/agent/etc/containerd/config.toml", containerd_logins[_i].config);

    _cleanup_(keyring_done) Keyring keyring = keyring_for(NULL);
    assert_credentials(&keyring, containerd_logins[_i].expected);
}

TEST(k3s_has_its_plugins_in_a_place_of_its_own) {
    _cleanup_(keyring_done) Keyring keyring = keyring_for(NULL);

    scratch_write("/var/lib/rancher/credentialprovider/bin/cloud", GOOD_PLUGIN);
    scratch_write("/var/lib/rancher/credentialprovider/config.yaml",
                  "providers: [{name: cloud, apiVersion: v1, matchImages: [r.example], args: [k3s]}]");
    assert_credentials(&keyring, "k3s:");
}

static const char *const impostors[] = {
    "Name:\tkubelet\nUid:\t1000\t1000\t1000\t1000\nNSpid:\t77\n",
    "Name:\tkubelet\nUid:\t0\t0\t0\t0\nNSpid:\t77\t1\n",
};

TEST_EACH(only_the_hosts_own_kubelet_names_plugins, impostors) {
    _cleanup_(keyring_done) Keyring keyring = keyring_for(NULL);

    kubelet_pretend(impostors[_i]);
    plugin_install(GOOD_PLUGIN);
    assert_credentials(&keyring, "");
}

/* A package may have broken the kubelet, and its fix may lie in the cloud's registry. */
TEST(the_unit_of_a_dead_kubelet_names_plugins) {
    _cleanup_(keyring_done) Keyring keyring = keyring_for(NULL);

    plugin_install(GOOD_PLUGIN);
    scratch_write(
        "/etc/systemd/system/kubelet.service",
        "[Service]\nEnvironmentFile=/etc/eks/kubelet/environment\nExecStart=/usr/bin/kubelet $ARGS");
    scratch_write("/etc/eks/kubelet/environment", "ARGS=\"--image-credential-provider-config=/providers "
                                                  "--image-credential-provider-bin-dir=/plugins\"");
    assert_credentials(&keyring, "user:token");
}

TEST(settings_name_plugins_when_no_kubelet_runs) {
    _cleanup_(keyring_done) Keyring keyring = keyring_for(NULL);

    plugin_install(GOOD_PLUGIN);
    ck_assert_int_eq(setenv("IMAGE_CREDENTIAL_PROVIDER_CONFIG", "/providers/cloud.yaml", 1), 0);
    ck_assert_int_eq(setenv("IMAGE_CREDENTIAL_PROVIDER_BIN_DIR", "/plugins", 1), 0);
    assert_credentials(&keyring, "user:token");
}

static const struct {
    const char *secret, *plugin, *fault;
} broken[] = {
    { "{\"auths\": hunter2}", "", "the pull secret is not a JSON object" },
    { "{\"auths\":{\"r.example\":{\"auth\":\"hunter2!\"}}}", "", "is not USER:PASSWORD in base64" },
    { NULL, "#!/bin/sh\necho hunter2", "credential provider cloud did not print" },
    { NULL, "#!/bin/sh\necho hunter2; exit 4", "exited with status 4" },
    { NULL, "#!/bin/sh\nexec sleep 100", "timed out" },
};

TEST_EACH(a_broken_part_is_noted_without_its_secrets_and_the_rest_still_serves, broken) {
    _cleanup_(keyring_done) Keyring keyring = keyring_for(broken[_i].secret);

    kubelet_pretend(HOST_KUBELET);
    plugin_install(broken[_i].plugin);
    scratch_write_json("/data/config.json", "{'auths':{'r.example':{'username':'kubelet','password':'2'}}}");
    if (strstr(broken[_i].plugin, "sleep"))
        keyring.plugin_timeout = 100 * USEC_PER_MSEC;

    assert_credentials(&keyring, "kubelet:2");
    _cleanup_free_ char *faults = string_list_join(&keyring.faults, "; ");
    assert_contains(faults, broken[_i].fault);
    ck_assert_ptr_null(strstr(faults, "hunter2"));
}

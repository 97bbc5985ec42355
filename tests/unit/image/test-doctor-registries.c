#include "agent/doctor/doctor.h"
#include "tests/unit/image/scratch-registry.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/kube/peer.h"
#include "tests/unit/test.h"

#define K3S "/var/lib/rancher/k3s/agent/etc/containerd/"
#define HOSTS "/etc/containerd/certs.d/r.example/hosts.toml"
#define PROVIDERS "/var/lib/rancher/credentialprovider/"
#define POLICY "/etc/containers/policy.json"

/* Returns the report, with paths as the host would have them. */
static char *examine(unsigned faults) {
    _cleanup_(checkup_done) Checkup checkup = {};

    peer_write_identity("system", test_path("system.crt"), test_path("system.key"));
    ck_assert_int_eq(setenv("SSL_CERT_FILE", test_path("system.crt"), 1), 0);
    ck_assert_int_eq(setenv("SSL_CERT_DIR", test_path("root/certs"), 1), 0);
    doctor_check_registries(&checkup, &(Settings){ .namespace = "ours" }, scratch_root());

    char *text = checkup_to_text(&checkup);
    size_t length = strlen(scratch_root());
    for (char *at; (at = strstr(text, scratch_root()));)
        memmove(at, at + length, strlen(at + length) + 1);
    ck_assert_msg(checkup_count(&checkup, CHECKUP_FAULT) == faults, "%s", text);
    return text;
}

TEST(each_configured_registry_is_described_without_its_secrets) {
    ck_assert_int_eq(setenv("HTTPS_PROXY", "http://me:hunter2@proxy.example", 1), 0);
    ck_assert_int_eq(setenv("NO_PROXY", "m.example:5000", 1), 0);
    scratch_write(K3S "config.toml",
                  "[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '" K3S "certs.d'\n"
                  "configs.'m.example:5000'.auth = {username = 'me', password = 'hunter2'}");
    scratch_write(K3S "certs.d/r.example_444_/hosts.toml",
                  "[host.'https://m.example:5000/v2']\nca = '/certs/m.pem'\n"
                  "rewrite.'^(.*)$' = 'cache/$1'\nheader.Authorization = 'hunter2'");
    scratch_write("/certs/m.pem", "");
    peer_write_identity("mirror", test_path("root/certs/m.pem"), test_path("root/certs/m.key"));
    scratch_write("/etc/containers/registries.conf", "[[registry]]\nprefix = '*.banned'\nblocked = true");
    scratch_write_json("/var/lib/kubelet/config.json",
                       "{'auths':{'https://index.docker.io/v1/':{'password':'hunter2'}}}");
    scratch_write(PROVIDERS "config.yaml",
                  "providers: [{name: cloud, apiVersion: v1, matchImages: ['*.cloud']}]");
    scratch_write(PROVIDERS "bin/cloud", "#!/bin/sh\ntouch \"$0.ran\"");
    scratch_write_json(
        POLICY,
        "{'default':[{'type':'reject'}],'transports':{'docker':{'docker.io':[{'type':'insecureAcceptAnything'}]}}}");

    _cleanup_free_ char *text = examine(0);
    assert_contains(text, "uses the settings in " K3S "config.toml\n");
    assert_contains(text, "system.crt\n  ok       also trusts /certs/m.pem\n");
    assert_contains(text, "the signature policy is " POLICY "\n");
    assert_contains(
        text,
        "Registry r.example:444\n"
        "  ok       asks the mirror https://m.example:5000/v2/cache/image; login from containerd's configuration; no proxy; authority /certs/m.pem\n"
        "  ok       rewrites \"^(.*)$\" to \"cache/$1\" for m.example:5000\n"
        "  ok       asks https://r.example:444/v2/image; no login on this host; through the proxy in HTTPS_PROXY\n"
        "  ok       unless a narrower scope applies, " POLICY " rejects this image\n");
    assert_contains(
        text,
        "Registry docker.io\n  ok       asks https://registry-1.docker.io/v2/library/image; login from /var/lib/kubelet/config.json");
    assert_contains(text, "Registry *.banned\n  ok       /etc/containers/registries.conf blocks");
    assert_contains(text, "login from credential provider cloud");
    assert_contains(text, "Any other registry\n  ok       asks the registry itself");
    ck_assert_ptr_null(strstr(text, "hunter2"));
    ck_assert_int_lt(access(test_path("root" PROVIDERS "bin/cloud.ran"), F_OK), 0);
}

static const struct {
    const char *path, *text, *fault;
} faults[] = {
    { "/etc/containerd/config.toml", "password = hunter2", "config.toml: line 1" },
    { "/etc/rancher/k3s/config.yaml", "token: hunter2: x", "config.yaml: line 1" },
    { "/etc/crio/crio.conf.d/x", "[", "crio.conf.d/x: line 1" },
    { "/etc/crio/crio.conf", "crio.image.signature_policy = '/gone'", "/gone" },
    { "/etc/containers/registries.conf", "[", "registries.conf: line 1" },
    { "/var/lib/kubelet/config.json", "hunter2", "config.json is not a JSON object" },
    { PROVIDERS "config.yaml", "providers: [{name: gone, apiVersion: v1, matchImages: [a.b]}]", "bin/gone" },
    { HOSTS, "[", "hosts.toml: line 1" },
    { HOSTS, "ca = '/gone.pem'", "/gone.pem" },
    { HOSTS, "client = '/gone.pem'", "/gone.pem cannot be read" },
    { HOSTS, "rewrite.'(.*?)' = 'x'", "a lazy repeat" },
    { POLICY, "{\"default\": [{\"type\": \"signedBy\"}]}", "refuses every image" },
    { POLICY,
      "{\"default\": [{\"type\": \"insecureAcceptAnything\"}], \"transports\": {\"docker\": {\"\": [{\"type\": \"reject\"}]}}}",
      "refuses every image" },
};

TEST_EACH(a_file_that_would_fail_a_pull_is_a_fault, faults) {
    free(examine(0));
    scratch_write(faults[_i].path, faults[_i].text);

    _cleanup_free_ char *text = examine(1);
    assert_contains(strstr(text, "FAULT"), faults[_i].fault);
    ck_assert_ptr_null(strstr(text, "hunter2"));
}

TEST(a_policy_that_requires_keys_is_fine_while_they_can_be_read) {
    scratch_write("/key.pub", key_pem(0));
    scratch_write_json(POLICY,
                       "{'default':[{'type':'sigstoreSigned','keyPath':'/key.pub'}],'transports':"
                       "{'docker':{'r.example/a':[{'type':'sigstoreSigned','keyPath':'/gone.pub'}]}}}");

    _cleanup_free_ char *text = examine(0);
    assert_contains(text, "unless a narrower scope applies, " POLICY " requires a signature\n");
    assert_contains(strstr(text, "no image in the scope \"r.example/a\" can be judged"), "/gone.pub");
}

#include "tests/unit/kube/peer.h"

#define CONTEXT "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
#define CLUSTER(fields) "clusters: [{name: c, cluster: {server: 'https://a'" fields "}}]\n"
#define USER(fields) "users: [{name: u, user: {" fields "}}]\n"

static const char *write_config(const char *name, const char *text) {
    peer_write_file(test_path(name), text);
    return test_path(name);
}

static void assert_config(KubeConfig *config, const json_t *expected) {
    _cleanup_json_ json_t *json = codec_encode(&kube_config_codec, config);

    assert_json_equal(json, expected);
    kube_config_done(config);
}

TEST(a_context_picks_its_cluster_and_user) {
    const char *path = write_config(
        "config", "current-context: one\n"
                  "contexts:\n"
                  "- {name: one, context: {cluster: a, user: a, namespace: ns}}\n"
                  "- {name: two, context: {cluster: b, user: b}}\n"
                  "clusters:\n"
                  "- {name: a, cluster: {server: 'https://a/', certificate-authority: pki/ca}}\n"
                  "- name: b\n"
                  "  cluster: {server: 'b:1', certificate-authority-data: Y2E=, tls-server-name: k,\n"
                  "            proxy-url: 'socks5://p'}\n"
                  "users:\n"
                  "- {name: a, user: {token: old, tokenFile: /t, exec: null}}\n"
                  "- {name: b, user: {token: t, client-certificate: /c, client-key-data: a2V5}}\n");
    KubeConfig config;
    Error err;

    assert_ok(kube_config_load(path, NULL, &config, &err));
    assert_config(&config, test_json("{'server':'https://a','namespace':'ns','authority':{'file':'%s'},"
                                     "'token':{'file':'/t'}}",
                                     test_path("pki/ca")));

    assert_ok(kube_config_load(path, "two", &config, &err));
    assert_config(&config, test_json("{'server':'https://b:1','tlsServerName':'k','proxyURL':'socks5h://p',"
                                     "'authority':{'data':'ca'},'token':{'data':'t'},"
                                     "'certificate':{'file':'/c'},'key':{'data':'key'}}"));
}

TEST(of_several_files_the_first_wins_and_each_keeps_its_folder) {
    _cleanup_free_ char *list =
        xasprintf("%s::%s:%s", test_path("missing"), write_config("one", CONTEXT CLUSTER("")),
                  write_config("sub/two", "current-context: other\n" CLUSTER(", tls-server-name: k")
                                              USER("tokenFile: t")));
    KubeConfig config;
    Error err;

    ck_assert_int_eq(setenv("KUBECONFIG", list, true), 0);
    assert_ok(kube_config_load(NULL, NULL, &config, &err));
    assert_config(&config, test_json("{'server':'https://a','token':{'file':'%s'}}", test_path("sub/t")));
}

static const struct {
    const char *text;
    int result;
    const char *message;
} refusals[] = {
    { CONTEXT CLUSTER("") USER("exec: {command: aws}"), -EOPNOTSUPP,
      "user \"u\": \"exec\" is not supported" },
    { CONTEXT CLUSTER("") USER("as: admin"), -EOPNOTSUPP, "\"as\" is not supported" },
    { CONTEXT CLUSTER(", insecure-skip-tls-verify: true") USER(""), -EOPNOTSUPP, "insecure-skip-tls-verify" },
    { CONTEXT CLUSTER("") USER("client-key: k"), -EBADMSG, "must be given together" },
    { CONTEXT CLUSTER(", certificate-authority-data: '*'") USER(""), -EBADMSG, "is not base64" },
    { CONTEXT CLUSTER(""), -EBADMSG, "context \"x\": there is no user \"u\"" },
    { "", -EBADMSG, "current-context is not set" },
    { "just text", -EBADMSG, "is not a kubeconfig" },
};

TEST_EACH(what_cannot_be_honoured_is_refused_by_name, refusals) {
    KubeConfig config;
    Error err;

    ck_assert_int_eq(kube_config_from_file(write_config("config", refusals[_i].text), NULL, &config, &err),
                     refusals[_i].result);
    assert_contains(err.message, refusals[_i].message);
}

TEST(a_pod_uses_its_service_account) {
    KubeConfig config;
    Error err;

    ck_assert_int_eq(setenv("KUBERNETES_SERVICE_HOST", "::1", true), 0);
    ck_assert_int_eq(setenv("KUBERNETES_SERVICE_PORT", "443", true), 0);
    ck_assert_int_eq(kube_config_in_cluster(test_path("sa"), &config, &err), -ENOENT);

    write_config("sa/token", "t");
    write_config("sa/namespace", "ns");
    assert_ok(kube_config_in_cluster(test_path("sa"), &config, &err));
    assert_config(&config,
                  test_json("{'server':'https://[::1]:443','namespace':'ns','authority':{'file':'%s'},"
                            "'token':{'file':'%s'}}",
                            test_path("sa/ca.crt"), test_path("sa/token")));
}

#define EXEC(command) "exec: {apiVersion: client.authentication.k8s.io/v1, command: " command "}"

static const struct {
    const char *text;
    const char *cluster_settings;
    const char *user_settings;
    const char *expected; /* Besides the server. */
} choices[] = {
    { CLUSTER("") USER(EXEC("aws")), "", "",
      "'exec':{'apiVersion':'client.authentication.k8s.io/v1','command':'aws'}" },
    { CLUSTER("") USER(EXEC("aws")), "", "'token':'t'", "'token':{'data':'t'}" },
    { CLUSTER("") USER("tokenFile: /t"), "", "'token':'t'", "'token':{'data':'t'}" },
    { CLUSTER(", certificate-authority-data: Y2E=") USER(""), "'certificate-authority':'ca'", "",
      "'authority':{'file':'ca'}" },
    { CLUSTER(", certificate-authority: ca, tls-server-name: k") USER(""),
      "'insecure-skip-tls-verify':true,'server':'a'", "", "'unverified':true" },
    { CLUSTER("") USER("username: a, password: b"), "", "", "'headers':['Authorization: Basic YTpi']" },
    { CLUSTER("") USER("as: me, as-groups: [g], as-user-extra: {a/b: [c]}"), "", "",
      "'headers':['Impersonate-Group: g','Impersonate-Extra-a%2Fb: c','Impersonate-User: me']" },
    { CLUSTER("") USER("auth-provider: {name: oidc, config: {id-token: t}}"), "", "",
      "'token':{'data':'t'}" },
};

TEST_EACH(a_user_gets_what_kubectl_would_take, choices) {
    _cleanup_free_ char *text = xasprintf(CONTEXT "%s", choices[_i].text);
    const KubeChoice choice = {
        .path = write_config("config", text),
        .cluster_settings = test_json("{%s}", choices[_i].cluster_settings),
        .user_settings = test_json("{%s}", choices[_i].user_settings),
    };
    KubeConfig config;
    Error err;

    assert_ok(kube_config_choose(&choice, &config, &err));
    assert_config(&config, test_json("{'server':'https://a',%s}", choices[_i].expected));
}

static const struct {
    const char *text;
    const char *message;
} mistakes[] = {
    { CLUSTER("") USER("as: \"me\\nHost: x\""), "must be one line of text" },
    { CLUSTER("") USER("as-groups: [g]"), "needs a user to impersonate" },
    { CLUSTER("") USER("token: 123"), "users[0]: token is not a string; put it in quotes" },
    { CLUSTER("") USER("auth-provider: {name: gcp}"), "\"gcp\" is not supported; use an exec plugin" },
    { CLUSTER("") USER("exec: {apiVersion: v0, command: x}"), "the apiVersion is v0" },
    { CLUSTER(", insecure-skip-tls-verify: true, certificate-authority: ca") USER(""), "exclude each other" },
};

TEST_EACH(a_user_is_told_what_is_wrong_with_a_kubeconfig, mistakes) {
    _cleanup_free_ char *text = xasprintf(CONTEXT "%s", mistakes[_i].text);
    KubeConfig config;
    Error err;

    ck_assert_int_lt(kube_config_choose(&(KubeChoice){ write_config("config", text) }, &config, &err), 0);
    assert_contains(err.message, mistakes[_i].message);
}

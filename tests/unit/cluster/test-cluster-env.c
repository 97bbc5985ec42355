#include "agent/cluster/env.h"
#include "tests/unit/test.h"

#define VALUE(text) "{'name':'X','value':'" text "'}"
#define FROM(source) "{'name':'X','valueFrom':{" source "}}"
#define FIELD_REF(path) FROM("'fieldRef':{'fieldPath':'" path "'}")
#define RESOURCE(name, divisor) FROM("'resourceFieldRef':{'resource':'" name "','divisor':'" divisor "'}")
#define SECRET(key, more) FROM("'secretKeyRef':{'name':'s','key':'" key "'" more "}")

static const char cluster[] =
    "{'namespace':'ns','serviceHost':'fd00::1','servicePort':443,"
    "'secrets':{'s/k':'aHVzaA==','s/binary':'aHVzaAA='},'configMaps':{'c/k':'$(A)'},"
    "'node':{'metadata':{'name':'n'},'status':{'allocatable':{'memory':'1025Ki'},'addresses':["
    "{'type':'ExternalIP','address':'1.1.1.1'},{'type':'InternalIP','address':'10.0.0.1'},"
    "{'type':'InternalIP','address':'10.0.0.2'},{'type':'ExternalIP','address':'fd00::2'}]}}}";

static int resolve(const char *known, const char *entries, ResolvedEnv *ret, Error *failure) {
    _cleanup_(cluster_values_done) ClusterValues values = {};
    _cleanup_(package_done) Package package = {};
    const json_t *json =
        test_json("{'version':'1.0.0','image':'i','env':[{'name':'A','value':'a'},%s]}", entries);
    Error err;

    assert_ok(codec_decode(&cluster_values_codec, test_json("%s", known), &values, &err));
    assert_ok(codec_decode(&package_codec, json, &package, &err));
    package.resources = (PackageResources){ .cpu_request_milli = 250, .cpu_limit_milli = 1500 };
    return env_resolve(&package, &values, ret, failure);
}

static const char *const readings[][2] = {
    { VALUE("$(A)$(A) $(B) $() $A $"), "aa $(B) $() $A $" },
    { VALUE("$$(A) $$$(A) $$$$ $(A $$"), "$(A) $a $$ $(A $" },
    { VALUE("$(Y)") ",{'name':'Y','value':'later'}", "$(Y)" },
    { VALUE("1") "," VALUE("$(X)2"), "12" },
    { "{'name':'X'}", "" },
    { VALUE("$(KUBERNETES_SERVICE_HOST) $(KUBERNETES_PORT_443_TCP)"), "fd00::1 tcp://[fd00::1]:443" },
    { FROM("'configMapKeyRef':{'name':'c','key':'k'}"), "$(A)" },
    { SECRET("none", ",'optional':true"), NULL },
    { FIELD_REF("spec.nodeName"), "n" },
    { FIELD_REF("metadata.namespace"), "ns" },
    { FIELD_REF("status.podIP"), "10.0.0.1" },
    { FIELD_REF("status.hostIPs"), "10.0.0.1,fd00::2" },
    { RESOURCE("limits.cpu", "0"), "2" },
    { RESOURCE("requests.cpu", "1m"), "250" },
    { RESOURCE("limits.memory", "1Mi"), "2" },
    { RESOURCE("requests.memory", "1"), "0" },
};

TEST_EACH(a_variable_gets_what_the_kubelet_would_give_it, readings) {
    _cleanup_(resolved_env_done) ResolvedEnv env = {};
    Error err;

    assert_ok(resolve(cluster, readings[_i][0], &env, &err));
    ck_assert_pstr_eq(string_map_get(&env.variables, "X"), readings[_i][1]);
    ck_assert_uint_eq(env.secrets.n, 0);
}

TEST(a_secrets_value_is_listed_for_masking) {
    _cleanup_(resolved_env_done) ResolvedEnv env = {};
    Error err;

    assert_ok(resolve(cluster, SECRET("k", "") "," VALUE("<$(X)>"), &env, &err));
    ck_assert_str_eq(string_map_get(&env.variables, "X"), "<hush>");
    ck_assert_uint_eq(env.secrets.n, 1);
    ck_assert_str_eq(env.secrets.items[0], "hush");
}

TEST(plain_values_need_no_cluster) {
    _cleanup_(resolved_env_done) ResolvedEnv env = {};
    Error err;

    assert_ok(resolve("{}", VALUE("$(A)"), &env, &err));
    ck_assert_uint_eq(env.variables.n, 2);
    ck_assert_str_eq(env.variables.items[1].value, "a");
}

static const struct {
    const char *known;
    const char *entry;
    int result;
    const char *message;
} refusals[] = {
    { cluster, SECRET("none", ""), -ENOKEY, "env X: there is no Secret \"s\" with the key \"none\"" },
    { cluster, SECRET("binary", ""), -EINVAL, "holds binary data" },
    { cluster, FIELD_REF("metadata.uid"), -EOPNOTSUPP, "fieldRef metadata.uid has no value" },
    { cluster, RESOURCE("limits.gpu", "1"), -EOPNOTSUPP, "limits.gpu" },
    { cluster, "{'name':'a=b'}", -EINVAL, "env a=b" },
    { "{}", FIELD_REF("status.hostIPs"), -ENODATA, "status.hostIPs is not known" },
    { "{}", RESOURCE("limits.memory", "1"), -ENODATA, "allocatable memory" },
};

TEST_EACH(what_has_no_value_is_refused_by_name, refusals) {
    ResolvedEnv env;
    Error err;

    ck_assert_int_eq(resolve(refusals[_i].known, refusals[_i].entry, &env, &err), refusals[_i].result);
    assert_contains(err.message, refusals[_i].message);
    ck_assert_ptr_null(strstr(err.message, "hush"));
}

TEST(expansion_is_bounded) {
    _cleanup_free_ char *entries = xstrdup(VALUE("x"));
    ResolvedEnv env;

    for (int i = 0; i < 64; i++)
        string_append(&entries, "," VALUE("$(X)$(X)"));
    Error err;
    ck_assert_int_eq(resolve("{}", entries, &env, &err), -EINVAL);
    assert_contains(err.message, "131072 bytes");
}

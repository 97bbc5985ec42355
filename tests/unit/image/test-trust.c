#include "agent/image/fault.h"
#include "agent/image/pull.h"
#include "agent/image/trust.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define ACCEPT "[{'type':'insecureAcceptAnything'}]"
#define ACCEPT_ALL "{'default':" ACCEPT "}"
#define REJECT_ALL "{'default':[{'type':'reject'}]}"

static void assert_verdict(const char *image, int code, const char *message) {
    _cleanup_(reference_done) Reference reference = {};
    _cleanup_(trust_policy_done) TrustPolicy policy = {};
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    Error err = {};

    ck_assert_int_eq(unsetenv("HOME"), 0);
    assert_ok(reference_parse(image, &reference, &err));
    int r = trust_policy_read(scratch_runtime(), "ours", &policy, &err);
    ck_assert_int_eq(r < 0 ? r : trust_policy_check(&policy, &reference, &requirements, &err), code);
    assert_contains(err.message, strempty(message));
}

static const struct {
    const char *image, *refusal;
} verdicts[] = {
    { "other.test/a", "policy.json rejects this image" },
    { "r.example/open/a", NULL },
    { "r.example/open/a:2", "rejects" },
    { "r.example/opened", "demands a signature (\"signedBy\")" },
    { "a.b.example:5000/x", "demands a keyless signature" },
    { "debian", NULL },
};

TEST_EACH(the_most_specific_scope_of_the_policy_decides, verdicts) {
    assert_verdict(verdicts[_i].image, 0, NULL);

    scratch_write_json("/etc/containers/policy.json",
                       "{'default':[{'type':'reject'}],'transports':{'docker':{"
                       "'r.example':[{'type':'insecureAcceptAnything'},{'type':'signedBy'}],"
                       "'r.example/open':[{'type':'insecureAcceptAnything'}],"
                       "'r.example/open/a:2':[{'type':'reject'}],"
                       "'docker.io/library':[{'type':'insecureAcceptAnything'}],"
                       "'*.example':[{'type':'sigstoreSigned','fulcio':{}}]}}}");
    assert_verdict(verdicts[_i].image, verdicts[_i].refusal ? IMAGE_INVALID : 0, verdicts[_i].refusal);
}

/* Each step adds a file that rejects, and that replaces all the ones before. */
static const struct {
    const char *policy, *config, *setting;
} precedence[] = {
    { "/usr/share/containers/policy.json" },
    { "/etc/containers/policy.json" },
    { "/root/.config/containers/policy.json" },
    { "/main.json", "/etc/crio/crio.conf", "crio.image.signature_policy = '/main.json'" },
    { "/etc/crio/policy.json", "/etc/crio/crio.conf.d/10-crio.conf",
      "[crio.image]\nsignature_policy = '/etc/crio/policy.json'" },
    { "/nested.json", "/etc/crio/crio.conf.d/20/.any", "crio.image.signature_policy = '/nested.json'" },
    { "/etc/crio/policies/ours.json" },
    { "/moved/ours.json", "/etc/crio/crio.conf.d/30", "crio.image.signature_policy_dir = '/moved'" },
};

TEST(the_policy_is_the_one_that_crio_follows) {
    scratch_write_json("/etc/crio/policies/theirs.json", REJECT_ALL);

    ARRAY_FOREACH(step, precedence) {
        if (step->config)
            scratch_write(step->config, step->setting);
        scratch_write_json(step->policy, ACCEPT_ALL);
        assert_verdict("r.example/a", 0, NULL);

        scratch_write_json(step->policy, REJECT_ALL);
        assert_verdict("r.example/a", IMAGE_INVALID, step->policy);
    }
}

TEST(the_flags_of_the_running_crio_come_before_its_files) {
    scratch_write("/conf/a", "crio.image.signature_policy = '/file.json'");
    scratch_write_json("/file.json", REJECT_ALL);
    scratch_write_json("/flag.json", REJECT_ALL);

    scratch_run_daemon("crio", "crio\n--config-dir=/conf\n");
    assert_verdict("r.example/a", IMAGE_INVALID, "/file.json rejects");
    scratch_run_daemon("crio", "crio\n--config-dir=/conf\n--signature-policy\n/flag.json\n");
    assert_verdict("r.example/a", IMAGE_INVALID, "/flag.json rejects");
}

static const struct {
    const char *path, *text;
} unit_settings[] = {
    { "/etc/sysconfig/crio", "CONTAINER_SIGNATURE_POLICY=/strict/ours.json" },
    { "/etc/sysconfig/crio", "CONTAINER_SIGNATURE_POLICY_DIR=/strict" },
    { "/etc/sysconfig/crio", "CONTAINER_CONFIG=/conf/a" },
    { "/etc/sysconfig/crio", "CONTAINER_CONFIG_DIR=/conf" },
    { "/etc/sysconfig/crio", "OPTIONS='-d /conf'" },
    { "/etc/sysconfig/crio",
      "CONTAINER_SIGNATURE_POLICY=/lax.json\nOPTIONS=-signature-policy=/strict/ours.json" },
    { "/etc/systemd/system/crio.service.d/10.conf", "[Service]\nEnvironment=CONTAINER_CONFIG_DIR=/conf" },
};

TEST_EACH(the_unit_of_a_stopped_crio_names_the_policy, unit_settings) {
    scratch_write(
        "/usr/lib/systemd/system/crio.service",
        "[Service]\nEnvironmentFile=-/etc/sysconfig/crio\nExecStart=/usr/bin/crio \\\n  $OPTIONS\n");
    scratch_write("/etc/crio/crio.conf", "crio.image.signature_policy = '/lax.json'");
    scratch_write("/conf/a", "crio.image.signature_policy = '/strict/ours.json'");
    scratch_write_json("/lax.json", ACCEPT_ALL);
    scratch_write_json("/strict/ours.json", REJECT_ALL);
    assert_verdict("r.example/a", 0, NULL);

    scratch_write(unit_settings[_i].path, unit_settings[_i].text);
    assert_verdict("r.example/a", IMAGE_INVALID, "/strict/ours.json rejects");
}

TEST(a_configured_policy_must_exist) {
    scratch_write_json("/etc/containers/policy.json", ACCEPT_ALL);
    scratch_write("/etc/crio/crio.conf", "crio.image.signature_policy = '/gone.json'");
    assert_verdict("r.example/a", IMAGE_REFUSED, "/gone.json");

    scratch_write("/etc/crio/crio.conf.d/undo", "crio.image.signature_policy = ''");
    assert_verdict("r.example/a", 0, NULL);
}

#define DEFAULT "\"default\": [{\"type\": \"insecureAcceptAnything\"}]"

static const char *const slips[][2] = {
    { "{", "policy.json: line 1" },
    { "{" DEFAULT ", \"transport\": {}}", "the key \"transport\" is unknown" },
    { "{\"default\": [{\"type\": \"reject\"}], " DEFAULT "}", "duplicate object key" },
    { "{" DEFAULT ", \"transports\": {\"docker\": [{\"type\": \"reject\"}]}}", "must be objects" },
    { "{\"transports\": {}}", "\"default\" must be a list" },
};

TEST_EACH(a_policy_with_a_slip_lets_nothing_through, slips) {
    scratch_write("/etc/containers/policy.json", slips[_i][0]);
    assert_verdict("r.example/a", IMAGE_REFUSED, slips[_i][1]);
}

/* The policy refuses before any request is made. */
static void assert_pull_fails(const char *store, PullFault fault, const char *message) {
    const PullRequest request = { .reference = "r.example/a",
                                  .store = test_path(store),
                                  .host_root = scratch_root() };
    _cleanup_(pull_result_done) PullResult result = image_pull(&request);

    ck_assert_int_eq(result.fault, fault);
    assert_contains(result.message, message);
}

TEST(a_policy_that_cannot_be_read_gives_no_verdict) {
    scratch_write("/etc/containers/policy.json", "{");
    assert_pull_fails("store", PULL_FAULT_NO_VERDICT, "policy.json: line 1");

    scratch_write("/etc/crio/crio.conf", "crio.image.signature_policy = '/gone.json'");
    assert_pull_fails("store", PULL_FAULT_NO_VERDICT, "/gone.json");
}

TEST(a_broken_configuration_leaves_the_last_good_one_in_force) {
    scratch_write_json("/strict.json", REJECT_ALL);
    scratch_write("/etc/crio/crio.conf", "crio.image.signature_policy = '/strict.json'");
    assert_pull_fails("store", PULL_FAULT_INVALID, "strict.json rejects");

    scratch_write("/etc/crio/crio.conf", "[");
    assert_pull_fails("store", PULL_FAULT_INVALID, "strict.json rejects");
    assert_pull_fails("new-store", PULL_FAULT_NO_VERDICT, "crio.conf: line 1");

    /* One runtime's broken file does not freeze the other's settings. */
    scratch_write("/etc/containerd/config.toml", "[");
    scratch_write_json("/later.json", REJECT_ALL);
    scratch_write("/etc/crio/crio.conf", "crio.image.signature_policy = '/later.json'");
    assert_pull_fails("store", PULL_FAULT_INVALID, "later.json rejects");
}

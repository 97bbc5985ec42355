#include "agent/host/record-file.h"
#include "agent/image/keyring.h"
#include "agent/image/toml.h"
#include "agent/image/trust.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

static int read_toml(const char *path, Error *err) {
    _cleanup_json_ json_t *table = NULL;

    return toml_parse_file(path, &table, err);
}

static int read_trust_policy(const char *path, Error *err) {
    return trust_check(scratch_root(), &(Reference){}, err);
}

static int read_auth_file(const char *path, Error *err) {
    _cleanup_(keyring_done) Keyring keyring = { .root = scratch_root(), .name = "r.example/tool" };

    return keyring_next(&keyring) || keyring.faults.n == 0
               ? 0
               : error_set(err, -EFBIG, "%s", keyring.faults.items[0]);
}

static int read_record(const char *path, Error *err) {
    _cleanup_(record_done) Record record = {};

    return record_load(path, &record, err);
}

static const struct {
    const char *path;
    int (*read)(const char *path, Error *err);
    long mebibytes;
} host_files[] = {
    { "/etc/containerd/config.toml", read_toml, 1 },
    { "/etc/containers/policy.json", read_trust_policy, 4 },
    { "/var/lib/kubelet/config.json", read_auth_file, 4 },
    { "/record.json", read_record, 256 },
};

TEST_EACH(a_file_past_its_limit_is_refused_by_name, host_files) {
    long limit = host_files[_i].mebibytes << 20;
    _cleanup_free_ char *path = xasprintf("%s%s", scratch_root(), host_files[_i].path);
    _cleanup_free_ char *message = xasprintf("limit of %ld bytes", limit);
    Error err;

    scratch_write(host_files[_i].path, "");
    ck_assert_int_eq(truncate(path, limit + 1), 0);

    ck_assert_int_lt(host_files[_i].read(path, &err), 0);
    assert_contains(err.message, path);
    assert_contains(err.message, message);
}

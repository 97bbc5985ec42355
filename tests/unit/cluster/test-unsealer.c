#include <sys/stat.h>

#include "agent/cluster/unsealer.h"
#include "common/util/file.h"
#include "tests/unit/test.h"

#define KEY_PATH test_path("key.json")

static const GrantValues values = { .pull_secret = (char *) "pull" };

static void update(Unsealer *unsealer, const char *node_uid, const char *sealed) {
    const AssignmentSpec spec = {
        .node_uid = (char *) node_uid,
        .content = { .revision = (char *) "r-1", .sealed_values = (char *) sealed },
    };

    unsealer_update(unsealer, &spec);
}

/* Returns a box for the key that an earlier process has made. */
static char *box_for_stored_key(void) {
    _cleanup_(unsealer_done) Unsealer unsealer = { KEY_PATH };

    update(&unsealer, "node", NULL);
    return grant_values_seal(&values, unsealer.key.public_key);
}

TEST(values_open_after_a_restart_and_only_for_their_revision) {
    _cleanup_(unsealer_done) Unsealer unsealer = { KEY_PATH };
    _cleanup_free_ char *box = box_for_stored_key();
    struct stat status;
    Error err;

    ck_assert_int_eq(stat(KEY_PATH, &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0600);

    update(&unsealer, "node", box);
    ck_assert_str_eq(unsealer_values(&unsealer, "r-1", &err)->pull_secret, "pull");
    ck_assert_ptr_null(unsealer_values(&unsealer, "r-2", &err));

    update(&unsealer, "node", NULL);
    ck_assert_ptr_null(unsealer_values(&unsealer, "r-1", &err));
    assert_contains(err.message, "waiting for the values");
}

TEST_LOOP(a_copied_or_damaged_key_is_replaced, 3) {
    static const char *const damage[] = {
        NULL, "", "{\"nodeUID\":\"node\",\"key\":{\"public\":\"\",\"secret\":\"\"}}"
    };
    _cleanup_(unsealer_done) Unsealer unsealer = { KEY_PATH };
    _cleanup_free_ char *old_box = box_for_stored_key();
    const char *node_uid = damage[_i] ? "node" : "clone";
    Error err;

    if (damage[_i])
        assert_ok(file_replace(KEY_PATH, damage[_i], strlen(damage[_i]), 0600, &err));
    update(&unsealer, node_uid, old_box);
    ck_assert_ptr_null(unsealer_values(&unsealer, "r-1", &err));
    assert_contains(err.message, "sealed to another key");

    _cleanup_free_ char *box = grant_values_seal(&values, unsealer.key.public_key);
    update(&unsealer, node_uid, box);
    ck_assert_ptr_nonnull(unsealer_values(&unsealer, "r-1", &err));
}

TEST(a_box_does_not_show_how_long_a_short_value_is) {
    _cleanup_(key_pair_done) KeyPair pair = key_pair_generate();
    _cleanup_free_ char *empty = grant_values_seal(&(GrantValues){}, pair.public_key);
    _cleanup_free_ char *filled = grant_values_seal(&values, pair.public_key);

    ck_assert_uint_eq(strlen(empty), strlen(filled));
}

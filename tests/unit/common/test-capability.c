#include <sys/prctl.h>

#include "common/daemon/capability.h"
#include "common/util/file.h"
#include "tests/unit/test.h"

static uint64_t set_read(const char *name) {
    _cleanup_free_ char *status = NULL;
    Error err;

    assert_ok(file_read("/proc/self/status", 65536, &status, NULL, &err));
    return strtoull((char *) must(strstr(status, name)) + strlen(name), NULL, 16);
}

TEST(only_the_capabilities_asked_for_remain) {
    uint64_t keep = CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_DAC_OVERRIDE);
    uint64_t permitted = set_read("CapPrm:"), bounding = set_read("CapBnd:");
    Error err;

    assert_ok(capability_keep_only(keep, &err));

    ck_assert_uint_eq(set_read("CapPrm:"), permitted & keep);
    ck_assert_uint_eq(set_read("CapEff:"), permitted & keep);
    ck_assert_uint_eq(set_read("CapInh:") | set_read("CapAmb:"), 0);
    ck_assert_uint_eq(set_read("CapBnd:"), permitted & CAPABILITY(CAP_SETPCAP) ? bounding & keep : bounding);
    ck_assert_int_eq(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
}

TEST(a_dropped_capability_cannot_be_asked_back) {
    Error err;

    assert_ok(capability_keep_only(CAPABILITY(CAP_FOWNER), &err));
    assert_ok(capability_keep_only(CAPABILITY(CAP_CHOWN), &err));
    ck_assert_uint_eq(set_read("CapPrm:"), 0);
}

#include <sys/prctl.h>

#include "common/daemon/capability.h"
#include "common/util/alloc.h"

DEFINE_CLEANUP(cap_t, cap_free)

static bool capability_is_set(cap_t set, cap_value_t capability, cap_flag_t flag) {
    cap_flag_value_t value;

    return cap_get_flag(set, capability, flag, &value) == 0 && value == CAP_SET;
}

int capability_keep_only(uint64_t keep, Error *err) {
    _cleanup_(cap_freep) cap_t held = must(cap_get_proc()), kept = must(cap_init());
    bool may_bound = capability_is_set(held, CAP_SETPCAP, CAP_EFFECTIVE);

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "setting no_new_privs");

    for (cap_value_t capability = 0; capability < MIN(cap_max_bits(), 64); capability++) {
        if (!(keep & CAPABILITY(capability))) {
            if (may_bound && cap_drop_bound(capability) < 0)
                return error_errno(err, "dropping capability %d from the bounding set", capability);
        } else if (capability_is_set(held, capability, CAP_PERMITTED)) {
            (void) cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
            (void) cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET);
        }
    }

    /* The kernel empties the ambient set along with the inheritable one. */
    return cap_set_proc(kept) < 0 ? error_errno(err, "dropping capabilities") : 0;
}

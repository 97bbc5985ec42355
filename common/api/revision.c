#include "common/api/revision.h"
#include "common/util/digest.h"
#include "common/util/sorted.h"

static const Codec optional_bool_codec = CODEC_OPTIONAL(codec_bool);

static const Field drain_config_fields[] = {
    FIELD(DrainConfig, disable_eviction, "disableEviction", codec_bool, 0),
    FIELD(DrainConfig, delete_empty_dir_data, "deleteEmptyDirData", codec_bool, 0),
    FIELD(DrainConfig, force, "force", optional_bool_codec, 0),
    FIELD(DrainConfig, ignore_daemon_sets, "ignoreDaemonSets", codec_bool, 0),
    FIELD(DrainConfig, ignore_tolerant_pods, "ignoreTolerantPods", codec_bool, 0),
    FIELD(DrainConfig, timeout, "timeout", codec_duration, 0),
    FIELD(DrainConfig, grace_period, "gracePeriod", codec_duration, 0),
    {},
};
const Codec drain_config_codec =
    CODEC_STRUCT_WITH_DEFAULTS(DrainConfig, drain_config_fields, .delete_empty_dir_data = true,
                               .ignore_daemon_sets = true, .grace_period = USEC_INFINITY);

static const Codec packages_codec = CODEC_MAP(package_codec);

static const Field revision_fields[] = {
    FIELD(Revision, packages, "packages", packages_codec, 0),
    FIELD(Revision, serial, "serial", codec_bool, 0),
    FIELD(Revision, drain, "drainConfig", drain_config_codec, 0),
    FIELD(Revision, protected_pods, "podNonInterruptLabels", selector_codec, 0),
    {},
};
const Codec revision_codec = CODEC_STRUCT(Revision, revision_fields);

const Package *revision_find(const Revision *revision, const char *name) {
    return SORTED_FIND(revision->packages, name);
}

char *revision_name(const char *resource, const char *uid, const json_t *spec) {
    _cleanup_json_ json_t *content = must(json_pack("[s?O]", uid, spec));

    /* The prefix ends before any dot, because shortening it just after one would make the name invalid. */
    int length = (int) MIN(strcspn(resource, "."), 46U);
    return xasprintf("%.*s-%.16s", length, resource, digest_of_json(content).text);
}

bool revision_can_interrupt(const Revision *revision) {
    LIST_FOREACH(package, revision->packages)
        if (package->interrupt.type != INTERRUPT_NONE || package->config_interrupts.n > 0)
            return true;
    return false;
}

bool revision_has_checks(const Revision *revision) {
    LIST_FOREACH(package, revision->packages)
        if (package->verify)
            return true;
    return false;
}

bool revision_checks_before_work(const Revision *revision) {
    LIST_FOREACH(package, revision->packages)
        if (package->verify && package->verify->before_work)
            return true;
    return false;
}

bool package_is_repaired(const Package *package) {
    return package->verify && package->verify->on_drift == ON_DRIFT_REPAIR;
}

bool revision_checks_regularly(const Revision *revision) {
    LIST_FOREACH(package, revision->packages)
        if (package->verify && package->verify->interval > 0 && !package->uninstall_apply)
            return true;
    return false;
}

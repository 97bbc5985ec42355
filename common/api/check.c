#include "common/api/check.h"

static const char *const check_verdict_names[_CHECK_VERDICT_MAX] = {
    [CHECK_PASSED] = "Passed",
    [CHECK_FAILED] = "Failed",
    [CHECK_ERROR] = "Error",
    [CHECK_MISSING] = "NotCheckable",
};
const Codec check_verdict_codec = CODEC_ENUM(check_verdict_names);

static const Field check_result_fields[] = {
    FIELD(CheckResult, package, "package", codec_string, FIELD_REQUIRED),
    FIELD(CheckResult, version, "version", codec_string, FIELD_REQUIRED),
    FIELD(CheckResult, verdict, "verdict", check_verdict_codec, FIELD_REQUIRED),
    FIELD(CheckResult, before_work, "beforeWork", codec_string, 0),
    FIELD(CheckResult, step, "step", codec_string, 0),
    FIELD(CheckResult, message, "message", codec_string, 0),
    FIELD(CheckResult, output, "output", codec_string, 0),
    FIELD(CheckResult, time, "time", codec_timestamp, 0),
    {},
};
const Codec check_result_codec = CODEC_STRUCT(CheckResult, check_result_fields);
const Codec check_result_list_codec = CODEC_LIST(check_result_codec);

static const Field checked_package_fields[] = {
    FIELD_KEY(CheckedPackage, name),
    FIELD(CheckedPackage, version, "version", codec_string, FIELD_REQUIRED),
    FIELD(CheckedPackage, interval, "interval", codec_duration, 0),
    FIELD(CheckedPackage, digest, "digest", codec_string, 0),
    FIELD(CheckedPackage, keys, "signedBy", codec_string_list, 0),
    {},
};
static const Codec checked_package_codec = CODEC_STRUCT(CheckedPackage, checked_package_fields);
static const Codec checked_packages_codec = CODEC_MAP(checked_package_codec);

static const Field check_request_fields[] = {
    FIELD_KEY(CheckRequest, resource),
    FIELD(CheckRequest, uid, "uid", codec_string, FIELD_REQUIRED),
    FIELD(CheckRequest, package_uid, "packageUID", codec_string, 0),
    FIELD(CheckRequest, revision, "revision", codec_string, FIELD_REQUIRED),
    FIELD(CheckRequest, packages, "packages", checked_packages_codec, 0),
    {},
};
const Codec check_request_codec = CODEC_STRUCT(CheckRequest, check_request_fields);
const Codec check_request_list_codec = CODEC_MAP(check_request_codec);

const CheckResult *check_results_find(const CheckResultList *results, const Package *package) {
    if (!package->verify || package->uninstall_apply)
        return NULL;

    LIST_FOREACH(result, *results)
        if (streq(result->package, package->name) && streq(result->version, package->version))
            return result->before_work ? NULL : result;
    return NULL;
}

const char *check_verdict_describe(CheckVerdict verdict) {
    static const char *const words[_CHECK_VERDICT_MAX] = {
        [CHECK_NONE] = "not checked", [CHECK_PASSED] = "clean",          [CHECK_FAILED] = "drifted",
        [CHECK_ERROR] = "error",      [CHECK_MISSING] = "not checkable",
    };

    return words[verdict];
}

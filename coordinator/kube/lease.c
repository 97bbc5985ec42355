#include "coordinator/kube/lease.h"

#define SETTINGS_KEY API_GROUP "/settings"

static const Field settings_fields[] = {
    FIELD(FleetSettings, runtime_taint, "runtimeRequiredTaint", taint_codec, FIELD_REQUIRED),
    FIELD(FleetSettings, reapply_on_reboot, "reapplyOnReboot", codec_bool, FIELD_ALWAYS),
    FIELD(FleetSettings, image_pull_secret, "imagePullSecret", codec_string, 0),
    FIELD(FleetSettings, requires_signatures, "requiresSignatures", codec_bool, 0),
    {},
};
static const Codec settings_codec = CODEC_STRUCT(FleetSettings, settings_fields);

void lease_put_settings(json_t *lease, const FleetSettings *settings) {
    _cleanup_json_ json_t *json = codec_encode(&settings_codec, settings);
    _cleanup_free_ char *text = json_canonical(json);

    if (!json_is_object(json_at(lease, "metadata.annotations")))
        json_put(lease, "metadata.annotations", must(json_object()));
    (void) json_object_set_new(json_at(lease, "metadata.annotations"), SETTINGS_KEY, json_text(text));
}

static int lease_decode_settings(const json_t *lease, FleetSettings *ret) {
    const char *text =
        json_string_value(json_object_get(json_at(lease, "metadata.annotations"), SETTINGS_KEY));
    _cleanup_json_ json_t *json = NULL;

    if (!text)
        return -ENOENT;

    int r = json_parse(text, strlen(text), &json, NULL);
    return r < 0 ? r : codec_decode(&settings_codec, json, ret, NULL);
}

FleetSettings lease_settings(const json_t *lease) {
    FleetSettings settings = {};

    if (lease_decode_settings(lease, &settings) < 0)
        (void) taint_parse(RUNTIME_TAINT_DEFAULT, &settings.runtime_taint, NULL);
    settings.offer_timeout = settings.ready_timeout = settings.legacy_cleanup_delay = USEC_INFINITY;
    return settings;
}

void lease_settings_done(FleetSettings *settings) {
    codec_done(&settings_codec, settings);
}

usec_t lease_expiry(const json_t *lease, usec_t seen_at) {
    json_int_t seconds = json_integer_value(json_at(lease, "spec.leaseDurationSeconds"));
    usec_t renewed = 0;

    if (isempty(json_string_at(lease, "spec.holderIdentity")))
        return 0;

    (void) timestamp_parse(strempty(json_string_at(lease, "spec.renewTime")), &renewed);
    return usec_add(MAX(renewed, seen_at), (usec_t) MAX(seconds, 0) * USEC_PER_SEC);
}

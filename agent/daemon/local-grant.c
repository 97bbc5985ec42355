#include "agent/daemon/local-grant.h"
#include "agent/settings.h"
#include "common/util/file.h"
#include "common/util/yaml.h"

static const Field local_grant_fields[] = {
    FIELD(LocalGrant, id, "id", codec_string, FIELD_REQUIRED),
    FIELD(LocalGrant, grant, "grant", grant_codec, FIELD_REQUIRED),
    FIELD(LocalGrant, revision, "revision", revision_codec, FIELD_REQUIRED),
    {},
};
static const Codec local_grant_codec = CODEC_STRUCT(LocalGrant, local_grant_fields);
const Codec local_grants_codec = CODEC_LIST(local_grant_codec);

int local_grants_load(LocalGrantList *ret, Error *err) {
    _cleanup_json_ json_t *json = NULL;

    /* The limit is larger than a manifest's, because escapes can make the JSON longer. */
    int r = json_parse_file(LOCAL_GRANT_FILE, 8 * YAML_SIZE_MAX, &json, err);
    if (r < 0)
        return r;

    r = codec_decode(&local_grants_codec, json, ret, err);
    return r < 0 ? error_prefix(err, r, LOCAL_GRANT_FILE) : 0;
}

int local_grants_save(const LocalGrantList *grants, Error *err) {
    _cleanup_json_ json_t *json = codec_encode(&local_grants_codec, grants);

    return json_write_file(LOCAL_GRANT_FILE, json, err);
}

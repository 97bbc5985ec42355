#include "common/api/grant-values.h"

static const Field grant_values_fields[] = {
    FIELD(GrantValues, secrets, "secrets", codec_string_map, 0),
    FIELD(GrantValues, config_maps, "configMaps", codec_text_map, 0),
    FIELD(GrantValues, pull_secret, "pullSecret", codec_string, 0),
    FIELD(GrantValues, fault, "fault", codec_string, 0),
    {},
};
const Codec grant_values_codec = CODEC_STRUCT(GrantValues, grant_values_fields);

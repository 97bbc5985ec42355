#include "common/api/blocker.h"

static const Field blocker_fields[] = {
    FIELD(Blocker, namespace, "namespace", codec_string, FIELD_REQUIRED),
    FIELD(Blocker, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Blocker, reason, "reason", codec_string, FIELD_REQUIRED),
    FIELD(Blocker, detail, "detail", codec_string, 0),
    {},
};
static const Codec blocker_codec = CODEC_STRUCT(Blocker, blocker_fields);
const Codec blocker_list_codec = CODEC_LIST(blocker_codec);

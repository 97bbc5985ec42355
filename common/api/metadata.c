#include "common/api/metadata.h"

static const Field metadata_fields[] = {
    FIELD(Metadata, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Metadata, uid, "uid", codec_string, 0),
    FIELD(Metadata, resource_version, "resourceVersion", codec_string, 0),
    FIELD(Metadata, generation, "generation", codec_int64, 0),
    FIELD(Metadata, created, "creationTimestamp", codec_timestamp, 0),
    FIELD(Metadata, deleted, "deletionTimestamp", codec_timestamp, 0),
    FIELD(Metadata, labels, "labels", codec_string_map, 0),
    FIELD(Metadata, annotations, "annotations", codec_text_map, 0),
    FIELD(Metadata, finalizers, "finalizers", codec_string_list, 0),
    {},
};
const Codec metadata_codec = CODEC_STRUCT(Metadata, metadata_fields);

static const Field condition_fields[] = {
    FIELD(Condition, type, "type", codec_text, FIELD_REQUIRED),
    FIELD(Condition, status, "status", codec_text, FIELD_ALWAYS),
    FIELD(Condition, reason, "reason", codec_text, 0),
    FIELD(Condition, message, "message", codec_text, 0),
    FIELD(Condition, observed_generation, "observedGeneration", codec_int64, 0),
    FIELD(Condition, last_transition, "lastTransitionTime", codec_timestamp, 0),
    {},
};
const Codec condition_codec = CODEC_STRUCT(Condition, condition_fields);
const Codec condition_list_codec = CODEC_LIST(condition_codec);

Condition *condition_find(const ConditionList *conditions, const char *type) {
    LIST_FOREACH(condition, *conditions)
        if (streq(condition->type, type))
            return condition;
    return NULL;
}

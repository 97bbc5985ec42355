#include <inttypes.h>

#include "coordinator/permits.h"

static const Field permit_fields[] = {
    FIELD(Permit, node, "node", codec_string, 0),
    FIELD(Permit, assignment_uid, "assignmentUID", codec_string, 0),
    FIELD(Permit, serial, "serial", codec_int64, 0),
    {},
};
static const Codec permit_codec = CODEC_STRUCT(Permit, permit_fields);
const Codec permit_list_codec = CODEC_LIST(permit_codec);

static const Field ledger_fields[] = {
    FIELD(PermitLedger, resource_version, "resourceVersion", codec_string, 0),
    FIELD(PermitLedger, permits, "permits", permit_list_codec, 0),
    {},
};
const Codec permit_ledger_codec = CODEC_STRUCT(PermitLedger, ledger_fields);

PermitLedger permit_ledger_from_config_map(const json_t *object) {
    PermitLedger ledger = { xstrdup(strempty(json_string_at(object, "metadata.resourceVersion"))) };
    const json_t *value;
    const char *node;
    int64_t serial;

    json_object_foreach(json_at(object, "data"), node, value) {
        const char *text = strempty(json_string_value(value)), *space = strchr(text, ' ');

        if (space && string_to_int64(space + 1, &serial) >= 0)
            *LIST_ADD(&ledger.permits) =
                (Permit){ xstrdup(node), xstrndup(text, (size_t) (space - text)), serial };
    }
    LIST_SORT(&ledger.permits, string_compare_first);
    return ledger;
}

json_t *permits_to_data(const PermitList *permits) {
    json_t *data = must(json_object());

    LIST_FOREACH(permit, *permits)
        json_object_set_new(data, permit->node,
                            json_sprintf("%s %" PRId64, permit->assignment_uid, permit->serial));
    return data;
}

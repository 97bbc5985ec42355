#include "agent/daemon/local-order.h"
#include "agent/settings.h"
#include "common/util/file.h"
#include "common/util/yaml.h"

static const Field local_order_fields[] = {
    FIELD(LocalOrder, id, "id", codec_string, FIELD_REQUIRED),
    FIELD(LocalOrder, grant, "grant", grant_codec, FIELD_REQUIRED),
    FIELD(LocalOrder, revision, "revision", revision_codec, FIELD_REQUIRED),
    {},
};
static const Codec local_order_codec = CODEC_STRUCT(LocalOrder, local_order_fields);
const Codec local_orders_codec = CODEC_LIST(local_order_codec);

int local_orders_load(LocalOrderList *ret, Error *err) {
    _cleanup_json_ json_t *json = NULL;

    /* Escapes can make the JSON longer than the manifest. */
    int r = json_parse_file(LOCAL_ORDER_FILE, 8 * YAML_SIZE_MAX, &json, err);
    if (r < 0)
        return r;

    r = codec_decode(&local_orders_codec, json, ret, err);
    return r < 0 ? error_prefix(err, r, LOCAL_ORDER_FILE) : 0;
}

int local_orders_save(const LocalOrderList *orders, Error *err) {
    _cleanup_json_ json_t *json = codec_encode(&local_orders_codec, orders);
    _cleanup_free_ char *text = json_canonical(json);

    return file_replace(LOCAL_ORDER_FILE, text, strlen(text), 0600, err);
}

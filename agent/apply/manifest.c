#include <systemd/sd-id128.h>

#include "agent/apply/manifest.h"
#include "agent/daemon/local-order.h"
#include "common/api/validate.h"
#include "common/util/digest.h"

#define PRIORITY_DEFAULT 200
#define NAME_LENGTH_MAX 253

typedef struct Document {
    Kind kind;
    char *name;
    char *uid;
    StringMap annotations;
    int priority;
    Revision revision;
} Document;

static const Field document_fields[] = {
    FIELD(Document, kind, "kind", kind_codec, FIELD_REQUIRED),
    FIELD(Document, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(Document, uid, "metadata.uid", codec_string, 0),
    FIELD(Document, annotations, "metadata.annotations", codec_string_map, 0),
    FIELD(Document, priority, "spec.priority", codec_int, 0),
    FIELD(Document, revision, "spec", revision_codec, FIELD_REQUIRED),
    {},
};
static const Codec document_codec =
    CODEC_STRUCT_WITH_DEFAULTS(Document, document_fields, .priority = PRIORITY_DEFAULT);

typedef LIST(Document) DocumentList;

DECLARE_CODEC(document_list, DocumentList)
const Codec document_list_codec = CODEC_LIST(document_codec);

/* Only folders that are named with such a one are ever pruned. */
static bool uid_is_valid(const char *uid) {
    sd_id128_t id;

    return strlen(uid) == strlen("00000000-0000-0000-0000-000000000000") && !strpbrk(uid, "ABCDEF") &&
           sd_id128_from_string(uid, &id) >= 0;
}

/* It ends up in paths. */
static bool name_is_valid(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.");

    return length > 0 && length <= NAME_LENGTH_MAX && !name[length] && !strchr("-.", name[0]);
}

/* No API server is there to refuse a misspelt field, and passing over `interupt` would skip a reboot. */
static int packages_check_spelling(json_t *packages, Error *err) {
    const char *name, *key;
    json_t *package, *value;

    if (!packages)
        return error_set(err, -EBADMSG, "spec.packages: required");

    json_object_foreach(packages, name, package)
        json_object_foreach(package, key, value)
            if (!streq(key, "name") && !codec_knows_key(&package_codec, key))
                return error_set(err, -EBADMSG, "spec.packages.%s.%s: there is no such field", name, key);
    return 0;
}

static int document_read(const json_t *json, Document *document, Error *err) {
    int r = codec_decode(&document_codec, json, document, err);
    if (r >= 0)
        r = packages_check_spelling(json_at(json, "spec.packages"), err);
    if (r < 0)
        return r;

    if (!name_is_valid(document->name))
        return error_set(err, -EBADMSG, "metadata.name: expected lowercase letters, digits, '-' and '.'");
    if (document->uid && !uid_is_valid(document->uid))
        return error_set(err, -EBADMSG, "metadata.uid: expected a UUID");

    if (document->kind == KIND_SKYHOOK)
        revision_drop_image_tags(&document->revision);
    return revision_validate(&document->revision, err);
}

static int documents_read(const json_t *array, DocumentList *documents, Error *err) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *json = json_array_get(array, i);
        const char *kind = strempty(json_string_at(json, "kind"));
        const char *api = strempty(json_string_at(json, "apiVersion"));
        bool ours = (startswith(api, API_GROUP "/") || startswith(api, API_GROUP_LEGACY "/")) &&
                    !streq(kind, "DeploymentPolicy");
        int r = 0;

        if (endswith(kind, "List"))
            r = documents_read(json_at(json, "items"), documents, err);
        else if ((ours || kind_from_string(kind) >= 0) &&
                 (r = document_read(json, LIST_ADD(documents), err)) < 0)
            r = error_prefix(err, r, "%s %s", kind, strempty(json_string_at(json, "metadata.name")));
        if (r < 0)
            return r;
    }
    return 0;
}

static int document_compare(const void *a, const void *b) {
    const Document *first = a, *second = b;

    return first->priority != second->priority ? CMP(first->priority, second->priority)
                                               : strcmp(first->name, second->name);
}

/* Packages keep the UID, to know their own work again, so it must be the same at each `apply`. */
static char *document_uid(const Document *document) {
    const Digest digest = digest_of_string(document->name);
    const char *hex = digest.text;

    return document->uid
               ? xstrdup(document->uid)
               : xasprintf("%.8s-%.4s-8%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 15, hex + 18);
}

/* Rises with each edit, as it would in a cluster. */
static int64_t generation_next(const Progress *progress, const char *revision) {
    int64_t last = 0;

    if (!progress)
        return 1;

    LIST_FOREACH(task, progress->tasks)
        last = MAX(last, task->generation);
    return last > 0 && streq(progress->revision_name, revision) ? last : last + 1;
}

static void order_fill(LocalOrder *order, const Document *document, const Record *record,
                       const char *run_id) {
    _cleanup_json_ json_t *spec = codec_encode(&revision_codec, &document->revision);
    Grant *grant = &order->grant;

    order->id = xasprintf("%s %s", run_id, document->name);
    codec_copy(&revision_codec, &order->revision, &document->revision);

    *grant =
        (Grant){ .kind = document->kind, .resource = xstrdup(document->name), .uid = document_uid(document) };
    grant->revision = revision_name(grant->resource, grant->uid, spec);
    grant->generation = generation_next(record_find(record, grant->resource), grant->revision);
}

int manifest_to_orders(const json_t *json, const Record *record, const char *run_id, LocalOrderList *ret,
                       Error *err) {
    _cleanup_(document_list_done) DocumentList documents = {};
    _cleanup_(local_orders_done) LocalOrderList orders = {};
    _cleanup_(string_list_done) StringList names = {};

    int r = documents_read(json, &documents, err);
    if (r < 0)
        return r;

    LIST_SORT(&documents, document_compare);
    LIST_FOREACH(document, documents) {
        const Progress *progress = record_find(record, document->name);

        if (string_list_contains(&names, document->name))
            return error_set(err, -EBADMSG, "two resources are named %s", document->name);
        if (progress && progress->holds_place)
            return error_set(err, -EBUSY, "the cluster is rolling %s out to this host; edit it there",
                             document->name);

        string_list_add(&names, document->name);
        if (!key_is_true(&document->annotations, document->kind, "pause") &&
            !key_is_true(&document->annotations, document->kind, "disable"))
            order_fill(LIST_ADD(&orders), document, record, run_id);
    }
    if (orders.n == 0)
        return error_set(err, -ENODATA, "it holds no NodeWright%s",
                         documents.n > 0 ? " that is neither paused nor disabled" : "");

    *ret = TAKE_STRUCT(orders);
    return 0;
}

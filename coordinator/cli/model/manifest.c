#include "coordinator/cli/model/manifest.h"

#define NAME_LENGTH_MAX 253

void manifests_done(ManifestObjectList *manifests) {
    LIST_FOREACH(manifest, *manifests)
        json_decref(manifest->object);
    free(manifests->items);
}

static bool object_name_is_valid(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.");

    if (name[length] != '\0' || length > NAME_LENGTH_MAX)
        return false;
    return name[0] != '-' && name[0] != '.';
}

static int manifest_add(ManifestObjectList *manifests, ManifestObject manifest, Error *err) {
    const json_t *document = manifest.object;
    _cleanup_(metadata_done) Metadata metadata = {};
    Error inner;

    if (isempty(json_string_at(document, "metadata.name")))
        return error_set(err, -EBADMSG, "metadata.name: expected a name");
    if (codec_decode(&metadata_codec, json_object_get(document, "metadata"), &metadata, &inner) < 0)
        return error_set(err, -EBADMSG, "metadata.%s", inner.message);

    if (!object_name_is_valid(metadata.name))
        return error_set(err, -EBADMSG,
                         "metadata.name: expected lower-case letters, digits, \"-\" and \".\"");
    if (!json_is_object(json_object_get(document, "spec")))
        return error_set(err, -EBADMSG, "spec: expected an object");

    LIST_FOREACH(other, *manifests)
        if (manifest_collection(other) == manifest_collection(&manifest) && streq(other->name, metadata.name))
            return error_set(err, -EBADMSG, "%s %s is given twice", manifest_kind_name(other), other->name);

    manifest.object = must(json_deep_copy(document));
    manifest.name = json_string_at(manifest.object, "metadata.name");
    json_object_del(manifest.object, "status");
    *LIST_ADD(manifests) = manifest;
    return 0;
}

static int object_visit(json_t *object, void *manifests, Error *err) {
    const char *api = json_string_at(object, "apiVersion");
    ManifestObject manifest;

    if (isempty(api))
        return error_set(err, -EBADMSG, "is not a Kubernetes object: it has no apiVersion");

    int r = manifest_identify(object, &manifest, err);
    if (r < 0)
        return r;
    if (r > 0)
        return manifest_add(manifests, manifest, err);

    /* If a policy with a misspelt group were skipped, the forecast would use the stored one. */
    const char *kind = json_string_at(object, "kind");
    if (streq(kind, POLICY_KIND) || streq(kind, MAINTENANCE_KIND))
        return error_set(err, -EBADMSG, "apiVersion: expected %s for a %s, found \"%s\"",
                         policy_collections[KIND_NODEWRIGHT].api_version, kind, api);
    return 0;
}

int manifests_read(ManifestObjectList *manifests, const json_t *documents, Error *err) {
    return manifest_walk(documents, object_visit, manifests, err);
}

json_t *object_last_applied(const json_t *object) {
    const char *text =
        json_string_value(json_object_get(json_at(object, "metadata.annotations"), LAST_APPLIED));
    json_t *json = NULL;

    if (text)
        (void) json_parse(text, strlen(text), &json, NULL);
    return json;
}

static void patch_add_removals(json_t *patch, json_t *last) {
    const char *key;
    json_t *old;

    json_object_foreach(last, key, old) {
        json_t *new = json_object_get(patch, key);

        if (!new)
            json_object_set_new(patch, key, json_null());
        else if (json_is_object(new))
            patch_add_removals(new, old);
    }
}

json_t *manifest_patch(const ManifestObject *manifest, const json_t *live) {
    _cleanup_json_ json_t *last = object_last_applied(live);
    json_t *patch = must(json_deep_copy(manifest->object));

    /* kubectl adds its own annotation to every manifest, so its patch never removes `annotations` as a whole.
     */
    if (!json_is_object(json_at(patch, "metadata.annotations")))
        json_put(patch, "metadata.annotations", json_object());

    patch_add_removals(patch, last);
    json_object_del(patch, "status");
    json_object_del(json_object_get(patch, "metadata"), "namespace");
    return patch;
}

#include <systemd/sd-id128.h>

#include "agent/apply/manifest.h"
#include "agent/daemon/local-grant.h"
#include "common/manifest/admission.h"
#include "common/manifest/manifest.h"
#include "common/util/digest.h"

typedef LIST(Resource) ResourceList;

static void resource_list_done(ResourceList *resources) {
    LIST_FOREACH(resource, *resources)
        resource_done(resource);
    free(resources->items);
}

/* The UID becomes part of folder names, and only folders with a lower-case UUID are pruned. */
static bool uid_is_valid(const char *uid) {
    sd_id128_t id;

    return strlen(uid) == strlen("00000000-0000-0000-0000-000000000000") && !strpbrk(uid, "ABCDEF") &&
           sd_id128_from_string(uid, &id) >= 0;
}

static int object_read(const ManifestObject *manifest, ResourceList *resources, Error *err) {
    const char *uid = json_string_at(manifest->object, "metadata.uid");

    int r = admission_check(manifest, err);
    if (r < 0)
        return r;

    /* A policy is checked like the rest of the file, but means nothing for a single host. */
    if (manifest->type != MANIFEST_RESOURCE)
        return 0;
    if (uid && !uid_is_valid(uid))
        return error_set(err, -EBADMSG, "metadata.uid: expected a UUID");
    return resource_decode(manifest->object, manifest->kind, LIST_ADD(resources), err);
}

static int object_visit(json_t *object, void *resources, Error *err) {
    ManifestObject manifest;

    int r = manifest_identify(object, &manifest, err);
    if (r <= 0)
        return r;

    r = object_read(&manifest, resources, err);
    if (r < 0)
        return error_prefix(err, r, "%s %s", manifest_kind_name(&manifest), strempty(manifest.name));
    return 0;
}

static int resource_compare(const void *a, const void *b) {
    const Resource *first = a, *second = b;

    return first->spec.priority != second->spec.priority
               ? CMP(first->spec.priority, second->spec.priority)
               : strcmp(first->metadata.name, second->metadata.name);
}

/* Packages store the UID to recognize their earlier work, so it must be the same at each `apply`. */
static char *resource_uid(const Resource *resource) {
    const Digest digest = digest_of_string(resource->metadata.name);
    const char *hex = digest.text;

    return resource->metadata.uid
               ? xstrdup(resource->metadata.uid)
               : xasprintf("%.8s-%.4s-8%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 15, hex + 18);
}

/* The generation rises with each edit, as it would in a cluster. */
static int64_t generation_next(const Progress *progress, const char *revision) {
    int64_t last = 0;

    if (!progress)
        return 1;

    LIST_FOREACH(task, progress->tasks)
        last = MAX(last, task->generation);
    return last > 0 && streq(progress->revision_name, revision) ? last : last + 1;
}

static void local_grant_fill(LocalGrant *local, const Resource *resource, const Record *record,
                             const char *run_id) {
    _cleanup_json_ json_t *spec = codec_encode(&revision_codec, &resource->revision);
    Grant *grant = &local->grant;

    local->id = xasprintf("%s %s", run_id, resource->metadata.name);
    codec_copy(&revision_codec, &local->revision, &resource->revision);

    *grant = (Grant){ .kind = resource->kind,
                      .resource = xstrdup(resource->metadata.name),
                      .uid = resource_uid(resource) };
    grant->revision = revision_name(grant->resource, grant->uid, spec);
    grant->generation = generation_next(record_find(record, grant->resource), grant->revision);
}

static bool resource_is_skipped(const Resource *resource) {
    const StringMap *annotations = &resource->metadata.annotations;

    return key_is_true(annotations, resource->kind, "pause") ||
           key_is_true(annotations, resource->kind, "disable");
}

int manifest_to_grants(const json_t *json, const Record *record, const char *run_id, LocalGrantList *ret,
                       Error *err) {
    _cleanup_(resource_list_done) ResourceList resources = {};
    _cleanup_(local_grants_done) LocalGrantList grants = {};
    _cleanup_(string_list_done) StringList names = {};

    int r = manifest_walk(json, object_visit, &resources, err);
    if (r < 0)
        return r;

    LIST_SORT(&resources, resource_compare);
    LIST_FOREACH(resource, resources) {
        const Progress *progress = record_find(record, resource->metadata.name);

        if (string_list_contains(&names, resource->metadata.name))
            return error_set(err, -EBADMSG, "two resources are named %s", resource->metadata.name);
        if (progress && progress->holds_place)
            return error_set(err, -EBUSY, "the cluster is rolling %s out to this host; edit it there",
                             resource->metadata.name);

        string_list_add(&names, resource->metadata.name);
        if (!resource_is_skipped(resource))
            local_grant_fill(LIST_ADD(&grants), resource, record, run_id);
    }
    if (grants.n == 0)
        return error_set(err, -ENODATA, "it holds no NodeWright%s",
                         resources.n > 0 ? " that is neither paused nor disabled" : "");

    *ret = TAKE_STRUCT(grants);
    return 0;
}

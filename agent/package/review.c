#include "agent/package/review.h"
#include "common/api/validate.h"
#include "common/manifest/admission.h"

typedef struct Review {
    Findings *findings;
    size_t document; /* From 1. */
    bool found;      /* Whether there is an object of ours, even a misspelt one. */
    json_t *names;   /* A set. */
    PackageUseList uses;
} Review;

void package_use_list_done(PackageUseList *uses) {
    LIST_FOREACH(use, *uses) {
        free(use->where);
        package_done(&use->package);
    }
    free(uses->items);
    *uses = (PackageUseList){};
}

static bool object_admit(Review *review, const ManifestObject *manifest, const char *where) {
    _cleanup_(string_list_done) StringList faults = admission_list_faults(manifest);

    LIST_FOREACH(fault, faults)
        findings_fault(review->findings, "%s: %s", where, *fault);
    return faults.n == 0;
}

/* The resource has passed admission. */
static void uses_add(Review *review, const ManifestObject *manifest, const char *where) {
    _cleanup_(resource_done) Resource resource = {};

    (void) resource_decode(manifest->object, manifest->kind, &resource, NULL);
    LIST_FOREACH(package, resource.revision.packages) {
        PackageUse *use = LIST_ADD(&review->uses);

        use->where = xasprintf("%s, package %s", where, package->name);
        codec_copy(&package_codec, &use->package, package);
    }
}

/* Judges a package in a resource that has nothing else, and so without its dependencies. */
static bool package_review(Review *review, const ManifestObject *manifest, const char *key,
                           const json_t *package, const char *where) {
    json_t *copy = json_deep_copy(package);
    _cleanup_json_ json_t *object = must(json_pack(
        "{sO sO s{ss} s{s{so}}}", "apiVersion", json_at(manifest->object, "apiVersion"), "kind",
        json_at(manifest->object, "kind"), "metadata", "name", "alone", "spec", "packages", key, copy));
    const ManifestObject alone = { manifest->kind, MANIFEST_RESOURCE, .object = object };

    (void) json_object_del(copy, "dependsOn");
    if (!object_admit(review, &alone, where))
        return false;

    uses_add(review, &alone, where);
    return true;
}

static void package_remove(json_t *packages, const char *name) {
    const char *key;
    json_t *other;

    (void) json_object_del(packages, name);
    json_object_foreach(packages, key, other)
        (void) json_object_del(json_at(other, "dependsOn"), name);
}

/* Admission's rules stop at their first fault. So that one package hides no fault of another, each is judged
 * alone, and then the resource without those that have failed. */
static void resource_review_in_parts(Review *review, const ManifestObject *manifest, const char *where) {
    _cleanup_json_ json_t *object = must(json_deep_copy(manifest->object));
    const json_t *package;
    const char *key;

    json_object_foreach(json_at(manifest->object, "spec.packages"), key, package)
        if (!package_review(review, manifest, key, package, where))
            package_remove(json_at(object, "spec.packages"), key);

    (void) object_admit(review, &(ManifestObject){ manifest->kind, MANIFEST_RESOURCE, .object = object },
                        where);
}

static void resource_review(Review *review, const ManifestObject *manifest, const char *where) {
    size_t n_packages = json_object_size(json_at(manifest->object, "spec.packages"));

    if (object_admit(review, manifest, where))
        uses_add(review, manifest, where);
    else if (n_packages <= REVISION_PACKAGES_MAX)
        resource_review_in_parts(review, manifest, where);
}

static int object_visit(json_t *object, void *userdata, Error *err) {
    Review *review = userdata;
    ManifestObject manifest;

    int r = manifest_identify(object, &manifest, err);
    if (r == 0)
        return 0;

    const char *kind = json_string_at(object, "kind"), *name = json_string_at(object, "metadata.name");
    _cleanup_free_ char *where = isempty(name) ? xasprintf("%.100s in document %zu", kind, review->document)
                                               : xasprintf("%.100s %.300s", kind, name);
    review->found = true;
    if (r < 0) {
        findings_fault(review->findings, "%s: %s", where, err->message);
        return 0;
    }

    /* A Skyhook and a NodeWright may share a name, and so may their policies. */
    _cleanup_free_ char *identity = xasprintf("%s %s", kind_group(manifest.kind), where);
    if (!isempty(name) && json_object_get(review->names, identity))
        findings_fault(review->findings, "%s: is in the file twice; rename or remove one", where);
    (void) json_object_set_new_nocheck(review->names, identity, json_null());

    if (manifest.type == MANIFEST_RESOURCE)
        resource_review(review, &manifest, where);
    else
        (void) object_admit(review, &manifest, where);
    return 0;
}

PackageUseList manifest_review(const json_t *documents, Findings *findings) {
    _cleanup_json_ json_t *names = must(json_object());
    Review review = { findings, .names = names };
    Error err;

    for (size_t i = 0; i < json_array_size(documents); i++) {
        review.document = i + 1;
        if (manifest_walk_document(json_array_get(documents, i), object_visit, &review, &err) < 0)
            findings_fault(findings, "document %zu: %s", review.document, err.message);
    }
    if (!review.found)
        findings_fault(findings, "the file holds no NodeWright, Skyhook or policy");
    return review.uses;
}

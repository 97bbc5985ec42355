#include <ctype.h>

#include "common/api/label.h"
#include "common/manifest/admission.h"
#include "common/manifest/schema.h"
#include "common/util/yaml.h"

/* The bytes of the files in crds/. The legacy group has the same schemas. */
static const char resource_crd[] = {
#include "build/crds/nodewright.inc"
};
static const char policy_crd[] = {
#include "build/crds/deploymentpolicy.inc"
};
static const char maintenance_crd[] = {
#include "build/crds/maintenancepolicy.inc"
};
static const char *const crds[] = {
    [MANIFEST_RESOURCE] = resource_crd,
    [MANIFEST_POLICY] = policy_crd,
    [MANIFEST_MAINTENANCE] = maintenance_crd,
};

/* A CRD has no schema for `metadata`, because the API server checks that itself. */
static const char metadata_schema[] =
    "{type: object, required: [name], properties: {"
    "  name: &text {type: string}, generateName: *text, namespace: *text, selfLink: *text, uid: *text,"
    "  resourceVersion: *text, creationTimestamp: *text, deletionTimestamp: *text,"
    "  generation: &number {type: integer}, deletionGracePeriodSeconds: *number,"
    "  labels: &texts {type: object, additionalProperties: *text}, annotations: *texts,"
    "  finalizers: {type: array, items: *text}, ownerReferences: {type: array}, managedFields: {type: array}}}";

static json_t *embedded_document_parse(const char *text) {
    _cleanup_json_ json_t *documents = NULL;

    (void) yaml_parse(text, strlen(text), &documents, NULL);
    return json_incref(must(json_array_get(documents, 0)));
}

static void shape_check(const json_t *object, ManifestType type, StringList *faults) {
    _cleanup_json_ json_t *crd = embedded_document_parse(crds[type]);
    json_t *root = json_at(json_array_get(json_at(crd, "spec.versions"), 0), "schema.openAPIV3Schema");
    const json_t *value;
    const char *key;

    json_put(root, "properties.metadata", embedded_document_parse(metadata_schema));
    json_object_foreach((json_t *) object, key, value) {
        const json_t *schema = json_object_get(json_at(root, "properties"), key);

        if (faults->n >= SCHEMA_FAULTS_MAX)
            return;

        if (!schema)
            string_list_addf(faults, "%.300s: there is no such field", key);
        else if (streq(key, "status") || json_is_null(value))
            schema_check_names(schema, value, key, faults);
        else
            schema_check(schema, value, key, faults);
    }
}

static int labels_check(const char *path, json_t *labels, Error *err) {
    const json_t *value;
    const char *key;

    json_object_foreach(labels, key, value)
        if (label_validate(path, key, json_string_value(value), err) < 0)
            return -EBADMSG;
    return 0;
}

static int metadata_check(const json_t *object, Error *err) {
    const char *name = strempty(json_string_at(object, "metadata.name")), *key;
    const json_t *value;

    if (!dns_name_is_valid(name))
        return error_set(err, -EBADMSG,
                         "metadata.name: use lower-case letters, digits, \"-\" and \".\", with a letter or "
                         "digit first and last");

    /* An annotation's key follows the rules of a label's, except that it may have capitals in its prefix. */
    json_object_foreach(json_at(object, "metadata.annotations"), key, value) {
        _cleanup_free_ char *lower = xstrdup(key);

        for (char *c = lower; *c; c++)
            *c = (char) tolower((unsigned char) *c);
        if (label_validate("metadata.annotations", lower, NULL, err) < 0)
            return -EBADMSG;
    }
    return labels_check("metadata.labels", json_at(object, "metadata.labels"), err);
}

static int selector_check(const char *path, const json_t *json, Error *err) {
    _cleanup_(selector_done) Selector selector = {};

    /* It is absent, or its object has been decoded already. */
    (void) codec_decode(&selector_codec, json, &selector, NULL);
    return selector_validate(path, &selector, err);
}

static int resource_check(const json_t *object, Kind kind, Error *err) {
    static const char *const selectors[] = { "spec.nodeSelectors", "spec.podNonInterruptLabels" };
    _cleanup_(resource_done) Resource resource = {};
    const json_t *package;
    const char *key;

    if (resource_decode(object, kind, &resource, err) < 0)
        return error_prefix(err, -EBADMSG, "metadata");
    if (resource.fault != SPEC_VALID)
        return error_set(err, -EBADMSG, "%s", resource.fault_message);

    json_object_foreach(json_at(object, "spec.packages"), key, package)
        if (!streq(json_string_at(package, "name") ?: key, key))
            return error_set(err, -EBADMSG,
                             "spec.packages.%s.name: differs from the key of the package; leave it out", key);

    ARRAY_FOREACH(path, selectors)
        if (selector_check(*path, json_at(object, *path), err) < 0)
            return -EBADMSG;
    return 0;
}

static int strategy_check(const char *path, const json_t *compartment, Error *err) {
    const json_t *strategy = json_at(compartment, "strategy");

    if (json_is_object(strategy) && json_object_size(strategy) != 1)
        return error_set(err, -EBADMSG, "%s.strategy: set exactly one of fixed, linear and exponential",
                         path);
    return 0;
}

static int policy_check(const json_t *object, Error *err) {
    const json_t *compartments = json_at(object, "spec.compartments"), *compartment;
    _cleanup_(policy_done) Policy policy = {};
    size_t i;

    if (policy_decode(object, &policy, err) < 0)
        return error_prefix(err, -EBADMSG, "metadata");
    if (policy.fault)
        return error_set(err, -EBADMSG, "%s", policy.fault);

    json_array_foreach(compartments, i, compartment) {
        _cleanup_free_ char *path = xasprintf("spec.compartments[%s]", json_string_at(compartment, "name"));
        _cleanup_free_ char *selector_path = xasprintf("%s.selector", path);
        const json_t *selector = json_at(compartment, "selector");

        if (strategy_check(path, compartment, err) < 0 || selector_check(selector_path, selector, err) < 0)
            return -EBADMSG;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (json_equal(selector, json_at(json_array_get(compartments, earlier), "selector")))
                return error_set(err, -EBADMSG,
                                 "%s: equals that of another compartment; change or remove one",
                                 selector_path);
    }
    return strategy_check("spec.default", json_at(object, "spec.default"), err);
}

static int maintenance_check(const json_t *object, Error *err) {
    _cleanup_(maintenance_policy_done) MaintenancePolicy policy = {};

    if (maintenance_policy_decode(object, &policy, err) < 0)
        return error_prefix(err, -EBADMSG, "metadata");
    if (!streq(policy.metadata.name, MAINTENANCE_NAME))
        return error_set(err, -EBADMSG,
                         "metadata.name: must be " MAINTENANCE_NAME ", since a cluster has one");
    return policy.fault ? error_set(err, -EBADMSG, "%s", policy.fault) : 0;
}

static int rules_check(const ManifestObject *manifest, Error *err) {
    const json_t *object = manifest->object;

    int r = metadata_check(object, err);
    if (r < 0)
        return r;

    if (manifest->type == MANIFEST_RESOURCE)
        return resource_check(object, manifest->kind, err);
    return manifest->type == MANIFEST_POLICY ? policy_check(object, err) : maintenance_check(object, err);
}

StringList admission_list_faults(const ManifestObject *manifest) {
    const char *api = manifest_collection(manifest)->api_version;
    StringList faults = {};
    Error err;

    if (!streq(json_string_at(manifest->object, "apiVersion"), api))
        string_list_addf(&faults, "apiVersion: must be %s", api);

    shape_check(manifest->object, manifest->type, &faults);
    if (faults.n == 0 && rules_check(manifest, &err) < 0)
        string_list_add(&faults, err.message);
    return faults;
}

int admission_check(const ManifestObject *manifest, Error *err) {
    _cleanup_(string_list_done) StringList faults = admission_list_faults(manifest);

    return faults.n > 0 ? error_set(err, -EBADMSG, "%s", faults.items[0]) : 0;
}

#include "common/manifest/admission.h"
#include "common/util/yaml.h"
#include "coordinator/cli/model/manifest.h"
#include "tests/unit/test.h"

#define HEAD(kind) "apiVersion: " API_GROUP "/v1alpha1\nkind: " kind "\nmetadata: {name: a}\n"
#define RESOURCE HEAD("NodeWright")
#define TOOL(more) RESOURCE "spec: {packages: {tool: {image: i, version: 1.0.0, " more "}}}"

static int read_text(const char *text, ManifestObjectList *manifests, Error *err) {
    _cleanup_json_ json_t *documents = NULL;

    int r = yaml_parse(text, strlen(text), &documents, err);
    if (r >= 0)
        r = manifests_read(manifests, documents, err);
    LIST_FOREACH(manifest, *manifests)
        if (r >= 0)
            r = admission_check(manifest, err);
    return r;
}

TEST(manifests_are_picked_from_documents_and_lists) {
    _cleanup_(manifests_done) ManifestObjectList manifests = {};
    Error err;

    assert_ok(read_text(
        "{apiVersion: v1, kind: Secret}\n---\n" RESOURCE "spec: {}\n---\n"
        "{apiVersion: v1, kind: List, items: [{apiVersion: " API_GROUP_LEGACY "/v1alpha1, "
        "kind: DeploymentPolicy, metadata: {name: a}, spec: {default: {budget: {count: 1}, strategy: {fixed: {}}}}}]}",
        &manifests, &err));
    ck_assert_uint_eq(manifests.n, 2);
    ck_assert_ptr_eq(manifest_collection(&manifests.items[0]), &resource_collections[KIND_NODEWRIGHT]);
    ck_assert_ptr_eq(manifest_collection(&manifests.items[1]), &policy_collections[KIND_SKYHOOK]);
}

static const char *const faults[][2] = {
    { "just words", "document 1: is not a Kubernetes object: it has no kind" },
    { "{apiVersion: example.com/v1, kind: DeploymentPolicy}", "apiVersion: expected " API_GROUP "/v1alpha1" },
    { HEAD("NodeWrite") "spec: {}",
      "kind: expected NodeWright, DeploymentPolicy or MaintenancePolicy, found \"NodeWrite\"" },
    { HEAD("Skyhook") "spec: {}", "apiVersion: expected " API_GROUP_LEGACY "/v1alpha1 for a Skyhook" },
    { "{apiVersion: v1, kind: NodeWright}", "apiVersion: expected " API_GROUP "/v1alpha1" },
    { "{apiVersion: " API_GROUP "/v1alpha1, kind: NodeWright, metadata: {name: a/b}}", "metadata.name: " },
    { RESOURCE, "spec: expected an object" },
    { RESOURCE "spec: {}\n---\n" RESOURCE "spec: {}", "document 2: NodeWright a is given twice" },
    { RESOURCE "spec: {nodeSelector: {}}", "spec.nodeSelector: there is no such field" },
    { RESOURCE "spec: {nodeSelectors: {labels: {}}}", "spec.nodeSelectors.labels: there is no such field" },
    { RESOURCE "spec: {priority: 0}", "spec.priority: must be at least 1" },
    { TOOL("apiVersion: v1"), "spec.packages.tool.apiVersion: there is no such field" },
    { TOOL("interupt: {}"), "spec.packages.tool.interupt: there is no such field" },
    { TOOL("uninstall: {aply: true}"), "spec.packages.tool.uninstall.aply: " },
    { TOOL("configInterrupts: {a: {service: []}}"), "spec.packages.tool.configInterrupts.a.service: " },
    { HEAD("DeploymentPolicy") "spec: {compartments: [{strategy: {fixed: {batch: 1}}}]}",
      "spec.compartments[0].strategy.fixed.batch: " },
};

TEST_EACH(manifest_with_a_mistake_is_refused_by_name, faults) {
    _cleanup_(manifests_done) ManifestObjectList manifests = {};
    Error err;

    ck_assert_int_eq(read_text(faults[_i][0], &manifests, &err), -EBADMSG);
    assert_contains(err.message, faults[_i][1]);
}

TEST(manifest_removes_only_what_was_last_applied) {
    json_t *live = test_json("{'metadata':{'annotations':{'pause':'true','old':'1'}},"
                             "'spec':{'serial':true,'priority':5,'packages':{'a':{'v':1,'x':1},'b':{}}}}");
    _cleanup_free_ char *last = json_canonical(test_json(
        "{'metadata':{'annotations':{'old':'1'}},'spec':{'serial':true,'packages':{'a':{'x':1}}}}"));
    const ManifestObject manifest = { .object =
                                          test_json("{'metadata':{},'spec':{'packages':{'a':{'v':2}}}}") };

    json_object_set_new(json_at(live, "metadata.annotations"), LAST_APPLIED, json_string(last));
    _cleanup_json_ json_t *patch = manifest_patch(&manifest, live);
    json_merge_patch(live, patch);
    json_object_del(json_at(live, "metadata.annotations"), LAST_APPLIED);

    ck_assert(json_equal(live, test_json("{'metadata':{'annotations':{'pause':'true'}},"
                                         "'spec':{'priority':5,'packages':{'a':{'v':2},'b':{}}}}")));
}

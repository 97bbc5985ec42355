#include "agent/package/fit.h"
#include "agent/package/review.h"
#include "common/util/yaml.h"
#include "tests/unit/stage/files.h"

#define OBJECT(group, kind, name, spec)                                                       \
    "---\n{apiVersion: " group ".nvidia.com/v1alpha1, kind: " kind ", metadata: {name: " name \
    "}, spec: {" spec "}}\n"
#define RESOURCE(name, spec) OBJECT("nodewright", "NodeWright", name, spec)
#define PACKAGE(name, more) name ": {image: a, version: 1.0.0, " more "}, "
#define PACKAGES(packages) "packages: {" packages "}, "
#define GOOD PACKAGES(PACKAGE("aa", ""))

static PackageUseList review(const char *text, Findings *findings) {
    _cleanup_json_ json_t *documents = NULL;
    Error err;

    assert_ok(yaml_parse_manifest(text, strlen(text), &documents, &err));
    return manifest_review(documents, findings);
}

/* `starts` ends with NULL. */
static void assert_starts(const StringList *list, const char *const *starts) {
    _cleanup_free_ char *all = string_list_join(list, "|");
    size_t n = 0;

    for (; starts[n]; n++)
        ck_assert_msg(n < list->n && startswith(list->items[n], starts[n]), "no %s in %s", starts[n], all);
    ck_assert_msg(n == list->n, "too many in %s", all);
}

static const struct {
    const char *text, *uses, *faults[6];
} manifests[] = {
    { "{apiVersion: v1, kind: Secret}\n" OBJECT("nodewright", "MaintenancePolicy", "default", "")
          RESOURCE("r, uid: x, annotations: {nodewright.nvidia.com/pause: 'true'}",
                   "deploymentPolicy: p, " PACKAGES(
                       PACKAGE("aa", "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]")))
              OBJECT("skyhook", "Skyhook", "r", GOOD),
      "NodeWright r, package aa|Skyhook r, package aa" },
    { OBJECT("nodewright", "MaintenancePolicy", "default", ""), "" },
    { "{apiVersion: v1, kind: Secret}", "", { "the file holds no NodeWright" } },
    { "a: b\n" OBJECT("nodewright", "Nodewright", "x", "") OBJECT("nodewright", "MaintenancePolicy", "m", "")
          RESOURCE("r", GOOD) RESOURCE("r", ""),
      "NodeWright r, package aa",
      { "document 1: is not a Kubernetes object", "Nodewright x: kind: expected NodeWright",
        "MaintenancePolicy m: metadata.name: must be", "NodeWright r: is in the file twice" } },
    { RESOURCE("null", GOOD),
      "NodeWright in document 1, package aa",
      { "NodeWright in document 1: metadata.name: is required" } },
    { RESOURCE("r", "serial: 1, " PACKAGES(PACKAGE("aa", "evn: [], configmap: {}") "bb: {image: b}, " PACKAGE(
                        "cc", "dependsOn: {aa: 1.0.0}"))),
      "NodeWright r, package cc",
      { "NodeWright r: spec.packages.aa.evn: there is no such field",
        "NodeWright r: spec.packages.aa.configmap: there is no such field",
        "NodeWright r: spec.serial: must be of type boolean",
        "NodeWright r: spec.packages.bb.version: is required" } },
    { RESOURCE("r", PACKAGES(PACKAGE("aa", "uninstall: {apply: true}")
                                 PACKAGE("bb", "configInterrupts: {x: {type: reboot}}")
                                     PACKAGE("cc", "dependsOn: {dd: 1.0.0}"))),
      "NodeWright r, package cc",
      { "NodeWright r: spec.packages.aa.uninstall.apply:",
        "NodeWright r: spec.packages.bb.configInterrupts.x:",
        "NodeWright r: spec.packages.cc.dependsOn.dd:" } },
    { RESOURCE("r", PACKAGES("aa: 1")), "", { "NodeWright r: spec.packages.aa: must be of type object" } },
};

TEST_EACH(a_review_lists_each_fault_and_each_usable_package, manifests) {
    _cleanup_(findings_done) Findings findings = {};
    _cleanup_(package_use_list_done) PackageUseList uses = review(manifests[_i].text, &findings);
    _cleanup_(string_list_done) StringList names = {};

    LIST_FOREACH(use, uses)
        string_list_add(&names, use->where);
    assert_starts(&findings.faults, manifests[_i].faults);
    assert_joined(&names, manifests[_i].uses);
}

#define STEP(arguments)                                                                          \
    "[{'name':'s','path':'run.sh','arguments':[" arguments "],'returncodes':[0],'on_host':true," \
    "'idempotence':true,'upgrade_step':false}]"
#define KEY "configMap: {key: ''}, "
#define ENV "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: B}], "

static const struct {
    const char *fields, *faults[3], *warnings[2];
    bool uninstall_barred;
} fits[] = {
    { KEY ENV },
    { ENV, { "config.json: expected_config_files: configmaps/key is missing" } },
    { KEY,
      { "config.json: modes.config: has the argument env:A" },
      { "config.json: modes.uninstall: has the argument env:B" } },
    { "uninstall: {enabled: true, apply: true}",
      { "config.json: modes.uninstall: has the argument env:B",
        "config.json: modes.uninstall-check: has the argument env:A" } },
    { KEY ENV, .uninstall_barred = true },
    { KEY ENV "uninstall: {enabled: true}", {}, { "uninstall is enabled, but" }, true },
    { ENV "uninstall: {enabled: true, apply: true}", { "uninstall is enabled, but" }, {}, true },
};

TEST_EACH(a_package_is_checked_against_its_resource, fits) {
    _cleanup_free_ char *manifest = xasprintf(RESOURCE("r", PACKAGES(PACKAGE("aa", "%s"))), fits[_i].fields);
    _cleanup_free_ char *config = json_canonical(test_json(
        "{'schema_version':'v1','package_name':'a','package_version':'2.0.0','expected_config_files':['key'],"
        "'modes':{'config':%s,'config-check':%s,'uninstall':%s,'uninstall-check':%s}}",
        STEP("'env:A','env:SKYHOOK_ROOT_DIR','env:KUBERNETES_SERVICE_HOST'"), STEP("'env:A'"),
        STEP("'env:B'"), STEP("'env:A'")));
    _cleanup_(findings_done) Findings findings = {};
    _cleanup_(package_use_list_done) PackageUseList uses = review(manifest, &findings);

    put_file("tree/config.json", config, 0644);
    put_file("tree/skyhook_dir/run.sh", "#!/bin/sh\n", 0644);
    ck_assert_uint_eq(uses.n, 1);
    package_check_fit(test_path("tree"), &(PullResult){ .uninstall_barred = fits[_i].uninstall_barred },
                      &uses.items[0].package, &findings);
    assert_starts(&findings.faults, fits[_i].faults);
    assert_starts(&findings.warnings, fits[_i].warnings);
}

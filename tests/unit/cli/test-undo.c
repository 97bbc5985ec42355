#include "coordinator/cli/model/manifest.h"
#include "coordinator/cli/model/ownership.h"
#include "coordinator/cli/model/revisions.h"
#include "tests/unit/test.h"

#define PLAIN "'packages':{'tool':{'image':'i','version':'1.0.0'}}"

static const char *const specs[] = {
    PLAIN,
    "'serial':true,'drainConfig':{'force':false,'timeout':'90s','gracePeriod':'0'},"
    "'podNonInterruptLabels':{'matchLabels':{'a':''},'matchExpressions':[{'key':'b','operator':'Exists'}]},"
    "'packages':{'base':{'image':'b','version':'v2'},'tool':{'image':'i','version':'2.0.0','dependsOn':{"
    "'base':'v2'},'agentImageOverride':'x','stageTimeout':'0','gracefulShutdown':'1.5s','configMap':{'a.b':'',"
    "'c':'1'},'configInterrupts':{'a*':{'type':'reboot'}},'interrupt':{'type':'service','services':['z','y']},"
    "'uninstall':{'enabled':true,'apply':true},'resources':{'cpuRequest':'0.1','cpuLimit':2,'memoryRequest':"
    "'1Mi','memoryLimit':'1.5Gi'},'env':[{'name':'A','value':''},{'name':'B','valueFrom':{'secretKeyRef':{"
    "'name':'s','key':'k','optional':true}}},{'name':'C','valueFrom':{'resourceFieldRef':{'resource':"
    "'limits.memory','divisor':'1Mi'}}}]}}",
    ("'drainConfig':{'disableEviction':true},'packages':{'tool':{'image':'j','version':'2.0.0','configMap':{"
     "'c':'2'},'interrupt':{'type':'reboot'},'uninstall':{'enabled':true}}}"),
    "'packages':{'tool':{'image':'i','version':7,'configMap':{'d':'1'}}}", /* This one does not decode. */
};

static json_t *object_of(const char *spec) {
    return test_json("{'metadata':{'name':'r','uid':'u'},'spec':{'priority':3,%s}}", spec);
}

static Resource resource_of(const json_t *object) {
    Resource resource;
    Error err;

    assert_ok(resource_decode(object, KIND_NODEWRIGHT, &resource, &err));
    return resource;
}

static void undo_to(json_t *live, const Resource *target) {
    _cleanup_json_ json_t *stored = codec_encode(&revision_codec, &target->revision);
    _cleanup_(revision_done) Revision revision = {};
    Error err;

    assert_ok(codec_decode(&revision_codec, stored, &revision, &err));
    _cleanup_json_ json_t *patch = undo_patch(live, &revision);
    json_merge_patch(live, patch);
}

TEST_LOOP(undo_gives_exactly_the_same_revision_from_any_spec, ELEMENTSOF(specs) - 1) {
    _cleanup_(resource_done) Resource target = resource_of(object_of(specs[_i]));

    ck_assert_msg(target.revision_name, "%s", target.fault_message);
    ARRAY_FOREACH(spec, specs) {
        json_t *live = object_of(*spec);

        undo_to(live, &target);
        _cleanup_(resource_done) Resource after = resource_of(live);
        ck_assert_pstr_eq(after.revision_name, target.revision_name);
        ck_assert_int_eq(after.spec.priority, 3);
    }
}

TEST(undo_leaves_what_does_not_differ_as_it_is_written) {
    _cleanup_(resource_done) Resource target =
        resource_of(object_of("'packages':{'tool':{'image':'i','version':'1.0.0','stageTimeout':'1m30s'}}"));
    _cleanup_json_ json_t *patch = undo_patch(
        object_of("'packages':{'tool':{'name':'tool','image':'i','version':'2.0.0','stageTimeout':'90s'}}"),
        &target.revision);

    ck_assert(json_equal(patch, test_json("{'spec':{'packages':{'tool':{'version':'1.0.0'}}}}")));
}

TEST(applying_the_file_again_after_an_undo_gives_the_file) {
    _cleanup_(resource_done) Resource old = resource_of(object_of(specs[1]));
    _cleanup_(resource_done) Resource file = resource_of(object_of(PLAIN));
    json_t *live = object_of(PLAIN);
    _cleanup_free_ char *last = json_canonical(live);

    json_put(live, "metadata.annotations", json_pack("{ss}", LAST_APPLIED, last));
    undo_to(live, &old);
    _cleanup_json_ json_t *patch = manifest_patch(&(ManifestObject){ .object = object_of(PLAIN) }, live);
    json_merge_patch(live, patch);

    _cleanup_(resource_done) Resource after = resource_of(live);
    ck_assert_pstr_eq(after.revision_name, file.revision_name);
}

TEST(changes_between_revisions_name_fields_and_no_values) {
    _cleanup_(resource_done) Resource from = resource_of(object_of(specs[1]));
    _cleanup_(resource_done) Resource to = resource_of(object_of(PLAIN));
    _cleanup_(string_list_done) StringList changes = revision_changes(&from.revision, &to.revision);
    _cleanup_free_ char *text = string_list_join(&changes, "; ");

    ck_assert_str_eq(text, "tool: 2.0.0 -> 1.0.0, to be installed, uninstall.enabled, configMap.a.b, "
                           "configMap.c, agentImageOverride, interrupt, dependsOn, configInterrupts, env, "
                           "resources, stageTimeout, gracefulShutdown; base: removed; serial; drainConfig; "
                           "podNonInterruptLabels");
}

TEST(history_has_only_the_revisions_that_this_resource_owns) {
    _cleanup_(resource_done) Resource resource = resource_of(object_of(PLAIN));
    _cleanup_(history_done) History history = {};
    const PastRevision *found;
    Error err;

#define STORED(name, uid, number)                                                               \
    "{'metadata':{'name':'" name "','ownerReferences':[{'uid':'" uid "'}]},'revision':" #number \
    ",'data':{'spec':{}}}"
    assert_ok(history_decode(test_json("[" STORED("%s", "u", 5) "," STORED("b", "u", 4) "," STORED(
                                           "a", "u", 2) "," STORED("gone", "former", 9) "]",
                                       resource.revision_name),
                             &resource, &history, &err));
    assert_ok(history_find(&history, 0, &found, &err));
    ck_assert_str_eq(found->name, "b");
    ck_assert_int_eq(history_find(&history, 9, &found, &err), -ENOENT);
    assert_contains(err.message, "those kept are: 2, 4, 5");
}

#define MANAGER(name, operation, field) \
    "{'manager':'" name "','operation':'" operation "','fieldsV1':{'f:spec':{'f:packages':{" field "}}}}"
#define GIT MANAGER("git", "Apply", "'f:a':{}")
#define UNDO MANAGER(UNDO_MANAGER, "Update", "'f:b':{}")

static const struct {
    const char *before, *after;
} managers[] = {
    { GIT "," UNDO, MANAGER("git", "Apply", "'f:a':{},'f:b':{}") },
    { GIT "," UNDO "," MANAGER("helm", "Apply", ""), GIT "," MANAGER("helm", "Apply", "") },
    { UNDO "," MANAGER("kubectl-edit", "Update", ""), MANAGER("kubectl-edit", "Update", "") },
    { GIT, NULL },
};

TEST_EACH(undo_hands_its_fields_to_the_only_manager_that_applies_the_packages, managers) {
    _cleanup_json_ json_t *patch =
        ownership_return_patch(test_json("{'metadata':{'managedFields':[%s]}}", managers[_i].before));

    if (managers[_i].after)
        ck_assert(json_equal(patch, test_json("{'metadata':{'managedFields':[%s]}}", managers[_i].after)));
    else
        ck_assert_ptr_null(patch);
}

#include <sys/stat.h>

#include "agent/image/pull.h"
#include "agent/image/store.h"
#include "tests/unit/image/scratch-registry.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define P "application/vnd.nvidia.nodewright.package."
#define CONFIG "{'uninstall':'supported','config':{'a':1,'b':[2]}}"
#define CONFIG_JSON "config.json={\"b\": [2.0], \"a\": 1}"

static json_t *artifact_make(const char *host, const char *config, const char *entries) {
    _cleanup_free_ char *text = json_canonical(test_json("%s", config));
    json_t *manifest = test_json("{'artifactType':'" P "v1','layers':[]}");

    json_object_set(manifest, "config", registry_put_blob(host, P "config.v1+json", text, strlen(text)));
    json_array_append(json_at(manifest, "layers"),
                      registry_put_layer(host, P "payload.v1.tar+gzip", entries));
    return manifest;
}

static PullResult pull(const char *host, const json_t *manifest) {
    _cleanup_free_ char *reference = xasprintf("%s/a@%s", host, registry_put_manifest(host, NULL, manifest));

    return image_pull(&(PullRequest){ reference, test_path("store"), .host_root = scratch_root() });
}

static void assert_invalid(const char *host, const json_t *manifest, const char *message) {
    _cleanup_(pull_result_done) PullResult result = pull(host, manifest);

    assert_contains(result.message, message);
    ck_assert_int_eq(result.fault, PULL_FAULT_INVALID);
}

/* 0 if there is nothing. */
static mode_t mode_of(const PullResult *result, const char *name) {
    _cleanup_free_ char *tree = store_tree_path(test_path("store"), result->digest);
    _cleanup_free_ char *path = xasprintf("%s/%s", tree, name);
    struct stat status;

    return lstat(path, &status) < 0 ? 0 : status.st_mode;
}

TEST(the_layers_of_an_artifact_are_the_package_itself) {
    const char *host = registry_start();
    json_t *manifest =
        artifact_make(host, CONFIG, "./; ./config.json=old; 4755 d/run=x; d/gone/f=x; l->/etc; m->d");

    json_object_del(manifest, "artifactType");
    json_array_append(
        json_at(manifest, "layers"),
        registry_put_layer(host, P "payload.v1.tar+gzip", CONFIG_JSON "; d/gone=x; d/.wh.run=x; m/"));

    _cleanup_(pull_result_done) PullResult result = pull(host, manifest);
    ck_assert_pstr_eq(result.message, NULL);
    ck_assert(result.artifact && !result.uninstall_barred);
    ck_assert_uint_eq(mode_of(&result, "d/run"), S_IFREG | 0755);
    ck_assert_uint_eq(mode_of(&result, "d/.wh.run"), S_IFREG | 0644);
    ck_assert(S_ISREG(mode_of(&result, "d/gone")));
    ck_assert(S_ISLNK(mode_of(&result, "l")));
    ck_assert(S_ISDIR(mode_of(&result, "m")));
}

TEST(a_stored_artifact_is_still_known_as_one) {
    const char *host = registry_start();
    const json_t *manifest = artifact_make(host, "{'uninstall':'unsupported','config':{}}", "config.json={}");

    for (int i = 0; i < 2; i++) {
        _cleanup_(pull_result_done) PullResult result = pull(host, manifest);

        ck_assert(result.artifact && result.uninstall_barred);
        registry_put(host, "blobs", NULL);
    }
}

static const char *const contents[][3] = {
    { CONFIG, CONFIG_JSON "; /etc/x=1", "no name may be absolute" },
    { CONFIG, CONFIG_JSON "; a/../x=1", "\"..\" could lead outside" },
    { CONFIG, CONFIG_JSON "; d/; l->d; l/x=1", "through a link" },
    { CONFIG, CONFIG_JSON "; f=1; f/x=1", "through a link or a file" },
    { CONFIG, CONFIG_JSON "; h=>config.json", "only files, folders and symbolic links" },
    { CONFIG, CONFIG_JSON "; fifo|", "only files, folders and symbolic links" },
    { CONFIG, ".=x", "must be a folder" },
    { CONFIG, "./", "layers are empty" },
    { CONFIG, "skyhook-package/" CONFIG_JSON, "no file config.json" },
    { CONFIG, "x" CONFIG_JSON "; config.json->xconfig.json", "no file config.json" },
    { CONFIG, "config.json={\"a\": 1}", "differs from the one in its config" },
    { CONFIG, "config.json={", "config.json: line 1" },
    { "{'uninstall':'supported','config':{},'interrupt':{}}", "config.json={}", "declares an interrupt" },
    { "{'uninstall':'supported','config':{},'interupt':{}}", "config.json={}", "unknown key \"interupt\"" },
    { "{'config':{}}", "config.json={}", "must set \"uninstall\"" },
    { "{'uninstall':'supported','config':'config.json'}", "config.json={}", "must hold config.json" },
};

TEST_EACH(an_artifact_that_breaks_a_rule_is_invalid, contents) {
    const char *host = registry_start();

    assert_invalid(host, artifact_make(host, contents[_i][0], contents[_i][1]), contents[_i][2]);
}

/* Each is a merge patch for the manifest, and one for its layer. */
static const char *const manifests[][3] = {
    { "{'artifactType':'" P "v2'}", "{}", "supports only " P "v1" },
    { "{'artifactType':null,'config':{'mediaType':'application/vnd.oci.empty.v1+json'}}", "{}",
      "the artifact's config has the type" },
    { "{'mediaType':'application/vnd.docker.distribution.manifest.v2+json'}", "{}", "manifest has the type" },
    { "{'config':{'size':1048577}}", "{}", "over the limit of 1048576 bytes" },
    { "{'layers':[]}", "{}", "has no layer" },
    { "{'manifests':[]}", "{}", "an index of artifacts" },
    { "{}", "{'mediaType':'" P "payload.v2.tar+gzip'}", "a layer of the artifact has the type" },
    { "{}", "{'mediaType':'" P "hostfiles.v1.tar+gzip'}", "host files" },
    { "{}", "{'annotations':{'com.nvidia.nodewright.package.destination':'/etc'}}", "host files" },
};

TEST_EACH(an_unsupported_artifact_is_refused_by_its_manifest, manifests) {
    const char *host = registry_start();
    json_t *manifest = artifact_make(host, CONFIG, CONFIG_JSON);

    json_merge_patch(json_array_get(json_at(manifest, "layers"), 0), test_json("%s", manifests[_i][1]));
    json_merge_patch(manifest, test_json("%s", manifests[_i][0]));
    assert_invalid(host, manifest, manifests[_i][2]);
    ck_assert_ptr_null(strstr(registry_requests(host), "/blobs/"));
}

TEST(an_index_of_images_cannot_hold_an_artifact) {
    const char *host = registry_start();
    const char *digest = registry_put_manifest(host, NULL, artifact_make(host, CONFIG, CONFIG_JSON));

    assert_invalid(host, test_json("{'manifests':[{'digest':'%s'}]}", digest), "an index of artifacts");
}

#include "agent/image/hash.h"
#include "agent/image/layout.h"
#include "common/api/reference.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/stage/files.h"

#define OCI "application/vnd.oci.image."
#define P "application/vnd.nvidia.nodewright.package."
#define TAG(tag) "{'annotations':{'org.opencontainers.image.ref.name':'" tag "'}}"
#define ON(os, architecture) "{'platform':{'os':'" os "','architecture':'" architecture "'}}"

static const char *blob_name(const json_t *descriptor) {
    static char name[128];

    (void) snprintf(name, sizeof(name), "oci/blobs/sha256/%s",
                    image_digest_hex(json_string_at(descriptor, "digest")));
    return name;
}

/* These return a descriptor. */
static json_t *put_blob(const char *type, const char *data, size_t size) {
    json_t *descriptor =
        test_json("{'mediaType':'%s','digest':'%s','size':%zu}", type, hash_of(data, size).text, size);
    Error err;

    assert_ok(file_replace(test_path(blob_name(descriptor)), data, size, 0644, &err));
    return descriptor;
}

static json_t *put_json(const char *type, const json_t *json) {
    _cleanup_free_ char *text = json_canonical(json);

    return put_blob(type, text, strlen(text));
}

static json_t *put_layer(const char *type, const char *entries) {
    size_t size;
    _cleanup_free_ char *data = scratch_layer_new(entries, &size);

    return put_blob(type, data, size);
}

static json_t *put_manifest(json_t *config, json_t *layer) {
    _cleanup_json_ json_t *manifest = must(json_pack("{sO s[O]}", "config", config, "layers", layer));

    return put_json(OCI "manifest.v1+json", manifest);
}

static json_t *put_config(const char *architecture) {
    return put_json(OCI "config.v1+json", test_json("{'os':'linux','architecture':'%s'}", architecture));
}

static json_t *put_image(const char *architecture) {
    _cleanup_free_ char *entries = xasprintf("skyhook-package/config.json=%s", architecture);

    return put_manifest(put_config(architecture), put_layer(OCI "layer.v1.tar+gzip", entries));
}

static json_t *put_artifact(const char *entries) {
    return put_manifest(put_json(P "config.v1+json", test_json("{'uninstall':'supported','config':{}}")),
                        put_layer(P "payload.v1.tar+gzip", entries));
}

static json_t *with(const json_t *descriptor, const char *patch) {
    json_t *copy = test_json("{}");

    json_merge_patch(copy, descriptor);
    json_merge_patch(copy, test_json("%s", patch));
    return copy;
}

static json_t *index_of(json_t *const *listings) {
    json_t *index = test_json("{'manifests':[]}");

    for (; *listings; listings++)
        json_array_append(json_at(index, "manifests"), *listings);
    return index;
}

#define INDEX(...) index_of((json_t *const[]){ __VA_ARGS__, NULL })
#define PUT_INDEX(...) put_json(OCI "index.v1+json", INDEX(__VA_ARGS__))

static void put_layout(const json_t *index) {
    _cleanup_free_ char *text = json_canonical(index);

    put_file("oci/oci-layout", "{\"imageLayoutVersion\": \"1.0.0\"}", 0644);
    put_file("oci/index.json", text, 0644);
}

/* A line for each entry, with its config.json if it is unpacked. The string lives until the next call. */
static const char *unpack(void) {
    _cleanup_(layout_entry_list_done) LayoutEntryList entries = {};
    static char *lines;
    Error err;

    string_set(&lines, "");
    if (layout_unpack(test_path("oci"), test_path("own-store"), &entries, &err) < 0)
        string_append(&lines, "error: %s\n", err.message);

    LIST_FOREACH(entry, entries) {
        _cleanup_free_ char *path = xasprintf("%s/config.json", entry->detail), *text = NULL;

        if (entry->outcome == LAYOUT_UNPACKED)
            assert_ok(file_read(path, SIZE_MAX, &text, NULL, &err));
        string_append(&lines, "%s %s: %s\n", entry->name,
                      text                               ? "holds"
                      : entry->outcome == LAYOUT_SKIPPED ? "skipped"
                                                         : "failed",
                      text ?: entry->detail);
    }
    return lines;
}

TEST(every_architecture_and_artifact_is_unpacked_once) {
    json_t *amd64 = put_image("amd64"), *arm64 = put_image("arm64");
    json_t *index =
        PUT_INDEX(PUT_INDEX(with(amd64, ON("linux", "x86_64")), with(arm64, ON("linux", "arm64"))));

    put_layout(INDEX(arm64, with(index, TAG("1")), with(index, TAG("latest")),
                     with(put_artifact("config.json={}"), TAG("2")), with(put_image("s390x"), TAG("3"))));
    ck_assert_str_eq(unpack(),
                     "1 (x86_64) holds: amd64\n1 (arm64) holds: arm64\n2 holds: {}\n3 holds: s390x\n");
}

TEST(what_is_no_package_is_skipped) {
    json_t *absent = test_json("{'digest':'%s','size':0}", hash_of("", 0).text);
    json_t *signature = put_manifest(put_config(""), put_blob("application/vnd.dev.cosign+json", "{}", 2));
    json_t *chart = put_manifest(put_blob("helm", "{}", 2), put_layer("chart.tar+gzip", "Chart.yaml="));

    put_layout(INDEX(
        with(PUT_INDEX(with(absent, ON("unknown", "unknown")), with(absent, ON("windows", "arm"))), TAG("a")),
        with(signature, TAG("b")), with(chart, TAG("c")), with(put_blob("xml", "<", 1), TAG("d"))));
    ck_assert_str_eq(unpack(), "a (unknown) skipped: is an attestation\n"
                               "a (arm) skipped: is for windows\n"
                               "b skipped: has layers of the type application/vnd.dev.cosign+json\n"
                               "c skipped: is an artifact of the type helm\n"
                               "d skipped: has the type xml\n");
}

TEST(what_a_node_would_refuse_fails_and_the_rest_goes_on) {
    json_t *image = put_image("amd64");

    put_layout(INDEX(
        with(PUT_INDEX(put_artifact("config.json={}")), TAG("a")),
        with(put_artifact("config.json=[]"), TAG("b")),
        with(put_json(OCI "index.v1+json", test_json("{'manifests':[]}")), TAG("c")),
        with(PUT_INDEX(with(image, ON("linux", "amd64")), with(image, ON("linux", "arm64"))), TAG("d"))));
    ck_assert_str_eq(unpack(),
                     "a failed: an index of artifacts is not supported; name one artifact\n"
                     "b failed: the config.json in the artifact's layers differs from the one in its config\n"
                     "c failed: the index is empty\n"
                     "d (amd64) holds: amd64\n"
                     "d (arm64) failed: there is no image for linux/arm64; this one is for linux/amd64\n");
}

/* The blob is the manifest, the config or the layer. */
TEST_LOOP(each_blob_is_verified, 3) {
    json_t *config = put_config("amd64"),
           *layer = put_layer(OCI "layer.v1.tar", "skyhook-package/config.json=");
    json_t *const blobs[] = { put_manifest(config, layer), config, layer };
    const char *path = test_path(blob_name(blobs[_i]));
    off_t size = json_integer_value(json_at(blobs[_i], "size"));

    put_layout(INDEX(blobs[0]));
    assert_contains(unpack(), " holds: ");

    ck_assert_int_eq(truncate(path, 1), 0);
    assert_contains(unpack(), "has 1 bytes, but is listed with");
    ck_assert_int_eq(truncate(path, size), 0);
    assert_contains(unpack(), "has the wrong digest");
    ck_assert_int_eq(unlink(path), 0);
    assert_contains(unpack(), "is missing");
    ck_assert_int_eq(mkfifo(path, 0644), 0);
    assert_contains(unpack(), "is not a regular file");
}

static const char *const listings[][2] = {
    { "{'digest':'sha256:../../index.json'}", "\"sha256:../../index.json\" is not a SHA-256 digest" },
    { "{'digest':null}", "an entry with no digest failed" },
    { "{'size':null}", "with no size" },
    { "{'size':-1}", "is listed with -1" },
};

TEST_EACH(a_bad_entry_of_an_index_says_why, listings) {
    put_layout(INDEX(with(put_image("amd64"), listings[_i][0])));
    assert_contains(unpack(), listings[_i][1]);
}

TEST(a_digest_in_a_manifest_names_no_other_file) {
    put_layout(INDEX(put_manifest(put_config("amd64"), test_json("{'digest':'sha256:../..','size':1}"))));
    assert_contains(unpack(), "which is not a SHA-256 digest");
}

static const char *const files[][3] = {
    { "oci/oci-layout", NULL, "error: oci-layout is missing" },
    { "oci/oci-layout", "{\"imageLayoutVersion\": \"2.0.0\"}", "imageLayoutVersion must be \"1.0.0\"" },
    { "oci/index.json", NULL, "error: index.json is missing" },
    { "oci/index.json", "{\n,", "error: index.json: line 2" },
};

TEST_EACH(a_broken_layout_names_its_file, files) {
    put_layout(INDEX(put_image("amd64")));
    ck_assert_int_eq(unlink(test_path(files[_i][0])), 0);
    if (files[_i][1])
        put_file(files[_i][0], files[_i][1], 0644);
    assert_contains(unpack(), files[_i][2]);
}

TEST(indexes_have_limits_on_depth_entries_and_size) {
    json_t *image = put_image("amd64"), *index = INDEX(image);
    json_t *deepest = PUT_INDEX(PUT_INDEX(PUT_INDEX(PUT_INDEX(image))));

    put_layout(INDEX(deepest));
    assert_contains(unpack(), "holds: amd64");
    put_layout(INDEX(PUT_INDEX(deepest)));
    assert_contains(unpack(), "nested deeper than the limit of 4");

    while (json_array_size(json_at(index, "manifests")) < LAYOUT_ENTRIES_MAX)
        json_array_append(json_at(index, "manifests"), image);
    put_layout(index);
    assert_contains(unpack(), "holds: amd64");
    put_layout(INDEX(put_json(OCI "index.v1+json", index)));
    assert_contains(unpack(), "error: the indexes have more entries than the limit of 1024");

    _cleanup_free_ char *large = xcalloc(MANIFEST_SIZE_MAX + 1, 1);
    put_layout(INDEX(put_blob(OCI "manifest.v1+json", large, MANIFEST_SIZE_MAX + 1)));
    assert_contains(unpack(), "the manifest is over the limit");
    ck_assert_int_eq(truncate(test_path("oci/index.json"), MANIFEST_SIZE_MAX + 1), 0);
    assert_contains(unpack(), "index.json is over the limit");
}

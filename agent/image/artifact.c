#include <sys/stat.h>

#include "agent/image/artifact.h"
#include "agent/image/fault.h"
#include "agent/image/manifest.h"
#include "agent/package/config.h"

#define FAMILY "application/vnd.nvidia.nodewright.package."
#define ARTIFACT_TYPE FAMILY "v1"
#define CONFIG_TYPE FAMILY "config.v1+json"
#define PAYLOAD_TYPE FAMILY "payload.v1.tar+gzip"
#define HOST_FILES_TYPE FAMILY "hostfiles.v1.tar+gzip"
#define OCI_MANIFEST_TYPE "application/vnd.oci.image.manifest.v1+json"
#define ANNOTATION_DESTINATION "com.nvidia.nodewright.package.destination"

static bool type_is_of_family(const json_t *object, const char *path) {
    return startswith(strempty(json_string_at(object, path)), FAMILY);
}

bool document_is_artifact(const json_t *document) {
    const json_t *layer;
    size_t i;

    json_array_foreach(json_at(document, "layers"), i, layer)
        if (type_is_of_family(layer, "mediaType"))
            return true;
    return type_is_of_family(document, "artifactType") || type_is_of_family(document, "config.mediaType");
}

static int type_check(const char *type, const char *expected, const char *part, Error *err) {
    if (streq(type, expected))
        return 0;
    return error_set(err, IMAGE_INVALID, "%s has the type \"%.200s\", but the agent supports only %s", part,
                     strempty(type), expected);
}

static int layer_check(const json_t *layer, Error *err) {
    const char *type = json_string_at(layer, "mediaType");

    if (streq(type, HOST_FILES_TYPE) ||
        json_object_get(json_at(layer, "annotations"), ANNOTATION_DESTINATION))
        return error_set(
            err, IMAGE_INVALID,
            "the artifact has a layer of host files, which is not supported; put them in root_dir");
    return type_check(type, PAYLOAD_TYPE, "a layer of the artifact", err);
}

int artifact_check_manifest(const json_t *manifest, Error *err) {
    const json_t *layers = json_at(manifest, "layers");

    int r = type_check(json_string_at(manifest, "artifactType") ?: ARTIFACT_TYPE, ARTIFACT_TYPE,
                       "the artifact", err);
    if (r >= 0)
        r = type_check(json_string_at(manifest, "mediaType") ?: OCI_MANIFEST_TYPE, OCI_MANIFEST_TYPE,
                       "the artifact's manifest", err);
    if (r >= 0)
        r = type_check(json_string_at(manifest, "config.mediaType"), CONFIG_TYPE, "the artifact's config",
                       err);
    for (size_t i = 0; r >= 0 && i < json_array_size(layers); i++)
        r = layer_check(json_array_get(layers, i), err);
    if (r < 0)
        return r;

    if (json_array_size(layers) == 0)
        return error_set(err, IMAGE_INVALID, "the artifact has no layer");
    if ((uint64_t) json_integer_value(json_at(manifest, "config.size")) > ARTIFACT_CONFIG_SIZE_MAX)
        return error_set(err, IMAGE_INVALID, "the artifact's config is over the limit of %zu bytes",
                         ARTIFACT_CONFIG_SIZE_MAX);
    return 0;
}

int artifact_check_config(const json_t *config, Error *err) {
    const json_t *value;
    const char *key;

    if (json_at(config, "interrupt"))
        return error_set(
            err, IMAGE_INVALID,
            "the artifact declares an interrupt, which is not supported; set it in the NodeWright");

    json_object_foreach((json_t *) config, key, value)
        if (!streq(key, "uninstall") && !streq(key, "config"))
            return error_set(err, IMAGE_INVALID, "the artifact's config has the unknown key \"%.100s\"", key);

    if (!artifact_supports_uninstall(config) && !streq(json_string_at(config, "uninstall"), "unsupported"))
        return error_set(err, IMAGE_INVALID,
                         "the artifact's config must set \"uninstall\" to \"supported\" or \"unsupported\"");
    if (!json_is_object(json_at(config, "config")))
        return error_set(err, IMAGE_INVALID, "the artifact's config must hold config.json as \"config\"");
    return 0;
}

/* Makes a copy in which 1 equals 1.0. */
static json_t *json_with_reals(const json_t *json) {
    _cleanup_free_ char *text = json_canonical(json);

    return json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

int artifact_check_tree(const json_t *config, const char *tree, Error *err) {
    _cleanup_free_ char *path = xasprintf("%s/config.json", tree);
    _cleanup_json_ json_t *file = NULL;
    struct stat status;

    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, IMAGE_INVALID, "the artifact has no file config.json at the top of its layers");

    int r = json_parse_file(path, PACKAGE_CONFIG_SIZE_MAX, &file, err);
    if (r < 0)
        return r == -EFBIG ? IMAGE_INVALID : r;

    _cleanup_json_ json_t *packed = json_with_reals(file),
                          *shown = json_with_reals(json_at(config, "config"));
    if (!json_equal(packed, shown))
        return error_set(err, IMAGE_INVALID,
                         "the config.json in the artifact's layers differs from the one in its config");
    return 0;
}

bool artifact_supports_uninstall(const json_t *config) {
    return streq(json_string_at(config, "uninstall"), "supported");
}

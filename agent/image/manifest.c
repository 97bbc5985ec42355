#include <strings.h>

#include "agent/image/fault.h"
#include "agent/image/manifest.h"
#include "common/api/reference.h"

static const Field descriptor_fields[] = {
    FIELD(Descriptor, digest, "digest", codec_string, FIELD_REQUIRED),
    FIELD(Descriptor, size, "size", codec_int64, FIELD_REQUIRED),
    FIELD(Descriptor, diff_id, "diffID", codec_string, 0),
    {},
};
static const Codec descriptor_codec = CODEC_STRUCT(Descriptor, descriptor_fields);
static const Codec descriptor_list_codec = CODEC_LIST(descriptor_codec);

static const Field manifest_fields[] = {
    FIELD(Manifest, config, "config", descriptor_codec, FIELD_REQUIRED),
    FIELD(Manifest, layers, "layers", descriptor_list_codec, 0),
    {},
};
const Codec manifest_codec = CODEC_STRUCT(Manifest, manifest_fields);

const char *image_architecture(void) {
#if defined(__x86_64__)
    return "amd64";
#elif defined(__aarch64__)
    return "arm64";
#elif defined(__arm__)
    return "arm";
#elif defined(__powerpc64__)
    return "ppc64le";
#elif defined(__s390x__)
    return "s390x";
#elif defined(__riscv)
    return "riscv64";
#else
#error "This architecture has no name in images."
#endif
}

/* Some build tools write what `uname -m` prints, and containerd takes that too. */
static const char *architecture_normalize(const char *name) {
    static const char *const aliases[][2] = {
        { "x86_64", "amd64" }, { "x86-64", "amd64" }, { "aarch64", "arm64" },
        { "armhf", "arm" },    { "armel", "arm" },
    };

    ARRAY_FOREACH(alias, aliases)
        if (strcasecmp(name, (*alias)[0]) == 0)
            return (*alias)[1];
    return name;
}

bool platform_is_linux(const json_t *platform) {
    const char *os = json_string_at(platform, "os");

    return isempty(os) || strcasecmp(os, "linux") == 0;
}

const char *platform_architecture(const json_t *platform) {
    const char *name = json_string_at(platform, "architecture");

    return isempty(name) ? NULL : architecture_normalize(name);
}

static bool platform_fits(const json_t *platform, const char *architecture) {
    const char *its = platform_architecture(platform);

    if (!platform_is_linux(platform))
        return false;
    return !its || !architecture || strcasecmp(its, architecture) == 0;
}

static char *platform_format(const json_t *platform) {
    return xasprintf("%s/%s", strempty(json_string_at(platform, "os")),
                     strempty(json_string_at(platform, "architecture")));
}

/* Higher is better. The baseline variant wins, since it runs on every CPU of the architecture. */
static int platform_rank(const json_t *platform, const char *architecture) {
    const char *variant = json_string_at(platform, "variant");

    if (!platform_fits(platform, architecture))
        return 0;
    if (isempty(json_string_at(platform, "architecture")))
        return 1;
    return isempty(variant) || streq(variant, streq(architecture, "arm64") ? "v8" : "v1") ? 3 : 2;
}

static int digest_check(const char *digest, Error *err) {
    if (!image_digest_hex(digest))
        return error_set(err, IMAGE_INVALID, "the manifest names \"%s\", which is not a SHA-256 digest",
                         strempty(digest));
    return 0;
}

bool manifest_is_index(const json_t *document) {
    return json_is_array(json_at(document, "manifests"));
}

int index_select(const json_t *index, const char *architecture, char **ret, Error *err) {
    _cleanup_(string_list_done) StringList offered = {};
    const json_t *entry, *best = NULL;
    int best_rank = 0;
    size_t i;

    json_array_foreach(json_at(index, "manifests"), i, entry) {
        _cleanup_free_ char *name = platform_format(json_at(entry, "platform"));
        int rank = platform_rank(json_at(entry, "platform"), architecture);

        /* Attestations go by that name. */
        if (!streq(name, "unknown/unknown") && offered.n < 16)
            string_list_add_unique(&offered, name);
        if (rank > best_rank) {
            best = entry;
            best_rank = rank;
        }
    }

    if (!best) {
        _cleanup_free_ char *names = string_list_join(&offered, ", ");
        return error_set(err, IMAGE_INVALID, "there is no image for linux/%s; the index offers %s",
                         architecture ?: "*", offered.n > 0 ? names : "none");
    }

    int r = digest_check(json_string_at(best, "digest"), err);
    if (r < 0)
        return r;

    *ret = xstrdup(json_string_at(best, "digest"));
    return 0;
}

static int manifest_check(const Manifest *manifest, Error *err) {
    int64_t room = IMAGE_SIZE_MAX;

    if (manifest->layers.n > IMAGE_LAYERS_MAX)
        return error_set(err, IMAGE_INVALID, "the image has %zu layers, over the limit of %d",
                         manifest->layers.n, IMAGE_LAYERS_MAX);
    if ((uint64_t) manifest->config.size > IMAGE_CONFIG_SIZE_MAX)
        return error_set(err, IMAGE_INVALID, "the image's config is over the limit of %zu bytes",
                         IMAGE_CONFIG_SIZE_MAX);

    LIST_FOREACH(layer, manifest->layers) {
        int r = digest_check(layer->digest, err);
        if (r < 0)
            return r;
        if (layer->size < 0)
            return error_set(err, IMAGE_INVALID, "layer %s has a negative size", layer->digest);
        if (layer->size > room)
            return error_set(err, IMAGE_INVALID, "the layers are over the limit of %d GiB",
                             IMAGE_SIZE_MAX_GIB);
        room -= layer->size;
    }
    return digest_check(manifest->config.digest, err);
}

int manifest_parse(const json_t *document, Manifest *ret, Error *err) {
    _cleanup_(manifest_done) Manifest manifest = {};

    int r = codec_decode(&manifest_codec, document, &manifest, err);
    if (r < 0)
        return error_prefix(err, IMAGE_INVALID, "the manifest");
    r = manifest_check(&manifest, err);
    if (r < 0)
        return r;

    *ret = TAKE_STRUCT(manifest);
    return 0;
}

int manifest_apply_config(Manifest *manifest, const json_t *config, const char *architecture, Error *err) {
    const json_t *diff_ids = json_at(config, "rootfs.diff_ids");

    if (!platform_fits(config, architecture)) {
        _cleanup_free_ char *name = platform_format(config);
        return error_set(err, IMAGE_INVALID, "there is no image for linux/%s; this one is for %s",
                         architecture ?: "*", name);
    }
    if (json_array_size(diff_ids) > 0 && json_array_size(diff_ids) != manifest->layers.n)
        return error_set(err, IMAGE_INVALID,
                         "the manifest lists %zu layers, but the image's config lists %zu",
                         manifest->layers.n, json_array_size(diff_ids));

    for (size_t i = 0; i < manifest->layers.n; i++)
        string_set(&manifest->layers.items[i].diff_id, json_string_value(json_array_get(diff_ids, i)));
    return 0;
}

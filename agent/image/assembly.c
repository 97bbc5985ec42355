#include "agent/image/assembly.h"
#include "agent/image/artifact.h"
#include "agent/image/fault.h"
#include "agent/image/store.h"
#include "common/util/file.h"

#define INDEX_DEPTH_MAX 4

void assembly_done(Assembly *assembly) {
    manifest_done(&assembly->manifest);
}

int assembly_take_document(Assembly *assembly, const json_t *document, unsigned depth, Error *err) {
    bool index = manifest_is_index(document);

    assembly->artifact = document_is_artifact(document);
    if (assembly->artifact && (index || depth > 0))
        return error_set(err, IMAGE_INVALID, "an index of artifacts is not supported; name one artifact");
    if (index && depth >= INDEX_DEPTH_MAX)
        return error_set(err, IMAGE_INVALID, "indexes are nested deeper than the limit of %d",
                         INDEX_DEPTH_MAX);
    if (index)
        return 0;

    int r = assembly->artifact ? artifact_check_manifest(document, err) : 0;
    if (r >= 0)
        r = manifest_parse(document, &assembly->manifest, err);
    return r < 0 ? r : 1;
}

/* Returns the blob's file. */
static int blob_obtain(const Assembly *assembly, const Descriptor *blob, Error *err) {
    _cleanup_close_ int lock = store_lock_blob(assembly->store, blob->digest, err);
    if (lock < 0)
        return lock;

    _cleanup_close_ int fd = store_open_blob(assembly->store, blob->digest, err);
    if (fd < 0)
        return fd;

    int r = assembly->fill(assembly->source, blob, fd, err);
    return r < 0 ? error_prefix(err, r, "blob %s", blob->digest) : TAKE_FD(fd);
}

static int config_obtain(const Assembly *assembly, const Descriptor *config, json_t **ret, Error *err) {
    _cleanup_free_ char *text = NULL;
    size_t size;

    _cleanup_close_ int fd = blob_obtain(assembly, config, err);
    if (fd < 0)
        return fd;

    (void) lseek(fd, 0, SEEK_SET);
    int r = fd_read_all(fd, "the image's config", IMAGE_CONFIG_SIZE_MAX, &text, &size, err);
    if (r < 0)
        return r;
    return json_parse(text, size, ret, err) < 0 ? error_prefix(err, IMAGE_INVALID, "the image's config") : 0;
}

int assembly_finish(Assembly *assembly, const char *digest, Error *err) {
    Manifest *manifest = &assembly->manifest;
    _cleanup_json_ json_t *config = NULL;

    int r = config_obtain(assembly, &manifest->config, &config, err);
    if (r >= 0)
        r = assembly->artifact ? artifact_check_config(config, err)
                               : manifest_apply_config(manifest, config, assembly->architecture, err);
    if (r < 0)
        return r;

    LIST_FOREACH(layer, manifest->layers) {
        _cleanup_close_ int fd = blob_obtain(assembly, layer, err);
        if (fd < 0)
            return fd;
    }
    return store_add_tree(assembly->store, digest, manifest, assembly->artifact ? config : NULL, err);
}

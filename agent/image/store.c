/*     lock                        shared by pulls, exclusive for pruning
 *     runtime.json                the container runtime's settings, as they could last be read
 *     blobs/HEX                   a layer or a config, perhaps partial: it is verified before each use
 *     trees/HEX/skyhook-package
 *     trees/HEX/blobs             the names of the blobs that it was made from
 *     trees/HEX/artifact.json     its config, if it is an artifact
 *     trees/HEX/signatures.json   those that have met a requirement: they are verified before each use
 *     work/                       locks, and trees on their way in or out */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/image/artifact.h"
#include "agent/image/store.h"
#include "agent/image/unpack.h"
#include "common/api/reference.h"
#include "common/util/file.h"

#define BLOB_LIST_SIZE_MAX ((size_t) 1024 * 1024)
#define SETTINGS_SIZE_MAX ((size_t) 64 * 1024 * 1024)
#define TREE_NOTE_SIZE_MAX ((size_t) 64 * 1024 * 1024)

/* A malformed digest names nothing that exists, and never a path elsewhere. */
static char *store_path(const char *store, const char *folder, const char *digest, const char *suffix) {
    const char *hex = image_digest_hex(digest);

    return xasprintf("%s/%s/%s%s", store, folder, hex ? hex : "invalid", suffix);
}

char *store_tree_path(const char *store, const char *digest) {
    return store_path(store, "trees", digest, "/" PACKAGE_FOLDER);
}

bool store_has_tree(const char *store, const char *digest) {
    _cleanup_free_ char *path = store_tree_path(store, digest);
    struct stat status;

    return lstat(path, &status) == 0;
}

static int lock_take(const char *path, int operation, Error *err) {
    _cleanup_close_ int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) < 0)
        return error_errno(err, "locking %s", path);
    return TAKE_FD(fd);
}

static int store_lock(const char *store, int operation, Error *err) {
    static const char *const folders[] = { "blobs", "trees", "work" };
    _cleanup_free_ char *lock = xasprintf("%s/lock", store);

    ARRAY_FOREACH(folder, folders) {
        _cleanup_free_ char *path = xasprintf("%s/%s", store, *folder);

        int r = directory_make(path, 0700, err);
        if (r < 0)
            return r;
    }
    return lock_take(lock, operation, err);
}

int store_enter(const char *store, Error *err) {
    return store_lock(store, LOCK_SH, err);
}

json_t *store_load_settings(const char *store) {
    _cleanup_free_ char *path = xasprintf("%s/runtime.json", store);
    json_t *settings = NULL;

    (void) json_parse_file(path, SETTINGS_SIZE_MAX, &settings, NULL);
    return settings;
}

int store_save_settings(const char *store, const json_t *settings, Error *err) {
    _cleanup_free_ char *path = xasprintf("%s/runtime.json", store);
    _cleanup_free_ char *text = must(json_dumps(settings, JSON_COMPACT)); /* The order of keys counts. */

    int r = directory_make(store, 0700, err);
    if (r < 0)
        return r;

    _cleanup_close_ int lock = directory_lock(store, err);
    return lock < 0 ? lock : file_replace(path, text, strlen(text), 0600, err);
}

int store_lock_tree(const char *store, const char *digest, Error *err) {
    _cleanup_free_ char *path = store_path(store, "work", digest, ".tree-lock");

    return lock_take(path, LOCK_EX, err);
}

int store_lock_blob(const char *store, const char *digest, Error *err) {
    _cleanup_free_ char *path = store_path(store, "work", digest, ".blob-lock");

    return lock_take(path, LOCK_EX, err);
}

/* The kernel's own idea of "now" lags behind the clock that `spare_since` comes from. */
static void use_record(const char *path) {
    struct timespec times[2];

    (void) clock_gettime(CLOCK_REALTIME, &times[0]);
    times[1] = times[0];
    (void) utimensat(AT_FDCWD, path, times, 0);
}

static bool used_since(const char *path, usec_t time) {
    struct stat status;

    return stat(path, &status) == 0 &&
           (usec_t) status.st_mtim.tv_sec * USEC_PER_SEC + (usec_t) status.st_mtim.tv_nsec / 1000 >= time;
}

bool store_use_tree(const char *store, const char *digest) {
    _cleanup_free_ char *path = store_path(store, "trees", digest, "");

    use_record(path);
    return store_has_tree(store, digest);
}

int store_open_blob(const char *store, const char *digest, Error *err) {
    _cleanup_free_ char *path = store_path(store, "blobs", digest, "");

    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "opening %s", path);

    use_record(path);
    return fd;
}

static int folder_sync(const char *path, int (*sync_call)(int fd), Error *err) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || sync_call(fd) < 0 ? error_errno(err, "syncing %s", path) : 0;
}

static int tree_move(const char *store, const char *from, const char *to, Error *err) {
    _cleanup_free_ char *trees = xasprintf("%s/trees", store);

    return rename(from, to) < 0 ? error_errno(err, "moving %s", from) : folder_sync(trees, fsync, err);
}

static int json_store(const char *folder, const char *name, const json_t *json, Error *err) {
    _cleanup_free_ char *path = xasprintf("%s/%s", folder, name);

    return json_write_file(path, json, err);
}

static int tree_finish_artifact(const char *draft, const json_t *artifact, Error *err) {
    _cleanup_free_ char *package = xasprintf("%s/" PACKAGE_FOLDER, draft);

    int r = artifact_check_tree(artifact, package, err);
    return r < 0 ? r : json_store(draft, "artifact.json", artifact, err);
}

static int tree_build(const char *store, const char *draft, const Manifest *manifest, const json_t *artifact,
                      Error *err) {
    _cleanup_free_ char *blobs = xasprintf("%s/blobs", store), *list_path = xasprintf("%s/blobs", draft);
    _cleanup_free_ char *list = xasprintf("%s\n", image_digest_hex(manifest->config.digest));

    LIST_FOREACH(layer, manifest->layers)
        string_append(&list, "%s\n", image_digest_hex(layer->digest));

    int r = tree_remove(draft, err);
    if (r >= 0)
        r = directory_make(draft, 0700, err);
    if (r >= 0)
        r = image_unpack(&manifest->layers, artifact, blobs, draft, err);
    if (r >= 0 && artifact)
        r = tree_finish_artifact(draft, artifact, err);
    if (r >= 0)
        r = file_replace(list_path, list, strlen(list), 0600, err);

    /* One call for the file system costs far less than one for each file. */
    return r < 0 ? r : folder_sync(draft, syncfs, err);
}

int store_add_tree(const char *store, const char *digest, const Manifest *manifest, const json_t *artifact,
                   Error *err) {
    _cleanup_free_ char *draft = store_path(store, "work", digest, "");
    _cleanup_free_ char *tree = store_path(store, "trees", digest, "");

    int r = tree_build(store, draft, manifest, artifact, err);
    if (r >= 0)
        r = tree_remove(tree, err); /* What is left if someone has deleted the package from it. */
    if (r >= 0)
        r = tree_move(store, draft, tree, err);
    if (r < 0) {
        (void) tree_remove(draft, NULL);
        return r;
    }

    use_record(tree);
    return 0;
}

int store_load_artifact(const char *store, const char *digest, json_t **ret, Error *err) {
    _cleanup_free_ char *path = store_path(store, "trees", digest, "/artifact.json");

    *ret = NULL;
    int r = json_parse_file(path, TREE_NOTE_SIZE_MAX, ret, err);
    return r == -ENOENT ? 0 : r;
}

SignatureList store_load_signatures(const char *store, const char *digest) {
    _cleanup_free_ char *path = store_path(store, "trees", digest, "/signatures.json");
    _cleanup_json_ json_t *json = NULL;
    SignatureList signatures = {};

    if (json_parse_file(path, TREE_NOTE_SIZE_MAX, &json, NULL) >= 0)
        (void) codec_decode(&signature_list_codec, json, &signatures, NULL);
    return signatures;
}

static void signatures_merge(SignatureList *list, const SignatureList *more) {
    LIST_FOREACH(signature, *more) {
        bool known = false;

        LIST_FOREACH(other, *list)
            known |= codec_identical(&signature_codec, signature, other);
        if (!known && list->n < SIGNATURES_MAX)
            codec_copy(&signature_codec, LIST_ADD(list), signature);
    }
}

int store_add_signatures(const char *store, const char *digest, const SignatureList *signatures, Error *err) {
    _cleanup_free_ char *tree = store_path(store, "trees", digest, "");
    _cleanup_(signature_list_done) SignatureList all = {};

    _cleanup_close_ int lock = directory_lock(tree, err);
    if (lock < 0)
        return lock;

    /* The older ones stay, since another package may have this digest under other requirements. */
    _cleanup_(signature_list_done) SignatureList stored = store_load_signatures(store, digest);
    signatures_merge(&all, signatures);
    signatures_merge(&all, &stored);

    _cleanup_json_ json_t *json = codec_encode(&signature_list_codec, &all);
    return json_store(tree, "signatures.json", json, err);
}

/* Adds the blobs of the trees that stay to *blobs_kept, as lines. */
static int trees_prune(const char *store, const StringList *keep, usec_t spare_since, char **blobs_kept,
                       Error *err) {
    _cleanup_free_ char *trees = xasprintf("%s/trees", store);
    _cleanup_(string_list_done) StringList names = {};

    int r = directory_list(trees, &names, err);
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        _cleanup_free_ char *digest = xasprintf("sha256:%s", names.items[i]);
        _cleanup_free_ char *path = xasprintf("%s/%s", trees, names.items[i]);
        _cleanup_free_ char *list_path = xasprintf("%s/blobs", path), *list = NULL;
        _cleanup_free_ char *doomed = xasprintf("%s/work/%s", store, names.items[i]);

        if (!string_list_contains(keep, digest) && !used_since(path, spare_since))
            r = tree_move(store, path, doomed, err);
        else if (file_read(list_path, BLOB_LIST_SIZE_MAX, &list, NULL, NULL) >= 0)
            string_append(blobs_kept, "%s", list);
    }
    return r;
}

static int folder_prune(const char *store, const char *folder, const char *kept, usec_t spare_since,
                        Error *err) {
    _cleanup_free_ char *parent = xasprintf("%s/%s", store, folder);
    _cleanup_(string_list_done) StringList names = {};

    int r = directory_list(parent, &names, err);
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        _cleanup_free_ char *path = xasprintf("%s/%s", parent, names.items[i]);

        if (!strstr(strempty(kept), names.items[i]) && !used_since(path, spare_since))
            r = tree_remove(path, err);
    }
    return r;
}

int store_prune(const char *store, const StringList *keep, usec_t spare_since, Error *err) {
    _cleanup_free_ char *blobs_kept = NULL;

    _cleanup_close_ int lock = store_lock(store, LOCK_EX, err);
    if (lock < 0)
        return lock;

    /* A tree leaves by way of work/, so that none is ever seen half removed. */
    int r = folder_prune(store, "work", NULL, USEC_INFINITY, err);
    if (r >= 0)
        r = trees_prune(store, keep, spare_since, &blobs_kept, err);
    if (r >= 0)
        r = folder_prune(store, "blobs", blobs_kept, spare_since, err);
    return r < 0 ? r : folder_prune(store, "work", NULL, USEC_INFINITY, err);
}

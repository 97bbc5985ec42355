#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "agent/stage/staging.h"
#include "common/util/file.h"

#define CHUNK_SIZE ((size_t) 64 * 1024)

typedef int Merge(const char *from, const char *to, void *userdata, Error *err);

static int merge_children(const char *from, const char *to, Merge *merge, bool with_hidden, void *userdata,
                          Error *err) {
    _cleanup_(string_list_done) StringList names = {};

    int r = directory_list(from, &names, err);
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        _cleanup_free_ char *source = xasprintf("%s/%s", from, names.items[i]);
        _cleanup_free_ char *target = xasprintf("%s/%s", streq(to, "/") ? "" : to, names.items[i]);

        if (with_hidden || names.items[i][0] != '.')
            r = merge(source, target, userdata, err);
    }
    return r;
}

static int copy_bytes(int from, int to) {
    char chunk[CHUNK_SIZE];
    ssize_t n;

    /* This shares the blocks where the filesystem can. Where it fails, the loop below takes over. */
    while (copy_file_range(from, NULL, to, NULL, INT_MAX, 0) > 0)
        ;

    while ((n = read(from, chunk, sizeof(chunk))) > 0) {
        int r = fd_write_all(to, chunk, (size_t) n);
        if (r < 0)
            return r;
    }
    return n < 0 ? errno_negative() : 0;
}

static int copy_file(const char *from, const char *to, Error *err) {
    _cleanup_close_ int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return error_errno(err, "reading %s", from);

    _cleanup_close_ int target = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = target < 0 ? errno_negative() : copy_bytes(source, target);
    return r < 0 ? error_from(err, r, "writing %s", to) : 0;
}

/* Changes nothing that is right already, as the target may be on a read-only filesystem. */
static int copy_mode(const struct stat *source, const char *to, Error *err) {
    struct stat target;

    if (stat(to, &target) == 0 && (target.st_mode & ALLPERMS) == (source->st_mode & ALLPERMS))
        return 0;
    return chmod(to, source->st_mode & ALLPERMS) < 0 ? error_errno(err, "setting the mode of %s", to) : 0;
}

static int copy_link(const char *from, const char *to, Error *err) {
    char target[PATH_MAX + 1] = {};

    if (readlink(from, target, PATH_MAX) < 0)
        return error_errno(err, "reading %s", from);
    return symlink(target, to) < 0 ? error_errno(err, "writing %s", to) : 0;
}

/* Makes `path` a real folder, in place of whatever else is there. */
static int force_directory(const char *path, Error *err) {
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    (void) unlink(path);
    return mkdir(path, 0755) < 0 ? error_errno(err, "making %s", path) : 0;
}

static int stage_entry(const char *from, const char *to, void *userdata, Error *err) {
    struct stat source;

    if (lstat(from, &source) < 0)
        return error_errno(err, "reading %s", from);

    int r = S_ISDIR(source.st_mode) ? force_directory(to, err) : tree_remove(to, err);
    if (r < 0)
        return r;

    if (S_ISLNK(source.st_mode))
        return copy_link(from, to, err);
    if (S_ISDIR(source.st_mode))
        r = merge_children(from, to, stage_entry, true, userdata, err);
    else if (S_ISREG(source.st_mode))
        r = copy_file(from, to, err);
    else
        return 0;
    return r < 0 ? r : copy_mode(&source, to, err);
}

static int stage_files(const char *copy, const char *name, const StringMap *files, Error *err) {
    _cleanup_free_ char *folder = xasprintf("%s/%s", copy, name);

    int r = files->n > 0 ? force_directory(folder, err) : 0;
    if (r < 0)
        return r;

    LIST_FOREACH(file, *files) {
        _cleanup_free_ char *path = xasprintf("%s/%s", folder, file->key);

        if (!file_name_is_valid(file->key))
            return error_set(err, -EINVAL, "\"%s\" cannot name a file in %s", file->key, name);

        r = tree_remove(path, err);
        if (r >= 0)
            r = file_write(path, file->value, strlen(file->value), 0644, err);
        if (r < 0)
            return r;
    }
    return 0;
}

static char *map_to_json(const StringMap *map) {
    _cleanup_json_ json_t *json = codec_encode(&codec_string_map, map);

    return json_canonical(json);
}

static char *packages_to_json(const Revision *revision) {
    static const char *const shown[] = { "version", "image", "agentImageOverride", "interrupt",
                                         "configInterrupts" };
    _cleanup_json_ json_t *json = must(json_pack("{ss s{}}", "agentVersion", VERSION, "packages"));

    LIST_FOREACH(package, revision->packages) {
        _cleanup_json_ json_t *whole = codec_encode(&package_codec, package);
        json_t *item = must(json_pack("{ss}", "name", package->name));

        ARRAY_FOREACH(key, shown)
            if (json_object_get(whole, *key))
                json_object_set(item, *key, json_object_get(whole, *key));
        json_object_set_new(json_object_get(json, "packages"), package->name, item);
    }
    return must(json_dumps(json, JSON_COMPACT));
}

static int stage_metadata(const Job *job, const char *copy, Error *err) {
    _cleanup_(string_map_done) StringMap files = {};

    *LIST_ADD(&files) = (StringPair){ xstrdup("labels.json"), map_to_json(&job->node_labels) };
    *LIST_ADD(&files) = (StringPair){ xstrdup("annotations.json"), map_to_json(&job->node_annotations) };
    *LIST_ADD(&files) = (StringPair){ xstrdup("packages.json"), packages_to_json(&job->revision) };
    return stage_files(copy, "node-metadata", &files, err);
}

int staging_fill_copy(const Job *job, Error *err) {
    const Package *package = revision_find(&job->revision, job->identity.package);
    _cleanup_free_ char *copy = job_copy_path(&job->identity);

    if (!job->tree)
        return error_set(err, -EINVAL, "the job names no unpacked image");

    int r = directory_make(copy, 0755, err);
    if (r >= 0)
        r = merge_children(job->tree, copy, stage_entry, false, NULL, err);
    if (r >= 0 && package)
        r = stage_files(copy, "configmaps", &package->config_map, err);
    return r < 0 ? r : stage_metadata(job, copy, err);
}

bool staging_copy_is_filled(const char *copy) {
    /* This file is written last. */
    _cleanup_free_ char *path = xasprintf("%s/node-metadata/packages.json", copy);

    return access(path, F_OK) == 0;
}

static bool same_bytes(const char *a, const char *b) {
    _cleanup_close_ int first = open(a, O_RDONLY | O_CLOEXEC), second = open(b, O_RDONLY | O_CLOEXEC);
    char left[CHUNK_SIZE], right[CHUNK_SIZE];
    ssize_t n;

    if (first < 0 || second < 0)
        return false;

    do {
        n = read(first, left, sizeof(left));
        if (n < 0 || read(second, right, sizeof(right)) != n)
            return false;
        if (memcmp(left, right, (size_t) n) != 0)
            return false;
    } while (n > 0);
    return true;
}

static void note_created(StringList *created, const char *path) {
    _cleanup_free_ char *resolved = realpath(path, NULL);

    if (resolved)
        string_list_add(created, resolved);
}

static int overlay_file(const char *from, const struct stat *source, const char *to, StringList *created,
                        Error *err) {
    struct stat target;

    bool exists = stat(to, &target) == 0;

    /* A link to /dev/null is how an administrator masks a file. Its mode is not ours to set. */
    if (exists && S_ISCHR(target.st_mode))
        return 0;
    if (exists && !S_ISREG(target.st_mode))
        return error_set(err, -EEXIST, "%s is a file in the package, but not on the host", to);

    /* This runs before every mode: it must not empty, even briefly, a file that is right and may be in
     * use. */
    int r = exists && same_bytes(from, to) ? 0 : copy_file(from, to, err);
    if (r == -ETXTBSY) {
        /* A program that is running cannot be written, only replaced. */
        _cleanup_free_ char *program = realpath(to, NULL);

        if (program && unlink(program) == 0) {
            exists = false;
            r = copy_file(from, program, err);
        }
    }
    if (!exists)
        note_created(created, to);
    return r < 0 ? r : copy_mode(source, to, err);
}

static int overlay_entry(const char *from, const char *to, void *userdata, Error *err) {
    StringList *created = userdata;
    struct stat source;

    if (stat(from, &source) < 0)
        return error_errno(err, "reading %s", from);
    if (S_ISREG(source.st_mode))
        return overlay_file(from, &source, to, created, err);
    if (!S_ISDIR(source.st_mode))
        return error_set(err, -EBADFD, "%s leads to neither a file nor a folder", from);

    bool exists = access(to, F_OK) == 0;
    int r = directory_make(to, 0700, err);
    if (!exists)
        note_created(created, to);
    if (r >= 0)
        r = copy_mode(&source, to, err);
    return r < 0 ? r : merge_children(from, to, overlay_entry, true, created, err);
}

int staging_overlay_root(const char *copy, const char *root, StringList *created, Error *err) {
    _cleanup_free_ char *overlay = xasprintf("%s/root_dir", copy);

    if (access(overlay, F_OK) < 0 && errno == ENOENT)
        return 0;

    int r = merge_children(overlay, root, overlay_entry, true, created, err);
    return r < 0 ? error_prefix(err, r, "copying root_dir") : 0;
}

static int compare_entry(const char *from, const char *to, void *userdata, Error *err) {
    struct stat source, target;

    if (stat(from, &source) < 0)
        return error_errno(err, "reading %s", from);
    if (S_ISDIR(source.st_mode))
        return merge_children(from, to, compare_entry, true, userdata, err);

    bool exists = stat(to, &target) == 0;
    if (exists && (S_ISCHR(target.st_mode) || (S_ISREG(target.st_mode) && same_bytes(from, to))))
        return 0;
    return error_set(err, -ESTALE, "the host's %s is not the one in the package's root_dir", to);
}

int staging_compare_root(const char *copy, const char *root, Error *err) {
    _cleanup_free_ char *overlay = xasprintf("%s/root_dir", copy);

    if (access(overlay, F_OK) < 0 && errno == ENOENT)
        return 0;
    return merge_children(overlay, root, compare_entry, true, NULL, err);
}

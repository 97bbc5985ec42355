#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/image/fault.h"
#include "agent/image/manifest.h"
#include "agent/image/rootfs.h"
#include "common/util/file.h"

#define LINKS_FOLLOWED_MAX 40
#define WHITEOUT_PREFIX ".wh."
#define WHITEOUT_OPAQUE ".wh..wh..opq"

/* Below, a "name" is what an archive says, and a "path" is a resolved one: "." or "./a/b", with no link in
 * its folders. What the disk cannot tell about a path is kept in a note, which is found by the path's hash
 * alone so that a million of them stay small. */
typedef struct Note {
    uint64_t hash;  /* 0 for a free slot. */
    unsigned layer; /* The last one that wrote the path or something below it. */
    mode_t mode;    /* What a folder gets in the end. */
} Note;

struct Rootfs {
    const char *payload_folder;

    Note *notes;
    size_t n_notes;
    size_t n_slots; /* A power of two. */

    unsigned layer;
    size_t n_entries;
    int64_t size;
};

Rootfs *rootfs_new(const char *payload_folder) {
    Rootfs *rootfs = NEW(Rootfs);

    rootfs->payload_folder = payload_folder;
    rootfs->n_slots = 64;
    rootfs->notes = xcalloc(rootfs->n_slots, sizeof(Note));
    return rootfs;
}

Rootfs *rootfs_free(Rootfs *rootfs) {
    if (rootfs)
        free(rootfs->notes);
    free(rootfs);
    return NULL;
}

void rootfs_begin_layer(Rootfs *rootfs) {
    rootfs->layer++;
}

/* FNV-1a */
static uint64_t path_hash(const char *path) {
    uint64_t hash = 0xcbf29ce484222325U;

    for (; *path; path++)
        hash = (hash ^ (unsigned char) *path) * 0x100000001b3U;
    return MAX(hash, 1U);
}

static Note *note_slot(Note *notes, size_t n_slots, uint64_t hash) {
    size_t i = hash & (n_slots - 1);

    while (notes[i].hash != 0 && notes[i].hash != hash)
        i = (i + 1) & (n_slots - 1);
    return &notes[i];
}

static const Note *note_find(const Rootfs *rootfs, const char *path) {
    return note_slot(rootfs->notes, rootfs->n_slots, path_hash(path));
}

/* Notes that the current layer has written the path. */
static Note *note_touch(Rootfs *rootfs, const char *path) {
    if (rootfs->n_notes >= rootfs->n_slots / 4 * 3) {
        _cleanup_free_ Note *old = TAKE_AND_SET(rootfs->notes, xcalloc(rootfs->n_slots * 2, sizeof(Note)));

        for (size_t i = 0; i < rootfs->n_slots; i++)
            if (old[i].hash != 0)
                *note_slot(rootfs->notes, rootfs->n_slots * 2, old[i].hash) = old[i];
        rootfs->n_slots *= 2;
    }

    uint64_t hash = path_hash(path);
    Note *note = note_slot(rootfs->notes, rootfs->n_slots, hash);
    rootfs->n_notes += note->hash == 0;
    note->hash = hash;
    note->layer = rootfs->layer;
    return note;
}

/* The S_IFMT bits, or 0 if there is nothing. */
static mode_t path_type(const char *path) {
    struct stat status;

    return lstat(path, &status) < 0 ? 0 : status.st_mode & S_IFMT;
}

static int folder_create(Rootfs *rootfs, const char *path, Error *err) {
    int r = tree_remove(path, err);
    if (r < 0)
        return r;
    if (mkdir(path, 0700) < 0)
        return error_errno(err, "making a folder");

    note_touch(rootfs, path)->mode = 0755;
    return 0;
}

static size_t path_depth(const char *path) {
    size_t depth = 0;

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static void path_go_up(char *path) {
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
}

/* Replaces the link at the end of `path` by its target, at the front of the name that is still to resolve. */
static int link_follow(char *path, char **name, const char *rest, Error *err) {
    char target[PATH_MAX] = "";

    if (readlink(path, target, sizeof(target) - 1) < 0)
        return error_errno(err, "reading a link");

    if (target[0] == '/')
        path[1] = '\0';
    path_go_up(path);
    string_take(name, xasprintf("%s/%s", target, strempty(rest)));
    return 0;
}

/* Finds the path of the folder that `name` leads to. With `make`, folders take the place of what is missing
 * or a file; without, that gives -ENOENT. */
static int folder_resolve(Rootfs *rootfs, const char *name, bool make, char **ret, Error *err) {
    _cleanup_free_ char *path = xstrdup("."), *pending = xstrdup(name);
    unsigned links = 0;

    for (char *rest = pending, *part; (part = strsep(&rest, "/"));) {
        if (isempty(part) || streq(part, "."))
            continue;
        if (streq(part, "..")) {
            path_go_up(path);
            continue;
        }

        string_append(&path, "/%s", part);
        if (path_depth(path) > ROOTFS_DEPTH_MAX)
            return error_set(err, IMAGE_INVALID, "it lies deeper than the limit of %d folders",
                             ROOTFS_DEPTH_MAX);

        mode_t type = path_type(path);
        int r = 0;
        if (rootfs->payload_folder && type != 0 && type != S_IFDIR)
            r = error_set(err, IMAGE_INVALID, "in an artifact, no path may lead through a link or a file");
        else if (type == S_IFLNK && ++links > LINKS_FOLLOWED_MAX)
            r = error_set(err, IMAGE_INVALID, "it lies behind a loop of links");
        else if (type == S_IFLNK) {
            r = link_follow(path, &pending, rest, err);
            rest = pending;
        } else if (type != S_IFDIR) {
            rootfs->n_entries += make;
            r = make ? folder_create(rootfs, path, err) : -ENOENT;
        } else if (make)
            (void) note_touch(rootfs, path);
        if (r < 0)
            return r;
    }

    *ret = TAKE_PTR(path);
    return 0;
}

typedef struct Name {
    char *folder;
    char *base; /* NULL for the root. */
} Name;

static void name_done(Name *name) {
    free(name->folder);
    free(name->base);
}

/* An absolute name, as some build tools write them, starts at the image's root like any other. */
static int name_split(const char *text, Name *name, Error *err) {
    if (!text || strlen(text) >= PATH_MAX)
        return error_set(err, IMAGE_INVALID, "its name is missing, or over the limit of %d bytes",
                         PATH_MAX - 1);

    _cleanup_free_ char *copy = xstrdup(text);
    name->folder = xstrdup(".");
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (streq(part, ".."))
            return error_set(err, IMAGE_INVALID, "\"..\" could lead outside the image");
        if (isempty(part) || streq(part, "."))
            continue;

        if (name->base)
            string_append(&name->folder, "/%s", name->base);
        string_set(&name->base, part);
    }
    return 0;
}

/* Follows no link in the last component. */
static int name_resolve(Rootfs *rootfs, const Name *name, bool make, char **ret, Error *err) {
    int r = folder_resolve(rootfs, name->folder, make, ret, err);

    if (r >= 0 && name->base)
        string_append(ret, "/%s", name->base);
    return r;
}

/* Removes what lower layers have put at or below the path. */
static int lower_remove(const Rootfs *rootfs, const char *path, bool spare_top, Error *err) {
    _cleanup_(string_list_done) StringList names = {};

    if (!spare_top && note_find(rootfs, path)->layer != rootfs->layer)
        return tree_remove(path, err);

    int r = path_type(path) == S_IFDIR ? directory_list(path, &names, err) : 0;
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        _cleanup_free_ char *inner = xasprintf("%s/%s", path, names.items[i]);

        r = lower_remove(rootfs, inner, false, err);
    }
    return r;
}

static int whiteout_apply(Rootfs *rootfs, const Name *name, Error *err) {
    const char *hidden = name->base + strlen(WHITEOUT_PREFIX);
    bool opaque = streq(name->base, WHITEOUT_OPAQUE);
    _cleanup_free_ char *path = NULL;

    if (isempty(hidden) || streq(hidden, ".") || streq(hidden, ".."))
        return error_set(err, IMAGE_INVALID, "the whiteout leads outside its folder");

    int r = folder_resolve(rootfs, name->folder, false, &path, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;

    if (!opaque)
        string_append(&path, "/%s", hidden);
    return lower_remove(rootfs, path, opaque, err);
}

static int hard_link_create(Rootfs *rootfs, const char *path, const char *target_name, Error *err) {
    _cleanup_(name_done) Name name = {};
    _cleanup_free_ char *target = NULL;

    int r = name_split(target_name, &name, err);
    if (r >= 0)
        r = name_resolve(rootfs, &name, false, &target, err);
    if (r < 0 && r != -ENOENT)
        return error_prefix(err, r, "hard link to %s", target_name);
    if (streq(target, path) && path_type(path) != 0)
        return 0;

    /* The target may lie below what the link replaces, so it is looked up again afterwards. */
    r = tree_remove(path, err);
    if (r < 0)
        return r;
    mode_t type = target ? path_type(target) : 0;
    if (type == 0 || type == S_IFDIR)
        return error_set(err, IMAGE_INVALID, "hard link to %s, which is not a file in the image",
                         target_name);
    return linkat(AT_FDCWD, target, AT_FDCWD, path, 0) < 0 ? error_errno(err, "making a hard link") : 0;
}

static int data_copy(struct archive *tar, int fd, Error *err) {
    const void *block;
    size_t size;
    la_int64_t offset;
    int status;

    while ((status = archive_read_data_block(tar, &block, &size, &offset)) == ARCHIVE_OK) {
        int r = lseek(fd, offset, SEEK_SET) < 0 ? errno_negative() : fd_write_all(fd, block, size);
        if (r < 0)
            return error_from(err, r, "writing it");
    }
    return status == ARCHIVE_EOF ? 0
                                 : error_set(err, IMAGE_INVALID, "%s", strempty(archive_error_string(tar)));
}

static int regular_create(Rootfs *rootfs, const char *path, struct archive *tar, struct archive_entry *entry,
                          Error *err) {
    int64_t size = archive_entry_size(entry);

    if (size < 0 || size > IMAGE_SIZE_MAX - rootfs->size)
        return error_set(err, IMAGE_INVALID, "the files are over the limit of %d GiB", IMAGE_SIZE_MAX_GIB);
    rootfs->size += size;

    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "creating it");

    bool sparse = archive_entry_sparse_count(entry) > 0;
    int r = sparse ? 0 : fd_check_room(fd, (uint64_t) size, err);
    if (r >= 0)
        r = data_copy(tar, fd, err);
    if (r < 0)
        return r;

    /* A sparse file may end in a hole. The mode comes last, since a write would clear a setuid bit. */
    if (sparse && ftruncate(fd, size) < 0)
        return error_errno(err, "writing it");
    return fchmod(fd, archive_entry_perm(entry) & ALLPERMS) < 0 ? error_errno(err, "setting its mode") : 0;
}

static int entry_create(Rootfs *rootfs, const char *path, struct archive *tar, struct archive_entry *entry,
                        Error *err) {
    mode_t type = archive_entry_filetype(entry);

    (void) note_touch(rootfs, path);
    if (archive_entry_hardlink(entry))
        return hard_link_create(rootfs, path, archive_entry_hardlink(entry), err);

    if (type == AE_IFDIR) {
        int r = path_type(path) == S_IFDIR ? 0 : folder_create(rootfs, path, err);

        note_touch(rootfs, path)->mode = archive_entry_perm(entry) & ALLPERMS;
        return r;
    }

    int r = tree_remove(path, err);
    if (r < 0)
        return r;
    if (type == AE_IFREG)
        return regular_create(rootfs, path, tar, entry, err);

    /* A device is not kept, but a hard link may lead to it. Until the export, a FIFO stands in for it. */
    if (type != AE_IFLNK)
        return mkfifo(path, 0) < 0 ? error_errno(err, "creating it") : 0;

    if (isempty(archive_entry_symlink(entry)))
        return error_set(err, IMAGE_INVALID, "the link has no target");
    return symlink(archive_entry_symlink(entry), path) < 0 ? error_errno(err, "making a link") : 0;
}

/* Checks an artifact's entry, and moves it into the package's folder. */
static int payload_entry_admit(const Rootfs *rootfs, struct archive_entry *entry, Name *name, Error *err) {
    mode_t type = archive_entry_hardlink(entry) ? 0 : archive_entry_filetype(entry);

    if (startswith(archive_entry_pathname(entry), "/"))
        return error_set(err, IMAGE_INVALID, "in an artifact, no name may be absolute");
    if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK)
        return error_set(err, IMAGE_INVALID, "an artifact may hold only files, folders and symbolic links");
    if (!name->base && type != AE_IFDIR)
        return error_set(err, IMAGE_INVALID, "the root of an artifact must be a folder");

    archive_entry_set_perm(entry, archive_entry_perm(entry) & ACCESSPERMS);
    string_take(&name->folder, xasprintf("%s/%s", rootfs->payload_folder, name->folder));
    return 0;
}

static int entry_apply(Rootfs *rootfs, struct archive *tar, struct archive_entry *entry, Error *err) {
    _cleanup_(name_done) Name name = {};
    _cleanup_free_ char *path = NULL;

    if (++rootfs->n_entries > ROOTFS_ENTRIES_MAX)
        return error_set(err, IMAGE_INVALID, "the image is over the limit of %d entries", ROOTFS_ENTRIES_MAX);

    int r = name_split(archive_entry_pathname(entry), &name, err);
    if (r >= 0 && rootfs->payload_folder)
        r = payload_entry_admit(rootfs, entry, &name, err);
    if (r < 0 || !name.base)
        return r;
    if (!rootfs->payload_folder && startswith(name.base, WHITEOUT_PREFIX))
        return whiteout_apply(rootfs, &name, err);

    r = name_resolve(rootfs, &name, true, &path, err);
    return r < 0 ? r : entry_create(rootfs, path, tar, entry, err);
}

int rootfs_apply(Rootfs *rootfs, struct archive *tar, struct archive_entry *entry, Error *err) {
    int r = entry_apply(rootfs, tar, entry, err);
    if (r >= 0)
        return 0;

    if (r == -ENAMETOOLONG || r == -EMLINK)
        r = error_set(err, IMAGE_INVALID, "%s", strerror(-r));
    return error_prefix(err, r, "entry \"%.200s\"", strempty(archive_entry_pathname(entry)));
}

/* Removes the FIFOs, and gives folders their modes: from the inside out, since one may lock its owner out. */
static int folder_finish(const Rootfs *rootfs, const char *path, Error *err) {
    _cleanup_(string_list_done) StringList names = {};

    int r = directory_list(path, &names, err);
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        _cleanup_free_ char *inner = xasprintf("%s/%s", path, names.items[i]);

        mode_t type = path_type(inner);
        if (type == S_IFIFO)
            r = tree_remove(inner, err);
        if (type != S_IFDIR)
            continue;
        r = folder_finish(rootfs, inner, err);
        if (r >= 0 && chmod(inner, note_find(rootfs, inner)->mode) < 0)
            r = error_errno(err, "setting the mode of %s", inner + 1);
    }
    return r;
}

int rootfs_export(Rootfs *rootfs, const char *name, const char *destination, Error *err) {
    _cleanup_free_ char *path = NULL;

    int r = folder_resolve(rootfs, name, false, &path, err);
    if (r == -ENOENT && rootfs->payload_folder)
        return error_set(err, IMAGE_INVALID, "the artifact's layers are empty");
    if (r == -ENOENT || (r >= 0 && streq(path, ".")))
        return error_set(err, IMAGE_INVALID, "the image has no folder %s", name);
    if (r < 0)
        return error_prefix(err, r, "%s", name);

    r = folder_finish(rootfs, path, err);
    if (r < 0)
        return r;

    /* A read-only folder cannot be moved, so its own mode comes afterwards. */
    if (rename(path, destination) < 0 || chmod(destination, note_find(rootfs, path)->mode) < 0)
        return error_errno(err, "moving %s into place", name);
    return 0;
}

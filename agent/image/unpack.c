#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "agent/host/child.h"
#include "agent/image/fault.h"
#include "agent/image/hash.h"
#include "agent/image/rootfs.h"
#include "agent/image/unpack.h"
#include "common/api/reference.h"
#include "common/daemon/capability.h"
#include "common/util/file.h"

#define READ_SIZE ((size_t) 128 * 1024)
#define TAR_BLOCK_SIZE 512
#define MERGED_FOLDER "merged"

DEFINE_CLEANUP(struct archive *, archive_read_free)

/* One reader decompresses and another reads the tar format, so that what passes between them can be hashed
 * and counted. */
typedef struct Stream {
    struct archive *decompressor;
    bool ended;
    Hash *hash;
    int64_t size;
    int64_t room; /* For all layers. */
} Stream;

static int archive_fault(struct archive *archive, Error *err) {
    const char *text = archive_error_string(archive);

    /* A failing disk is not the image's fault. */
    return error_set(err, archive_errno(archive) == EIO ? -EIO : IMAGE_INVALID, "%s",
                     text ? text : "damaged");
}

/* `umoci insert` leaves the last file without its padding, and container runtimes accept that. */
static la_ssize_t stream_pad(const Stream *stream, const void **ret_block) {
    static const char zeros[TAR_BLOCK_SIZE];

    *ret_block = zeros;
    return (TAR_BLOCK_SIZE - stream->size % TAR_BLOCK_SIZE) % TAR_BLOCK_SIZE;
}

static la_ssize_t stream_on_read(struct archive *tar, void *userdata, const void **ret_block) {
    Stream *stream = userdata;
    la_int64_t offset;
    size_t size;

    if (stream->ended)
        return 0;

    int status = archive_read_data_block(stream->decompressor, ret_block, &size, &offset);
    stream->ended = status == ARCHIVE_EOF;
    if (stream->ended)
        return stream_pad(stream, ret_block);
    if (status != ARCHIVE_OK) {
        archive_copy_error(tar, stream->decompressor);
        return ARCHIVE_FATAL;
    }

    stream->size += (int64_t) size;
    stream->room -= (int64_t) size;
    if (stream->room < 0) {
        archive_set_error(tar, EFBIG, "the layers unpack to more than the limit of %d GiB",
                          IMAGE_SIZE_MAX_GIB);
        return ARCHIVE_FATAL;
    }

    hash_add(stream->hash, *ret_block, size);
    return (la_ssize_t) size;
}

static int stream_open(Stream *stream, struct archive *decompressor, int fd, Error *err) {
    struct archive_entry *entry;

    (void) archive_read_support_filter_gzip(decompressor);
    (void) archive_read_support_filter_zstd(decompressor);
    (void) archive_read_support_format_raw(decompressor);
    (void) archive_read_support_format_empty(decompressor);
    if (archive_read_open_fd(decompressor, fd, READ_SIZE) != ARCHIVE_OK)
        return archive_fault(decompressor, err);

    int status = archive_read_next_header(decompressor, &entry);
    stream->decompressor = decompressor;
    stream->size = 0;
    hash_reset(stream->hash);
    stream->ended = status == ARCHIVE_EOF;
    return status < ARCHIVE_OK ? archive_fault(decompressor, err) : 0;
}

static int stream_apply(Stream *stream, Rootfs *rootfs, Error *err) {
    _cleanup_(archive_read_freep) struct archive *tar = must(archive_read_new());
    struct archive_entry *entry;

    (void) archive_read_support_format_tar(tar);
    (void) archive_read_support_format_empty(tar);
    if (archive_read_open(tar, stream, NULL, stream_on_read, NULL) != ARCHIVE_OK)
        return archive_fault(tar, err);

    rootfs_begin_layer(rootfs);
    for (int status; (status = archive_read_next_header(tar, &entry)) != ARCHIVE_EOF;) {
        /* A name that is not ASCII draws a warning, and arrives byte for byte. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return archive_fault(tar, err);

        int64_t start = archive_filter_bytes(tar, 0);
        int r = rootfs_apply(rootfs, tar, entry, err);
        if (r < 0)
            return r;

        /* The padding that stream_pad() adds must not be taken for a file's content. */
        bool sparse = archive_entry_sparse_count(entry) != 0;
        if (!stream->ended || sparse)
            continue;
        if (archive_entry_size(entry) > stream->size - start)
            return error_set(err, IMAGE_INVALID, "it ends in the middle of an entry");
    }

    /* The digest covers the padding after the last entry too. */
    for (const void *block; !stream->ended;)
        if (stream_on_read(tar, stream, &block) < 0)
            return archive_fault(tar, err);
    return 0;
}

static int layer_apply(const Descriptor *layer, int blobs_fd, Stream *stream, Rootfs *rootfs, Error *err) {
    _cleanup_close_ int fd = openat(blobs_fd, image_digest_hex(layer->digest), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "opening it");

    _cleanup_(archive_read_freep) struct archive *decompressor = must(archive_read_new());
    int r = stream_open(stream, decompressor, fd, err);
    if (r >= 0)
        r = stream_apply(stream, rootfs, err);
    if (r < 0)
        return r;

    HashText found = hash_text(stream->hash);
    if (layer->diff_id && !streq(layer->diff_id, found.text))
        return error_set(err, IMAGE_INVALID, "unpacked, its digest is %s, but the image's config says %s",
                         found.text, layer->diff_id);
    return 0;
}

static int layers_merge(const DescriptorList *layers, bool artifact, int blobs_fd, Error *err) {
    _cleanup_(rootfs_freep) Rootfs *rootfs = rootfs_new(artifact ? PACKAGE_FOLDER : NULL);
    _cleanup_hash_ Hash *hash = hash_new();
    Stream stream = { .hash = hash, .room = IMAGE_SIZE_MAX };

    LIST_FOREACH(layer, *layers) {
        int r = layer_apply(layer, blobs_fd, &stream, rootfs, err);
        if (r < 0)
            return error_prefix(err, r, "unpacking layer %s", layer->digest);
    }
    return rootfs_export(rootfs, "/" PACKAGE_FOLDER, "../" PACKAGE_FOLDER, err);
}

/* The whole image is merged, since the package may hold links to any part of it. */
static int unpack_in_child(const DescriptorList *layers, bool artifact, const char *blobs,
                           const char *destination, Error *err) {
    _cleanup_close_ int blobs_fd = open(blobs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (blobs_fd < 0)
        return error_errno(err, "opening %s", blobs);

    /* The mode also clears an inherited setgid bit, which would give the files another group. */
    (void) umask(0077);
    if (chdir(destination) < 0 || chmod(".", 0700) < 0)
        return error_errno(err, "preparing %s", destination);
    if (mkdir(MERGED_FOLDER, 0700) < 0 || chdir(MERGED_FOLDER) < 0)
        return error_errno(err, "preparing %s", destination);

    int r = capability_keep_only(0, err);
    if (r >= 0)
        r = layers_merge(layers, artifact, blobs_fd, err);
    return r < 0 ? r : tree_remove("../" MERGED_FOLDER, err);
}

typedef struct Outcome {
    int code;
    Error error;
} Outcome;

static int unpack_and_wait(const DescriptorList *layers, bool artifact, const char *blobs,
                           const char *destination, Outcome *outcome, Error *err) {
    int status;

    (void) fflush(NULL);
    pid_t pid = child_fork(err);
    if (pid < 0)
        return pid;
    if (pid == 0) {
        outcome->code = unpack_in_child(layers, artifact, blobs, destination, &outcome->error);
        exit(EXIT_SUCCESS);
    }

    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(err, "waiting for the unpacking process");
    if (WIFSIGNALED(status))
        return error_set(err, -ECHILD, "the unpacking process was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return error_set(err, -ECHILD, "the unpacking process exited with status %d", WEXITSTATUS(status));
    return outcome->code < 0 ? error_set(err, outcome->code, "%s", outcome->error.message) : 0;
}

int image_unpack(const DescriptorList *layers, bool artifact, const char *blobs, const char *destination,
                 Error *err) {
    Outcome *outcome = mmap(NULL, sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_errno(err, "preparing to unpack");

    int r = unpack_and_wait(layers, artifact, blobs, destination, outcome, err);
    (void) munmap(outcome, sizeof(Outcome));
    return r;
}

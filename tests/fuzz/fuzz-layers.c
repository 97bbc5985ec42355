/* The merging of layers. Tar itself is libarchive's, and its checksums would foil mutation, so the input
 * lists entries: "TYPE NAME [TARGET]" on each line, where the type is d, f, s or h for a folder, a file, a
 * symbolic or a hard link. A line "-" begins the next layer. */

#include <fcntl.h>

#include "agent/image/rootfs.h"
#include "common/util/file.h"
#include "tests/fuzz/fuzz.h"

DEFINE_CLEANUP(struct archive *, archive_read_free)
DEFINE_CLEANUP(struct archive *, archive_write_free)
DEFINE_CLEANUP(struct archive_entry *, archive_entry_free)

/* Returns the size of an archive with the line's one entry. */
static size_t entry_pack(char *line, char *tar, size_t size_max) {
    _cleanup_(archive_entry_freep) struct archive_entry *entry = must(archive_entry_new());
    _cleanup_(archive_write_freep) struct archive *writer = must(archive_write_new());
    char type = *strsep(&line, " ");
    size_t size = 0;

    archive_entry_set_mode(entry, 0755 | (type == 'd' ? AE_IFDIR : type == 's' ? AE_IFLNK : AE_IFREG));
    archive_entry_set_pathname(entry, strempty(strsep(&line, " ")));
    if (type == 's' || type == 'h')
        (type == 's' ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry, strempty(line));

    (void) archive_write_set_format_gnutar(writer);
    (void) archive_write_open_memory(writer, tar, size_max, &size);
    (void) archive_write_header(writer, entry);
    (void) archive_write_close(writer);
    return size;
}

static int entry_unpack(Rootfs *rootfs, char *line, Error *err) {
    static char packed[64 * 1024];
    _cleanup_(archive_read_freep) struct archive *tar = must(archive_read_new());
    struct archive_entry *entry;

    (void) archive_read_support_format_tar(tar);
    if (archive_read_open_memory(tar, packed, entry_pack(line, packed, sizeof(packed))) < ARCHIVE_WARN ||
        archive_read_next_header(tar, &entry) != ARCHIVE_OK)
        return 0;
    return rootfs_apply(rootfs, tar, entry, err);
}

static int layers_unpack(const char *text, const char *payload_folder, Error *err) {
    _cleanup_(rootfs_freep) Rootfs *rootfs = rootfs_new(payload_folder);
    _cleanup_free_ char *lines = xstrdup(text);
    int r = 0;

    rootfs_begin_layer(rootfs);
    for (char *rest = lines, *line; r >= 0 && (line = strsep(&rest, "\n"));)
        if (streq(line, "-"))
            rootfs_begin_layer(rootfs);
        else
            r = entry_unpack(rootfs, line, err);
    return r < 0 ? r : rootfs_export(rootfs, "/p", "../package", err);
}

static void check_layers(const char *text, const char *payload_folder) {
    _cleanup_close_ int home = open(".", O_PATH | O_CLOEXEC);
    _cleanup_(string_list_done) StringList left = {};
    Error err;

    fuzz_put_file("neighbour", "", 0);
    assert(directory_make(FUZZ_ROOT "/image", 0700, NULL) >= 0 && chdir(FUZZ_ROOT "/image") == 0);
    int r = layers_unpack(text, payload_folder, &err);
    assert(fchdir(home) == 0);

    /* Anything further out is read-only, or on another file system. */
    assert(r != -EROFS && r != -EXDEV);
    assert(tree_remove(FUZZ_ROOT "/image", NULL) >= 0 && tree_remove(FUZZ_ROOT "/package", NULL) >= 0);
    assert(directory_list(FUZZ_ROOT, &left, NULL) >= 0 && left.n == 1 && streq(left.items[0], "neighbour"));
}

FUZZ(layers) {
    check_layers(text, NULL);
}

FUZZ(artifact_layers) {
    check_layers(text, "p");
}

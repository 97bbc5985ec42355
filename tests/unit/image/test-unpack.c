#include <limits.h>
#include <sys/stat.h>

#include "agent/image/fault.h"
#include "agent/image/rootfs.h"
#include "agent/image/unpack.h"
#include "common/api/reference.h"
#include "common/util/file.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define P "skyhook-package/"

static int unpack(const Manifest *manifest, Error *err) {
    ck_assert_int_eq(directory_make(test_path("tree"), 0700, err), 0);
    return image_unpack(&manifest->layers, false, test_path("store/blobs"), test_path("tree"), err);
}

static int unpack_layers(const char *const layers[static 3], Error *err) {
    _cleanup_(manifest_done) Manifest manifest = {};

    for (size_t i = 0; i < 3 && layers[i]; i++)
        scratch_add_layer(&manifest, layers[i], ARCHIVE_FILTER_GZIP);
    return unpack(&manifest, err);
}

/* Spells what is at and below `name` as scratch_add_layer() does. */
static void entry_describe(const char *name, StringList *entries) {
    _cleanup_free_ char *path = xasprintf("%s%s", test_path("tree/" P), name), *text = NULL, *mode = NULL;
    _cleanup_(string_list_done) StringList names = {};
    char target[PATH_MAX] = "";
    struct stat status;
    Error err;

    ck_assert_int_eq(lstat(path, &status), 0);
    ck_assert_int_eq(status.st_uid, geteuid());
    if (S_ISLNK(status.st_mode)) {
        ck_assert_int_gt(readlink(path, target, sizeof(target) - 1), 0);
        string_list_addf(entries, "%s->%s", name, target);
        return;
    }

    if ((status.st_mode & ALLPERMS) != (S_ISDIR(status.st_mode) ? 0755 : 0644))
        mode = xasprintf("%04o ", status.st_mode & ALLPERMS);
    ck_assert_int_eq(chmod(path, status.st_mode | (S_ISDIR(status.st_mode) ? 0700 : 0600)), 0);
    if (!S_ISDIR(status.st_mode)) {
        assert_ok(file_read(path, 4096, &text, NULL, &err));
        string_list_addf(entries, "%s%s=%s", strempty(mode), name, text);
        return;
    }

    if (*name || mode)
        string_list_addf(entries, "%s%s/", strempty(mode), name);
    assert_ok(directory_list(path, &names, &err));
    LIST_FOREACH(inner, names) {
        _cleanup_free_ char *inner_name = xasprintf("%s%s%s", name, *name ? "/" : "", *inner);
        entry_describe(inner_name, entries);
    }
}

static void assert_tree(const char *expected) {
    _cleanup_(string_list_done) StringList entries = {}, top = {};
    Error err;

    entry_describe("", &entries);
    _cleanup_free_ char *found = string_list_join(&entries, "; ");
    ck_assert_str_eq(found, expected);

    assert_ok(directory_list(test_path("tree"), &top, &err));
    ck_assert_uint_eq(top.n, 1);
}

typedef struct Case {
    const char *layers[3];
    const char *expected;
} Case;

static const Case merges[] = {
    { { "bin/sh=x; ./" P "a=1; /" P "b//c=2; ./" }, "a=1; b/; b/c=2" },
    { { P "a=1; " P "b=1", "", P "a=2; " P "a=3" }, "a=3; b=1" },
    { { P "grüße=1; " P "\xff=2" }, "grüße=1; \xff=2" },
    { { P "fifo=1", P "fifo|; " P "a=1" }, "a=1" },

    /* Whiteouts hide lower layers only, wherever they stand in their own. */
    { { P "a=1; " P "d/x=1; " P "b=1", P ".wh.a; " P ".wh.d; " P ".wh.none; no/.wh.x" }, "b=1" },
    { { P "a=1", P "a=2; " P ".wh.a" }, "a=2" },
    { { P "d/old=1", P "d/new=2; " P ".wh.d" }, "d/; d/new=2" },
    { { P "a=1", ".wh.skyhook-package", P "b=2" }, "b=2" },
    { { P "d/old=1; " P "a=1", P "d/.wh..wh..opq; " P "d/new=2" }, "a=1; d/; d/new=2" },
    { { P "d/e/old=1; " P "d/f=1", P "d/e/new=2; " P "d/.wh..wh..opq" }, "d/; d/e/; d/e/new=2" },
    { { P "a=1", ".wh..wh..opq; " P "b=2" }, "b=2" },
    { { P "d/x=1; " P "l->d", P ".wh.l" }, "d/; d/x=1" },
    { { P "d/x=1", P "d=2; " P "d/.wh.x" }, "d=2" },

    /* One kind of entry replaces another. */
    { { P "a/x=1; " P "b=1; " P "c=1", P "a=2; " P "b/; " P "c/y=2" }, "a=2; b/; c/; c/y=2" },
    { { P "t=1; " P "l->t", P "l=2" }, "l=2; t=1" },
    { { P "d/x=1; " P "l->d", P "l/; " P "l/y=2" }, "d/; d/x=1; l/; l/y=2" },

    /* Hard links. */
    { { "usr/tool=1", P "a=>usr/tool; " P "b=>/" P "a", "usr/.wh.tool" }, "a=1; b=1" },
    { { P "a=1; " P "b=>" P "a", P "a=2" }, "a=2; b=1" },
    { { P "a=1; " P "a=>" P "a" }, "a=1" },
    { { "dev/null!; dev/zero=>dev/null; run/pipe|; run/same=>run/pipe", P "a=1" }, "a=1" },
    { { "dev/null!; " P "a=1; " P "b=1", P "b=>dev/null; " P "d/null!; " P "d/same=>" P "d/null" },
      "a=1; d/" },
    { { P "l->/etc/passwd; " P "h=>" P "l" }, "h->/etc/passwd; l->/etc/passwd" },

    /* Symlinks stay as they are, and lead where they would inside a container. */
    { { P "a->/etc/hosts; " P "b->../../x" }, "a->/etc/hosts; b->../../x" },
    { { "opt/p/a=1; skyhook-package->/opt/p" }, "a=1" },
    { { P "; opt/l->../../../" P, "opt/l/a=1" }, "a=1" },

    /* Modes. */
    { { "4755 " P "a=1; 2750 " P "b=1; 0000 " P "c=1" }, "4755 a=1; 2750 b=1; 0000 c=1" },
    { { "0555 " P "; 0000 " P "d/; 0500 " P "d/e/", P "d/e/f=1" }, "0555 /; 0000 d/; 0500 d/e/; d/e/f=1" },
    { { "0500 " P "d/; 3777 " P "e/", P "d/; " P "e/f/" }, "d/; 3777 e/; e/f/" },
    { { "0500 " P "d/; 0000 usr/; usr/x=1", P ".wh.d", P "d/x=1" }, "d/; d/x=1" },
};

TEST_EACH(layers_merge_as_in_a_container, merges) {
    Error err;

    assert_ok(unpack_layers(merges[_i].layers, &err));
    assert_tree(merges[_i].expected);
}

static const Case refusals[] = {
    { { "../x=1" }, "entry \"../x\": \"..\" could lead outside the image" },
    { { P "../../x=1" }, "could lead outside" },
    { { P "h=>../../store" }, "hard link to ../../store: \"..\" could lead outside" },
    { { P "h=>/etc/passwd" }, "hard link to /etc/passwd, which is not a file in the image" },
    { { P "etc->/etc; " P "h=>" P "etc/passwd" }, "not a file in the image" },
    { { P "d/; " P "h=>" P "d" }, "not a file in the image" },
    { { P "a=1", ".wh..." }, "the whiteout leads outside its folder" },
    { { P "a->b; " P "b->a; " P "a/x=1" }, "loop of links" },
    { { "etc/hosts=1" }, "the image has no folder /skyhook-package" },
    { { "skyhook-package=1" }, "no folder /skyhook-package" },
    { { "skyhook-package->/etc" }, "no folder /skyhook-package" },
    { { "skyhook-package->.." }, "no folder /skyhook-package" },
    { { P "a=1", ".wh.skyhook-package" }, "no folder /skyhook-package" },
};

TEST_EACH(a_bad_image_is_refused_with_its_cause, refusals) {
    Error err;

    ck_assert_int_eq(unpack_layers(refusals[_i].layers, &err), IMAGE_INVALID);
    assert_contains(err.message, refusals[_i].expected);
}

TEST(no_name_or_link_reaches_outside) {
    const char *outside = scratch_root();
    _cleanup_free_ char *links = xasprintf(P "; abs->%s; rel->../../root; file->%s/kept", outside, outside);
    _cleanup_free_ char *writes = xasprintf("abs/a=1; rel/b=1; %s/c=1; file=2; abs/kept=2", outside);
    _cleanup_(string_list_done) StringList names = {};
    _cleanup_free_ char *kept = NULL;
    Error err;

    scratch_write("/kept", "mine");
    assert_ok(unpack_layers((const char *[]){ links, writes, "abs/.wh.kept; rel/.wh..wh..opq" }, &err));

    assert_ok(directory_list(outside, &names, &err));
    ck_assert_uint_eq(names.n, 1);
    assert_ok(file_read_line(test_path("root/kept"), &kept, &err));
    ck_assert_str_eq(kept, "mine");
}

TEST(hard_links_share_their_file) {
    struct stat status;
    Error err;

    assert_ok(unpack_layers((const char *[3]){ P "a=1", P "b=>" P "a" }, &err));
    ck_assert_int_eq(stat(test_path("tree/" P "b"), &status), 0);
    ck_assert_uint_eq(status.st_nlink, 2);
}

TEST(a_whiteout_tells_many_new_files_from_old_ones) {
    _cleanup_(string_list_done) StringList names = {};
    _cleanup_free_ char *upper = NULL;
    Error err;

    for (int i = 0; i < 500; i++)
        string_append(&upper, P "%d;", i);
    string_append(&upper, P ".wh..wh..opq");

    assert_ok(unpack_layers((const char *[3]){ P "old=1", upper }, &err));
    assert_ok(directory_list(test_path("tree/" P), &names, &err));
    ck_assert_uint_eq(names.n, 500);
    ck_assert(!string_list_contains(&names, "old"));
}

TEST(depth_has_a_limit) {
    _cleanup_free_ char *name = NULL;
    Error err;

    for (int i = 0; i < ROOTFS_DEPTH_MAX + 2; i++)
        string_append(&name, "d/");
    ck_assert_int_eq(unpack_layers((const char *[3]){ name }, &err), IMAGE_INVALID);
    assert_contains(err.message, "deeper than the limit of 128 folders");
}

/* Applies one entry that has no data, again and again. */
static int entry_repeat(const char *name, int64_t size, int times, Error *err) {
    _cleanup_(rootfs_freep) Rootfs *rootfs = rootfs_new(NULL);
    struct archive_entry *entry = must(archive_entry_new());
    int r = 0;

    ck_assert_int_eq(chdir(test_path("")), 0);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, size);
    for (int i = 0; i < times && r >= 0; i++)
        r = rootfs_apply(rootfs, NULL, entry, err);
    archive_entry_free(entry);
    return r;
}

TEST(size_and_entry_count_have_limits) {
    Error err;

    ck_assert_int_eq(entry_repeat("huge", IMAGE_SIZE_MAX + 1, 1, &err), IMAGE_INVALID);
    assert_contains(err.message, "over the limit of 64 GiB");
    ck_assert_int_eq(entry_repeat("", 0, ROOTFS_ENTRIES_MAX + 1, &err), IMAGE_INVALID);
    assert_contains(err.message, "over the limit of 1000000 entries");
}

static const int filters[] = { ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD };

TEST_EACH(each_compression_is_read, filters) {
    _cleanup_(manifest_done) Manifest manifest = {};
    Error err;

    scratch_add_layer(&manifest, P "a=1", filters[_i]);
    assert_ok(unpack(&manifest, &err));
    assert_tree("a=1");
}

static void last_layer_truncate(const Manifest *manifest, off_t size) {
    Descriptor *layer = &manifest->layers.items[manifest->layers.n - 1];
    _cleanup_free_ char *path = xasprintf("%s/%s", test_path("store/blobs"), image_digest_hex(layer->digest));

    ck_assert_int_eq(truncate(path, size), 0);
    string_set(&layer->diff_id, NULL);
}

TEST_EACH(a_layer_that_is_cut_short_is_refused, filters) {
    _cleanup_(manifest_done) Manifest manifest = {};
    Error err;

    scratch_add_layer(&manifest, P "a=12345", filters[_i]);
    last_layer_truncate(&manifest, filters[_i] == ARCHIVE_FILTER_NONE ? 512 + 4 : 40);
    ck_assert_int_eq(unpack(&manifest, &err), IMAGE_INVALID);
}

TEST(a_layer_may_lack_its_padding_or_be_empty) {
    _cleanup_(manifest_done) Manifest manifest = {};
    Error err;

    scratch_add_layer(&manifest, P "a=12345", ARCHIVE_FILTER_NONE);
    last_layer_truncate(&manifest, 512 + 5);
    scratch_add_layer(&manifest, "", ARCHIVE_FILTER_NONE);
    last_layer_truncate(&manifest, 0);

    assert_ok(unpack(&manifest, &err));
    assert_tree("a=12345");
}

TEST(the_unpacked_digest_is_verified) {
    _cleanup_(manifest_done) Manifest manifest = {};
    Error err;

    scratch_add_layer(&manifest, P "a=1", ARCHIVE_FILTER_GZIP);
    string_set(&manifest.layers.items[0].diff_id, manifest.layers.items[0].digest);
    ck_assert_int_eq(unpack(&manifest, &err), IMAGE_INVALID);
    assert_contains(err.message, "but the image's config says");
}

#include <archive.h>
#include <archive_entry.h>

#include "agent/image/hash.h"
#include "common/api/reference.h"
#include "common/util/file.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define LAYER_SIZE_MAX ((size_t) 1024 * 1024)

const char *scratch_root(void) {
    return test_path("root");
}

void scratch_write(const char *path, const char *text) {
    _cleanup_free_ char *full = xasprintf("%s%s", scratch_root(), path);
    Error err;

    assert_ok(file_replace(full, text, strlen(text), 0755, &err));
}

void scratch_write_json(const char *path, const char *text) {
    _cleanup_free_ char *json = json_canonical(test_json("%s", text));

    scratch_write(path, json);
}

void scratch_run_daemon(const char *name, const char *command) {
    _cleanup_free_ char *status = xasprintf("Name:\t%s\nUid:\t0\t0\t0\t0\nNSpid:\t88\n", name),
                        *line = xstrdup(command);
    Error err;

    for (char *end = line; (end = strchr(end, '\n'));)
        *end++ = '\0';
    scratch_write("/proc/88/status", status);
    assert_ok(file_replace(test_path("root/proc/88/cmdline"), line, strlen(command), 0644, &err));
}

const RuntimeConfig *scratch_runtime(void) {
    static RuntimeConfig runtime;
    Error err;

    runtime_config_done(&runtime);
    assert_ok(runtime_config_read(scratch_root(), NULL, &runtime, &err));
    return &runtime;
}

/* Ends `text` at the separator, and returns what follows it, or NULL. */
static const char *cut(char *text, const char *separator) {
    char *at = strstr(text, separator);

    if (at)
        *at = '\0';
    return at ? at + strlen(separator) : NULL;
}

static void entry_write(struct archive *tar, char *text) {
    struct archive_entry *entry = must(archive_entry_new());
    bool has_mode = strspn(text, "01234567") == 4;
    char *name = has_mode ? text + strlen("0644 ") : text;
    const char *hard = cut(name, "=>"), *soft = cut(name, "->"), *fifo = cut(name, "|");
    const char *device = cut(name, "!");
    const char *content = strempty(cut(name, "="));
    bool is_folder = endswith(name, "/");

    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, is_folder ? AE_IFDIR : soft ? AE_IFLNK : fifo ? AE_IFIFO : AE_IFREG);
    archive_entry_set_perm(entry, has_mode ? (mode_t) strtoul(text, NULL, 8) : is_folder ? 0755 : 0644);
    archive_entry_set_uid(entry, 1234);
    archive_entry_set_size(entry, (la_int64_t) strlen(content));
    if (device)
        archive_entry_set_filetype(entry, AE_IFCHR);
    if (hard)
        archive_entry_set_hardlink(entry, hard);
    if (soft)
        archive_entry_set_symlink(entry, soft);

    ck_assert_int_ge(archive_write_header(tar, entry), ARCHIVE_WARN);
    ck_assert_int_eq(archive_write_data(tar, content, strlen(content)), strlen(content));
    archive_entry_free(entry);
}

static size_t layer_write(char *buffer, const char *entries, int filter) {
    struct archive *tar = must(archive_write_new());
    _cleanup_free_ char *copy = xstrdup(entries);
    size_t size;

    ck_assert_int_eq(archive_write_set_format_pax_restricted(tar), ARCHIVE_OK);
    ck_assert_int_eq(archive_write_add_filter(tar, filter), ARCHIVE_OK);
    ck_assert_int_eq(archive_write_set_bytes_in_last_block(tar, 1), ARCHIVE_OK);
    ck_assert_int_eq(archive_write_open_memory(tar, buffer, LAYER_SIZE_MAX, &size), ARCHIVE_OK);
    for (char *rest = copy, *entry; !isempty(rest) && (entry = strsep(&rest, ";"));)
        entry_write(tar, entry + strspn(entry, " "));
    ck_assert_int_eq(archive_write_free(tar), ARCHIVE_OK);
    return size;
}

char *scratch_layer_new(const char *entries, size_t *ret_size) {
    char *buffer = xcalloc(LAYER_SIZE_MAX, 1);

    *ret_size = layer_write(buffer, entries, ARCHIVE_FILTER_GZIP);
    return buffer;
}

void scratch_add_layer(Manifest *manifest, const char *entries, int filter) {
    _cleanup_free_ char *buffer = xcalloc(LAYER_SIZE_MAX, 1);
    Descriptor *layer = LIST_ADD(&manifest->layers);
    Error err;

    layer->diff_id = xstrdup(hash_of(buffer, layer_write(buffer, entries, ARCHIVE_FILTER_NONE)).text);
    layer->size = (int64_t) layer_write(buffer, entries, filter);
    layer->digest = xstrdup(hash_of(buffer, (size_t) layer->size).text);

    _cleanup_free_ char *path = xasprintf("%s/%s", test_path("store/blobs"), image_digest_hex(layer->digest));
    assert_ok(file_replace(path, buffer, (size_t) layer->size, 0600, &err));
}

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "agent/image/artifact.h"
#include "agent/image/assembly.h"
#include "agent/image/fault.h"
#include "agent/image/hash.h"
#include "agent/image/layout.h"
#include "agent/image/store.h"
#include "common/api/reference.h"
#include "common/util/file.h"

#define LAYOUT_VERSION "1.0.0"
#define ANNOTATION_NAME "org.opencontainers.image.ref.name"

typedef struct Layout {
    const char *folder;
    const char *store;
    size_t n_listed;
    StringList seen; /* Digests, alone and with the architecture for which an index lists them. */
    LayoutEntryList entries;
} Layout;

void layout_entry_list_done(LayoutEntryList *entries) {
    LIST_FOREACH(entry, *entries) {
        free(entry->name);
        free(entry->detail);
    }
    free(entries->items);
    *entries = (LayoutEntryList){};
}

static void layout_done(Layout *layout) {
    string_list_done(&layout->seen);
    layout_entry_list_done(&layout->entries);
}

/* Links are followed, since some build tools make blobs links into their cache. */
static int member_open(const Layout *layout, const char *name, int64_t *ret_size, Error *err) {
    _cleanup_free_ char *path = xasprintf("%s/%s", layout->folder, name);
    struct stat status;

    if (stat(path, &status) < 0)
        return errno == ENOENT ? error_set(err, IMAGE_INVALID, "%s is missing", name)
                               : error_errno(err, "opening %s", name);

    /* This is checked first, because just opening a FIFO or a device could block or have effects. */
    if (!S_ISREG(status.st_mode))
        return error_set(err, IMAGE_INVALID, "%s is not a regular file", name);

    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "opening %s", name);

    *ret_size = status.st_size;
    return fd;
}

static int member_parse(const Layout *layout, const char *name, json_t **ret, Error *err) {
    _cleanup_free_ char *text = NULL;
    int64_t stated;
    size_t size;

    _cleanup_close_ int fd = member_open(layout, name, &stated, err);
    if (fd < 0)
        return fd;

    int r = fd_read_all(fd, name, MANIFEST_SIZE_MAX, &text, &size, err);
    if (r < 0)
        return r;
    return json_parse(text, size, ret, err) < 0 ? error_prefix(err, IMAGE_INVALID, "%s", name) : 0;
}

/* This is the only place where a digest becomes a path in the layout. */
static int blob_open(const Layout *layout, const char *digest, int64_t stated, Error *err) {
    const char *hex = image_digest_hex(digest);
    int64_t size = 0;

    if (!hex)
        return error_set(err, IMAGE_INVALID, "\"%.200s\" is not a SHA-256 digest", strempty(digest));

    _cleanup_free_ char *name = xasprintf("blobs/sha256/%s", hex);
    _cleanup_close_ int fd = member_open(layout, name, &size, err);
    if (fd < 0)
        return fd;
    if (size != stated)
        return error_set(err, IMAGE_INVALID, "%s has %" PRId64 " bytes, but is listed with %" PRId64, name,
                         size, stated);
    return TAKE_FD(fd);
}

static int blob_verify(const char *digest, HashText found, Error *err) {
    if (streq(digest, found.text))
        return 0;
    return error_set(err, IMAGE_INVALID, "blobs/sha256/%s has the wrong digest, %s", image_digest_hex(digest),
                     found.text);
}

/* The copy is what gets unpacked, so a build that rewrites the layout meanwhile cannot change the result. */
static int blob_copy(void *layout, const Descriptor *blob, int copy, Error *err) {
    _cleanup_hash_ Hash *hash = hash_new();
    char block[64 * 1024];

    _cleanup_close_ int fd = blob_open(layout, blob->digest, blob->size, err);
    if (fd < 0)
        return fd;
    if (ftruncate(copy, 0) < 0)
        return error_errno(err, "emptying its copy");

    int r = fd_check_room(copy, (uint64_t) blob->size, err);
    if (r < 0)
        return r;

    for (int64_t left = blob->size; left > 0;) {
        ssize_t n = read(fd, block, MIN(sizeof(block), (size_t) left));
        if (n < 0)
            return error_errno(err, "reading it");
        if (n == 0)
            break;

        r = fd_write_all(copy, block, (size_t) n);
        if (r < 0)
            return error_from(err, r, "copying it");
        hash_add(hash, block, (size_t) n);
        left -= n;
    }
    return blob_verify(blob->digest, hash_text(hash), err);
}

static int document_read(const Layout *layout, const json_t *listing, json_t **ret, Error *err) {
    const char *digest = json_string_at(listing, "digest");
    const json_t *stated = json_at(listing, "size");
    _cleanup_free_ char *text = NULL;
    size_t size;

    if (!json_is_integer(stated))
        return error_set(err, IMAGE_INVALID, "the index lists it with no size");

    _cleanup_close_ int fd = blob_open(layout, digest, json_integer_value(stated), err);
    if (fd < 0)
        return fd;

    int r = fd_read_all(fd, "the manifest", MANIFEST_SIZE_MAX, &text, &size, err);
    if (r >= 0)
        r = blob_verify(digest, hash_of(text, size), err);
    if (r < 0)
        return r;
    return json_parse(text, size, ret, err) < 0 ? error_prefix(err, IMAGE_INVALID, "the manifest") : 0;
}

static bool type_is_of_manifest(const char *type) {
    _cleanup_free_ char *item = xasprintf(" %s,", type);

    return strstr(" " MANIFEST_MEDIA_TYPES ",", item);
}

/* What an index's entry says that it is, if that is no package. Its blob need not be in the layout then. */
static char *listing_describe_other(const json_t *listing) {
    const char *type = json_string_at(listing, "mediaType"), *os = json_string_at(listing, "platform.os");

    if (type && !type_is_of_manifest(type))
        return xasprintf("has the type %.200s", type);
    if (streq(os, "unknown"))
        return xstrdup("is an attestation");
    return platform_is_linux(json_at(listing, "platform")) ? NULL : xasprintf("is for %.200s", os);
}

/* The same for a manifest. Signatures and attestations pass for images, but their layers are no archives. */
static char *document_describe_other(const json_t *document) {
    const char *artifact = json_string_at(document, "artifactType");
    const char *config = json_string_at(document, "config.mediaType"), *type = NULL;
    const json_t *layer;
    size_t i;

    if (manifest_is_index(document) || document_is_artifact(document))
        return NULL;
    if (config && !streq(config, "application/vnd.oci.image.config.v1+json") &&
        !streq(config, "application/vnd.docker.container.image.v1+json"))
        return xasprintf("is an artifact of the type %.200s", artifact ?: config);

    json_array_foreach(json_at(document, "layers"), i, layer) {
        type = json_string_at(layer, "mediaType");
        if (!type || strstr(type, ".tar"))
            return NULL;
    }
    return type ? xasprintf("has layers of the type %.200s", type) : NULL;
}

static const char *listing_tag(const json_t *listing) {
    const char *tag = json_string_value(json_object_get(json_at(listing, "annotations"), ANNOTATION_NAME));

    return isempty(tag) ? NULL : tag;
}

static char *listing_name(const json_t *listing, const char *tag) {
    const char *architecture = json_string_at(listing, "platform.architecture");
    const char *variant = json_string_at(listing, "platform.variant");
    char *name = xasprintf("%.200s", tag ?: json_string_at(listing, "digest") ?: "an entry with no digest");

    if (architecture)
        string_append(&name, " (%.50s%s%.50s)", architecture, variant ? "/" : "", strempty(variant));
    return name;
}

/* A node refuses an image that an index lists for another architecture than its own. So an image that is
 * listed for two is looked at twice. */
static bool listing_is_new(Layout *layout, const json_t *listing, unsigned depth) {
    const char *digest = strempty(json_string_at(listing, "digest"));
    _cleanup_free_ char *nested =
        xasprintf("%s %s", digest, strempty(platform_architecture(json_at(listing, "platform"))));

    if (string_list_contains(&layout->seen, depth > 0 ? nested : digest))
        return false;

    string_list_add_unique(&layout->seen, digest);
    if (depth > 0)
        string_list_add(&layout->seen, nested);
    return true;
}

/* Fills the entry, or for an index *ret_index. */
static int listing_unpack(Layout *layout, const json_t *listing, unsigned depth, LayoutEntry *entry,
                          json_t **ret_index, Error *err) {
    _cleanup_(assembly_done) Assembly assembly = {
        .store = layout->store,
        .architecture = platform_architecture(json_at(listing, "platform")),
        .fill = blob_copy,
        .source = layout,
    };
    const char *digest = json_string_at(listing, "digest");
    _cleanup_json_ json_t *document = NULL;

    entry->outcome = LAYOUT_SKIPPED;
    entry->detail = listing_describe_other(listing);
    if (entry->detail)
        return 0;

    int r = document_read(layout, listing, &document, err);
    if (r < 0)
        return r;

    entry->detail = document_describe_other(document);
    if (entry->detail)
        return 0;

    r = assembly_take_document(&assembly, document, depth, err);
    if (r == 0 && json_array_size(json_at(document, "manifests")) == 0)
        return error_set(err, IMAGE_INVALID, "the index is empty");
    if (r == 0)
        *ret_index = TAKE_PTR(document);
    if (r <= 0)
        return r;

    r = assembly_finish(&assembly, digest, err);
    if (r < 0)
        return r;

    *entry = (LayoutEntry){ LAYOUT_UNPACKED, .detail = store_tree_path(layout->store, digest) };
    return 0;
}

static int index_walk(Layout *layout, const json_t *index, const char *tag, unsigned depth, Error *err);

static int listing_visit(Layout *layout, const json_t *listing, const char *tag, unsigned depth, Error *err) {
    _cleanup_json_ json_t *index = NULL;
    LayoutEntry entry = {};
    Error fault;

    if (!listing_is_new(layout, listing, depth))
        return 0;

    if (listing_unpack(layout, listing, depth, &entry, &index, &fault) < 0)
        entry = (LayoutEntry){ LAYOUT_FAILED, .detail = xstrdup(fault.message) };
    if (index)
        return index_walk(layout, index, tag, depth + 1, err);

    entry.name = listing_name(listing, tag);
    *LIST_ADD(&layout->entries) = entry;
    return 0;
}

static int index_walk(Layout *layout, const json_t *index, const char *tag, unsigned depth, Error *err) {
    const json_t *listings = json_at(index, "manifests"), *listing;
    size_t i;

    layout->n_listed += json_array_size(listings);
    if (layout->n_listed > LAYOUT_ENTRIES_MAX)
        return error_set(err, IMAGE_INVALID, "the indexes have more entries than the limit of %d",
                         LAYOUT_ENTRIES_MAX);

    /* Entries with a tag come first, because oras lists the members of an index again beside it. */
    for (int tagged = 1; tagged >= 0; tagged--)
        json_array_foreach(listings, i, listing) {
            if (tagged != !!listing_tag(listing))
                continue;

            int r = listing_visit(layout, listing, tag ?: listing_tag(listing), depth, err);
            if (r < 0)
                return r;
        }
    return 0;
}

int layout_unpack(const char *folder, const char *store, LayoutEntryList *ret, Error *err) {
    _cleanup_(layout_done) Layout layout = { folder, store };
    _cleanup_json_ json_t *marker = NULL, *index = NULL;

    int r = member_parse(&layout, "oci-layout", &marker, err);
    if (r < 0)
        return r;
    if (!streq(json_string_at(marker, "imageLayoutVersion"), LAYOUT_VERSION))
        return error_set(err, IMAGE_INVALID, "oci-layout: imageLayoutVersion must be \"" LAYOUT_VERSION "\"");

    r = member_parse(&layout, "index.json", &index, err);
    if (r < 0)
        return r;

    _cleanup_close_ int lock = store_enter(store, err);
    if (lock < 0)
        return lock;

    /* index.json stands for a repository's tags, so it does not count towards the depth of indexes. */
    r = index_walk(&layout, index, NULL, 0, err);
    if (r < 0)
        return r;

    *ret = TAKE_STRUCT(layout.entries);
    return 0;
}

#include <inttypes.h>

#include "agent/image/fault.h"
#include "agent/image/fetch.h"
#include "agent/image/registry.h"
#include "common/util/file.h"

typedef struct Peer {
    Registry registry;
    char *outage; /* Why it is not asked again in this pull. */
} Peer;

typedef struct Document {
    const char *name; /* A tag or a digest. */
    HashText digest;
    json_t *json;
} Document;

struct Fetcher {
    SourceList sources;
    LIST(Peer) peers;
    Document tagged; /* Holds JSON if finding the digest took a GET. */
};

int fetcher_new(const Reference *reference, const RuntimeConfig *runtime, const char *docker_config,
                Fetcher **ret, Error *err) {
    _cleanup_(fetcher_freep) Fetcher *fetcher = NEW(Fetcher);

    int r = sources_find(runtime, reference, &fetcher->sources, err);
    if (r < 0)
        return r;

    LIST_FOREACH(source, fetcher->sources)
        LIST_ADD(&fetcher->peers)->registry = (Registry){ source, runtime, docker_config };
    *ret = TAKE_PTR(fetcher);
    return 0;
}

Fetcher *fetcher_free(Fetcher *fetcher) {
    if (!fetcher)
        return NULL;

    LIST_FOREACH(peer, fetcher->peers) {
        registry_done(&peer->registry);
        free(peer->outage);
    }
    free(fetcher->peers.items);
    json_decref(fetcher->tagged.json);
    source_list_done(&fetcher->sources);
    free(fetcher);
    return NULL;
}

usec_t fetcher_retry_after(const Fetcher *fetcher) {
    usec_t longest = 0;

    LIST_FOREACH(peer, fetcher->peers)
        longest = MAX(longest, peer->registry.retry_after);
    return longest;
}

typedef int Attempt(Registry *registry, void *userdata, Error *err);

/* Tries each source in turn. If all fail, the error is transient if any of theirs is, and otherwise the last
 * one's. */
static int fetcher_try(Fetcher *fetcher, bool resolving, Attempt *attempt, void *userdata, Error *err) {
    _cleanup_free_ char *failures = NULL;
    bool transient = false;
    int r = IMAGE_REFUSED;

    LIST_FOREACH(peer, fetcher->peers) {
        Error failure;

        if (resolving ? peer->registry.source->no_resolve : peer->registry.source->no_pull)
            continue;

        r = peer->outage ? error_set(&failure, -EAGAIN, "%s", peer->outage)
                         : attempt(&peer->registry, userdata, &failure);
        if (r >= 0)
            return 0;
        if (r == -ENOSPC || r == -EDQUOT)
            return error_set(err, r, "%s", failure.message);

        if (r != IMAGE_INVALID && r != IMAGE_REFUSED) {
            string_set(&peer->outage, failure.message);
            transient = true;
        }
        string_append(&failures, "%s%s", failures ? "; " : "", failure.message);
    }

    if (!failures)
        return error_set(err, r, "hosts.toml gives no host the capability \"%s\"",
                         resolving ? "resolve" : "pull");
    return error_set(err, transient ? -EAGAIN : r, "%s", failures);
}

static int document_get(Registry *registry, void *userdata, Error *err) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};
    Document *document = userdata;
    const TransferRequest request = { .accept = MANIFEST_MEDIA_TYPES };

    int r = registry_get(registry, "manifests", document->name, &request, &reply, err);
    if (r < 0)
        return r;

    /* A login page or a proxy's notice says nothing about the image. */
    _cleanup_json_ json_t *json = NULL;
    if (json_parse(reply.body, reply.size, &json, NULL) < 0 && !reply.digest)
        return error_set(err, -EPROTO, "%s sent something other than a manifest", reply.host);

    /* This comes first, since the digest of that schema is not that of its text. */
    if (json_integer_value(json_at(json, "schemaVersion")) == 1)
        return error_set(err, IMAGE_INVALID, "the manifest has Docker's obsolete schema 1; push it again");

    const char *expected = image_digest_hex(document->name) ? document->name : reply.digest;
    document->digest = hash_of(reply.body, reply.size);
    if (image_digest_hex(expected) && !streq(expected, document->digest.text))
        return error_set(err, IMAGE_INVALID, "%s sent a manifest with the wrong digest: %s instead of %s",
                         reply.host, document->digest.text, expected);
    if (!json_is_object(json))
        return error_set(err, IMAGE_INVALID, "the manifest from %s is not a JSON object", reply.host);

    document->json = TAKE_PTR(json);
    return 0;
}

/* Registries count a GET against their rate limits, but not a HEAD. */
static int tag_resolve(Registry *registry, void *userdata, Error *err) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};
    Document *document = userdata;
    const TransferRequest request = { .accept = MANIFEST_MEDIA_TYPES, .head = true };

    int r = registry_get(registry, "manifests", document->name, &request, &reply, err);
    if (r >= 0 && image_digest_hex(reply.digest)) {
        (void) snprintf(document->digest.text, sizeof(document->digest.text), "%s", reply.digest);
        return 0;
    }

    /* Some registries give no digest or do not implement HEAD, and only the reply to a GET explains a
     * refusal. */
    if (r >= 0 || r == IMAGE_REFUSED)
        return document_get(registry, document, err);
    return reply.status == 501 ? document_get(registry, document, err) : r;
}

int fetch_tag(Fetcher *fetcher, const char *tag, HashText *ret, Error *err) {
    Document document = { .name = tag };

    int r = fetcher_try(fetcher, true, tag_resolve, &document, err);
    if (r < 0)
        return r;

    json_decref(fetcher->tagged.json);
    fetcher->tagged = document;
    *ret = document.digest;
    return 0;
}

int fetch_document(Fetcher *fetcher, const char *digest, json_t **ret, Error *err) {
    Document document = { .name = digest };

    if (fetcher->tagged.json && streq(fetcher->tagged.digest.text, digest)) {
        *ret = json_incref(fetcher->tagged.json);
        return 0;
    }

    int r = fetcher_try(fetcher, false, document_get, &document, err);
    if (r < 0)
        return r;

    *ret = document.json;
    return 0;
}

typedef struct SmallBlob {
    const char *digest;
    TransferReply *reply;
} SmallBlob;

static int small_blob_get(Registry *registry, void *userdata, Error *err) {
    const SmallBlob *blob = userdata;
    const TransferRequest request = {};

    int r = registry_get(registry, "blobs", blob->digest, &request, blob->reply, err);
    if (r < 0)
        return r;
    if (!streq(hash_of(blob->reply->body, blob->reply->size).text, blob->digest))
        return error_set(err, IMAGE_INVALID, "%s sent other bytes than those of %s", blob->reply->host,
                         blob->digest);
    return 0;
}

int fetch_small_blob(Fetcher *fetcher, const char *digest, char **ret, size_t *ret_size, Error *err) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};

    int r = fetcher_try(fetcher, false, small_blob_get, &(SmallBlob){ digest, &reply }, err);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(reply.body);
    *ret_size = reply.size;
    return 0;
}

size_t fetcher_count_sources(const Fetcher *fetcher) {
    return fetcher->peers.n;
}

int fetch_attachment(Fetcher *fetcher, size_t source, const char *kind, const char *name, json_t **ret,
                     Error *err) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};
    const TransferRequest request = { .accept = MANIFEST_MEDIA_TYPES };
    Peer *peer = &fetcher->peers.items[source];
    Error failure;

    *ret = NULL;
    if (peer->registry.source->no_pull)
        return 0;
    if (peer->outage)
        return error_set(err, -EAGAIN, "%s", peer->outage);

    int r = registry_get(&peer->registry, kind, name, &request, &reply, &failure);
    if (r < 0 && peer->registry.absent)
        return 0;

    /* A source that answers is not down, even if it fails on a path that it does not know. */
    if (r < 0 && r != IMAGE_REFUSED && reply.status == 0)
        string_set(&peer->outage, failure.message);
    if (r < 0)
        return error_set(err, r, "%s", failure.message);

    if (json_parse(reply.body, reply.size, ret, NULL) < 0)
        return error_set(err, IMAGE_REFUSED, "%s sent something other than JSON for %s/%s", reply.host, kind,
                         name);
    return 0;
}

typedef struct Download {
    const Descriptor *blob;
    int fd;
    int64_t size; /* What the file holds, all of which is in the hash. */
    Hash *hash;
} Download;

static int download_discard(Download *download, Error *err) {
    hash_reset(download->hash);
    download->size = 0;
    return ftruncate(download->fd, 0) < 0 ? error_errno(err, "emptying its file") : 0;
}

static int download_on_data(const void *data, size_t size, int64_t offset, void *userdata, Error *err) {
    Download *download = userdata;

    /* The server has ignored the range, and starts over. */
    int r = offset < download->size ? download_discard(download, err) : 0;
    if (r < 0)
        return r;
    if ((int64_t) size > download->blob->size - download->size)
        return error_set(err, IMAGE_INVALID,
                         "it is longer than the %" PRId64 " bytes that the manifest states",
                         download->blob->size);

    r = fd_write_all(download->fd, data, size);
    if (r < 0) {
        (void) download_discard(download, NULL);
        return error_from(err, r, "storing it");
    }

    hash_add(download->hash, data, size);
    download->size += (int64_t) size;
    return 0;
}

static int download_rest(Download *download, Registry *registry, Error *err) {
    _cleanup_(transfer_reply_done) TransferReply reply = {};
    const Descriptor *blob = download->blob;
    const TransferRequest request = {
        .offset = download->size,
        .sink = download_on_data,
        .userdata = download,
    };

    int r = registry_get(registry, "blobs", blob->digest, &request, &reply, err);
    if (r < 0)
        return reply.status == 416 ? IMAGE_INVALID : r;

    HashText found = hash_text(download->hash);
    if (!streq(found.text, blob->digest))
        return error_set(err, IMAGE_INVALID, "%s sent %" PRId64 " bytes with the wrong digest, %s",
                         reply.host, download->size, found.text);
    return 0;
}

static int download_attempt(Registry *registry, void *userdata, Error *err) {
    Download *download = userdata;

    for (;;) {
        bool resumed = download->size > 0;

        int r = download_rest(download, registry, err);
        if (r != IMAGE_INVALID)
            return r;

        /* The part that was there may be what is wrong, so the blob is invalid only if a full download is. */
        r = download_discard(download, err);
        if (r < 0)
            return r;
        if (!resumed)
            return IMAGE_INVALID;
    }
}

static int download_complete(Download *download, Fetcher *fetcher, Error *err) {
    int r =
        download->size < 0 || download->size >= download->blob->size ? download_discard(download, err) : 0;

    if (r >= 0)
        r = fd_check_room(download->fd, (uint64_t) (download->blob->size - download->size), err);
    return r < 0 ? r : fetcher_try(fetcher, false, download_attempt, download, err);
}

int fetch_blob(Fetcher *fetcher, const Descriptor *blob, int fd, Error *err) {
    _cleanup_hash_ Hash *hash = hash_new();
    Download download = { .blob = blob, .fd = fd, .size = hash_add_file(hash, fd), .hash = hash };

    /* A file with the right digest is never written to, whatever size this manifest states: another pull may
     * be reading
     * it. */
    int r = streq(hash_text(hash).text, blob->digest) ? 0 : download_complete(&download, fetcher, err);
    if (r >= 0 && download.size != blob->size)
        return error_set(err, IMAGE_INVALID, "it has %" PRId64 " bytes, but the manifest states %" PRId64,
                         download.size, blob->size);
    return r;
}

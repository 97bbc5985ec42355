#include "agent/image/signature-search.h"
#include "agent/image/fault.h"

typedef struct Search {
    Fetcher *fetcher;
    Verification *verification;
    StringList referrers; /* Those that have been read. */
    unsigned room;        /* How many more signatures to read from the present source. */

    /* Anyone who can push can attach anything, so what cannot be read does not end the search. */
    char *trouble;
    bool transient;
} Search;

static void search_done(Search *search) {
    string_list_done(&search->referrers);
    free(search->trouble);
}

static bool search_is_over(const Search *search) {
    return verification_check(search->verification, NULL) >= 0;
}

/* Keeps the first failure, or the first transient one. */
static void search_note(Search *search, int code, const Error *failure) {
    bool transient = code != IMAGE_INVALID && code != IMAGE_REFUSED;

    if (!search->trouble || (transient && !search->transient))
        string_set(&search->trouble, failure->message);
    search->transient |= transient;
}

static int search_read_layer(Search *search, const json_t *layer, Error *err) {
    _cleanup_(signature_done) Signature signature = {};
    _cleanup_free_ char *digest = NULL, *blob = NULL;
    size_t size;

    if (search->room == 0)
        return error_set(err, IMAGE_INVALID, "there are more signatures than the limit of %d",
                         SIGNATURES_MAX);
    search->room--;

    int r = signature_layer_locate(layer, &digest, err);
    if (r >= 0)
        r = fetch_small_blob(search->fetcher, digest, &blob, &size, err);
    if (r >= 0)
        r = signature_parse(layer, blob, size, &signature, err);
    if (r >= 0)
        verification_add(search->verification, &signature);
    return r;
}

static void search_read_manifest(Search *search, const json_t *manifest) {
    const json_t *layers = json_at(manifest, "layers");

    /* The newest signature is the last. */
    for (size_t i = json_array_size(layers); i-- > 0 && !search_is_over(search);) {
        const json_t *layer = json_array_get(layers, i);
        LayerKind kind = signature_layer_kind(manifest, layer);
        Error failure;

        if (kind == LAYER_ATTESTATION)
            verification_add_attestation(search->verification);
        if (kind != LAYER_PAYLOAD && kind != LAYER_BUNDLE)
            continue;

        int r = search_read_layer(search, layer, &failure);
        if (r < 0)
            search_note(search, r, &failure);
    }
}

static void search_read_index(Search *search, const json_t *index) {
    _cleanup_(string_list_done) StringList digests = referrers_select(index);
    Error failure;

    LIST_FOREACH(digest, digests) {
        _cleanup_json_ json_t *manifest = NULL;

        if (search_is_over(search) || string_list_contains(&search->referrers, *digest))
            continue;
        string_list_add(&search->referrers, *digest);

        int r = fetch_document(search->fetcher, *digest, &manifest, &failure);
        if (r < 0)
            search_note(search, r, &failure);
        else
            search_read_manifest(search, manifest);
    }

    if (json_array_size(json_at(index, "manifests")) > REFERRERS_MAX) {
        error_write(&failure, "there are more referrers than the limit of %d", REFERRERS_MAX);
        search_note(search, IMAGE_INVALID, &failure);
    }
}

static void search_source(Search *search, size_t source) {
    static const struct {
        const char *kind, *separator, *suffix;
        void (*read)(Search *search, const json_t *document);
    } places[] = {
        { "manifests", "-", ".sig", search_read_manifest },
        { "referrers", ":", "", search_read_index },
        { "manifests", "-", "", search_read_index },        /* For registries with no referrers API. */
        { "manifests", "-", ".att", search_read_manifest }, /* Only explains the refusal. */
    };

    search->room = SIGNATURES_MAX;
    ARRAY_FOREACH(place, places) {
        _cleanup_free_ char *name = xasprintf("sha256%s%s%s", place->separator,
                                              image_digest_hex(search->verification->digest), place->suffix);
        _cleanup_json_ json_t *document = NULL;
        Error failure;

        if (search_is_over(search))
            return;

        int r = fetch_attachment(search->fetcher, source, place->kind, name, &document, &failure);
        if (r < 0)
            search_note(search, r, &failure);
        else if (document)
            place->read(search, document);
    }
}

int signatures_search(Fetcher *fetcher, Verification *verification, Error *err) {
    _cleanup_(search_done) Search search = { .fetcher = fetcher, .verification = verification };
    Error refusal;

    /* A mirror that has the image may lack its signatures, or have only the older ones. */
    for (size_t source = 0; source < fetcher_count_sources(fetcher); source++)
        search_source(&search, source);

    int r = verification_check(verification, &refusal);
    if (r >= 0)
        return 0;
    if (!search.trouble)
        return error_set(err, r, "%s", refusal.message);
    return error_set(err, search.transient ? -EAGAIN : r, "%s, as far as could be read: %s", refusal.message,
                     search.trouble);
}

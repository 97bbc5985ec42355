/* The steps of one pull, from a reference to a tree. */
#include "agent/image/artifact.h"
#include "agent/image/assembly.h"
#include "agent/image/fault.h"
#include "agent/image/fetch.h"
#include "agent/image/pull.h"
#include "agent/image/signature-search.h"
#include "agent/image/store.h"
#include "agent/image/trust.h"
#include "agent/package/config.h"
#include "common/util/file.h"

static int manifest_fetch(Fetcher *fetcher, const char *image_digest, Assembly *assembly, Error *err) {
    _cleanup_free_ char *digest = xstrdup(image_digest);

    for (unsigned depth = 0;; depth++) {
        _cleanup_json_ json_t *document = NULL;
        char *next;

        int r = fetch_document(fetcher, digest, &document, err);
        if (r >= 0)
            r = assembly_take_document(assembly, document, depth, err);
        if (r != 0)
            return r;

        r = index_select(document, image_architecture(), &next, err);
        if (r < 0 && !assembly->architecture)
            r = index_select(document, NULL, &next, err);
        if (r < 0)
            return r;
        string_take(&digest, next);
    }
}

static int blob_fetch(void *fetcher, const Descriptor *blob, int fd, Error *err) {
    return fetch_blob(fetcher, blob, fd, err);
}

static int tree_fetch(Fetcher *fetcher, const PullRequest *request, Verification *verification, Error *err) {
    _cleanup_(assembly_done) Assembly assembly = {
        .store = request->store,
        .architecture = request->any_architecture ? NULL : image_architecture(),
        .fill = blob_fetch,
        .source = fetcher,
    };

    /* The manifest comes first, so that an image that is missing is not called unsigned. */
    int r = manifest_fetch(fetcher, verification->digest, &assembly, err);
    if (r >= 0)
        r = signatures_search(fetcher, verification, err);
    return r < 0 ? r : assembly_finish(&assembly, verification->digest, err);
}

static int tree_use_or_fetch(Fetcher *fetcher, const PullRequest *request, Verification *verification,
                             Error *err) {
    const char *store = request->store, *digest = verification->digest;

    /* Even a full disk does not keep a tree that is there from being used. */
    if (store_use_tree(store, digest))
        return signatures_search(fetcher, verification, err);

    _cleanup_close_ int lock = store_lock_tree(store, digest, err);
    if (lock < 0)
        return lock;
    if (store_use_tree(store, digest)) /* Another pull has made it meanwhile. */
        return signatures_search(fetcher, verification, err);
    return tree_fetch(fetcher, request, verification, err);
}

/* Succeeds only if the store has the tree, and its digest is signed as required. */
static int tree_obtain(Fetcher *fetcher, const PullRequest *request, const RequirementList *requirements,
                       const char *digest, Error *err) {
    _cleanup_(verification_done) Verification verification = verification_start(requirements, digest);
    _cleanup_(signature_list_done) SignatureList stored = store_load_signatures(request->store, digest);

    LIST_FOREACH(signature, stored)
        verification_add(&verification, signature);
    size_t n_stored = verification.accepted.n;

    int r = tree_use_or_fetch(fetcher, request, &verification, err);
    if (r < 0)
        return r;

    /* If they cannot be kept, the next pull fetches them again. */
    if (verification.accepted.n > n_stored)
        (void) store_add_signatures(request->store, digest, &verification.accepted, NULL);
    return 0;
}

static int runtime_load(const PullRequest *request, RuntimeConfig *ret, Error *err) {
    const char *root = streq(request->host_root, "/") ? "" : strempty(request->host_root);
    _cleanup_json_ json_t *last_good = store_load_settings(request->store);

    int r = runtime_config_read(root, last_good, ret, err);
    if (r < 0)
        return r;

    /* A full disk must not keep a tree that is there from being used. The next pull tries again. */
    if (!json_equal(ret->settings, last_good))
        (void) store_save_settings(request->store, ret->settings, NULL);
    return 0;
}

/* Checks the image's name against the host's policy, and finds all the signatures that it needs. */
static int image_judge(const PullRequest *request, const Reference *reference, RuntimeConfig *runtime,
                       RequirementList *requirements, Error *err) {
    _cleanup_(trust_policy_done) TrustPolicy policy = {};

    int r = runtime_load(request, runtime, err);
    if (r >= 0)
        r = trust_policy_read(runtime, request->namespace, &policy, err);
    if (r >= 0)
        r = trust_policy_check(&policy, reference, requirements, err);
    return r < 0 ? r : requirements_add_keys(requirements, &request->keys, err);
}

static int tag_resolve(const PullRequest *request, const char *tag, Fetcher *fetcher, char **ret,
                       char **ret_trouble, Error *err) {
    HashText resolved = {};

    int r = fetch_tag(fetcher, tag, &resolved, err);
    if (r < 0 && (r == IMAGE_INVALID || !request->fallback_digest))
        return r;

    *ret = xstrdup(r < 0 ? request->fallback_digest : resolved.text);
    *ret_trouble = r < 0 ? string_printable(err->message, strlen(err->message)) : NULL;
    return 0;
}

/* Tells a dropped pin from a registry that gives nothing at all, which fails with `refusal`. */
static int pin_explain_refusal(const char *pin, const char *tag, Fetcher *fetcher, int refusal, Error *err) {
    HashText resolved = {};
    Error other;

    if (fetch_tag(fetcher, tag, &resolved, &other) < 0 || streq(resolved.text, pin))
        return refusal;
    return error_set(err, IMAGE_BAD_PIN,
                     "the registry no longer has that digest, and the tag has moved to %s", resolved.text);
}

/* The `package_version` of its config.json, or NULL. */
static char *tree_declared_version(const char *store, const char *digest) {
    _cleanup_free_ char *tree = store_tree_path(store, digest);
    _cleanup_(package_config_done) PackageConfig config = {};
    _cleanup_(findings_done) Findings findings = {};

    package_config_load(tree, &config, &findings);
    return TAKE_PTR(config.version);
}

/* A pin is another node's word. This keeps that node from passing off another version of the package. */
static int pin_check_version(const PullRequest *request, const char *tag, Fetcher *fetcher,
                             const RequirementList *requirements, Error *err) {
    _cleanup_free_ char *declared = tree_declared_version(request->store, request->digest);
    HashText resolved = {};

    if (streq(declared, request->pinned_version))
        return 0;

    int r = fetch_tag(fetcher, tag, &resolved, err);
    if (r >= 0)
        r = tree_obtain(fetcher, request, requirements, resolved.text, err);
    if (r < 0)
        return r;

    _cleanup_free_ char *of_tag = tree_declared_version(request->store, resolved.text);
    if (streq(declared, of_tag))
        return 0;
    return error_set(err, IMAGE_BAD_PIN,
                     "that image declares version %.100s, but the tag stands for %s, which declares %.100s",
                     strempty(declared), resolved.text, strempty(of_tag));
}

static int image_obtain(const PullRequest *request, const Reference *reference, Fetcher *fetcher,
                        const RequirementList *requirements, PullResult *ret, Error *err) {
    _cleanup_json_ json_t *artifact = NULL;
    bool pinned = reference->tag && request->digest;
    _cleanup_free_ char *digest = xstrdup(pinned ? request->digest : reference->digest);
    _cleanup_free_ char *trouble = NULL;

    if (pinned && !image_digest_hex(digest))
        return error_set(err, IMAGE_BAD_PIN, "that is not a SHA-256 digest");

    int r = digest ? 0 : tag_resolve(request, reference->tag, fetcher, &digest, &trouble, err);
    if (r < 0)
        return r;

    _cleanup_close_ int lock = store_enter(request->store, err);
    if (lock < 0)
        return lock;

    r = tree_obtain(fetcher, request, requirements, digest, err);
    if (pinned && r == IMAGE_REFUSED)
        return pin_explain_refusal(digest, reference->tag, fetcher, r, err);
    if (pinned && r >= 0 && request->pinned_version)
        r = pin_check_version(request, reference->tag, fetcher, requirements, err);
    if (r >= 0)
        r = store_load_artifact(request->store, digest, &artifact, err);
    if (r < 0)
        return r;

    *ret = (PullResult){
        .digest = TAKE_PTR(digest),
        .message = TAKE_PTR(trouble),
        .artifact = artifact,
        .uninstall_barred = artifact && !artifact_supports_uninstall(artifact),
    };
    return 0;
}

static PullFault fault_classify(int code, bool allowed) {
    if (code == IMAGE_INVALID)
        return PULL_FAULT_INVALID;
    if (code == IMAGE_BAD_PIN)
        return PULL_FAULT_BAD_PIN;
    if (code == IMAGE_UNSIGNED)
        return PULL_FAULT_UNSIGNED;
    if (!allowed)
        return PULL_FAULT_NO_VERDICT;
    return code == IMAGE_REFUSED ? PULL_FAULT_REFUSED : PULL_FAULT_TRANSIENT;
}

PullResult image_pull(const PullRequest *request) {
    _cleanup_(reference_done) Reference reference = {};
    _cleanup_(runtime_config_done) RuntimeConfig runtime = {};
    _cleanup_(fetcher_freep) Fetcher *fetcher = NULL;
    _cleanup_(requirement_list_done) RequirementList requirements = {};
    PullResult result = {};
    Error err;

    int r = reference_parse(request->reference, &reference, &err);
    if (r >= 0)
        r = image_judge(request, &reference, &runtime, &requirements, &err);

    bool allowed = r >= 0;
    if (r >= 0)
        r = fetcher_new(&reference, &runtime, request->docker_config, &fetcher, &err);
    if (r >= 0)
        r = image_obtain(request, &reference, fetcher, &requirements, &result, &err);
    if (r >= 0)
        return result;

    if (reference.tag && request->digest)
        error_write_prefix(&err, "pulling %.300s, which is pinned to %.100s", request->reference,
                           request->digest);
    else
        error_write_prefix(&err, "pulling %.300s", request->reference);
    return (PullResult){
        .fault = fault_classify(r, allowed),
        .message = string_printable(err.message, strlen(err.message)),
        .retry_after = fetcher ? fetcher_retry_after(fetcher) : 0,
    };
}

/* What comes from the API server, and what says how to reach it. */

#include <sodium.h>

#include "agent/cluster/claims.h"
#include "common/api/assignment.h"
#include "common/api/pod.h"
#include "common/api/policy.h"
#include "common/api/resource.h"
#include "common/api/revision.h"
#include "common/api/sealed-values.h"
#include "common/api/validate.h"
#include "common/kube/answer.h"
#include "common/kube/config.h"
#include "common/kube/splitter.h"
#include "common/plan/calendar.h"
#include "common/util/digest.h"
#include "tests/fuzz/fuzz.h"

/* Returns the objects, and then the envelope or the word "failed". */
static json_t *split(const char *text, size_t size, bool list, size_t piece_max) {
    _cleanup_(splitter_done) Splitter splitter = { .list = list, .size_max = 512 };
    json_t *found = must(json_array()), *object;
    Error err;
    int r = 0;

    for (const char *end = text + size; r >= 0 && text < end;) {
        size_t piece = MIN(piece_max, (size_t) (end - text));

        while ((r = splitter_next(&splitter, &text, &piece, &object, &err)) > 0)
            json_array_append_new(found, object);
    }
    if (r >= 0 && list && (r = splitter_envelope(&splitter, &object, &err)) >= 0)
        json_array_append_new(found, object);
    if (r < 0)
        json_array_append_new(found, json_string("failed"));
    return found;
}

FUZZ(splitter) {
    for (int list = 0; list < 2; list++) {
        _cleanup_json_ json_t *whole = split(text, size, list, SIZE_MAX);
        _cleanup_json_ json_t *in_pieces = split(text, size, list, 1 + size % 7);

        assert(json_equal(whole, in_pieces));
    }
}

/* Sanitizing a key changes nothing beside it. */
FUZZ(answer) {
    _cleanup_free_ char *wrapped = xasprintf("[{\"\\u0000\":0},%s]", text);
    _cleanup_json_ json_t *plain = NULL, *sanitized = NULL, *any = NULL;

    (void) answer_parse(text, size, true, &any, NULL);
    int r = answer_parse(wrapped, strlen(wrapped), false, &sanitized, NULL);

    /* The space keeps a byte order mark from being skipped, and so short a text cannot nest too deep. */
    _cleanup_free_ char *alone = xasprintf(" %s", text);
    if (size < 2 * ANSWER_DEPTH_MAX && json_parse(alone, strlen(alone), &plain, NULL) >= 0)
        assert(r >= 0 && json_equal(plain, json_array_get(sanitized, 1)));
}

FUZZ_JSON(resource) {
    _cleanup_(resource_done) Resource resource = {};
    Error err;

    if (resource_decode(json, streq(json_string_at(json, "kind"), "Skyhook"), &resource, &err) < 0)
        return;
    assert((resource.fault == SPEC_VALID) == (resource.revision_name && !resource.fault_message));
    fuzz_check_value(&metadata_codec, &resource.metadata);
    fuzz_check_value(&resource_status_codec, &resource.status);
    if (resource.fault != SPEC_VALID)
        return;

    /* An agent must take what the coordinator stores, and find the same name for it. */
    _cleanup_json_ json_t *stored = codec_encode(&revision_codec, &resource.revision);
    _cleanup_(revision_done) Revision revision = {};
    assert(codec_decode(&revision_codec, stored, &revision, &err) >= 0);
    assert(revision_validate(&revision, &err) >= 0);
    assert(codec_equal(&revision_codec, &revision, &resource.revision));
}

FUZZ_JSON(policy) {
    _cleanup_(policy_done) Policy policy = {};
    Error err;

    if (policy_decode(json, &policy, &err) >= 0 && !policy.fault)
        fuzz_check_value(&policy_codec, &policy);
}

FUZZ_JSON(maintenance_policy) {
    _cleanup_(maintenance_policy_done) MaintenancePolicy policy = {};
    const usec_t now = 1800000000 * USEC_PER_SEC;

    if (maintenance_policy_decode(json, &policy, NULL) < 0 || policy.fault)
        return;

    fuzz_check_value(&maintenance_spec_codec, &policy.spec);
    Span opening = calendar_next_opening(&policy.spec, calendar_of_node(&policy.spec, &(StringMap){}), now);
    assert(opening.start >= now && opening.end > opening.start);
}

FUZZ_JSON(assignment) {
    _cleanup_(assignment_done) Assignment assignment = {};
    Error err;

    if (codec_decode(&assignment_codec, json, &assignment, &err) >= 0)
        fuzz_check_value(&assignment_codec, &assignment);
}

FUZZ_JSON(node) {
    _cleanup_(node_done) Node node = {};
    Error err;

    if (node_decode(json, &node, &err) >= 0)
        fuzz_check_value(&node_codec, &node);
}

FUZZ_JSON(selector) {
    _cleanup_(selector_done) Selector selector = {};
    _cleanup_(pod_done) Pod pod = {};
    Error err;

    pod_from_json(json_at(json, "pod"), &pod);
    (void) pod_classify(&pod, &(DrainConfig){ .ignore_daemon_sets = true }, "nodewright");
    if (codec_decode(&selector_codec, json_at(json, "selector"), &selector, &err) < 0)
        return;

    fuzz_check_value(&selector_codec, &selector);
    assert(!selector_is_empty(&selector) || selector_matches(&selector, &pod.labels));
    assert(!pod_is_protected(&pod, &selector) || selector_matches(&selector, &pod.labels));
}

FUZZ_JSON(node_state) {
    _cleanup_(node_state_done) NodeState state = {}, again = {};
    _cleanup_free_ char *text = json_canonical(json);
    Error err;

    if (node_state_parse(text, &state, &err) < 0)
        return;

    _cleanup_free_ char *written = node_state_format(&state), *stamp = node_state_stamp(&state);
    assert(node_state_parse(written, &again, &err) >= 0 && codec_equal(&node_state_codec, &state, &again));

    /* What we wrote must never pass for someone's edit. */
    _cleanup_(string_map_done) StringMap digests = node_state_stamp_parse(stamp);
    LIST_FOREACH(package, again)
        assert(package_state_is_stamped(package, &digests));
}

FUZZ(kubeconfig) {
    _cleanup_(kube_config_done) KubeConfig config = {}, chosen = {};
    Error err;

    fuzz_put_file("kubeconfig", text, size);
    if (kube_config_from_file(FUZZ_ROOT "/kubeconfig", NULL, &config, &err) >= 0)
        assert(!isempty(config.server) && !config.exec && !config.unverified);
    if (kube_config_choose(&(KubeChoice){ .path = FUZZ_ROOT "/kubeconfig" }, &chosen, &err) < 0)
        return;
    LIST_FOREACH(header, chosen.headers)
        assert(!strpbrk(*header, "\r\n"));
}

/* The input is tried as a token, and as the claims in one. */
FUZZ(claims) {
    _cleanup_free_ char *encoded = base64_encode(text, size);
    _cleanup_free_ char *token = xasprintf("e30.%.*s.", (int) strcspn(encoded, "="), encoded);
    const char *const tokens[] = { text, token };
    usec_t delay;
    Error err;

    ARRAY_FOREACH(each, tokens)
        if (claims_renewal_delay(*each, "nodewright", "node-1", 1500 * USEC_PER_SEC, &delay, &err) >= 0)
            assert(delay <= USEC_INFINITY / 2);
}

/* What decoding skips is reported, and what was encoded has nothing of the kind. */
FUZZ_JSON(unknown_fields) {
    _cleanup_free_ char *unknown = codec_find_unknown(&revision_codec, json);
    _cleanup_(revision_done) Revision revision = {};

    if (codec_decode(&revision_codec, json, &revision, NULL) < 0)
        return;

    _cleanup_json_ json_t *written = codec_encode(&revision_codec, &revision);
    assert(!codec_find_unknown(&revision_codec, written));
    json_object_set_new(written, "fromTheFuture", json_true());

    _cleanup_free_ char *added = codec_find_unknown(&revision_codec, written);
    assert(streq(added, "fromTheFuture"));
    assert(unknown || !json_is_true(json_at(json, "fromTheFuture")));
}

/* The text is tried as a box, and as what is in one: anyone can seal to a public key. */
FUZZ(sealed_values) {
    static const unsigned char seed[crypto_box_SEEDBYTES] = { 1 };
    unsigned char public_key[crypto_box_PUBLICKEYBYTES], secret_key[crypto_box_SECRETKEYBYTES];
    _cleanup_free_ unsigned char *box = xcalloc(size + crypto_box_SEALBYTES, 1);
    _cleanup_(grant_values_done) GrantValues values = {};
    Error err;

    assert(sodium_init() >= 0 && crypto_box_seed_keypair(public_key, secret_key, seed) == 0);
    assert(crypto_box_seal(box, (const unsigned char *) text, size, public_key) == 0);

    _cleanup_(key_pair_done) KeyPair pair = { base64_encode(public_key, sizeof(public_key)),
                                              base64_encode(secret_key, sizeof(secret_key)) };
    _cleanup_free_ char *sealed = base64_encode(box, size + crypto_box_SEALBYTES);

    assert(grant_values_unseal(text, &pair, &values, &err) < 0);
    if (grant_values_unseal(sealed, &pair, &values, &err) >= 0)
        fuzz_check_value(&grant_values_codec, &values);
}

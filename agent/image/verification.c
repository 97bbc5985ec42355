#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

#include "agent/image/fault.h"
#include "agent/image/hash.h"
#include "agent/image/verification.h"
#include "common/util/buffer.h"
#include "common/util/digest.h"

#define PAYLOAD_TYPE "cosign container image signature"
#define STATEMENT_TYPE "application/vnd.in-toto+json"

/* A signature, decoded. */
typedef struct Claim {
    const Signature *signature;
    Buffer message; /* The bytes that were signed. */
    char *value;
    size_t value_size;
    json_t *payload; /* NULL if it is not JSON. */
} Claim;

static void claim_done(Claim *claim) {
    free(claim->message.data);
    free(claim->value);
    json_decref(claim->payload);
}

/* What is not base64 is left empty, and so does not verify. */
static Claim claim_decode(const Signature *signature) {
    const char *type = signature->payload_type;
    Claim claim = { .signature = signature };
    _cleanup_free_ char *payload = NULL;
    size_t size = 0;

    (void) base64_decode(signature->payload, &payload, &size);
    (void) base64_decode(signature->value, &claim.value, &claim.value_size);
    claim.payload = json_loadb(strempty(payload), size, JSON_REJECT_DUPLICATES, NULL);

    _cleanup_free_ char *header =
        type ? xasprintf("DSSEv1 %zu %s %zu ", strlen(type), type, size) : xstrdup("");
    buffer_append(&claim.message, header, strlen(header));
    buffer_append(&claim.message, strempty(payload), size);
    return claim;
}

static bool claim_verifies_with(const Claim *claim, EVP_PKEY *key, const EVP_MD *hash) {
    _cleanup_hash_ EVP_MD_CTX *context = must(EVP_MD_CTX_new());

    bool verifies =
        EVP_DigestVerifyInit(context, NULL, hash, NULL, key) == 1 &&
        EVP_DigestVerify(context, (const unsigned char *) strempty(claim->value), claim->value_size,
                         (const unsigned char *) claim->message.data, claim->message.size) == 1;
    ERR_clear_error();
    return verifies;
}

static bool claim_verifies(const Claim *claim, EVP_PKEY *key) {
    if (claim_verifies_with(claim, key, EVP_sha256()))
        return true;

    /* With the larger curves, some versions of cosign take the hash of the curve's size. */
    if (EVP_PKEY_base_id(key) != EVP_PKEY_EC || EVP_PKEY_bits(key) <= 256)
        return false;
    return claim_verifies_with(claim, key, EVP_PKEY_bits(key) > 384 ? EVP_sha512() : EVP_sha384());
}

static bool key_has_hint(EVP_PKEY *key, const char *hint) {
    unsigned char *encoded = NULL, sum[SHA256_DIGEST_LENGTH];

    int size = i2d_PUBKEY(key, &encoded);
    (void) must(SHA256(must(encoded), (size_t) size, sum));
    OPENSSL_free(encoded);

    _cleanup_free_ char *own = base64_encode(sum, sizeof(sum));
    return streq(own, hint);
}

static Verdict claim_judge_signer(const Claim *claim, const Requirement *requirement) {
    const Signature *signature = claim->signature;

    LIST_FOREACH(key, requirement->keys)
        if (claim_verifies(claim, *key))
            return VERDICT_MET;

    if (signature->certified)
        return VERDICT_KEYLESS;
    if (isempty(signature->key_hint))
        return VERDICT_UNVERIFIED;
    LIST_FOREACH(key, requirement->keys)
        if (key_has_hint(*key, signature->key_hint))
            return VERDICT_CHANGED;
    return VERDICT_OTHER_KEY;
}

static Verdict payload_judge(const json_t *payload, const Requirement *requirement, const char *digest,
                             char **detail) {
    const json_t *critical = json_at(payload, "critical");
    const char *signed_digest = json_string_at(critical, "image.docker-manifest-digest");
    const char *name = json_string_at(critical, "identity.docker-reference");

    /* A reader must understand all that is critical. */
    if (!streq(json_string_at(critical, "type"), PAYLOAD_TYPE) || json_object_size(critical) != 3)
        return VERDICT_NOT_OF_IMAGE;
    if (!signed_digest || !name)
        return VERDICT_NOT_OF_IMAGE;

    if (!streq(signed_digest, digest)) {
        *detail = xstrdup(signed_digest);
        return VERDICT_OTHER_DIGEST;
    }

    *detail = xstrdup(name);
    return requirement_accepts_name(requirement, name) ? VERDICT_MET : VERDICT_OTHER_NAME;
}

static Verdict statement_judge(const json_t *statement, const Requirement *requirement, const char *digest,
                               char **detail) {
    const json_t *subject;
    size_t i;

    if (!streq(json_string_at(statement, "predicateType"), SIGNATURE_PREDICATE_TYPE))
        return VERDICT_NOT_OF_IMAGE;

    json_array_foreach(json_at(statement, "subject"), i, subject) {
        string_take(detail, xasprintf("sha256:%s", strempty(json_string_at(subject, "digest.sha256"))));
        if (streq(*detail, digest))
            return requirement_accepts_name(requirement, NULL) ? VERDICT_MET : VERDICT_NO_NAME;
    }
    return *detail ? VERDICT_OTHER_DIGEST : VERDICT_NOT_OF_IMAGE;
}

static Verdict claim_judge(const Claim *claim, const Requirement *requirement, const char *digest,
                           char **detail) {
    const char *type = claim->signature->payload_type;
    const char *predicate_type = json_string_at(claim->payload, "predicateType");

    /* Whoever has signed it, an attestation does not approve of the image. It may be a failed scan. */
    if (predicate_type && !streq(predicate_type, SIGNATURE_PREDICATE_TYPE))
        return VERDICT_ATTESTATION;

    Verdict verdict = claim_judge_signer(claim, requirement);
    if (verdict != VERDICT_MET)
        return verdict;
    if (!type)
        return payload_judge(claim->payload, requirement, digest, detail);
    if (!streq(type, STATEMENT_TYPE))
        return VERDICT_NOT_OF_IMAGE;
    return statement_judge(claim->payload, requirement, digest, detail);
}

Verification verification_start(const RequirementList *requirements, const char *digest) {
    Verification verification = { .digest = digest };

    LIST_FOREACH(requirement, *requirements)
        LIST_ADD(&verification.standings)->requirement = requirement;
    return verification;
}

void verification_done(Verification *verification) {
    LIST_FOREACH(standing, verification->standings)
        free(standing->detail);
    free(verification->standings.items);
    signature_list_done(&verification->accepted);
}

void verification_add(Verification *verification, const Signature *signature) {
    _cleanup_(claim_done) Claim claim = claim_decode(signature);
    bool accepted = false;

    LIST_FOREACH(standing, verification->standings) {
        _cleanup_free_ char *detail = NULL;

        if (standing->verdict == VERDICT_MET)
            continue;

        Verdict verdict = claim_judge(&claim, standing->requirement, verification->digest, &detail);
        if (verdict <= standing->verdict)
            continue;

        standing->verdict = verdict;
        string_set(&standing->detail, detail);
        accepted |= verdict == VERDICT_MET;
    }

    if (accepted)
        codec_copy(&signature_codec, LIST_ADD(&verification->accepted), signature);
}

void verification_add_attestation(Verification *verification) {
    LIST_FOREACH(standing, verification->standings)
        standing->verdict = MAX(standing->verdict, (Verdict) VERDICT_ATTESTATION);
}

static char *standing_explain_name(const Standing *standing) {
    const Requirement *requirement = standing->requirement;
    char *text = standing->verdict == VERDICT_NO_NAME
                     ? xstrdup("is signed in a bundle, which names no repository or tag")
                     : xasprintf("is signed under the name %.200s", standing->detail);

    string_append(&text, ", and signedIdentity asks for %.200s%s", requirement->identity,
                  requirement->match == IDENTITY_VERSIONED ? " with a tag or digest" : "");
    if (requirement->match != IDENTITY_REPOSITORY)
        string_append(&text, " (matchRepository asks for no tag)");
    return text;
}

static char *standing_explain(const Standing *standing) {
    static const char *const causes[] = {
        [VERDICT_UNSIGNED] = "is not signed",
        [VERDICT_ATTESTATION] = "has only an attestation, which is not a signature",
        [VERDICT_KEYLESS] = "has a keyless signature, which the agent cannot verify",
        [VERDICT_OTHER_KEY] = "is signed by another key",
        [VERDICT_UNVERIFIED] = "is signed by another key, or the signature's payload was changed",
        [VERDICT_CHANGED] = "has a signature whose payload was changed",
        [VERDICT_NOT_OF_IMAGE] = "has a signature of something other than an image",
    };

    if (standing->verdict < ELEMENTSOF(causes))
        return xstrdup(causes[standing->verdict]);
    if (standing->verdict == VERDICT_OTHER_DIGEST)
        return xasprintf("has a signature for another digest, %.100s", standing->detail);
    return standing_explain_name(standing);
}

int verification_check(const Verification *verification, Error *err) {
    LIST_FOREACH(standing, verification->standings) {
        if (standing->verdict == VERDICT_MET)
            continue;

        _cleanup_free_ char *cause = standing_explain(standing);
        return error_set(err, IMAGE_UNSIGNED, "%s requires a signature, but %s %s",
                         standing->requirement->origin, verification->digest, cause);
    }
    return 0;
}

#include "agent/image/signature.h"
#include "agent/image/fault.h"
#include "common/api/reference.h"
#include "common/util/digest.h"

#define PAYLOAD_MEDIA_TYPE "application/vnd.dev.cosign.simplesigning.v1+json"
#define ENVELOPE_MEDIA_TYPE "application/vnd.dsse.envelope.v1+json"
#define BUNDLE_MEDIA_TYPE_PREFIX "application/vnd.dev.sigstore.bundle"

#define ANNOTATION_SIGNATURE "dev.cosignproject.cosign/signature"
#define ANNOTATION_CERTIFICATE "dev.sigstore.cosign/certificate"
#define ANNOTATION_PREDICATE_TYPE "dev.sigstore.bundle.predicateType"

static const Field signature_fields[] = {
    FIELD(Signature, payload, "payload", codec_string, FIELD_REQUIRED),
    FIELD(Signature, payload_type, "payloadType", codec_string, 0),
    FIELD(Signature, value, "signature", codec_string, FIELD_REQUIRED),
    FIELD(Signature, key_hint, "keyHint", codec_string, 0),
    FIELD(Signature, certified, "certified", codec_bool, 0),
    {},
};
const Codec signature_codec = CODEC_STRUCT(Signature, signature_fields);
const Codec signature_list_codec = CODEC_LIST(signature_codec);

static const char *annotation_get(const json_t *object, const char *key) {
    return json_string_value(json_object_get(json_at(object, "annotations"), key));
}

static bool type_is_bundle(const char *type) {
    return startswith(strempty(type), BUNDLE_MEDIA_TYPE_PREFIX);
}

static bool claims_attestation(const json_t *manifest) {
    const char *type = annotation_get(manifest, ANNOTATION_PREDICATE_TYPE);

    return type && !streq(type, SIGNATURE_PREDICATE_TYPE);
}

LayerKind signature_layer_kind(const json_t *manifest, const json_t *layer) {
    const char *type = json_string_at(layer, "mediaType");

    if (streq(type, PAYLOAD_MEDIA_TYPE))
        return LAYER_PAYLOAD;
    if (streq(type, ENVELOPE_MEDIA_TYPE))
        return LAYER_ATTESTATION;
    if (!type_is_bundle(type))
        return LAYER_OTHER;

    /* An attestation can take megabytes, so one that admits to it is not fetched. */
    return claims_attestation(manifest) ? LAYER_ATTESTATION : LAYER_BUNDLE;
}

int signature_layer_locate(const json_t *layer, char **ret_digest, Error *err) {
    const char *digest = json_string_at(layer, "digest");

    if (!image_digest_hex(digest))
        return error_set(err, IMAGE_INVALID, "a signature's digest is not a SHA-256");
    if ((uint64_t) json_integer_value(json_at(layer, "size")) > SIGNATURE_SIZE_MAX)
        return error_set(err, IMAGE_INVALID, "a signature is over the limit of %zu bytes",
                         SIGNATURE_SIZE_MAX);

    *ret_digest = xstrdup(digest);
    return 0;
}

static int payload_parse(const json_t *layer, const char *blob, size_t size, Signature *ret, Error *err) {
    const char *value = annotation_get(layer, ANNOTATION_SIGNATURE);

    if (isempty(value) || strlen(value) > SIGNATURE_SIZE_MAX - size)
        return error_set(err, IMAGE_INVALID, "a payload's signature is missing, or too long");

    *ret = (Signature){
        .payload = base64_encode(blob, size),
        .value = xstrdup(value),
        .certified = !isempty(annotation_get(layer, ANNOTATION_CERTIFICATE)),
    };
    return 0;
}

static int bundle_parse(const char *blob, size_t size, Signature *ret, Error *err) {
    _cleanup_json_ json_t *bundle = NULL;

    if (json_parse(blob, size, &bundle, err) < 0)
        return error_prefix(err, IMAGE_INVALID, "a bundle is not JSON");

    const json_t *values = json_at(bundle, "dsseEnvelope.signatures");
    const json_t *material = json_at(bundle, "verificationMaterial");
    _cleanup_(signature_done) Signature signature = {
        .payload = xstrdup(json_string_at(bundle, "dsseEnvelope.payload")),
        .payload_type = xstrdup(json_string_at(bundle, "dsseEnvelope.payloadType")),
        .value = xstrdup(json_string_at(json_array_get(values, 0), "sig")),
        .key_hint = xstrdup(json_string_at(material, "publicKey.hint")),
        .certified = json_at(material, "certificate") || json_at(material, "x509CertificateChain"),
    };

    if (!signature.payload || !signature.payload_type)
        return error_set(err, IMAGE_INVALID, "a bundle has no envelope with a payload and its type");
    if (!signature.value || json_array_size(values) != 1)
        return error_set(err, IMAGE_INVALID, "a bundle does not have exactly one signature");

    *ret = TAKE_STRUCT(signature);
    return 0;
}

int signature_parse(const json_t *layer, const char *blob, size_t size, Signature *ret, Error *err) {
    if (size == 0 || size > SIGNATURE_SIZE_MAX)
        return error_set(err, IMAGE_INVALID, "a signature is empty, or over the limit of %zu bytes",
                         SIGNATURE_SIZE_MAX);
    if (type_is_bundle(json_string_at(layer, "mediaType")))
        return bundle_parse(blob, size, ret, err);
    return payload_parse(layer, blob, size, ret, err);
}

/* Lower comes first. Nothing is ruled out, since the fallback tag's index often has the wrong type. */
static int referrer_rank(const json_t *entry) {
    if (claims_attestation(entry))
        return 2;
    return type_is_bundle(json_string_at(entry, "artifactType")) ? 0 : 1;
}

StringList referrers_select(const json_t *index) {
    const json_t *entries = json_at(index, "manifests");
    StringList digests = {};

    /* The newest is usually the last. */
    for (int rank = 0; rank <= 2; rank++)
        for (size_t i = json_array_size(entries); i-- > 0 && digests.n < REFERRERS_MAX;) {
            const json_t *entry = json_array_get(entries, i);
            const char *digest = json_string_at(entry, "digest");

            if (referrer_rank(entry) == rank && image_digest_hex(digest))
                string_list_add_unique(&digests, digest);
        }
    return digests;
}

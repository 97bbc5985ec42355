#include "agent/image/requirement.h"
#include "agent/image/fault.h"
#include "common/util/digest.h"
#include "common/util/file.h"

typedef struct SignedIdentity {
    char *type;
    char *reference;
    char *repository;
    char *prefix;
    char *signed_prefix;
} SignedIdentity;

static const Field signed_identity_fields[] = {
    FIELD(SignedIdentity, type, "type", codec_string, FIELD_REQUIRED),
    FIELD(SignedIdentity, reference, "dockerReference", codec_string, 0),
    FIELD(SignedIdentity, repository, "dockerRepository", codec_string, 0),
    FIELD(SignedIdentity, prefix, "prefix", codec_string, 0),
    FIELD(SignedIdentity, signed_prefix, "signedPrefix", codec_string, 0),
    {},
};
static const Codec signed_identity_codec = CODEC_STRUCT(SignedIdentity, signed_identity_fields);

typedef struct SigstoreSigned {
    char *type;
    char *key_path;
    StringList key_paths;
    char *key_data;
    StringList key_datas;
    SignedIdentity identity;
} SigstoreSigned;

static const Field sigstore_signed_fields[] = {
    FIELD(SigstoreSigned, type, "type", codec_string, FIELD_REQUIRED),
    FIELD(SigstoreSigned, key_path, "keyPath", codec_string, 0),
    FIELD(SigstoreSigned, key_paths, "keyPaths", codec_string_list, 0),
    FIELD(SigstoreSigned, key_data, "keyData", codec_string, 0),
    FIELD(SigstoreSigned, key_datas, "keyDatas", codec_string_list, 0),
    FIELD(SigstoreSigned, identity, "signedIdentity", signed_identity_codec, 0),
    {},
};
DECLARE_CODEC(sigstore_signed, SigstoreSigned)
const Codec sigstore_signed_codec = CODEC_STRUCT(SigstoreSigned, sigstore_signed_fields);

static void requirement_done(Requirement *requirement) {
    LIST_FOREACH(key, requirement->keys)
        EVP_PKEY_free(*key);
    free(requirement->keys.items);
    free(requirement->origin);
    free(requirement->identity);
}

void requirement_list_done(RequirementList *requirements) {
    LIST_FOREACH(requirement, *requirements)
        requirement_done(requirement);
    free(requirements->items);
    *requirements = (RequirementList){};
}

static int requirement_add_key(Requirement *requirement, const char *pem, const char *name, Error *err) {
    EVP_PKEY *key;

    if (requirement->keys.n >= REQUIREMENT_KEYS_MAX)
        return error_set(err, -EBADMSG, "there are more than %d keys", REQUIREMENT_KEYS_MAX);

    int r = public_key_parse(pem, &key, err);
    if (r < 0)
        return error_prefix(err, r, "%s", name);

    *LIST_ADD(&requirement->keys) = key;
    return 0;
}

int requirements_add_keys(RequirementList *requirements, const StringList *keys, Error *err) {
    _cleanup_(requirement_done) Requirement requirement = { .origin = xstrdup("the installation") };

    LIST_FOREACH(pem, *keys)
        if (requirement_add_key(&requirement, *pem, "a key that the installation requires", err) < 0)
            return IMAGE_REFUSED;

    if (keys->n > 0)
        *LIST_ADD(requirements) = TAKE_STRUCT(requirement);
    return 0;
}

static int requirement_read_key(Requirement *requirement, const char *root, const char *path, Error *err) {
    _cleanup_free_ char *full = xasprintf("%s/%s", root, startswith(path, "/") ?: path), *pem = NULL;

    int r = file_read(full, PUBLIC_KEY_SIZE_MAX, &pem, NULL, err);
    return r < 0 ? r : requirement_add_key(requirement, pem, full, err);
}

static int requirement_decode_key(Requirement *requirement, const char *data, Error *err) {
    _cleanup_free_ char *pem = NULL;

    if (base64_decode(data, &pem, NULL) < 0)
        return error_set(err, -EBADMSG, "keyData must be the base64 of a whole PEM file");
    return requirement_add_key(requirement, pem, "keyData", err);
}

static int requirement_load_keys(Requirement *requirement, const SigstoreSigned *rule, const char *root,
                                 Error *err) {
    int r = 0;

    if (!!rule->key_path + (rule->key_paths.n > 0) + !!rule->key_data + (rule->key_datas.n > 0) != 1)
        return error_set(err, -EBADMSG, "it needs exactly one of keyPath, keyPaths, keyData and keyDatas");
    if (rule->key_path)
        return requirement_read_key(requirement, root, rule->key_path, err);
    if (rule->key_data)
        return requirement_decode_key(requirement, rule->key_data, err);

    for (size_t i = 0; r >= 0 && i < rule->key_paths.n; i++)
        r = requirement_read_key(requirement, root, rule->key_paths.items[i], err);
    for (size_t i = 0; r >= 0 && i < rule->key_datas.n; i++)
        r = requirement_decode_key(requirement, rule->key_datas.items[i], err);
    return r;
}

static bool name_is_versioned(const char *name) {
    return strpbrk(strrchr(name, '/') ?: name, ":@");
}

/* Spells as much of an image's name as the match compares. Returns NULL if it is no such name. */
static char *name_normalize(const char *name, IdentityMatch match) {
    _cleanup_(reference_done) Reference reference = {};

    if (!name || reference_parse(name, &reference, NULL) < 0)
        return NULL;
    if (match != IDENTITY_REPOSITORY && !name_is_versioned(name))
        return NULL;
    if (match == IDENTITY_EXACT)
        return reference_format(&reference);
    return xasprintf("%s/%s", reference.registry, reference.repository);
}

/* A prefix ends at the end of a host or of a component of the path. */
static char *name_remap(const Reference *image, const SignedIdentity *identity) {
    _cleanup_free_ char *repository = xasprintf("%s/%s", image->registry, image->repository);
    _cleanup_free_ char *name = reference_format(image);
    const char *rest = startswith(repository, identity->prefix);

    if (!rest || (*rest != '\0' && *rest != '/'))
        return TAKE_PTR(name);
    return xasprintf("%s%s", identity->signed_prefix, name + strlen(identity->prefix));
}

static int requirement_set_identity(Requirement *requirement, const SignedIdentity *identity,
                                    const Reference *image, Error *err) {
    const char *type = identity->type ?: "matchRepoDigestOrExact";
    _cleanup_free_ char *name = reference_format(image);
    IdentityMatch match = image->digest ? IDENTITY_VERSIONED : IDENTITY_EXACT;

    if (streq(type, "matchExact"))
        match = IDENTITY_EXACT;
    else if (streq(type, "matchRepository"))
        match = IDENTITY_REPOSITORY;
    else if (streq(type, "exactReference")) {
        match = IDENTITY_EXACT;
        string_set(&name, identity->reference);
    } else if (streq(type, "exactRepository")) {
        match = IDENTITY_REPOSITORY;
        string_set(&name, identity->repository);
    } else if (streq(type, "remapIdentity"))
        string_take(&name, identity->prefix && identity->signed_prefix ? name_remap(image, identity) : NULL);
    else if (!streq(type, "matchRepoDigestOrExact"))
        return error_set(err, -EBADMSG, "signedIdentity: the type \"%.100s\" is unknown", type);

    requirement->match = match;
    requirement->identity = name_normalize(name, match);
    if (!requirement->identity)
        return error_set(err, -EBADMSG, "signedIdentity: %s lacks a field, or gives no valid name", type);
    return 0;
}

static int requirement_decode(Requirement *requirement, const json_t *json, const char *root,
                              const Reference *image, Error *err) {
    _cleanup_(sigstore_signed_done) SigstoreSigned rule = {};

    int r = codec_decode(&sigstore_signed_codec, json, &rule, err);
    if (r < 0)
        return r;

    _cleanup_free_ char *unknown = codec_find_unknown(&sigstore_signed_codec, json);
    if (unknown)
        return error_set(err, -EBADMSG, "the key \"%.100s\" is unknown", unknown);

    r = requirement_load_keys(requirement, &rule, root, err);
    return r < 0 ? r : requirement_set_identity(requirement, &rule.identity, image, err);
}

int requirements_add_sigstore(RequirementList *requirements, const json_t *json, const char *origin,
                              const char *root, const Reference *image, Error *err) {
    static const char *const unsupported[][2] = {
        { "fulcio", "a keyless signature" },
        { "pki", "a signature with a certificate" },
        { "rekorPublicKeyPath", "an entry in a transparency log" },
        { "rekorPublicKeyPaths", "an entry in a transparency log" },
        { "rekorPublicKeyData", "an entry in a transparency log" },
        { "rekorPublicKeyDatas", "an entry in a transparency log" },
    };
    _cleanup_(requirement_done) Requirement requirement = { .origin = xstrdup(origin) };

    ARRAY_FOREACH(field, unsupported)
        if (json_object_get(json, (*field)[0]))
            return error_set(err, IMAGE_INVALID,
                             "%s demands %s (\"%s\") for this image, and the agent cannot verify one", origin,
                             (*field)[1], (*field)[0]);

    if (requirement_decode(&requirement, json, root, image, err) < 0)
        return error_prefix(err, IMAGE_REFUSED, "%s: sigstoreSigned", origin);

    *LIST_ADD(requirements) = TAKE_STRUCT(requirement);
    return 0;
}

bool requirement_accepts_name(const Requirement *requirement, const char *name) {
    if (requirement->match == IDENTITY_ANY)
        return true;

    /* The key alone vouches for a bundle's repository. It cannot vouch for a tag, which stands for one
     * version. */
    if (!name)
        return requirement->match == IDENTITY_REPOSITORY;

    _cleanup_free_ char *normal = name_normalize(name, requirement->match);
    return streq(normal, requirement->identity);
}

#include "agent/cluster/unsealer.h"
#include "agent/message-ids.h"
#include "common/util/digest.h"
#include "common/util/log.h"

#define KEY_FILE_SIZE_MAX 4096

static const Field key_file_fields[] = {
    FIELD(Unsealer, node_uid, "nodeUID", codec_string, FIELD_REQUIRED),
    FIELD(Unsealer, key, "key", key_pair_codec, FIELD_REQUIRED),
    {},
};
const Codec key_file_codec = CODEC_STRUCT(Unsealer, key_file_fields);

static void unsealer_forget_values(Unsealer *unsealer) {
    grant_values_done(&unsealer->values);
    string_set(&unsealer->sealed, NULL);
    string_list_done(&unsealer->revisions);
    string_set(&unsealer->error, NULL);
    unsealer->changes++;
}

void unsealer_done(Unsealer *unsealer) {
    unsealer_forget_values(unsealer);
    key_pair_done(&unsealer->key);
    free(unsealer->node_uid);
    *unsealer = (Unsealer){ unsealer->path };
}

static bool key_pair_works(const KeyPair *pair) {
    _cleanup_free_ char *sealed = grant_values_seal(&(GrantValues){}, pair->public_key);
    _cleanup_(grant_values_done) GrantValues values = {};

    return sealed && grant_values_unseal(sealed, pair, &values, NULL) >= 0;
}

/* A key that was made for another Node may have been copied to many hosts with a disk image. */
static bool key_load(const char *path, const char *node_uid, KeyPair *ret) {
    _cleanup_(unsealer_done) Unsealer stored = {};
    _cleanup_json_ json_t *json = NULL;

    if (json_parse_file(path, KEY_FILE_SIZE_MAX, &json, NULL) < 0)
        return false;
    if (codec_decode(&key_file_codec, json, &stored, NULL) < 0)
        return false;
    if (!streq(stored.node_uid, node_uid) || !key_pair_works(&stored.key))
        return false;

    *ret = TAKE_STRUCT(stored.key);
    return true;
}

static bool key_save(const Unsealer *unsealer, Error *err) {
    _cleanup_json_ json_t *json = codec_encode(&key_file_codec, unsealer);

    return json_write_file(unsealer->path, json, err) >= 0;
}

static void unsealer_ensure_key(Unsealer *unsealer, const char *node_uid) {
    bool is_new = !streq(unsealer->node_uid, node_uid);
    Error err;

    if (is_new) {
        unsealer_forget_values(unsealer);
        key_pair_done(&unsealer->key);
        string_set(&unsealer->node_uid, node_uid);
        unsealer->saved = key_load(unsealer->path, node_uid, &unsealer->key);
        if (!unsealer->saved)
            unsealer->key = key_pair_generate();
    }
    if (unsealer->saved)
        return;

    unsealer->saved = key_save(unsealer, &err);
    if (!unsealer->saved && is_new)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE,
                    "After a restart, steps will need the coordinator for their Secrets: %s", err.message);
}

void unsealer_update(Unsealer *unsealer, const AssignmentSpec *spec) {
    const Content *content = &spec->content;
    Error err;

    unsealer_ensure_key(unsealer, spec->node_uid);
    if (streq(content->sealed_values, unsealer->sealed))
        return;

    unsealer_forget_values(unsealer);
    if (!content->sealed_values)
        return;

    unsealer->sealed = xstrdup(content->sealed_values);
    if (content->values_for_checks)
        LIST_FOREACH(request, spec->checks)
            string_list_add(&unsealer->revisions, request->revision);
    else if (content->revision)
        string_list_add(&unsealer->revisions, content->revision);

    if (grant_values_unseal(unsealer->sealed, &unsealer->key, &unsealer->values, &err) < 0)
        unsealer->error = xstrdup(err.message);
}

const GrantValues *unsealer_values(const Unsealer *unsealer, const char *revision, Error *err) {
    if (!unsealer->sealed || (revision && !string_list_contains(&unsealer->revisions, revision)))
        error_write(
            err, "waiting for the values of Secrets and ConfigMaps; the API server may be out of reach, or "
                 "the coordinator down or older than this agent");
    else if (unsealer->error)
        error_write(err, "waiting for the coordinator to send the values of Secrets and ConfigMaps again: %s",
                    unsealer->error);
    else
        return &unsealer->values;
    return NULL;
}

char *unsealer_pull_secret(const Unsealer *unsealer, const char *revision, const char *namespace,
                           char **ret_fault) {
    const GrantValues *values = unsealer_values(unsealer, revision, NULL);
    char *text = NULL;

    *ret_fault = NULL;
    if (!values || !values->pull_secret)
        return NULL;

    _cleanup_free_ char *key = xasprintf("%s/" PULL_SECRET_KEY, values->pull_secret);
    const char *data = string_map_get(&values->secrets, key);
    if (values->fault)
        *ret_fault = xstrdup(values->fault);
    else if (!data || base64_decode(data, &text, NULL) < 0)
        *ret_fault = xasprintf("the pull secret %s/%s does not exist, or has no " PULL_SECRET_KEY, namespace,
                               values->pull_secret);
    return text;
}

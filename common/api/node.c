#include <ctype.h>

#include "common/api/gpu.h"
#include "common/api/node.h"
#include "common/util/sorted.h"

/* The key, less its prefix, becomes part of the annotation "autoTaint_<key>". */
#define TAINT_KEY_MAX 53
#define TAINT_PREFIX_MAX 253
#define TAINT_VALUE_MAX 63

/* No label or annotation has a longer key. */
#define KEY_SIZE_MAX 320

static const Field taint_fields[] = {
    FIELD(Taint, key, "key", codec_string, FIELD_REQUIRED),
    FIELD(Taint, value, "value", codec_string, 0),
    FIELD(Taint, effect, "effect", codec_string, 0),
    FIELD(Taint, time_added, "timeAdded", codec_string, 0),
    {},
};
const Codec taint_codec = CODEC_STRUCT(Taint, taint_fields);
const Codec taint_list_codec = CODEC_LIST(taint_codec);

static const Field toleration_fields[] = {
    FIELD(Toleration, key, "key", codec_string, 0),
    FIELD(Toleration, test, "operator", codec_string, 0),
    FIELD(Toleration, value, "value", codec_string, 0),
    FIELD(Toleration, effect, "effect", codec_string, 0),
    {},
};
const Codec toleration_codec = CODEC_STRUCT(Toleration, toleration_fields);

static const char *const lifecycle_names[] = {
    [LIFECYCLE_PLANNED] = "MaintenancePlanned",
    [LIFECYCLE_IN_PROGRESS] = "MaintenanceInProgress",
    [LIFECYCLE_DRAINING] = "DrainInProgress",
    [LIFECYCLE_DRAINED] = "Drained",
};
const Codec lifecycle_codec = CODEC_ENUM(lifecycle_names);

static const Field node_fields[] = {
    FIELD(Node, metadata, "metadata", metadata_codec, FIELD_REQUIRED),
    FIELD(Node, unschedulable, "spec.unschedulable", codec_bool, 0),
    FIELD(Node, taints, "spec.taints", taint_list_codec, 0),
    FIELD(Node, boot_id, "status.nodeInfo.bootID", codec_string, 0),
    FIELD(Node, conditions, "status.conditions", condition_list_codec, 0),
    {},
};
const Codec node_codec = CODEC_STRUCT(Node, node_fields);

/* Letters and digits, with "-", "_" and "." only between them. The empty string is valid. */
static bool word_is_valid(const char *s, size_t length_max) {
    size_t n = strlen(s);

    for (size_t i = 0; i < n; i++) {
        if (isalnum((unsigned char) s[i]))
            continue;
        if (i == 0 || i == n - 1 || !strchr("-_.", s[i]))
            return false;
    }
    return n <= length_max;
}

static bool dns_name_is_valid(const char *name) {
    _cleanup_free_ char *copy = xstrdup(name);

    if (strlen(name) > TAINT_PREFIX_MAX || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")])
        return false;
    for (char *rest = copy, *label; (label = strsep(&rest, "."));)
        if (isempty(label) || !word_is_valid(label, TAINT_PREFIX_MAX))
            return false;
    return true;
}

const char *taint_key_name(const Taint *taint) {
    const char *slash = strchr(taint->key, '/');

    return slash ? slash + 1 : taint->key;
}

int taint_parse(const char *s, Taint *ret, Error *err) {
    _cleanup_(taint_done) Taint taint = {};
    size_t key_end = strcspn(s, "=:"), value_end = strcspn(s, ":");

    taint.key = xstrndup(s, key_end);
    taint.value = key_end < value_end ? xstrndup(s + key_end + 1, value_end - key_end - 1) : NULL;
    taint.effect = s[value_end] ? xstrdup(s + value_end + 1) : NULL;

    const char *name = taint_key_name(&taint);
    _cleanup_free_ char *prefix = name > taint.key ? xstrndup(taint.key, strcspn(taint.key, "/")) : NULL;

    if (prefix && !dns_name_is_valid(prefix))
        return error_set(err, -EINVAL, "the key's prefix must be a DNS name");
    if (isempty(name) || !word_is_valid(name, TAINT_KEY_MAX))
        return error_set(err, -EINVAL, "the key must be up to %d letters, digits, \"-\", \"_\" and \".\"",
                         TAINT_KEY_MAX);
    if (!word_is_valid(strempty(taint.value), TAINT_VALUE_MAX))
        return error_set(err, -EINVAL, "the value must be up to %d letters, digits, \"-\", \"_\" and \".\"",
                         TAINT_VALUE_MAX);
    if (!streq(taint.effect, "NoSchedule") && !streq(taint.effect, "PreferNoSchedule") &&
        !streq(taint.effect, "NoExecute"))
        return error_set(err, -EINVAL, "it must end in :NoSchedule, :PreferNoSchedule or :NoExecute");

    *ret = TAKE_STRUCT(taint);
    return 0;
}

bool toleration_matches(const Toleration *toleration, const Taint *taint) {
    if (!isempty(toleration->effect) && !streq(toleration->effect, taint->effect))
        return false;
    if (!isempty(toleration->key) && !streq(toleration->key, taint->key))
        return false;
    return streq(toleration->test, "Exists") || streq(strempty(toleration->value), strempty(taint->value));
}

const char *key_lookup(const StringMap *map, Kind kind, const char *name, const char *resource) {
    const char *const parts[] = { kind_group(kind), "/", name, resource ? "_" : "", strempty(resource) };
    char key[KEY_SIZE_MAX], *end = key;

    /* This is the inner loop of a node's writes, so it does without printf() and malloc(). */
    ARRAY_FOREACH(part, parts) {
        if (strlen(*part) >= (size_t) (key + sizeof(key) - end))
            return NULL;
        end = stpcpy(end, *part);
    }

    const StringPair *pair = SORTED_FIND(*map, key);
    return pair ? pair->value : NULL;
}

static bool key_is_ours(const char *key) {
    return key_in_group(key, KIND_NODEWRIGHT) || key_in_group(key, KIND_SKYHOOK);
}

bool node_is_quarantined(const StringMap *labels, const StringMap *annotations) {
    return !isempty(string_map_get(annotations, "quarantineHealthEvent")) ||
           !isempty(string_map_get(labels, "dgxc.nvidia.com/nvsentinel-state"));
}

int node_decode(const json_t *json, Node *ret, Error *err) {
    _cleanup_(string_map_done) StringMap annotations = {};
    _cleanup_(condition_list_done) ConditionList conditions = {};
    Node node;

    int r = codec_decode(&node_codec, json, &node, err);
    if (r < 0)
        return r;

    node.gpus = gpus_in_resources(json_at(json, "status.allocatable"));
    node.quarantined = node_is_quarantined(&node.metadata.labels, &node.metadata.annotations);
    annotations = TAKE_STRUCT(node.metadata.annotations);
    LIST_FOREACH(pair, annotations)
        if (key_is_ours(pair->key))
            *LIST_ADD(&node.metadata.annotations) = TAKE_STRUCT(*pair);

    conditions = TAKE_STRUCT(node.conditions);
    LIST_FOREACH(condition, conditions)
        if (streq(condition->type, "Ready"))
            node.ready = streq(condition->status, "True");
        else if (key_is_ours(condition->type) || lifecycle_from_string(condition->type) >= 0)
            *LIST_ADD(&node.conditions) = TAKE_STRUCT(*condition);

    *ret = node;
    return 0;
}

const char *node_driver_upgrade_state(const Node *node) {
    const char *state = string_map_get(&node->metadata.labels, "nvidia.com/gpu-driver-upgrade-state");

    if (isempty(state) || streq(state, "upgrade-done") || streq(state, "upgrade-required"))
        return NULL;
    return state;
}

bool node_is_control_plane(const Node *node) {
    return string_map_get(&node->metadata.labels, "node-role.kubernetes.io/control-plane") ||
           string_map_get(&node->metadata.labels, "node-role.kubernetes.io/master");
}

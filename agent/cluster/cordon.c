#include "agent/cluster/cordon.h"

static const Field claim_fields[] = {
    FIELD(CordonClaim, holds, "holds", codec_string_list, 0),
    FIELD(CordonClaim, inherited_from, "inheritedFrom", codec_string, 0),
    {},
};
const Codec cordon_claim_codec = CODEC_STRUCT(CordonClaim, claim_fields);

static const char *const lapse_names[] = {
    [LAPSE_HOLD_REMOVED] = "HoldRemoved",
    [LAPSE_LIFTED] = "Lifted",
    [LAPSE_REPLACED] = "Replaced",
};
const Codec cordon_lapse_codec = CODEC_ENUM(lapse_names);

/* The lasting cordon of `runtimeRequiredCordonAfter` counts as a hold that is never removed. */
static bool key_is_hold(const char *key) {
    return cordon_hold_resource(key) || streq(key_without_group(key), "runtimeRequiredCordon");
}

/* Returns the holds that are on the Node or in the claim. */
static StringList all_holds(const OwnNode *node, const CordonClaim *claim) {
    StringList holds = {};

    codec_copy(&codec_string_list, &holds, &claim->holds);
    LIST_FOREACH(annotation, node->annotations)
        if (key_is_hold(annotation->key))
            string_list_add_unique(&holds, annotation->key);
    return holds;
}

Kind cordon_hold_kind(const OwnNode *node, const CordonClaim *claim, const char *resource) {
    _cleanup_(string_list_done) StringList holds = all_holds(node, claim);

    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        _cleanup_free_ char *key = key_new(kind, "cordon", resource);

        if (string_list_contains(&holds, key))
            return kind;
    }
    return KIND_NODEWRIGHT;
}

bool cordon_is_foreign(const OwnNode *node, const CordonClaim *claim) {
    if (!node->unschedulable)
        return false;

    /* Holds are always written with a patch. So a manager that used server-side apply is someone else, who
     * shares the cordon or has replaced it. */
    if (node->cordoned_by.applied)
        return true;
    if (claim->holds.n > 0)
        return node->cordoned_by.name && !streq(node->cordoned_by.name, claim->inherited_from);

    _cleanup_(string_list_done) StringList holds = all_holds(node, claim);
    return holds.n == 0;
}

void cordon_claim_add(CordonClaim *claim, const OwnNode *node, Kind kind, const char *resource) {
    _cleanup_free_ char *key = key_new(kind, "cordon", resource);

    if (cordon_is_foreign(node, claim))
        return;

    if (!node->unschedulable)
        string_set(&claim->inherited_from, NULL);
    else if (claim->holds.n == 0)
        string_set(&claim->inherited_from, node->cordoned_by.name);
    string_list_add_unique(&claim->holds, key);
}

static size_t count_present(const OwnNode *node, const StringList *holds) {
    size_t n = 0;

    LIST_FOREACH(key, *holds)
        n += string_map_get(&node->annotations, *key) != NULL;
    return n;
}

CordonLapse cordon_find_lapse(const OwnNode *node, const CordonClaim *claim, const StringList *holds) {
    if (!node->unschedulable)
        return LAPSE_LIFTED;
    if (cordon_is_foreign(node, claim))
        return count_present(node, &claim->holds) > 0 ? LAPSE_REPLACED : LAPSE_NONE;
    return count_present(node, holds) < holds->n ? LAPSE_HOLD_REMOVED : LAPSE_NONE;
}

/* A NULL value removes the holds. */
static json_t *holds_patch(const StringList *holds, const char *value) {
    json_t *annotations = must(json_object()), *patch = must(json_object());

    LIST_FOREACH(key, *holds)
        json_object_set_new(annotations, *key, value ? json_text(value) : json_null());
    json_put(patch, "metadata.annotations", annotations);
    return patch;
}

json_t *cordon_place_patch(const OwnNode *node, const CordonClaim *claim, const StringList *holds) {
    CordonLapse lapse = cordon_find_lapse(node, claim, holds);

    if (lapse == LAPSE_NONE)
        return NULL;

    /* Our holds must go, or an agent that has lost its record would mistake the new cordon for ours. */
    if (lapse == LAPSE_REPLACED)
        return holds_patch(&claim->holds, NULL);

    json_t *patch = holds_patch(holds, "true");
    json_put(patch, "spec.unschedulable", json_true());
    return patch;
}

json_t *cordon_remove_patch(const OwnNode *node, const CordonClaim *claim, const char *resource) {
    _cleanup_(string_list_done) StringList holds = all_holds(node, claim), released = {};

    LIST_FOREACH(key, holds)
        if (streq(cordon_hold_resource(*key), resource))
            string_list_add(&released, *key);

    bool is_last = released.n > 0 && released.n == holds.n;
    bool lifts = is_last && node->unschedulable && !cordon_is_foreign(node, claim);
    if (!lifts && count_present(node, &released) == 0)
        return NULL;

    json_t *patch = holds_patch(&released, NULL);
    if (lifts)
        json_put(patch, "spec.unschedulable", json_null());
    return patch;
}

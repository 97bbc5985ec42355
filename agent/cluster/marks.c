#include "agent/cluster/marks.h"

#define SLINKY_REASON "nodeset.slinky.slurm.net/node-cordon-reason"
#define REASON_PREFIX "NodeWright maintenance for "

/* crds/node-policy.yaml has the same list. */
static const char *const marks[] = {
    "karpenter.sh/do-not-disrupt",
    "karpenter.sh/do-not-repair",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    SLINKY_REASON,
};

/* A NULL value removes the annotation. */
static json_t *patch_annotate(json_t *patch, const char *key, const char *value) {
    patch = patch ?: must(json_object());
    if (!json_at(patch, "metadata.annotations"))
        json_put(patch, "metadata.annotations", must(json_object()));
    json_object_set_new(json_at(patch, "metadata.annotations"), key, value ? json_text(value) : json_null());
    return patch;
}

static json_t *acceptance_remove(json_t *patch, const OwnNode *node) {
    if (!string_map_get(&node->annotations, ANNOTATION_ACCEPT_HEALTH))
        return patch;
    return patch_annotate(patch, ANNOTATION_ACCEPT_HEALTH, NULL);
}

json_t *marks_add(json_t *patch, const OwnNode *node, const char *resource) {
    _cleanup_free_ char *reason = xasprintf(REASON_PREFIX "%s", resource), *added = NULL;

    if (string_map_get(&node->annotations, ANNOTATION_MARKS))
        return patch;

    /* One that is left from a soak would switch off the check of this visit. */
    patch = acceptance_remove(patch, node);

    ARRAY_FOREACH(key, marks) {
        if (string_map_get(&node->annotations, *key))
            continue;

        patch = patch_annotate(patch, *key, streq(*key, SLINKY_REASON) ? reason : "true");
        string_append(&added, "%s%s", added ? "," : "", *key);
    }
    return added ? patch_annotate(patch, ANNOTATION_MARKS, added) : patch;
}

/* A mark that someone has given another value has become theirs. */
static bool mark_is_unchanged(const OwnNode *node, const char *key) {
    const char *value = strempty(string_map_get(&node->annotations, key));

    return streq(key, SLINKY_REASON) ? !!startswith(value, REASON_PREFIX) : streq(value, "true");
}

json_t *marks_remove(json_t *patch, const OwnNode *node) {
    const char *added = string_map_get(&node->annotations, ANNOTATION_MARKS);

    patch = acceptance_remove(patch, node);
    if (!added)
        return patch;

    ARRAY_FOREACH(key, marks)
        if (strstr(added, *key) && mark_is_unchanged(node, *key))
            patch = patch_annotate(patch, *key, NULL);
    return patch_annotate(patch, ANNOTATION_MARKS, NULL);
}

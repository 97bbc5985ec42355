#include "agent/core/precondition.h"

static const Field resource_fields[] = {
    FIELD(PreconditionResource, uid, "metadata.uid", codec_string, FIELD_REQUIRED),
    FIELD(PreconditionResource, deletion_time, "metadata.deletionTimestamp", codec_string, 0),
    FIELD(PreconditionResource, annotations, "metadata.annotations", codec_string_map, 0),
    {},
};
const Codec precondition_resource_codec = CODEC_STRUCT(PreconditionResource, resource_fields);

bool preconditions_hold(const PreconditionFacts *facts, const Grant *grant, int64_t serial,
                        const char *node_uid, Wait *why) {
    const char *kind = kind_to_string(grant->kind), *ignored_by = own_node_ignored_by(&facts->node);
    const PreconditionResource *resource = &facts->resource;

    if (!facts->node.uid || !streq(facts->node.uid, node_uid))
        wait_set(why, REASON_GRANT, "The Node that the grant was for has been deleted");
    else if (facts->serial == 0 || facts->serial != serial)
        wait_set(why, REASON_GRANT, "The grant for %s %s has been withdrawn or replaced", kind,
                 grant->resource);
    else if (!resource->uid || !streq(resource->uid, grant->uid))
        wait_set(why, REASON_GRANT, "%s %s has been deleted", kind, grant->resource);
    else if (key_is_true(&resource->annotations, grant->kind, "pause") ||
             key_is_true(&resource->annotations, grant->kind, ANNOTATION_PAUSE_ALL))
        wait_set(why, REASON_PAUSED, "%s %s is paused", kind, grant->resource);
    else if (key_is_true(&resource->annotations, grant->kind, "disable"))
        wait_set(why, REASON_DISABLED, "%s %s is disabled", kind, grant->resource);
    else if (resource->deletion_time && grant->mode != GRANT_REMOVE)
        wait_set(why, REASON_GRANT, "%s %s is being deleted", kind, grant->resource);
    else if (ignored_by)
        wait_set(why, REASON_IGNORED, "The node has the label %s/ignore=true", ignored_by);
    else
        return true;
    return false;
}

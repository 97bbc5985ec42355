#include "common/api/status.h"
#include "common/util/sorted.h"

static const char *const status_names[_STATUS_MAX] = {
    [STATUS_COMPLETE] = "complete", [STATUS_IN_PROGRESS] = "in_progress", [STATUS_BLOCKED] = "blocked",
    [STATUS_ERRORING] = "erroring", [STATUS_WAITING] = "waiting",         [STATUS_PAUSED] = "paused",
    [STATUS_DISABLED] = "disabled", [STATUS_UNKNOWN] = "unknown",
};
const Codec status_codec = CODEC_ENUM(status_names);

static const Field batch_state_fields[] = {
    FIELD(BatchState, current_batch, "currentBatch", codec_int, 0),
    FIELD(BatchState, completed_nodes, "completedNodes", codec_int, 0),
    FIELD(BatchState, failed_nodes, "failedNodes", codec_int, 0),
    FIELD(BatchState, last_batch_size, "lastBatchSize", codec_int, 0),
    FIELD(BatchState, last_batch_failed, "lastBatchFailed", codec_bool, 0),
    FIELD(BatchState, consecutive_failures, "consecutiveFailures", codec_int, 0),
    FIELD(BatchState, should_stop, "shouldStop", codec_bool, 0),
    FIELD(BatchState, marker, "marker", codec_string, 0),
    {},
};
const Codec batch_state_codec = CODEC_STRUCT(BatchState, batch_state_fields);

static const Field batch_fields[] = {
    FIELD(Batch, id, "id", codec_int64, 0),
    FIELD(Batch, open, "open", codec_bool, 0),
    FIELD(Batch, size, "size", codec_unsigned, 0),
    FIELD(Batch, reset_id, "resetID", codec_int64, 0),
    FIELD(Batch, cause, "cause", codec_string, 0),
    FIELD(Batch, drained, "drained", codec_bool, 0),
    FIELD(Batch, carried, "carried", codec_string_list, 0),
    FIELD(Batch, awaited, "awaitedNodes", codec_string_list, 0),
    {},
};
static const Codec batch_codec = CODEC_STRUCT(Batch, batch_fields);

static const Field outage_fields[] = {
    FIELD_KEY(Outage, node),
    FIELD(Outage, node_uid, "nodeUID", codec_string, 0),
    FIELD(Outage, batch, "batch", codec_int64, 0),
    FIELD(Outage, lost, "lost", codec_bool, 0),
    {},
};
static const Codec outage_codec = CODEC_STRUCT(Outage, outage_fields);
const Codec outage_list_codec = CODEC_MAP(outage_codec);

static const Field soaking_node_fields[] = {
    FIELD_KEY(SoakingNode, node),
    FIELD(SoakingNode, node_uid, "nodeUID", codec_string, 0),
    FIELD(SoakingNode, unhealthy_since, "unhealthySince", codec_timestamp, 0),
    FIELD(SoakingNode, failure, "failure", codec_string, 0),
    {},
};
const Codec soaking_node_codec = CODEC_STRUCT(SoakingNode, soaking_node_fields);
static const Codec soaking_nodes_codec = CODEC_MAP(soaking_node_codec);

static const Field soak_fields[] = {
    FIELD(Soak, start, "start", codec_timestamp, 0),
    FIELD(Soak, passed, "passed", codec_bool, 0),
    FIELD(Soak, failed, "failed", codec_bool, 0),
    FIELD(Soak, nodes, "nodes", soaking_nodes_codec, 0),
    {},
};
const Codec soak_codec = CODEC_STRUCT(Soak, soak_fields);

static const Field compartment_status_fields[] = {
    FIELD_KEY(CompartmentStatus, name),
    FIELD(CompartmentStatus, matched, "matched", codec_int, FIELD_ALWAYS),
    FIELD(CompartmentStatus, ceiling, "ceiling", codec_int, FIELD_ALWAYS),
    FIELD(CompartmentStatus, in_progress, "inProgress", codec_int, FIELD_ALWAYS),
    FIELD(CompartmentStatus, completed, "completed", codec_int, FIELD_ALWAYS),
    FIELD(CompartmentStatus, progress_percent, "progressPercent", codec_int, FIELD_ALWAYS),
    FIELD(CompartmentStatus, state, "batchState", batch_state_codec, FIELD_ALWAYS),
    FIELD(CompartmentStatus, batch, "batch", batch_codec, 0),
    FIELD(CompartmentStatus, outages, "outages", outage_list_codec, 0),
    FIELD(CompartmentStatus, soak, "soak", soak_codec, 0),
    {},
};
const Codec compartment_status_codec = CODEC_STRUCT(CompartmentStatus, compartment_status_fields);
static const Codec compartment_statuses_codec = CODEC_MAP(compartment_status_codec);

static const Field admission_fields[] = {
    FIELD_KEY(Admission, node),
    FIELD(Admission, assignment_uid, "assignmentUID", codec_string, 0),
    FIELD(Admission, serial, "serial", codec_int64, 0),
    FIELD(Admission, compartment, "compartment", codec_string, 0),
    FIELD(Admission, order, "order", codec_unsigned, 0),
    FIELD(Admission, if_idle, "ifIdle", codec_bool, 0),
    {},
};
const Codec admission_codec = CODEC_STRUCT(Admission, admission_fields);
const Codec admission_list_codec = CODEC_MAP(admission_codec);

static const Field config_update_fields[] = {
    FIELD_KEY(ConfigUpdate, package),
    FIELD(ConfigUpdate, keys, "", codec_string_list, 0),
    {},
};
static const Codec config_update_codec = CODEC_STRUCT(ConfigUpdate, config_update_fields);
const Codec config_update_list_codec = CODEC_MAP(config_update_codec);

static const Field image_pin_fields[] = {
    FIELD_KEY(ImagePin, package),
    FIELD(ImagePin, digest, "digest", codec_string, FIELD_REQUIRED),
    FIELD(ImagePin, round, "round", codec_int64, 0),
    FIELD(ImagePin, node, "resolvedBy", codec_string, 0),
    FIELD(ImagePin, previous, "previousDigest", codec_string, 0),
    {},
};
const Codec image_pin_codec = CODEC_STRUCT(ImagePin, image_pin_fields);
const Codec image_pin_list_codec = CODEC_MAP(image_pin_codec);

static const Field rollout_state_fields[] = {
    FIELD(RolloutState, first_seen, "firstSeen", codec_timestamp, 0),
    FIELD(RolloutState, revision, "revision", codec_string, 0),
    FIELD(RolloutState, revised_at, "revisedAt", codec_timestamp, 0),
    FIELD(RolloutState, removing, "removing", codec_bool, 0),
    FIELD(RolloutState, package_uid, "packageUID", codec_string, 0),
    FIELD(RolloutState, last_batch_id, "lastBatchID", codec_int64, 0),
    FIELD(RolloutState, admissions, "admissions", admission_list_codec, 0),
    FIELD(RolloutState, image_round, "imageRound", codec_int64, 0),
    FIELD(RolloutState, images, "images", image_pin_list_codec, 0),
    FIELD(RolloutState, approvals, "approvals", codec_string_map, 0),
    FIELD(RolloutState, inherited_generation, "inheritedGeneration", codec_int64, 0),
    FIELD(RolloutState, inherited_updates, "inheritedConfigUpdates", config_update_list_codec, 0),
    {},
};
const Codec rollout_state_codec = CODEC_STRUCT(RolloutState, rollout_state_fields);

static const Field named_node_state_fields[] = {
    FIELD_KEY(NamedNodeState, node),
    FIELD(NamedNodeState, state, "", node_state_codec, 0),
    {},
};
static const Codec named_node_state_codec = CODEC_STRUCT(NamedNodeState, named_node_state_fields);
static const Codec node_states_codec = CODEC_MAP(named_node_state_codec);
static const Codec optional_string_list_codec = CODEC_OPTIONAL(codec_string_list);

static const Field resource_status_fields[] = {
    FIELD(ResourceStatus, status, "status", codec_string, 0),
    FIELD(ResourceStatus, observed_generation, "observedGeneration", codec_int64, FIELD_ALWAYS),
    FIELD(ResourceStatus, complete_nodes, "completeNodes", codec_string, FIELD_ALWAYS),
    FIELD(ResourceStatus, nodes_in_progress, "nodesInProgress", codec_int, FIELD_ALWAYS),
    FIELD(ResourceStatus, nodes_failed, "nodesFailed", codec_int, 0),
    FIELD(ResourceStatus, package_list, "packageList", codec_string, FIELD_ALWAYS),
    FIELD(ResourceStatus, installed_packages, "installedPackages", optional_string_list_codec, 0),
    FIELD(ResourceStatus, conditions, "conditions", condition_list_codec, 0),
    FIELD(ResourceStatus, node_status, "nodeStatus", codec_string_map, 0),
    FIELD(ResourceStatus, node_state, "nodeState", node_states_codec, 0),
    FIELD(ResourceStatus, node_boot_ids, "nodeBootIds", codec_string_map, 0),
    FIELD(ResourceStatus, node_priority, "nodePriority", codec_string_map, 0),
    FIELD(ResourceStatus, node_order_offset, "nodeOrderOffset", codec_int, FIELD_ALWAYS),
    FIELD(ResourceStatus, config_updates, "configUpdates", config_update_list_codec, 0),
    FIELD(ResourceStatus, compartments, "compartmentStatuses", compartment_statuses_codec, 0),
    FIELD(ResourceStatus, rollout, "rollout", rollout_state_codec, 0),
    FIELD(ResourceStatus, closed_gates, "closedGates", closed_gates_codec, 0),
    FIELD(ResourceStatus, outbox, "notifications", outbox_codec, 0),
    {},
};
const Codec resource_status_codec = CODEC_STRUCT(ResourceStatus, resource_status_fields);

void batch_forget_failures(Batch *batch) {
    string_set(&batch->cause, NULL);
    string_list_done(&batch->awaited);
}

const ImagePin *rollout_state_find_pin(const RolloutState *state, const char *package) {
    const ImagePin *pin = SORTED_FIND(state->images, package);

    return pin && pin->round == state->image_round ? pin : NULL;
}

bool admissions_include(const AdmissionList *list, const AdmissionList *wanted) {
    LIST_FOREACH(admission, *wanted) {
        const Admission *found = SORTED_FIND(*list, admission->node);

        if (!found || !codec_identical(&admission_codec, found, admission))
            return false;
    }
    return true;
}

unsigned status_node_order(const ResourceStatus *status, const char *node) {
    const StringPair *own = SORTED_FIND(status->node_priority, node);
    unsigned order = (unsigned) MAX(status->node_order_offset, 0);

    /* The values are the times at which the nodes joined, and the names settle a tie. */
    LIST_FOREACH(other, status->node_priority) {
        int age = own ? strcmp(other->value, own->value) : -1;

        order += age == 0 ? other < own : age < 0;
    }
    return order;
}

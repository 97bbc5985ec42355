#include "coordinator/core/pins.h"
#include "common/api/reference.h"

static bool compartment_was_just_reset(const Compartment *compartment) {
    return compartment->stored && compartment->stored->batch.reset_id != compartment->status.batch.reset_id;
}

static bool target_had_failed(const Target *target) {
    const ResourceReport *report = target->seen.report;

    return (report && report->failures.n > 0) || target->state.retry_due ||
           phase_is_failed(target->state.phase);
}

static bool compartment_had_failures(const Rollout *rollout, const Compartment *compartment) {
    if (compartment->stored->batch.cause)
        return true;

    LIST_FOREACH(outage, compartment->stored->outages)
        if (outage->lost)
            return true;

    LIST_FOREACH(target, rollout->targets)
        if (target->budget_owner == compartment && target_had_failed(target))
            return true;
    return false;
}

/* A reset with nothing to retry keeps the pins. */
static bool rollout_is_being_retried(const Rollout *rollout) {
    LIST_FOREACH(compartment, rollout->batches.compartments)
        if (compartment_was_just_reset(compartment) && compartment_had_failures(rollout, compartment))
            return true;
    return false;
}

/* What the node has found the tag to stand for, or NULL. A node may lie, so it is believed only about work
 * that it was granted. */
static const char *target_resolved_digest(const Rollout *rollout, const Target *target, const char *package) {
    const RolloutState *state = &rollout->batches.state;
    const ResourceReport *report = target->seen.report;

    if (!report || report->resolved.n == 0)
        return NULL;
    if (report->resolved_round != state->image_round || !streq(report->revision, state->revision))
        return NULL;

    /* Unlike the grant, its content goes when the work is done. */
    if (!streq(node_spec(target->node)->content.revision, state->revision))
        return NULL;

    const char *digest = string_map_get(&report->resolved, package);
    return image_digest_hex(digest) ? digest : NULL;
}

static void pin_set(RolloutState *state, const char *package, const char *digest, const char *node) {
    ImagePin *pin = SORTED_FIND(state->images, package) ?: SORTED_INSERT(&state->images, package);

    if (pin->digest && !streq(pin->digest, digest))
        string_set(&pin->previous, pin->digest);
    string_set(&pin->package, package);
    string_set(&pin->digest, digest);
    string_set(&pin->node, node);
    pin->round = state->image_round;
}

static void package_pin(Rollout *rollout, const Entry *package) {
    RolloutState *state = &rollout->batches.state;

    if (!isempty(package->container_sha) || rollout_state_find_pin(state, package->name))
        return;

    LIST_FOREACH(target, rollout->targets) {
        const char *digest = target_resolved_digest(rollout, target, package->name);

        if (digest) {
            pin_set(state, package->name, digest, target->node->name);
            return;
        }
    }
}

/* The old digest of a tag that the new revision still names is kept, to tell whether the tag has moved. */
static void pins_revise(Rollout *rollout, const StoredRevision *former) {
    ImagePinList *pins = &rollout->batches.state.images;

    for (size_t i = pins->n; i > 0; i--) {
        ImagePin *pin = &pins->items[i - 1];
        const Package *package = revision_find(&rollout->resource->revision, pin->package);
        const Entry *old =
            package && former ? entry_list_find(&former->configs, package->name, package->version) : NULL;

        string_set(&pin->previous, NULL);
        if (!old || !streq(old->image, package->image)) {
            image_pin_done(pin);
            LIST_REMOVE(pins, pin);
        }
    }
}

static const StoredRevision *revision_stored(const Cluster *cluster, const char *name) {
    return name ? SORTED_FIND(cluster->revisions, name) : NULL;
}

void pins_decide(const Cluster *cluster, Rollout *rollout) {
    RolloutState *state = &rollout->batches.state;
    bool revised = resource_is_revised(rollout->resource);

    if (revised)
        pins_revise(rollout, revision_stored(cluster, rollout->resource->status.rollout.revision));
    if (revised || rollout_is_being_retried(rollout))
        state->image_round++;

    /* After an invalid edit, the nodes at work go on with the last valid revision. */
    const StoredRevision *revision = revision_stored(cluster, state->revision);
    if (revision)
        LIST_FOREACH(package, revision->configs)
            package_pin(rollout, package);
}

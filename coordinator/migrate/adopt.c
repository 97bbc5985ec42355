#include <ctype.h>

#include "common/api/entry-edit.h"
#include "common/api/version.h"
#include "common/plan/inputs.h"
#include "coordinator/core/admit.h"
#include "coordinator/migrate/adopt.h"

/* An entry also reads `erroring` between attempts, and a node also for reasons that are not a package's. */
static bool package_has_failed(const Rollout *rollout, const Target *target, const PackageState *package) {
    const Package *wanted = revision_find(&rollout->resource->revision, package->name);
    const StringMap *annotations = &target->node->object->metadata.annotations;

    if (package->state != STATE_ERRORING)
        return false;
    if (!wanted || !streq(wanted->version, package->version))
        return false;
    return streq(key_lookup(annotations, target->seen.annotation.kind, "status", rollout->name), "erroring");
}

static bool target_inherits_failure(const Rollout *rollout, const Target *target) {
    if (target->seen.annotation.edit != EDIT_ADOPTION)
        return false;

    LIST_FOREACH(package, target->seen.annotation.state)
        if (package_has_failed(rollout, target, package))
            return true;
    return false;
}

static void compartment_take_over(const Rollout *rollout, Compartment *compartment) {
    const CompartmentStatus *old =
        SORTED_FIND(rollout->origin->status.compartments, compartment->status.name);
    _cleanup_(string_list_done) StringList failed = {};

    if (!old)
        return;

    /* Only we write a marker, so this is from a Skyhook that we have run. */
    if (batch_state_is_marked(&old->state)) {
        codec_copy(&compartment_status_codec, &compartment->status, old);
        return;
    }

    LIST_FOREACH(target, rollout->targets) {
        bool member = target->compartment == compartment || rollout->policy_missing;

        if (member && target_inherits_failure(rollout, target))
            string_list_add(&failed, target->node->name);
    }

    /* The previous operator's stop is kept only where a package has failed. Even that may be a reboot that it
     * took for a failure, which only the agent can tell, so the stop lifts if those nodes complete. */
    if (!old->state.should_stop || failed.n == 0)
        return;

    codec_copy(&compartment_status_codec, &compartment->status, old);
    string_set(&compartment->status.batch.cause, "The previous operator had stopped it.");
    if (failed.n <= ADMISSIONS_MAX)
        codec_copy(&codec_string_list, &compartment->status.batch.awaited, &failed);
    batch_state_mark(&compartment->status.state);
}

void rollout_take_over(Rollout *rollout) {
    const Resource *origin = rollout->origin;
    const RolloutState *former = &origin->status.rollout;
    RolloutState *state = &rollout->batches.state;

    string_set(&state->package_uid, origin != rollout->resource ? origin->metadata.uid : NULL);
    state->last_batch_id = former->last_batch_id;
    state->inherited_generation =
        former->first_seen ? former->inherited_generation : origin->metadata.generation;
    codec_copy(&config_update_list_codec, &state->inherited_updates,
               former->first_seen ? &former->inherited_updates : &origin->status.config_updates);

    LIST_FOREACH(compartment, rollout->batches.compartments)
        compartment_take_over(rollout, compartment);
}

/* The previous operator keeps the files that it hands to a package in a ConfigMap of this name. */
static const AppliedConfig *applied_config_find(const Cluster *cluster, const Rollout *rollout,
                                                const Entry *entry) {
    _cleanup_free_ char *name = xasprintf("%s-%s-%s", rollout->name, entry->name, entry->version);

    for (char *c = name; *c; c++)
        *c = (char) tolower((unsigned char) *c);
    return SORTED_FIND(cluster->applied_configs, name);
}

static Entry entry_adopt(const Cluster *cluster, const Rollout *rollout, const Target *target,
                         const PackageState *package) {
    const Package *wanted = revision_find(&rollout->resource->revision, package->name);
    const ConfigUpdate *update = SORTED_FIND(rollout->batches.state.inherited_updates, package->name);
    Entry entry = {};

    entry_take_state(&entry, package);
    entry_assume_inputs(&entry, wanted);
    if (entry.state == STATE_ERRORING && !package_has_failed(rollout, target, package))
        entry.state = STATE_IN_PROGRESS;
    if (stage_precedes_config(entry.stage))
        return entry;

    const AppliedConfig *applied = applied_config_find(cluster, rollout, &entry);
    if (applied)
        codec_copy(&codec_string_map, &entry.config, &applied->digests);
    else if (wanted)
        entry_set_config(&entry, &wanted->config_map);

    if (!update || update->keys.n == 0)
        return entry;
    if (package_state_is_past_interrupt(package) || stage_is_uninstall(entry.stage))
        return entry;

    /* After a change of configuration, only the flag says that the package's own interrupt is still owed. */
    entry.interrupted = !package->interrupt_pending;
    codec_copy(&codec_string_list, &entry.changed_keys, &update->keys);
    return entry;
}

/* An entry that is left over from a version that the node was upgraded from would start that upgrade again.
 */
static bool package_is_superseded(const Rollout *rollout, const NodeState *state,
                                  const PackageState *package) {
    const Package *wanted = revision_find(&rollout->resource->revision, package->name);

    if (!wanted || version_compare(package->version, wanted->version) >= 0)
        return false;

    LIST_FOREACH(other, *state)
        if (streq(other->name, wanted->name) && streq(other->version, wanted->version))
            return !stage_precedes_config(other->stage) || other->state == STATE_COMPLETE;
    return false;
}

Request adoption_request(const Cluster *cluster, const Rollout *rollout, const Target *target) {
    const StateAnnotation *annotation = &target->seen.annotation;
    const RolloutState *state = &rollout->batches.state;
    Request request = {
        .type = REQUEST_ADOPT,
        .resource = xstrdup(rollout->name),
        .source = xstrdup(annotation->source),
        .package_uid = xstrdup(state->package_uid ?: rollout->resource->metadata.uid),
        .generation = state->inherited_generation,
    };

    LIST_FOREACH(package, annotation->state)
        if (!package_is_superseded(rollout, &annotation->state, package))
            *LIST_ADD(&request.entries) = entry_adopt(cluster, rollout, target, package);
    return request;
}

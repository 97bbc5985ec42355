#include "coordinator/core/default-budget.h"
#include "coordinator/core/reconcile.h"

void batches_done(Batches *batches) {
    rollout_state_done(&batches->state);
    LIST_FOREACH(compartment, batches->compartments)
        compartment_status_done(&compartment->status);
    free(batches->compartments.items);
    *batches = (Batches){};
}

static void compartment_add(Rollout *rollout, const char *name, const CompartmentSpec *spec) {
    if (SORTED_FIND(rollout->batches.compartments, name))
        return;

    Compartment *compartment = SORTED_INSERT(&rollout->batches.compartments, name);
    compartment->stored = SORTED_FIND(rollout->resource->status.compartments, name);
    if (compartment->stored)
        codec_copy(&compartment_status_codec, &compartment->status, compartment->stored);
    string_set(&compartment->status.name, name);

    compartment->spec = spec;

    /* With only a budget there is no strategy, but the metrics have always named this one. */
    compartment->pace = (Pace){ .type = STRATEGY_FIXED };
    if (rollout->default_budget)
        compartment->pace = default_budget_pace(name);
    if (spec) {
        StrategyType type = compartment_strategy_type(spec);

        compartment->pace = (Pace){ type, type == STRATEGY_NONE ? NULL : spec->strategies[type] };
    }
}

static void compartments_list(Rollout *rollout) {
    const Policy *policy = rollout->policy;

    compartment_add(rollout, COMPARTMENT_DEFAULT, policy ? &policy->fallback : NULL);
    if (default_budget_has_new_nodes(rollout))
        compartment_add(rollout, COMPARTMENT_NEW, NULL);
    if (policy)
        LIST_FOREACH(spec, policy->compartments)
            compartment_add(rollout, spec->name, spec);

    /* A stop must outlast the absence of its policy. */
    if (rollout->policy_missing || rollout->resource->fault == SPEC_UNREADABLE)
        LIST_FOREACH(stored, rollout->origin->status.compartments)
            compartment_add(rollout, stored->name, NULL);
}

static bool compartment_matches(const Rollout *rollout, const Compartment *compartment,
                                const Target *target) {
    if (!target->seen.matches || compartment->spec == &rollout->policy->fallback)
        return false;
    return target->seen.matches[compartment->spec - rollout->policy->compartments.items] == 'y';
}

static bool compartment_is_safer(const Compartment *compartment, const Compartment *other) {
    if (compartment->pace.type != other->pace.type)
        return compartment->pace.type < other->pace.type;
    return compartment->overlap_ceiling < other->overlap_ceiling;
}

/* The safest that matches, or NULL. The compartments are in order of name, which settles a tie. */
static Compartment *compartment_choose(const Rollout *rollout, const Target *target) {
    Compartment *best = NULL;

    if (target->seen.is_new)
        return SORTED_FIND(rollout->batches.compartments, COMPARTMENT_NEW);

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        if (!compartment_matches(rollout, compartment, target))
            continue;
        if (!best || compartment_is_safer(compartment, best))
            best = compartment;
    }
    return best;
}

/* The name of the compartment that gave the node its place, or NULL. */
static const char *place_compartment(const Observation *seen) {
    if (seen->admission)
        return seen->admission->compartment;
    if (seen->place)
        return seen->place->compartment;
    if (seen->agent_holds_place)
        return seen->report->compartment;
    return seen->assignment_lost ? seen->listing->compartment : NULL;
}

static unsigned compartment_ceiling(const Rollout *rollout, const Compartment *compartment,
                                    unsigned selected) {
    unsigned nodes = compartment->pace.nodes;

    if (compartment->spec)
        return budget_ceiling(&compartment->spec->budget, nodes);
    if (rollout->policy_missing)
        return 0;
    if (rollout->default_budget)
        return default_budget_ceiling(compartment->status.name, nodes, selected);

    unsigned ceiling = budget_ceiling(&rollout->resource->spec.budget, nodes);
    return MIN(ceiling, nodes);
}

void compartments_divide(Rollout *rollout) {
    __auto_type compartments = &rollout->batches.compartments;
    unsigned selected = 0;

    compartments_list(rollout);
    LIST_FOREACH(compartment, *compartments) {
        unsigned matches = 0;

        if (!compartment->spec)
            continue;
        LIST_FOREACH(target, rollout->targets)
            matches += target->seen.selected && compartment_matches(rollout, compartment, target);
        compartment->overlap_ceiling = budget_ceiling(&compartment->spec->budget, matches);
    }

    Compartment *fallback = must(SORTED_FIND(*compartments, COMPARTMENT_DEFAULT));
    LIST_FOREACH(target, rollout->targets) {
        target->compartment = target->budget_owner = compartment_choose(rollout, target) ?: fallback;
        target->compartment->pace.nodes += target->seen.selected;
        selected += target->seen.selected;

        /* A place stays with the compartment that gave it, for as long as that exists. */
        if (compartments->n > 1)
            target->budget_owner =
                SORTED_FIND(*compartments, place_compartment(&target->seen)) ?: target->compartment;
    }

    LIST_FOREACH(compartment, *compartments)
        compartment->pace.ceiling = compartment_ceiling(rollout, compartment, selected);
}

bool rollout_resets_batches(const Rollout *rollout) {
    const PolicyOptions *options = rollout->resource->spec.policy_options;

    if (options)
        return options->reset_on_completion;
    if (rollout->policy)
        return rollout->policy->reset_on_completion;
    return rollout->default_budget || rollout->policy_missing;
}

/* Ends the open batch unscored. Whoever holds a place joins the next one, and failed nodes try again. */
static void compartment_restart(Rollout *rollout, Compartment *compartment) {
    Batch *batch = &compartment->status.batch;

    batch->id = batch->reset_id = ++rollout->batches.state.last_batch_id;
    batch->open = batch->drained = false;
    batch->size = 0;
    string_list_done(&batch->carried);
}

static void batches_apply_resets(Rollout *rollout) {
    const Resource *resource = rollout->resource;
    const RolloutState *stored = &resource->status.rollout;
    bool revised = resource_is_revised(resource);
    bool deleted = rollout->removing && !stored->removing;

    /* An upgrade of ours can give the same spec another revision, which corrects nothing. */
    bool corrected = revised && resource->metadata.generation != resource->status.observed_generation;
    bool forget_scores = deleted || (corrected && rollout_resets_batches(rollout));
    bool restart = revised || rollout->origin != resource;

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        bool reset = forget_scores || !batch_state_is_marked(&compartment->status.state);

        if (reset || restart)
            compartment_restart(rollout, compartment);
        if (reset) {
            batch_state_reset(&compartment->status.state);
            batch_forget_failures(&compartment->status.batch);
        }
    }
}

void batches_load(const Reconcile *reconcile, Rollout *rollout) {
    const ResourceStatus *origin = &rollout->origin->status;
    RolloutState *state = &rollout->batches.state, stored = rollout->resource->status.rollout;

    /* admit.c carries over the admissions that still stand. */
    stored.admissions = (AdmissionList){};
    codec_copy(&rollout_state_codec, state, &stored);
    rollout->batches.next_order =
        (unsigned) MAX(origin->node_order_offset, 0) + (unsigned) origin->node_priority.n;
    if (!state->first_seen) {
        state->first_seen = usec_whole_seconds(reconcile->now.wall);
        reconcile->rules->take_over(rollout);
    }

    /* Places outlast a status that was wiped, and a resource that was created again. */
    LIST_FOREACH(target, rollout->targets)
        if (target->seen.place)
            state->last_batch_id = MAX(state->last_batch_id, target->seen.place->batch);

    /* A status of 0.1.0 has no such time, and gets one only if it is needed. */
    bool lacks_time = !state->revised_at && rollout->resource->spec.prefer_idle_for > 0;
    if (lacks_time || resource_is_revised(rollout->resource) || !stored.first_seen)
        state->revised_at = usec_whole_seconds(reconcile->now.wall);

    if (rollout->resource->revision_name)
        string_set(&state->revision, rollout->resource->revision_name);
    state->removing = rollout->removing;
    batches_apply_resets(rollout);
}

bool compartment_is_stored(const Compartment *compartment) {
    const Batch *batch = &compartment->status.batch;

    if (!compartment->stored)
        return false;
    return compartment->stored->batch.id == batch->id && compartment->stored->batch.open == batch->open;
}

bool batches_are_stored(const Rollout *rollout) {
    const ResourceStatus *stored = &rollout->resource->status;
    const Batches *batches = &rollout->batches;

    if (!stored->rollout.first_seen || stored->rollout.last_batch_id != batches->state.last_batch_id)
        return false;
    if (stored->compartments.n != batches->compartments.n)
        return false;
    if (!codec_identical(&image_pin_list_codec, &stored->rollout.images, &batches->state.images))
        return false;

    LIST_FOREACH(compartment, batches->compartments)
        if (!compartment_is_stored(compartment) ||
            !streq(compartment->stored->state.marker, compartment->status.state.marker))
            return false;
    return admissions_include(&stored->rollout.admissions, &batches->state.admissions);
}

static bool compartment_is_complete(const Compartment *compartment) {
    return compartment->counts.completed >= compartment->pace.nodes && compartment->counts.lost == 0;
}

bool compartment_is_stopped(const Compartment *compartment) {
    if (!compartment->status.state.should_stop)
        return false;
    return compartment->status.soak.failed || !compartment_is_complete(compartment);
}

bool compartment_is_exhausted(const Compartment *compartment) {
    if (compartment->pace.ceiling == 0 || compartment_is_complete(compartment))
        return false;
    return compartment->counts.failed >= compartment->pace.ceiling;
}

#include "coordinator/status/failures.h"
#include "coordinator/core/outage.h"
#include "coordinator/core/score.h"
#include "coordinator/status/explain.h"
#include "coordinator/status/message.h"

char *failed_batch_describe(const Rollout *rollout, const Compartment *compartment) {
    _cleanup_(message_groups_done) MessageGroups groups = {};
    _cleanup_free_ char *lost = reason_describe(REASON_NODE_LOST, NULL);

    LIST_FOREACH(target, rollout->targets) {
        if (!target_fails_batch(target, compartment, compartment->failed_batch))
            continue;

        _cleanup_free_ char *text = target_describe_failure(target);
        message_groups_add(&groups, target->node->name, text);
    }
    LIST_FOREACH(outage, compartment->status.outages)
        if (outage->batch == compartment->failed_batch)
            message_groups_add(&groups, outage->node, lost);
    return message_groups_format(&groups);
}

static bool target_counts_in(const Target *target, const Compartment *compartment) {
    if (target->soak_failure)
        return target->compartment == compartment;
    return target->budget_owner == compartment && target->state.counts_against_budget;
}

/* Of one compartment, or of all if `only` is NULL. */
static char *failures_describe(const Rollout *rollout, const Compartment *only) {
    _cleanup_(message_groups_done) MessageGroups groups = {};
    _cleanup_free_ char *lost = reason_describe(REASON_NODE_LOST, NULL);

    LIST_FOREACH(target, rollout->targets) {
        if (!target_has_failed(target))
            continue;
        if (only && !target_counts_in(target, only))
            continue;

        _cleanup_free_ char *cause = target_describe_failure(target);
        _cleanup_free_ char *text = xasprintf(
            "%s%s", target->seen.selected ? "" : "(no longer selected; a reset releases it as it is) ",
            cause);
        message_groups_add(&groups, target->node->name, text);
    }

    LIST_FOREACH(compartment, rollout->batches.compartments)
        if (!only || compartment == only)
            LIST_FOREACH(outage, compartment->status.outages)
                message_groups_add(&groups, outage->node, lost);
    return message_groups_format(&groups);
}

char *halt_describe(const StatusBuilder *builder, const Rollout *rollout, const Compartment *compartment) {
    const CompartmentStatus *next = must(SORTED_FIND(builder->status.compartments, compartment->status.name));

    return failures_describe(rollout, compartment) ?: xstrdup(strempty(next->batch.cause));
}

static void compartment_describe(char **message, const StatusBuilder *builder, const Rollout *rollout,
                                 const Compartment *compartment, const char *predicate) {
    const CompartmentStatus *next = must(SORTED_FIND(builder->status.compartments, compartment->status.name));
    _cleanup_free_ char *name = excerpt_of(next->name), *cause = halt_describe(builder, rollout, compartment);

    string_append(message, "%sCompartment %s %s. %s", *message ? "\n" : "", name, predicate, cause);
    if (next->batch.awaited.n > 0)
        string_append(message, " The rollout goes on by itself if these nodes complete.");
}

static void failure_condition_set(StatusBuilder *builder, const char *type, const char *message) {
    if (!message)
        return;

    _cleanup_free_ char *text = xasprintf(
        "%s Once the cause is gone, this retries the failed nodes and goes on: kubectl nodewright retry %s",
        message, builder->resource->metadata.name);
    status_set_condition(builder, type, true, type, text);
}

void status_set_failures(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_free_ char *stopped = NULL, *exhausted = NULL, *failed = failures_describe(rollout, NULL);
    const char *stop = rollout->default_budget
                           ? "admits no new node, as the default budget stops at the first failure"
                           : "has reached its failureThreshold and admits no new node";

    LIST_FOREACH(compartment, rollout->batches.compartments) {
        if (compartment_is_stopped(compartment))
            compartment_describe(&stopped, builder, rollout, compartment,
                                 compartment->status.soak.failed ? "has failed its soak" : stop);
        if (compartment_is_exhausted(compartment))
            compartment_describe(&exhausted, builder, rollout, compartment,
                                 "admits no new node, because failed nodes use up its whole budget");
    }

    failure_condition_set(builder, "RolloutStopped", stopped);
    failure_condition_set(builder, "BudgetExhausted", exhausted);
    failure_condition_set(builder, "NodesFailed", failed);
}

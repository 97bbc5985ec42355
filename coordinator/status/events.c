#include "coordinator/status/events.h"
#include "coordinator/status/explain.h"
#include "coordinator/status/message.h"

/* With a NULL subject, it is about the Node. */
static void event_add_about(NodePatchBuilder *builder, const Rollout *rollout, const Resource *subject,
                            const char *reason, const char *action, bool warning, const char *text) {
    _cleanup_free_ char *excerpt = excerpt_of(text);

    write_add_event(&builder->write, subject, reason, action, warning, "[nodewright:%s] on [%s]: %s",
                    rollout->name, builder->node->metadata.name, excerpt);
}

/* Adds one event about the Node, and one about the resource. */
static void event_add_twice(NodePatchBuilder *builder, const Rollout *rollout, const char *reason,
                            const char *action, bool warning, const char *text) {
    event_add_about(builder, rollout, NULL, reason, action, warning, text);
    event_add_about(builder, rollout, rollout->resource, reason, action, warning, text);
}

static void events_add_failure(NodePatchBuilder *builder, const Rollout *rollout, const Failure *failure) {
    _cleanup_free_ char *excerpt = excerpt_of(failure->message);
    const char *package = strempty(failure->package), *version = strempty(failure->version);

    if (failure_is(failure, REASON_DRAIN_TIMEOUT)) {
        event_add_twice(builder, rollout, "Drain", "DrainTimeout", true, failure->message);
        return;
    }
    if (failure_is(failure, REASON_UNHEALTHY)) {
        event_add_twice(builder, rollout, "State", "NodeUnhealthy", true, failure->message);
        return;
    }
    if (stage_is_interrupt(failure->stage) && failure_is(failure, REASON_STEP_FAILED)) {
        _cleanup_free_ char *text =
            xasprintf("[%s:%s] has no attempts left: %s", package, version, failure->message);

        event_add_twice(builder, rollout, "Interrupt", "RestartLimitExceeded", true, text);
    }
    write_add_event(&builder->write, NULL, "State", "JobFailed", false,
                    "Package [%s:%s] of [nodewright:%s] failed: %s", package, version, rollout->name,
                    excerpt);
}

static bool target_has_rebooted_into_work(const Target *target) {
    if (target->seen.awaits_boot)
        return true;
    return target->seen.entries.n > 0 && entry_is_lost_in_boot(&target->seen.entries.items[0]);
}

static void events_add_completion(NodePatchBuilder *builder, const Rollout *rollout) {
    if (!rollout->removing)
        write_add_event(&builder->write, NULL, "State", "MarkComplete", false, "NodeWright [%s] complete.",
                        rollout->name);
}

void events_add_unseen_visit(NodePatchBuilder *builder, const Rollout *rollout, const Target *target) {
    const char *before = node_patch_stored(builder, rollout->resource->kind, "status", rollout->name);

    if (target->state.complete && !target->seen.annotation.requested && streq(before, "complete"))
        events_add_completion(builder, rollout);
}

void events_add_status(NodePatchBuilder *builder, const Rollout *rollout, const Target *target,
                       Status status) {
    const char *before = node_patch_stored(builder, rollout->resource->kind, "status", rollout->name);

    if (streq(before, status_to_string(status)))
        return;

    if (status == STATUS_BLOCKED && target->gate.reason == REASON_AGENT_TOO_OLD) {
        const Explanation explanation = gate_explain(&target->gate);
        _cleanup_free_ char *text = explanation_text(&explanation);

        write_add_event(&builder->write, NULL, "State", "AgentTooOld", true, "[nodewright:%s]: %s",
                        rollout->name, text);
    }
    if (!before)
        return;

    if (status == STATUS_ERRORING && target->state.phase == PHASE_SILENT) {
        _cleanup_free_ char *text = target_describe_failure(target);

        event_add_twice(builder, rollout, "State", "NodeSilent", true, text);
    } else if (status == STATUS_ERRORING && target->soak_failure) {
        _cleanup_free_ char *text = target_describe_failure(target);

        event_add_twice(builder, rollout, "State", "UnhealthyInSoak", true, text);
    } else if (status == STATUS_ERRORING) {
        LIST_FOREACH(failure, target->seen.report->failures)
            events_add_failure(builder, rollout, failure);
    } else if (status == STATUS_COMPLETE) {
        events_add_completion(builder, rollout);
    } else if (streq(before, "complete") && target_has_rebooted_into_work(target)) {
        event_add_twice(builder, rollout, "Reboot", "ResetNodeState", false,
                        "the host has rebooted, so its packages run again");
    }
}

static void events_add_protected_pods(NodePatchBuilder *builder, const Rollout *rollout,
                                      const BlockerList *blockers) {
    Names pods = {};

    LIST_FOREACH(blocker, *blockers)
        if (blocker_is(blocker, REASON_PROTECTED_POD))
            names_add(&pods, blocker->name);
    if (pods.n == 0)
        return;

    const char *shown = node_patch_stored(builder, rollout->resource->kind, "drainBlocked", rollout->name);
    if (strstr(strempty(shown), reason_name(REASON_PROTECTED_POD)))
        return;

    _cleanup_free_ char *names = names_format(&pods);
    _cleanup_free_ char *text =
        xasprintf("the drain waits for pods that match podNonInterruptLabels: %s", names);
    event_add_twice(builder, rollout, "Drain", "NonInterruptPodsRunning", true, text);
}

static void event_add_from_agent(NodePatchBuilder *builder, const Rollout *rollout, const NodeEvent *event) {
    static const struct {
        const char *reason;
        const char *action;
    } warnings[] = {
        { "Cordon", NODE_EVENT_CORDON_RESTORED }, { "Cordon", NODE_EVENT_CORDON_CEDED },
        { "Apply", NODE_EVENT_RAN_UNPINNED },     { "Apply", NODE_EVENT_TAG_UNRESOLVED },
        { "Cordon", NODE_EVENT_LEFT_CORDONED },   { "Drain", NODE_EVENT_VOLUMES_ATTACHED },
    };

    /* Every busy node has one, so the resource gets none. */
    if (streq(event->reason, NODE_EVENT_PODS_REMOVED))
        event_add_about(builder, rollout, NULL, "Drain", NODE_EVENT_PODS_REMOVED, false, event->message);

    ARRAY_FOREACH(warning, warnings)
        if (streq(warning->action, event->reason))
            event_add_twice(builder, rollout, warning->reason, warning->action, true, event->message);
}

static void events_add_from_agent(NodePatchBuilder *builder, const Rollout *rollout,
                                  const NodeEventList *events) {
    Kind kind = rollout->resource->kind;
    usec_t recorded = 0;

    if (events->n == 0 || events->n > NODE_EVENTS_MAX)
        return;

    (void) timestamp_parse(strempty(node_patch_stored(builder, kind, "lastEvent", rollout->name)), &recorded);
    usec_t last = events->items[events->n - 1].time;
    if (last == recorded)
        return;
    node_patch_annotate(builder, kind, "lastEvent", rollout->name, timestamp_format(last).text);

    /* On a Node that has none of the resource's keys, the events are from an earlier resource of that name.
     */
    if (!node_patch_stored(builder, kind, "status", rollout->name))
        return;

    LIST_FOREACH(event, *events)
        if (event->time > recorded)
            event_add_from_agent(builder, rollout, event);
}

void events_add_reported(NodePatchBuilder *builder, const Rollout *rollout, const ResourceReport *report) {
    events_add_protected_pods(builder, rollout, &report->blockers);
    events_add_from_agent(builder, rollout, &report->events);
}

void events_add_parting(NodePatchBuilder *builder, Kind kind, const ResourceReport *report) {
    usec_t recorded = 0;

    if (!node_patch_stored(builder, kind, "status", report->name) || report->events.n > NODE_EVENTS_MAX)
        return;

    (void) timestamp_parse(strempty(node_patch_stored(builder, kind, "lastEvent", report->name)), &recorded);
    LIST_FOREACH(event, report->events) {
        if (event->time <= recorded || !streq(event->reason, NODE_EVENT_LEFT_CORDONED))
            continue;

        _cleanup_free_ char *excerpt = excerpt_of(event->message);
        write_add_event(&builder->write, NULL, "Cordon", NODE_EVENT_LEFT_CORDONED, true,
                        "[nodewright:%s] on [%s]: %s", report->name, builder->node->metadata.name, excerpt);
    }
}

/* The node must be cordoned and drained before an interrupt, and before each stage that has one ahead. The
 * drain job does the work. This file saves its results in the record, and enforces the drain's timeout. */
#include "agent/core/decider.h"

/* An event names pods up to this many bytes, and counts the rest. The journal has a line for each. */
#define POD_NAMES_SIZE_MAX 500

static void drain_need(Decider *decider, const Progress *progress, DrainNeed need) {
    decider->decision->needs.drain = need;
    string_set(&decider->decision->needs.drain_resource, progress->name);
}

/* The drain job's answer, or an empty one if the job has answered a different question. */
static const DrainFacts *drain_facts(const Decider *decider, const Progress *progress, DrainNeed need) {
    static const DrainFacts none = {};
    const DrainFacts *drain = &decider->facts->drain;

    if (drain->cordon_breaks != decider->record->cordon_breaks)
        return &none;
    if (drain->need != need)
        return &none;
    return streq(drain->resource, progress->name) ? drain : &none;
}

static void drain_time(Decider *decider, const Progress *progress, bool failed) {
    timing_add_since(decider, progress->drain_start,
                     (Timing){ .type = TIMING_DRAIN, .resource = progress->name, .failed = failed });
}

static void drain_time_out(Decider *decider, Progress *progress, const DrainFacts *drain) {
    assert(!progress->drain_failure);

    drain_time(decider, progress, true);
    progress->drain_failure = NEW(Failure);
    *progress->drain_failure = (Failure){
        .reason = xstrdup(reason_name(REASON_DRAIN_TIMEOUT)),
        .message =
            xasprintf("the drain did not finish within %s: %s",
                      duration_format(progress->revision.drain.timeout).text, strempty(drain->wait.message)),
        .exit_code = -1,
    };
    decider_event(decider, EVENT_GAVE_UP, progress, NULL, STAGE_NONE, "Giving up: %s.",
                  progress->drain_failure->message);
}

static void drain_announce_removals(Decider *decider, Progress *progress, const EvictionList *eviction_list) {
    const char *verb = progress->revision.drain.disable_eviction ? "Deleted" : "Evicted";
    _cleanup_free_ char *names = xstrdup("");
    size_t named = 0, unnamed = 0;

    LIST_FOREACH(pod, eviction_list->pods) {
        const EvictionListPod *known = eviction_list_find(&progress->eviction_list, pod->uid);

        if (!pod->removed)
            continue;
        if (known && known->removed)
            continue;

        decider_event(decider, EVENT_POD_REMOVED, progress, NULL, STAGE_NONE, "%s the pod %s.", verb,
                      pod->name);
        yielding_note_removal(decider, progress, pod);
        if (strlen(names) + strlen(pod->name) <= POD_NAMES_SIZE_MAX)
            string_append(&names, "%s%s", named++ > 0 ? ", " : "", pod->name);
        else
            unnamed++;
    }
    if (named == 0)
        return;

    if (unnamed > 0)
        string_append(&names, " and %zu more", unnamed);
    _cleanup_free_ char *message = xasprintf("%s %s.", verb, names);
    progress_add_event(progress, decider->facts->wall, NODE_EVENT_PODS_REMOVED, message);
}

static void drain_note_cordon(Decider *decider, Progress *progress, const DrainFacts *drain) {
    Record *record = decider->record;

    if (drain->unclaimed)
        cordon_claim_add(&record->cordon, drain->unclaimed, record->grant->kind, progress->name);
    if (drain->cordoned && !TAKE_AND_SET(progress->cordoned, true))
        decider_event(decider, EVENT_CORDONED, progress, NULL, STAGE_NONE, "The node is cordoned for %s.",
                      progress->name);
}

static void drain_note_pods(Decider *decider, Progress *progress, const DrainFacts *drain) {
    bool draining = drain->found_pods && !drain->cleared;

    if (draining && progress->drain_start == 0) {
        progress->drain_start = decider->facts->wall;
        decider_event(decider, EVENT_DRAIN_STARTED, progress, NULL, STAGE_NONE, "Draining the node for %s.",
                      progress->name);
    }

    if (drain->eviction_list) {
        drain_announce_removals(decider, progress, drain->eviction_list);
        codec_copy(&eviction_list_codec, &progress->eviction_list, drain->eviction_list);
    }
}

bool gate_drain(Decider *decider, Progress *progress) {
    const DrainFacts *drain = drain_facts(decider, progress, DRAIN_EVICT);
    usec_t timeout = progress->revision.drain.timeout, wall = decider->facts->wall;

    if (decider->record->local)
        return true;
    if (progress->drain_failure)
        return false;

    if (decider->record->cordon_lapse == LAPSE_LIFTED) {
        decider_wait(decider, REASON_DRAIN_BLOCKED, CORDON_LIFTED_MESSAGE);
        return false;
    }

    if (!gate_clearance(decider, progress))
        return false;

    if (!gate_devices(decider))
        return false;

    bool has_baseline = health_take_baseline(decider, progress, drain->unclaimed);
    drain_need(decider, progress, DRAIN_EVICT);
    drain_note_cordon(decider, progress, drain);
    drain_note_pods(decider, progress, drain);
    yielding_follow_drain(decider, progress, drain);

    if (drain->cleared && has_baseline) {
        decider->record->visit.disrupted = true;
        if (progress->drain_start > 0)
            decider_event(decider, EVENT_DRAINED, progress, NULL, STAGE_NONE, "The node is drained for %s.",
                          progress->name);
        drain_time(decider, progress, false);
        progress->drain_start = 0;
        return true;
    }

    /* The timeout applies only once pods have been seen, since a drain that resumes may find them gone. */
    if (drain->found_pods && timeout > 0) {
        usec_t deadline = usec_add(progress->drain_start, timeout);

        if (wall >= deadline) {
            drain_time_out(decider, progress, drain);
            return false;
        }
        decider_wake_at(decider, usec_add(decider->facts->now, deadline - wall));
    }

    if (drain->wait.reason)
        decider_wait_for(decider, &drain->wait);
    else
        decider_wait(decider, REASON_DRAINING, "checking that the node is cordoned and drained");
    return false;
}

void drain_watch_after_timeout(Decider *decider) {
    LIST_FOREACH(progress, decider->record->resources) {
        if (!progress->drain_failure)
            continue;

        if (!drain_facts(decider, progress, DRAIN_WATCH)->cleared) {
            drain_need(decider, progress, DRAIN_WATCH);
            return;
        }
        progress_forget_drain(progress);
    }
}

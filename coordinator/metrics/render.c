#include <math.h>

#include "coordinator/metrics/page.h"
#include "coordinator/metrics/render.h"
#include "coordinator/status/view.h"

typedef enum Metric {
    METRIC_STATUS,
    METRIC_NODE_STATUS,
    METRIC_NODE_TARGET,
    METRIC_PACKAGE_STATE,
    METRIC_PACKAGE_STAGE,
    METRIC_PACKAGE_RESTARTS,
    METRIC_MATCHED,
    METRIC_CEILING,
    METRIC_IN_PROGRESS,
    METRIC_COMPLETED,
    METRIC_PERCENT,
    METRIC_BATCH,
    METRIC_FAILURES,
    METRIC_STOPPED,
    _METRIC_LEGACY_MAX, /* Those above come from NVIDIA's operator, and also have a skyhook_* name. */

    METRIC_WAITING = _METRIC_LEGACY_MAX,
    METRIC_GPU_SECONDS,
    METRIC_INTERRUPTED_JOBS,
    METRIC_CHECKS,
    METRIC_OUTDATED,
    METRIC_STAGE_DURATION,
    METRIC_DRAIN_DURATION,
    METRIC_REBOOT_DURATION,
    METRIC_GATE_REQUESTS,
    METRIC_NOTIFICATIONS,
    METRIC_NOTIFICATIONS_PENDING,
    METRIC_NOTIFICATIONS_DROPPED,
    METRIC_LEADER,
    METRIC_SYNCED,
    METRIC_BUILD,
    _METRIC_MAX,
} Metric;

static const Family families[_METRIC_MAX] = {
    [METRIC_STATUS] = { "status", "gauge", "1 for the resource's status, and 0 for the others." },
    [METRIC_NODE_STATUS] = { "node_status_count", "gauge", "Selected nodes that have the status." },
    [METRIC_NODE_TARGET] = { "node_target_count", "gauge", "Nodes that the resource selects." },
    [METRIC_PACKAGE_STATE] = { "package_state_count", "gauge", "Nodes with the package in the state." },
    [METRIC_PACKAGE_STAGE] = { "package_stage_count", "gauge", "Nodes with the package at the stage." },
    [METRIC_PACKAGE_RESTARTS] = { "package_restarts_count", "gauge",
                                  "Attempts at each node's present stage that ran and failed." },
    [METRIC_MATCHED] = { "rollout_matched_nodes", "gauge", "Nodes in the compartment." },
    [METRIC_CEILING] = { "rollout_ceiling", "gauge", "The most nodes that may be at work at once." },
    [METRIC_IN_PROGRESS] = { "rollout_in_progress", "gauge", "Nodes that are at work." },
    [METRIC_COMPLETED] = { "rollout_completed", "gauge", "Nodes that are complete." },
    [METRIC_PERCENT] = { "rollout_progress_percent", "gauge", "The share that is complete, from 0 to 100." },
    [METRIC_BATCH] = { "rollout_current_batch", "gauge", "The number of the compartment's batch." },
    [METRIC_FAILURES] = { "rollout_consecutive_failures", "gauge", "Batches that have failed in a row." },
    [METRIC_STOPPED] = { "rollout_should_stop", "gauge", "1 if failures have stopped the compartment." },

    [METRIC_WAITING] = { "waiting_nodes", "gauge",
                         "Unfinished nodes, by the one thing that each waits for." },
    [METRIC_GPU_SECONDS] = { "rollout_lost_gpu_seconds", "gauge",
                             "What the present revision has cost so far, in idle GPUs and evicted jobs." },
    [METRIC_INTERRUPTED_JOBS] = { "rollout_interrupted_jobs", "gauge",
                                  "Jobs that were evicted for the present revision." },
    [METRIC_CHECKS] = { "package_check_nodes", "gauge", "Nodes, by what the package's checks last found." },
    [METRIC_OUTDATED] = { "outdated_nodes", "gauge",
                          "Complete nodes that were installed from other inputs." },
    [METRIC_STAGE_DURATION] = { "stage_duration_seconds", "histogram", "Attempts at a stage that ended." },
    [METRIC_DRAIN_DURATION] = { "drain_duration_seconds", "histogram", "Drains that found pods." },
    [METRIC_REBOOT_DURATION] = { "reboot_duration_seconds", "histogram",
                                 "From asking for a reboot until the agent runs again." },
    [METRIC_GATE_REQUESTS] = { "gate_requests_total", "counter", "Requests to a gate, by their result." },
    [METRIC_NOTIFICATIONS] = { "notifications_total", "counter",
                               "Attempts to notify a receiver, by their result." },
    [METRIC_NOTIFICATIONS_PENDING] = { "notifications_pending", "gauge",
                                       "Notifications that some receiver has yet to take." },
    [METRIC_NOTIFICATIONS_DROPPED] = { "notifications_dropped_total", "counter",
                                       "Notifications that later ones pushed out of a full outbox." },
    [METRIC_LEADER] = { "coordinator_leader", "gauge", "1 on the replica that leads." },
    [METRIC_SYNCED] = { "coordinator_synced", "gauge", "1 if it leads and all of its watches work." },
    [METRIC_BUILD] = { "coordinator_build_info", "gauge", "1, with the version as a label." },
};

typedef struct Exposition {
    bool legacy;
    Buffer texts[_METRIC_MAX];
    Buffer legacy_texts[_METRIC_LEGACY_MAX];
} Exposition;

static void exposition_add(Exposition *exposition, Metric metric, const char *suffix, const char *resource,
                           const Label *labels, double value) {
    page_add(&exposition->texts[metric], "nodewright_", &families[metric], suffix,
             LABELS({ "nodewright_name", resource }), labels, value);
    if (exposition->legacy && metric < _METRIC_LEGACY_MAX)
        page_add(&exposition->legacy_texts[metric], "skyhook_", &families[metric], suffix,
                 LABELS({ "skyhook_name", resource }), labels, value);
}

static void exposition_gauge(Exposition *exposition, Metric metric, const char *resource, const Label *labels,
                             double value) {
    exposition_add(exposition, metric, "", resource, labels, value);
}

static void nodes_render(Exposition *exposition, const ResourceView *view) {
    unsigned statuses[_STATUS_MAX] = {}, causes[_REASON_MAX] = {}, outdated = 0;

    LIST_FOREACH(node, view->nodes) {
        statuses[node->status] += node->selected;
        causes[node->cause]++;
        outdated += node->outdated;
    }

    exposition_gauge(exposition, METRIC_NODE_TARGET, view->name, NULL, view->selected);
    exposition_gauge(exposition, METRIC_OUTDATED, view->name, NULL, outdated);
    exposition_gauge(exposition, METRIC_GPU_SECONDS, view->name, NULL, round(view->cost.gpu_hours * 3600));
    exposition_gauge(exposition, METRIC_INTERRUPTED_JOBS, view->name, NULL, view->cost.jobs);
    for (Status status = 0; status < _STATUS_MAX; status++) {
        const Label *labels = LABELS({ "status", status_to_string(status) });

        exposition_gauge(exposition, METRIC_STATUS, view->name, labels, status == view->status);
        exposition_gauge(exposition, METRIC_NODE_STATUS, view->name, labels, statuses[status]);
    }
    for (Reason cause = 0; cause < _REASON_MAX; cause++)
        if (reason_is_cause(cause) && cause != REASON_NO_COORDINATOR)
            exposition_gauge(exposition, METRIC_WAITING, view->name, LABELS({ "reason", reason_name(cause) }),
                             causes[cause]);
}

static void package_render(Exposition *exposition, const ResourceView *view, const Package *package) {
    const Label name = { "package_name", package->name }, version = { "package_version", package->version };
    unsigned states[_STATE_MAX] = {}, stages[_STAGE_MAX] = {};
    double restarts = 0;

    LIST_FOREACH(node, view->nodes) {
        const Entry *entry = entry_list_find(node->entries, package->name, package->version);

        if (entry && node->selected) {
            states[entry->state]++;
            stages[entry->stage]++;
            restarts += entry->restarts;
        }
    }

    exposition_gauge(exposition, METRIC_PACKAGE_RESTARTS, view->name, LABELS(name, version), restarts);
    for (State state = 0; state < _STATE_MAX; state++)
        exposition_gauge(exposition, METRIC_PACKAGE_STATE, view->name,
                         LABELS(name, version, { "state", state_to_string(state) }), states[state]);
    for (Stage stage = STAGE_NONE + 1; stage < _STAGE_MAX; stage++)
        exposition_gauge(exposition, METRIC_PACKAGE_STAGE, view->name,
                         LABELS(name, version, { "stage", stage_to_string(stage) }), stages[stage]);
}

static void checks_render(Exposition *exposition, const ResourceView *view, const Package *package) {
    static const char *const results[_CHECK_VERDICT_MAX] = {
        [CHECK_NONE] = "unchecked", [CHECK_PASSED] = "clean",          [CHECK_FAILED] = "drifted",
        [CHECK_ERROR] = "error",    [CHECK_MISSING] = "not_checkable",
    };
    unsigned counts[_CHECK_VERDICT_MAX] = {};

    if (!package->verify)
        return;

    LIST_FOREACH(node, view->nodes) {
        const CheckResult *result =
            node->progress ? check_results_find(&node->progress->checks, package) : NULL;

        counts[result ? result->verdict : CHECK_NONE] += node->selected;
    }
    for (CheckVerdict verdict = 0; verdict < _CHECK_VERDICT_MAX; verdict++)
        exposition_gauge(exposition, METRIC_CHECKS, view->name,
                         LABELS({ "package_name", package->name }, { "result", results[verdict] }),
                         counts[verdict]);
}

/* These metrics repeat the compartment's fields in the resource's status. */
static void compartment_render(Exposition *exposition, const ResourceView *view,
                               const CompartmentView *compartment) {
    static const char *const strategies[] = {
        [STRATEGY_FIXED] = "fixed",
        [STRATEGY_LINEAR] = "linear",
        [STRATEGY_EXPONENTIAL] = "exponential",
        [STRATEGY_NONE] = "unknown",
    };
    const CompartmentStatus *status = SORTED_FIND(view->resource->status.compartments, compartment->name);
    const char *policy = view->resource->spec.policy;

    if (!status)
        return;

    const Label *labels =
        LABELS({ "policy_name", isempty(policy) ? "legacy" : policy }, { "compartment_name", status->name },
               { "strategy", strategies[compartment->pace.type] });
    exposition_gauge(exposition, METRIC_MATCHED, view->name, labels, status->matched);
    exposition_gauge(exposition, METRIC_CEILING, view->name, labels, status->ceiling);
    exposition_gauge(exposition, METRIC_IN_PROGRESS, view->name, labels, status->in_progress);
    exposition_gauge(exposition, METRIC_COMPLETED, view->name, labels, status->completed);
    exposition_gauge(exposition, METRIC_PERCENT, view->name, labels, status->progress_percent);
    exposition_gauge(exposition, METRIC_BATCH, view->name, labels, status->state.current_batch);
    exposition_gauge(exposition, METRIC_FAILURES, view->name, labels, status->state.consecutive_failures);
    exposition_gauge(exposition, METRIC_STOPPED, view->name, labels, status->state.should_stop);
}

static void histogram_render(Exposition *exposition, const Histogram *histogram) {
    static const Metric metrics[] = {
        [TIMING_STAGE] = METRIC_STAGE_DURATION,
        [TIMING_DRAIN] = METRIC_DRAIN_DURATION,
        [TIMING_REBOOT] = METRIC_REBOOT_DURATION,
    };
    Metric metric = metrics[histogram->type];
    const char *resource = histogram->resource;
    const Label package = { "package_name", histogram->package };
    const Label stage = { "stage", histogram->package ? stage_to_string(histogram->stage) : NULL };
    const Label result = { "result", histogram->failed ? "failed" : "succeeded" };
    double count = (double) histogram->count;

    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        _cleanup_free_ char *bound = xasprintf("%u", duration_bounds[i]);

        exposition_add(exposition, metric, "_bucket", resource,
                       LABELS(package, stage, result, { "le", bound }), (double) histogram->at_most[i]);
    }
    exposition_add(exposition, metric, "_bucket", resource, LABELS(package, stage, result, { "le", "+Inf" }),
                   count);
    exposition_add(exposition, metric, "_sum", resource, LABELS(package, stage, result),
                   (double) histogram->sum / USEC_PER_SEC);
    exposition_add(exposition, metric, "_count", resource, LABELS(package, stage, result), count);
}

static void tally_render(Exposition *exposition, Metric metric, const Tallies *tallies, Label server,
                         const char *const results[static _OUTCOME_MAX]) {
    const Tally *tally = tallies ? SORTED_FIND(*tallies, server.value) : NULL;

    for (CallOutcome outcome = 0; outcome < _OUTCOME_MAX; outcome++)
        exposition_add(exposition, metric, "", NULL, LABELS(server, { "result", results[outcome] }),
                       tally ? (double) tally->counts[outcome] : 0);
}

static void outbound_render(Exposition *exposition, const Scrape *scrape, const FleetView *fleet) {
    static const char *const of_gates[] = { "open", "closed", "error" };
    static const char *const of_receivers[] = { "delivered", "rejected", "error" };
    const MaintenanceSpec *spec = &scrape->cluster->maintenance.spec;

    LIST_FOREACH(gate, spec->gates)
        tally_render(exposition, METRIC_GATE_REQUESTS, scrape->gates, (Label){ "gate", gate->name },
                     of_gates);
    LIST_FOREACH(receiver, spec->receivers)
        tally_render(exposition, METRIC_NOTIFICATIONS, scrape->receivers,
                     (Label){ "receiver", receiver->name }, of_receivers);
    if (spec->receivers.n == 0)
        return;

    LIST_FOREACH(view, fleet->resources) {
        const Outbox *outbox = &view->resource->status.outbox;

        exposition_gauge(exposition, METRIC_NOTIFICATIONS_PENDING, view->name, NULL,
                         (double) outbox->pending.n);
        exposition_add(exposition, METRIC_NOTIFICATIONS_DROPPED, "", view->name, NULL,
                       (double) outbox->dropped);
    }
}

static void fleet_render(Exposition *exposition, const Scrape *scrape) {
    _cleanup_(fleet_view_done) FleetView fleet = fleet_explain(scrape->cluster, scrape->now);

    LIST_FOREACH(view, fleet.resources) {
        nodes_render(exposition, view);
        LIST_FOREACH(package, view->resource->revision.packages) {
            package_render(exposition, view, package);
            checks_render(exposition, view, package);
        }
        LIST_FOREACH(compartment, view->compartments)
            compartment_render(exposition, view, compartment);
    }
    LIST_FOREACH(histogram, scrape->durations->histograms)
        histogram_render(exposition, histogram);
    outbound_render(exposition, scrape, &fleet);
}

static void page_append_and_free(Buffer *page, Buffer *text) {
    if (text->data)
        buffer_append(page, text->data, text->size);
    buffer_done(text);
}

char *metrics_render(const Scrape *scrape) {
    Exposition exposition = { .legacy = scrape->legacy };
    Buffer page = {};

    exposition_gauge(&exposition, METRIC_BUILD, NULL, LABELS({ "version", VERSION }), 1);
    exposition_gauge(&exposition, METRIC_LEADER, NULL, NULL, scrape->leading);
    exposition_gauge(&exposition, METRIC_SYNCED, NULL, NULL, scrape->synced);
    if (scrape->cluster)
        fleet_render(&exposition, scrape);

    ARRAY_FOREACH(text, exposition.texts)
        page_append_and_free(&page, text);
    ARRAY_FOREACH(text, exposition.legacy_texts)
        page_append_and_free(&page, text);
    return page.data;
}

#include "coordinator/cli/print/views.h"
#include "coordinator/status/message.h"

json_t *resource_to_json(const ResourceView *resource) {
    int drifted = 0, outdated = 0;

    LIST_FOREACH(node, resource->nodes) {
        drifted += node_has_drifted(resource, node);
        outdated += node->outdated;
    }
    return must(json_pack(
        "{ss so sI ss sb si si si si}", "kind", kind_to_string(resource->resource->kind), "name",
        json_text(resource->name), "generation", (json_int_t) resource->resource->metadata.generation,
        "status", status_to_string(resource->status), "deleting", resource->resource->metadata.deleted != 0,
        "selectedNodes", (int) resource->selected, "completeNodes", (int) resource->completed, "driftedNodes",
        drifted, "outdatedNodes", outdated));
}

usec_t node_waiting_since(const NodeView *node) {
    return node->granted && node->report ? node->report->waiting_since : 0;
}

json_t *node_to_json(const NodeView *node) {
    json_t *json = must(json_pack("{so so ss ss so sb}", "name", json_text(node->name), "compartment",
                                  json_text(node->compartment->name), "status",
                                  status_to_string(node->status), "cause", reason_name(node->cause),
                                  "message", json_text(strempty(node->message)), "failed", node->failed));
    usec_t since = node_waiting_since(node);

    if (since)
        json_put(json, "since", codec_encode(&codec_timestamp, &since));
    if (node->failure)
        json_put(json, "failure", codec_encode(&failure_codec, node->failure));
    if (node->blockers.n > 0)
        json_put(json, "pods", codec_encode(&blocker_list_codec, &node->blockers));
    if (node->use && node->use->jobs.n > 0) {
        _cleanup_json_ json_t *use = codec_encode(&node_use_codec, node->use);

        json_put(json, "jobs", json_incref(json_at(use, "jobs")));
    }
    return json;
}

char *resource_headline(const ResourceView *resource) {
    return xasprintf("%s%s: %s, %u/%u nodes complete", resource->name,
                     resource->resource->metadata.deleted ? " (being deleted)" : "",
                     resource->status == STATUS_IN_PROGRESS ? "in progress"
                                                            : status_to_string(resource->status),
                     resource->completed, resource->selected);
}

static void lines_add_names(StringList *lines, const char *lead, const Names *names) {
    _cleanup_free_ char *text = names_format(names);

    if (names->n > 0)
        string_list_addf(lines, "%s: %s", lead, text);
}

StringList resource_describe_drift(const ResourceView *resource, const NodeView *only) {
    Names drifted = {}, outdated = {};
    StringList lines = {};

    LIST_FOREACH(node, resource->nodes) {
        if (only && node != only)
            continue;
        if (node_has_drifted(resource, node))
            names_add(&drifted, node->name);
        if (node->outdated)
            names_add(&outdated, node->name);
    }

    lines_add_names(&lines, "Drifted", &drifted);
    lines_add_names(&lines, "Installed from an earlier spec", &outdated);
    if (lines.n > 0)
        string_list_addf(&lines, "To see what differs: kubectl nodewright report %s", resource->name);
    return lines;
}

Style cause_style(Reason cause) {
    return reason_is_routine(cause) ? STYLE_PLAIN : STYLE_WARNING;
}

TimeText duration_round(usec_t duration) {
    usec_t unit = duration >= USEC_PER_HOUR ? USEC_PER_MINUTE : USEC_PER_SEC;

    return duration_format((duration + unit / 2) / unit * unit);
}

TimeText duration_since(usec_t start, usec_t wall) {
    return duration_round(wall > start ? wall - start : 0);
}

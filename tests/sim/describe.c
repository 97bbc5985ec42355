/* Puts what matters of a stored object on one line of the trace. */
#include <inttypes.h>

#include "tests/sim/world.h"

static void package_describe(char **text, const Package *package) {
    string_append(text, " %s-%s(", package->name, package->version);
    LIST_FOREACH(file, package->config_map)
        string_append(text, "%s=%s ", file->key, file->value);
    LIST_FOREACH(rule, package->config_interrupts)
        string_append(text, "%s:%s ", rule->pattern, interrupt_type_to_string(rule->interrupt.type));
    LIST_FOREACH(dependency, package->depends_on)
        string_append(text, "after:%s ", dependency->key);
    string_append(text, "%s%s)",
                  package->interrupt.type ? interrupt_type_to_string(package->interrupt.type) : "-",
                  package->uninstall_apply     ? " unwanted"
                  : package->uninstall_enabled ? " removable"
                                               : "");
}

static void resource_describe(char **text, const Resource *resource) {
    const ResourceStatus *status = &resource->status;

    string_append(text, "%s %s", resource->metadata.deleted ? " deleting" : "", strempty(status->status));
    if (status->observed_generation != resource->metadata.generation)
        LIST_FOREACH(package, resource->revision.packages)
            package_describe(text, package);
    LIST_FOREACH(compartment_status, status->compartments)
        string_append(text, " [%s ceiling %d, batch %" PRId64 "%s%s]", compartment_status->name,
                      compartment_status->ceiling, compartment_status->batch.id,
                      compartment_status->batch.open ? " open" : "",
                      compartment_status->state.should_stop ? " stopped" : "");
    LIST_FOREACH(node, status->node_status)
        string_append(text, " %s:%s", node->key, node->value);
    LIST_FOREACH(admission, status->rollout.admissions)
        string_append(text, " lists:%s@%" PRId64, admission->node, admission->serial);
    LIST_FOREACH(pin, status->rollout.images)
        if (pin->round == status->rollout.image_round)
            string_append(text, " pin:%s=%u/%" PRId64, pin->package, digest_push(pin->digest), pin->round);
}

static void node_describe(char **text, const Node *node) {
    string_append(text, " %s %s%s%s", node->metadata.uid, node->boot_id, node->ready ? "" : " unready",
                  node->unschedulable ? " cordoned" : "");
    if (node_awaits_runtime(node))
        string_append(
            text, " tainted:%s",
            strempty(key_lookup(&node->metadata.annotations, KIND_NODEWRIGHT, "runtimeRequiredBy", NULL)));
    LIST_FOREACH(pair, node->metadata.annotations)
        if (strstr(pair->key, "/cordon_"))
            string_append(text, " %s", strchr(pair->key, '/') + 1);
    LIST_FOREACH(pair, node->metadata.labels)
        if (!strchr(pair->key, '/') || strstr(pair->key, "/status_") || strstr(pair->key, "/ignore"))
            string_append(text, " %s=%s", strchr(pair->key, '/') ? strchr(pair->key, '/') + 1 : pair->key,
                          pair->value);
}

static void spec_describe(char **text, const AssignmentSpec *spec) {
    const Grant *grant = spec->grant;

    string_append(text, " serial %" PRId64, spec->serial);
    if (grant)
        string_append(text, " %s:%s", grant_mode_to_string(grant->mode),
                      grant->revision ? grant->revision : grant->resource);
    if (grant && grant->no_drain)
        string_append(text, "/noDrain");
    if (grant && grant->if_idle)
        string_append(text, "/ifIdle");
    if (spec->content.give_way)
        string_append(text, " giveWay:%s", give_way_to_string(spec->content.give_way));
    if (spec->content.successor)
        string_append(text, " then:%s", spec->content.successor);
    if (spec->prefetch.revision)
        string_append(text, " prefetch");
    LIST_FOREACH(query, spec->use_queries)
        string_append(text, " asks:%s", query->resource);
    if (spec->content.not_after)
        string_append(text, " notAfter:%s",
                      duration_format(spec->content.not_after - MIN(spec->content.not_after, EPOCH)).text);
    if (spec->content.revision)
        string_append(text, " round:%" PRId64 " box:%s", spec->content.round,
                      spec->content.sealed_values ?: "-");
    LIST_FOREACH(image, spec->content.images)
        string_append(text, " pin:%s=%u", image->package, digest_push(image->digest));
    LIST_FOREACH(place, spec->places)
        string_append(text, " place:%s/%s/%" PRId64 "%s%s%s", place->resource, place->compartment,
                      place->batch, place->no_drain ? "" : "/drains", place->settled ? "/settled" : "",
                      place->silent_at ? "/silent" : "");
    LIST_FOREACH(request, spec->requests)
        string_append(text, " %s:%s#%" PRId64, request_type_to_string(request->type), request->resource,
                      request->number);
}

static void report_describe(char **text, const Report *report) {
    string_append(text, " | serial %" PRId64 "%s %s", report->serial, report->finished ? " finished" : "",
                  strempty(report->wait.reason));
    LIST_FOREACH(use, report->uses)
        string_append(text, " use:%s=%d", use->resource, node_use_occupancy(use));
    LIST_FOREACH(resource, report->resources) {
        string_append(text, " %s%s", resource->name,
                      resource->holds_place ? " holds"
                      : resource->returned  ? " returned"
                                            : "");
        string_append(text, "%s%s%s", resource->only_waits ? " waits" : "",
                      resource->lingers ? " lingers" : "", resource->resting ? " rests" : "");
        LIST_FOREACH(entry, resource->entries)
            string_append(text, " %s-%s:%s/%s", entry->name, entry->version, stage_to_string(entry->stage),
                          state_to_string(entry->state));
        LIST_FOREACH(found, resource->resolved)
            string_append(text, " resolved:%s=%u", found->key, digest_push(found->value));
        LIST_FOREACH(failure, resource->failures)
            string_append(text, " %s", failure->reason);
    }
}

static void maintenance_describe(char **text, const MaintenanceIntent *intent) {
    const CalendarIntent *calendar = &intent->calendar;
    const LimitIntent *limit = &intent->limit;

    if (limit->present)
        string_append(text, " limit %d/%d%%%s%s%s", limit->most.count, limit->most.percent,
                      limit->zone_only ? " in the zone" : "", limit->by_zone ? " by zone" : "",
                      limit->one_domain ? " one domain" : "");
    if (calendar->window_length)
        string_append(text, " windows at :%u for %s%s", calendar->window_minute,
                      duration_format(calendar->window_length).text,
                      calendar->windows_zone_only ? " in the zone" : "");
    if (calendar->frozen_until)
        string_append(text, " frozen %s to %s", duration_format(calendar->frozen_from - EPOCH).text,
                      duration_format(calendar->frozen_until - EPOCH).text);
    string_append(text, "%s", intent->broken ? " broken" : "");
}

char *object_describe(const Object *object) {
    static const char *const nouns[_COLLECTION_MAX] = { "NodeWright",        "Skyhook", "policy",
                                                        "MaintenancePolicy", "Node",    "assignment",
                                                        "revision",          "ledger" };
    char *text = xasprintf("%s %s v%u:", nouns[object->collection], object->name, object->version);

    if (object->gone)
        string_append(&text, " gone");
    else if (object->collection < COLLECTION_POLICIES)
        resource_describe(&text, &object->resource);
    else if (object->collection == COLLECTION_MAINTENANCE)
        maintenance_describe(&text, &world.maintenance);
    else if (object->collection == COLLECTION_PERMITS)
        LIST_FOREACH(permit, object->ledger.permits)
            string_append(&text, " %s@%" PRId64, permit->node, permit->serial);
    else if (object->collection == COLLECTION_NODES)
        node_describe(&text, &object->node);
    else if (object->collection == COLLECTION_ASSIGNMENTS) {
        spec_describe(&text, &object->assignment.spec);
        report_describe(&text, &object->assignment.status);
    }
    return text;
}

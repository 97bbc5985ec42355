/* Derives the assignment's status from the record, so that it cannot go stale. */
#include "agent/core/decider.h"
#include "common/plan/plan.h"

/* A node whose report is too large for etcd could never finish, so the largest parts have limits. */
#define REPORT_CONFIG_BYTES_MAX ((size_t) 256 * 1024)
#define REPORT_OUTPUTS_MAX 8U
#define REPORT_FINDINGS_MAX 32U

static void resource_report_fill(ResourceReport *report, const Progress *progress, const Facts *facts) {
    *report = (ResourceReport){
        .name = xstrdup(progress->name),
        .uid = xstrdup(progress->uid),
        .revision = xstrdup(progress->revision_name),
        .holds_place = progress->holds_place,
        .untouched = (progress->holds_place || progress->returned) && progress->untouched,
        .returned = !progress->holds_place && progress->returned,
        .needs_drain = progress->holds_place && progress->needs_drain,
        .missed_deadline = progress->holds_place ? 0 : progress->missed_deadline,
        .compartment = xstrdup(progress->compartment),
        .drain_start = progress->drain_start,
        .only_waits = progress->yielding.only_waits,
        .deadlocks = progress->yielding.deadlocks,
        .resting = progress->yielding.rest > 0,
        .lingers = progress->linger_start > 0,
        .work_start = progress->work_start,
        .work_end = progress->work_end,
        .progress_time = progress->progress_time,
        .clearance_asked = progress->clearance_asked,
        .checks_answered = xstrdup(progress->checks_answered),
    };
    codec_copy(&entry_list_codec, &report->entries, &progress->entries);
    codec_copy(&node_event_list_codec, &report->events, &progress->events);
    codec_copy(&codec_string_list, &report->stranded, &progress->yielding.stranded);
    codec_copy(&visit_cost_codec, &report->cost, &progress->cost);

    LIST_FOREACH(task, progress->tasks)
        if (task->attempt)
            *LIST_ADD(&report->running) = (RunningStage){
                .package = xstrdup(task->package),
                .version = xstrdup(task->attempt->version),
                .stage = task->attempt->stage,
                .attempt = task->retry.attempts,
                .start = task->attempt->start,
            };

    LIST_FOREACH(state, progress->checks)
        if (state->result)
            codec_copy(&check_result_codec, LIST_ADD(&report->checks), state->result);

    LIST_FOREACH(task, progress->tasks)
        if (task->resolved) {
            string_map_set(&report->resolved, task->package, task->digest);
            report->resolved_round = progress->content.round;
        }

    LIST_FOREACH(task, progress->tasks)
        if (task->retry.failure)
            codec_copy(&failure_codec, LIST_ADD(&report->failures), task->retry.failure);
    if (progress->drain_failure)
        codec_copy(&failure_codec, LIST_ADD(&report->failures), progress->drain_failure);
    if (progress->health.failure)
        codec_copy(&failure_codec, LIST_ADD(&report->failures), progress->health.failure);

    if (streq(facts->drain.resource, progress->name))
        codec_copy(&blocker_list_codec, &report->blockers, &facts->drain.blockers);
}

static size_t report_config_bytes(const Report *report) {
    size_t bytes = 0;

    LIST_FOREACH(resource, report->resources)
        LIST_FOREACH(entry, resource->entries)
            LIST_FOREACH(file, entry->config)
                bytes += strlen(file->key) + strlen(file->value) + strlen("'':'',");
    return bytes;
}

static void report_trim(Report *report) {
    bool condense = report_config_bytes(report) > REPORT_CONFIG_BYTES_MAX;
    unsigned outputs = 0, findings = 0;

    LIST_FOREACH(resource, report->resources) {
        if (condense)
            LIST_FOREACH(entry, resource->entries)
                entry_condense_config(entry);

        LIST_FOREACH(failure, resource->failures)
            if (failure->output.n > 0 && ++outputs > REPORT_OUTPUTS_MAX)
                string_list_done(&failure->output);

        LIST_FOREACH(result, resource->checks)
            if (result->message && ++findings > REPORT_FINDINGS_MAX) {
                string_set(&result->output, NULL);
                string_set(&result->step, NULL);
                string_set(&result->message, "`nodewright-agent status` on the node says why");
            }
    }
}

static void report_accept(Report *report, const AssignmentSpec *spec) {
    ResourceReport *resource = report_find(report, spec->grant->resource);

    if (!resource) {
        resource = LIST_ADD(&report->resources);
        resource->name = xstrdup(spec->grant->resource);
    }
    string_set(&resource->uid, spec->grant->uid);
    string_set(&resource->compartment, spec->grant->compartment);
    if (!resource->holds_place)
        resource->untouched = resource->running.n == 0;
    resource->holds_place = true;
    resource->returned = resource->needs_drain = resource->lingers = false;
    resource->missed_deadline = 0;
    if (resource->work_end > 0)
        resource->work_start = resource->work_end = 0;

    report->serial = spec->serial;
    report->finished = false;
}

/* The start of a wait is kept in the stored status, which survives a boot. Keeping it in the record would
 * cost a sync for each wait. */
static void report_set_wait(Report *report, const Wait *wait, const Facts *facts) {
    const Report *last = &facts->assignment->status;

    codec_copy(&wait_codec, &report->wait, wait);
    if (!wait->reason)
        report->waiting_since = 0;
    else
        report->waiting_since = streq(wait->reason, last->wait.reason) ? last->waiting_since : facts->wall;
}

/* Whether the record has nothing newer to say than the stored status. */
static bool record_is_behind(const Record *record, const Facts *facts, const Decision *decision) {
    const Assignment *assignment = facts->assignment;

    if (!record)
        return true;
    if (!streq(record->assignment_uid, assignment->uid))
        return true;
    if (!streq(record->boot_id, facts->boot_id))
        return true;
    if (decision->accepting)
        return false;

    /* After a restore of etcd, the status can name a serial that the spec has yet to reach. */
    int64_t accepted = assignment->status.serial <= assignment->spec.serial ? assignment->status.serial : 0;
    return record->serial < accepted;
}

/* Whether the cluster's work has ended. A local grant is not the cluster's work. */
static bool record_is_finished(const Record *record) {
    if (record->local)
        return true;
    return !record->grant && !record_has_attempt(record, NULL);
}

Report agent_report(const Record *record, const Facts *facts, const Decision *decision) {
    assert(facts->assignment);

    const Assignment *assignment = facts->assignment;
    const Report *last = &assignment->status;
    Report report = {};

    if (record_is_behind(record, facts, decision)) {
        codec_copy(&report_codec, &report, last);
        report_set_wait(&report, &decision->wait, facts);
        return report;
    }

    report = (Report){
        .node_uid = xstrdup(record->node_uid),
        .boot_id = xstrdup(record->boot_id),
        .agent_version = xstrdup(VERSION),
        .protocol = AGENT_PROTOCOL,
        .public_key = xstrdup(facts->public_key),
        .serial = record->serial,
        .finished = record_is_finished(record),
        .last_request = record->last_request,
        .soaking = record->soak.watching,
        .soak_faults = xstrdup(record->soak.faults),
        .records_lost = record->records_lost,
        .beat = last->beat,
        .due_after = facts->limits->silence,
    };
    codec_copy(&timing_list_codec, &report.timings, &record->timings);
    LIST_FOREACH(progress, record->resources)
        resource_report_fill(LIST_ADD(&report.resources), progress, facts);
    report.drained = record->visit.disrupted && !record->visit.left_unhealthy;
    report_set_uses(&report, facts, decision);
    report_trim(&report);

    if (decision->accepting)
        report_accept(&report, &assignment->spec);

    /* An idle node does not report a shutdown, which has nothing to do with any rollout. */
    bool idle = report.finished && report.serial >= assignment->spec.serial;
    if (idle && wait_is(&decision->wait, REASON_SHUTTING_DOWN))
        return report;

    report_set_wait(&report, &decision->wait, facts);
    return report;
}

static bool entry_is_urgent(const Entry *entry, const ResourceReport *last) {
    const Entry *known = entry_list_find(&last->entries, entry->name, entry->version);

    /* An attempt has failed. */
    if (entry->restarts > 0 && entry->restarts != (known ? known->restarts : 0))
        return true;

    /* The start of an interrupt is urgent, as it may take the network or the host down. Its end is not. */
    if (!stage_is_interrupt(entry->stage))
        return false;
    if (!known || known->stage != entry->stage)
        return true;
    return entry->armed_boot_id && !streq(known->armed_boot_id, entry->armed_boot_id);
}

static bool wait_is_urgent(const Wait *last, const Wait *next) {
    if (streq(last->reason, next->reason))
        return false;
    if (!wait_is_routine(next))
        return true;

    /* The reboot waits until the stored status shows it, and no longer shows an inhibitor. */
    return wait_is(next, REASON_REBOOTING) || wait_is(last, REASON_INHIBITED);
}

static bool resource_is_urgent(const ResourceReport *resource, const Report *last) {
    const ResourceReport *known = report_find(last, resource->name);

    if (!known)
        return true;
    if (known->failures.n != resource->failures.n)
        return true;

    /* Other nodes may be waiting for its place. */
    if (resource->only_waits != known->only_waits || resource->lingers != known->lingers)
        return true;
    if (resource->clearance_asked && resource->clearance_asked != known->clearance_asked)
        return true;

    /* The node, or the next one, is waiting for a pin. */
    LIST_FOREACH(resolved, resource->resolved) {
        if (resource->resolved_round != known->resolved_round)
            return true;
        if (!streq(resolved->value, string_map_get(&known->resolved, resolved->key)))
            return true;
    }

    /* The coordinator assumes that no step can have harmed a node that is held up before its first stage. */
    bool has_begun = known->untouched && !resource->untouched;
    if (has_begun && !wait_is_routine(&last->wait))
        return true;

    LIST_FOREACH(entry, resource->entries)
        if (entry_is_urgent(entry, known))
            return true;
    return false;
}

bool report_is_urgent(const Report *last, const Report *next) {
    /* The coordinator waits for the start and the end of a grant, and for each request. */
    if (last->finished || next->finished)
        return true;
    if (last->serial != next->serial || last->last_request != next->last_request)
        return true;

    if (!streq(last->node_uid, next->node_uid) || !streq(last->public_key, next->public_key))
        return true;
    if (last->records_lost != next->records_lost)
        return true;
    if (wait_is_urgent(&last->wait, &next->wait))
        return true;

    LIST_FOREACH(resource, next->resources)
        if (resource_is_urgent(resource, last))
            return true;
    return false;
}

/* A node that has been drained stays cordoned until it is healthy. This file takes the baseline before the
 * cordon, judges the node before the uncordon, and goes on judging one that has failed. */
#include "agent/core/decider.h"
#include "agent/core/release.h"
#include "common/plan/plan.h"

void health_follow_rules(Decider *decider) {
    const Assignment *assignment = decider->facts->assignment;
    Record *record = decider->record;

    if (!assignment || !assignment->spec.content.revision || decider->facts->unknown_field)
        return;

    LIST_FOREACH(progress, record->resources)
        if (progress->holds_place && streq(progress->revision_name, assignment->spec.content.revision))
            codec_copy(&node_health_rules_codec, &progress->health_rules, &assignment->spec.content.health);
}

static bool visit_needs_baseline(const Visit *visit) {
    return !visit->baseline || visit->left_unhealthy;
}

static void wait_for_survey(Decider *decider, const char *subject) {
    if (decider->facts->survey.wait.reason)
        decider_wait_for(decider, &decider->facts->survey.wait);
    else
        decider_wait(decider, REASON_API_CALL, "reading %s", subject);
    decider_wait_for(decider, &decider->facts->api_wait);
}

bool gate_devices(Decider *decider) {
    if (!visit_needs_baseline(&decider->record->visit))
        return true;

    decider->decision->needs.survey.slices = true;
    if (!decider->facts->survey.slices)
        wait_for_survey(decider, "the node's devices before the cordon");
    return decider->facts->survey.slices;
}

bool health_take_baseline(Decider *decider, const Progress *progress, const OwnNode *unclaimed) {
    const OwnNode *node = unclaimed ?: decider_cordoned_node(decider);
    Visit *visit = &decider->record->visit;

    if (!visit_needs_baseline(visit))
        return true;
    if (!node)
        return false;

    /* What an earlier visit has broken becomes the norm only once someone has put the node back in service.
     */
    if (TAKE_AND_SET(visit->left_unhealthy, false) && visit->baseline && node->unschedulable)
        return true;

    HealthFacts facts = own_node_health(node);
    facts.slices = decider->facts->survey.slices;
    visit_done(visit);
    visit->baseline = NEW(HealthBaseline);
    *visit->baseline = health_baseline_take(&facts, &progress->health_rules);

    /* A cordon with no baseline is from the previous operator, or an earlier agent or record. */
    visit->disrupted = node->unschedulable && !cordon_is_foreign(node, &decider->record->cordon);
    return true;
}

bool health_survey(Decider *decider, HealthFacts *facts, bool slices, bool pods) {
    const Survey *survey = &decider->facts->survey;
    const OwnNode *node = decider_cordoned_node(decider);

    decider->decision->needs.survey.slices |= slices;
    decider->decision->needs.survey.pods |= pods;
    if (!node)
        return false;

    *facts = own_node_health(node);
    facts->slices = survey->slices;
    facts->pods = survey->pods;
    if (slices && !survey->slices)
        return false;
    return !pods || survey->pods;
}

/* Returns false while that is not known. Otherwise *ret is NULL for a healthy node, and the caller frees it.
 */
static bool health_judge(Decider *decider, const Progress *progress, char **ret) {
    const Facts *facts = decider->facts;
    const Visit *visit = &decider->record->visit;
    const HealthStandard standard = { &progress->health_rules, visit->baseline, facts->boot_id,
                                      facts_booted_at(facts) };
    bool in_full = visit_may_have_disrupted(visit);
    HealthFacts health = {};

    bool known = health_survey(decider, &health, in_full && health_counts_devices(&standard),
                               in_full && progress->health_rules.rules.pods.n > 0);
    if (!decider_cordoned_node(decider))
        return false;

    bool lacks_facts = !known && !health.accepted;
    if (lacks_facts && !facts->survey.wait.reason)
        return false;

    *ret = visit_find_faults(visit, health, &standard);
    if (!*ret && lacks_facts)
        *ret = xstrdup(facts->survey.wait.message);
    return true;
}

static void health_note_failure(Progress *progress, const char *faults) {
    Failure **failure = &progress->health.failure;

    if (!*failure) {
        *failure = NEW(Failure);
        **failure = (Failure){ .reason = xstrdup(reason_name(REASON_UNHEALTHY)), .exit_code = -1 };
    }
    string_take(&(*failure)->message, xasprintf("the node is not healthy after its visit: %s", faults));
}

static void health_fail(Decider *decider, Progress *progress, const char *faults) {
    if (!progress->health.failure)
        decider_event(decider, EVENT_GAVE_UP, progress, NULL, STAGE_NONE,
                      "The node stays cordoned until it is healthy, and counts as failed: %s.", faults);
    health_note_failure(progress, faults);
    record_end_grant(decider->record);
}

/* Nothing will be left to judge the node for, and a deletion must end. */
static void health_abandon(Decider *decider, Progress *progress, const char *faults) {
    _cleanup_free_ char *message = xasprintf(
        "The node stays cordoned although %s is done with it, because %s. Uncordon it when it is fit "
        "for service.",
        progress->name, faults);

    decider_event(decider, EVENT_LEFT_CORDONED, progress, NULL, STAGE_NONE, "%s", message);
    progress_add_event(progress, decider->facts->wall, NODE_EVENT_LEFT_CORDONED, message);
    progress->health.abandoned = true;
}

/* Returns whether the wait has been given up. */
static bool health_wait(Decider *decider, Progress *progress, const char *faults) {
    bool removing = decider->record->grant->mode == GRANT_REMOVE;
    usec_t wall = decider->facts->wall;
    HealthWait *wait = &progress->health;

    if (wait->start == 0) {
        wait->start = wall;
        wait->began_in_removal = removing;
    }

    /* The clock may have been set back. */
    wait->start = MIN(wait->start, wall);
    usec_t deadline = usec_add(wait->start, progress->health_rules.rules.timeout ?: HEALTH_TIMEOUT_DEFAULT);
    bool overdue = wall >= deadline || wait->failure;

    if (removing && (overdue || !wait->began_in_removal)) {
        health_abandon(decider, progress, faults);
        return true;
    }
    if (overdue) {
        health_fail(decider, progress, faults);
        return false;
    }

    decider_wait(decider, REASON_HEALTH, "waiting until %s for the node to be healthy: %s",
                 timestamp_format(usec_whole_seconds(deadline)).text, faults);
    decider_wake_at(decider, usec_add(decider->facts->now, deadline - wall));
    return false;
}

/* Whether the cordon stays for someone else when this resource is done. */
static bool cordon_outlasts(const Record *record, const Progress *progress) {
    LIST_FOREACH(other, record->resources)
        if (other != progress && progress_is_cordoned(other))
            return true;
    return record->cordon.holds.n == 0;
}

bool gate_health(Decider *decider, Progress *progress) {
    _cleanup_free_ char *faults = NULL;

    /* The cordon is still there, so the guard keeps it again. That job must end before another can try. */
    if (decider->facts->uncordon_refused) {
        progress->cordoned = true;
        if (decider->record->grant)
            wait_for_survey(decider, "the node's health before the uncordon");
        decider_wake_at(decider, decider->facts->now + HOST_POLL_INTERVAL);
        return false;
    }
    if (!progress->cordoned)
        return true;

    string_set(&progress->health.passed_in, NULL);
    progress->health.abandoned = false;

    /* It has done nothing to answer for, or has passed already, and lifts nothing. The guard has updated the
     * holds from that Node.
     */
    bool is_clear = progress->returnable || progress->linger_start > 0;
    if (is_clear && cordon_outlasts(decider->record, progress) && decider_cordoned_node(decider))
        return true;

    if (!health_judge(decider, progress, &faults)) {
        if (decider->record->grant)
            wait_for_survey(decider, "the node's health before the uncordon");
        return false;
    }

    if (!faults) {
        string_set(&progress->health.passed_in, decider->facts->boot_id);
        soak_take_baseline(decider, &progress->health_rules);
        return true;
    }

    /* If this lasts, the coordinator gives it a grant, under which the wait is timed. */
    if (progress->linger_start > 0) {
        decider_wait(decider, REASON_HEALTH, "waiting for the node to be healthy again: %s", faults);
        return false;
    }
    if (decider->record->grant)
        return health_wait(decider, progress, faults);

    health_note_failure(progress, faults);
    return false;
}

void health_end_visit(Record *record, Progress *progress) {
    Visit *visit = &record->visit;

    if (!record_is_cordoned(record)) {
        visit->left_unhealthy = visit->disrupted && !progress->health.passed_in;
        if (!visit->left_unhealthy)
            visit_done(visit);
    }

    health_wait_done(&progress->health);
    node_health_rules_done(&progress->health_rules);
}

/* One that is being uncordoned comes first, since there is one job for that. */
static Progress *record_find_recovered(Decider *decider) {
    LIST_FOREACH(progress, decider->record->resources)
        if (progress->health.failure && !progress->cordoned)
            return progress;

    LIST_FOREACH(progress, decider->record->resources)
        if (progress->health.failure && gate_health(decider, progress))
            return progress;
    return NULL;
}

void health_watch_after_timeout(Decider *decider) {
    if (decider->decision->accepting || record_has_attempt(decider->record, NULL))
        return;

    Progress *progress = record_find_recovered(decider);
    if (!progress)
        return;

    /* A request or a boot has made more work since, and that needs a grant. */
    bool has_work = plan_status(&progress->entries, &progress->revision, false) == PLAN_WORK;
    if ((has_work && !progress->returnable) || progress_first_failure(progress))
        health_wait_done(&progress->health);
    else
        work_finish_without_grant(decider, progress);
}

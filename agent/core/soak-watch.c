/* While its assignment says that the node soaks, the agent goes on judging its health. The verdict is in the
 * record, so a report is written only when it changes. What follows from it is the coordinator's business. */
#include "agent/core/decider.h"

void soak_take_baseline(Decider *decider, const NodeHealthRules *rules) {
    SoakWatch *soak = &decider->record->soak;
    HealthFacts facts = own_node_health(decider_cordoned_node(decider));

    facts.slices = decider->facts->survey.slices;
    if (soak->baseline)
        health_baseline_done(soak->baseline);
    else
        soak->baseline = NEW(HealthBaseline);
    *soak->baseline = health_baseline_take(&facts, rules);
}

static void soak_forget_baseline(SoakWatch *soak) {
    if (soak->baseline)
        health_baseline_done(soak->baseline);
    free(TAKE_PTR(soak->baseline));
}

/* Leaves the last verdict while the facts for a new one are missing. */
static void soak_judge(Decider *decider, const NodeHealthRules *rules) {
    const Facts *facts = decider->facts;
    SoakWatch *soak = &decider->record->soak;
    HealthStandard standard = { rules, soak->baseline, facts->boot_id, facts_booted_at(facts) };
    bool slices = !soak->baseline || health_counts_devices(&standard);
    HealthFacts health = {};

    decider->decision->needs.node = true;
    if (!health_survey(decider, &health, slices, rules->rules.pods.n > 0))
        return;
    if (!soak->baseline && health.ready && streq(health.boot_id, facts->boot_id))
        soak_take_baseline(decider, rules);

    standard.baseline = soak->baseline;
    string_take(&soak->faults, health_find_faults(&health, &standard));
    soak->watching = true;
}

void soak_follow(Decider *decider) {
    const Assignment *assignment = decider->facts->assignment;
    Record *record = decider->record;
    SoakWatch *soak = &record->soak;

    /* A stage may change what the node has, and mean to. */
    if (record_has_attempt(record, NULL))
        soak_forget_baseline(soak);
    if (!assignment || decider->facts->unknown_field)
        return;

    if (!assignment->spec.soak) {
        if (soak->watching)
            soak_watch_done(soak);
    } else if (record->grant || record_is_cordoned(record)) {
        /* That visit judges the node itself. */
        string_set(&soak->faults, NULL);
        soak->watching = true;
    } else {
        soak_judge(decider, assignment->spec.soak);
    }
}

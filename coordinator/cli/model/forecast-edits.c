#include "coordinator/cli/model/forecast-edits.h"
#include "common/plan/waiver.h"
#include "coordinator/cli/model/edit-effect.h"

static void miss_add(Forecast *forecast, const Package *package, Changes changes, const char *node) {
    ForecastMiss *miss = NULL;

    LIST_FOREACH(known, forecast->misses)
        if (known->changes == changes && streq(known->package, package->name))
            miss = known;

    if (!miss) {
        miss = LIST_ADD(&forecast->misses);
        *miss = (ForecastMiss){ xstrdup(package->name), changes };
        for (Change change = 0; change < _CHANGE_MAX; change++)
            if (changes & CHANGE_BIT(change))
                string_list_add(&miss->reapply_on, change_to_string(change));
    }
    string_list_add(&miss->nodes, node);
}

static bool target_may_be_spared(const Target *target, const Package *package) {
    const ResourceReport *report = target->seen.report;

    if (!waiver_is_possible(&target->seen.entries, package, false))
        return false;

    CheckVerdict verdict = report ? waiver_verdict(&report->checks, package) : CHECK_NONE;
    return verdict == CHECK_NONE || verdict == CHECK_PASSED;
}

static void forecast_note_package(Forecast *forecast, const Rollout *rollout, const Package *package,
                                  Stepless stepless) {
    unsigned empty_upgrades = 0, spared = 0;

    LIST_FOREACH(target, rollout->targets) {
        if (!target->seen.selected)
            continue;

        EditEffect effect = edit_effect_find(&target->seen.entries, package, stepless);
        if (effect.missed)
            miss_add(forecast, package, effect.missed, target->node->name);
        empty_upgrades += effect.empty_upgrade;
        spared += target_may_be_spared(target, package);
    }

    if (empty_upgrades > 0)
        string_list_addf(&forecast->notes,
                         "%s %s has no upgrade steps, so its upgrade does nothing on %u node%s.",
                         package->name, package->version, empty_upgrades, empty_upgrades == 1 ? "" : "s");
    if (spared > 0)
        string_list_addf(
            &forecast->notes,
            "%s has verify.beforeWork, and this is the worst case. Up to %u node%s whose checks pass would be spared its interrupt, and the drain for it.",
            package->name, spared, spared == 1 ? "" : "s");
}

void forecast_note_edits(Forecast *forecast, const Cluster *cluster, const Resource *resource,
                         const Rollout *rollout) {
    if (rollout->removing)
        return;

    LIST_FOREACH(package, resource->revision.packages)
        forecast_note_package(forecast, rollout, package, cluster_find_stepless(cluster, package));
}

#include <math.h>

#include "coordinator/status/cost.h"

RolloutCost rollout_cost(const Rollout *rollout, usec_t wall) {
    _cleanup_(string_list_done) StringList jobs = {};
    double gpu_hours = 0;

    LIST_FOREACH(target, rollout->targets) {
        const ResourceReport *report = target->seen.report;

        if (!report || !streq(report->revision, rollout->batches.state.revision))
            continue;
        gpu_hours += visit_cost_gpu_hours(&report->cost, wall);
        LIST_FOREACH(job, report->cost.evicted_jobs)
            string_list_add(&jobs, *job);
    }

    string_list_sort_unique(&jobs);
    return (RolloutCost){ gpu_hours, (unsigned) jobs.n };
}

json_t *gpu_hours_to_json(double hours) {
    return must(json_real(round(hours * 100) / 100));
}

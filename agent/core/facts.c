#include "agent/core/facts.h"

void stage_unit_done(StageUnit *unit) {
    free(unit->name);
    free(unit->ending);
    if (unit->result)
        job_result_done(unit->result);
    free(unit->result);
}

void host_done(Host *host) {
    LIST_FOREACH(unit, host->units)
        stage_unit_done(unit);
    free(host->units.items);
    free(host->systemd_error);
    free(host->starting_unit);
    free(host->logind_error);
    free(host->inhibitor);
    free(host->reboot_refusal);
    *host = (Host){};
}

const StageUnit *host_find_unit(const Host *host, const char *name) {
    static const StageUnit absent = {};

    LIST_FOREACH(unit, host->units)
        if (streq(unit->name, name))
            return unit;
    return &absent;
}

StageUnit *host_ensure_unit(Host *host, const char *name) {
    LIST_FOREACH(unit, host->units)
        if (streq(unit->name, name))
            return unit;

    StageUnit *unit = LIST_ADD(&host->units);
    unit->name = xstrdup(name);
    return unit;
}

#include "agent/host/unit-survey.h"
#include "agent/host/bus.h"
#include "common/util/text.h"

int unit_survey(const char *const patterns[], UnitSurvey *ret, Error *err) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL, *reply = NULL;
    const char *state, *job;
    UnitSurvey survey = {};

    int r = bus_ensure(&bus, &bus_systemd, NULL, err);
    if (r < 0)
        return r;

    r = bus_method_new(bus, &bus_systemd, "ListUnitsByPatterns", &call);
    if (r >= 0)
        r = sd_bus_message_append(call, "as", 0);
    if (r >= 0)
        r = sd_bus_message_append_strv(call, (char **) patterns);
    if (r >= 0)
        r = sd_bus_call(bus, call, 0, NULL, &reply);
    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
    while (r > 0 && (r = sd_bus_message_read(reply, "(ssssssouso)", NULL, NULL, NULL, &state, NULL, NULL,
                                             NULL, NULL, &job, NULL)) > 0) {
        survey.busy |= !isempty(job) || !(streq(state, "inactive") || streq(state, "failed"));
        survey.active |= isempty(job) && streq(state, "active");
    }
    if (r < 0)
        return error_from(err, r, "listing systemd's units");

    *ret = survey;
    return 0;
}

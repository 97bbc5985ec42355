#include <sys/utsname.h>

#include "agent/doctor/doctor.h"
#include "agent/host/cgroup.h"
#include "agent/host/fitness.h"
#include "agent/host/identity.h"
#include "agent/host/record-file.h"
#include "agent/host/runtime-units.h"
#include "agent/host/unit-states.h"
#include "agent/status.h"

#define SECTION "Host"

static void describe_system(Checkup *checkup) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    _cleanup_free_ char *version = NULL;
    struct utsname kernel = {};

    if (bus_ensure(&bus, &bus_systemd, NULL, NULL) >= 0)
        (void) sd_bus_get_property_string(bus, bus_systemd.service, bus_systemd.path, bus_systemd.interface,
                                          "Version", NULL, &version);
    (void) uname(&kernel);

    checkup_add(checkup, SECTION, CHECKUP_OK, "systemd %s, Linux %s on %s, cgroup %s",
                version ?: "of unknown version", kernel.release, kernel.machine,
                cgroup_is_v1() ? "v1" : "v2");
}

static void check_stages(Checkup *checkup, const Settings *settings) {
    _cleanup_free_ char *program = NULL;
    Error err;

    int r = identity_find_program(&program, &err);
    if (r >= 0)
        r = fitness_check_stages(program, settings, &err);
    if (r < 0) {
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", err.message);
        return;
    }

    checkup_add(checkup, SECTION, CHECKUP_OK, "a stage's unit starts, runs steps from %s and logs to %s",
                settings->copy_root, settings->log_root);
    if (r == UNIT_PROPERTIES_239)
        checkup_add(checkup, SECTION, CHECKUP_OK,
                    "systemd has no OOMPolicy=, so a kill at the memory limit fails a stage only when its "
                    "step has ended");
}

static void check_reboot(Checkup *checkup) {
    Error err;

    if (fitness_check_reboot(&err) < 0)
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", err.message);
    else
        checkup_add(checkup, SECTION, CHECKUP_OK, "logind answers, and reboot.target can be started");
}

static void check_runtime(Checkup *checkup, const Settings *settings) {
    _cleanup_(string_list_done) StringList awaited = runtime_units_awaited(settings->runtime_units);
    _cleanup_(string_list_done) StringList runtimes = runtime_units_with_runtime(settings->runtime_units);
    _cleanup_(unit_states_done) UnitStates states = {};
    bool has_runtime = false;
    Error err;

    if (unit_states_read(&awaited, &states, &err) < 0) {
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "%s", err.message);
        return;
    }

    string_list_sort(&states.busy);
    _cleanup_free_ char *names = string_list_join(&states.busy, ", ");
    if (states.busy.n > 0)
        checkup_add(checkup, SECTION, CHECKUP_OK, "after a boot, steps wait for %s", names);

    string_list_sort(&states.failed);
    LIST_FOREACH(name, states.failed)
        checkup_add(checkup, SECTION, CHECKUP_WARNING, "%s has failed; see `systemctl status %s`", *name,
                    *name);

    LIST_FOREACH(name, runtimes)
        has_runtime |=
            string_list_contains(&states.busy, *name) || string_list_contains(&states.failed, *name);
    if (!has_runtime)
        checkup_add(
            checkup, SECTION, CHECKUP_WARNING,
            "no container runtime that the agent knows is running; if its unit has another name, add that "
            "name to RUNTIME_UNITS");
}

static void check_agent(Checkup *checkup, const Settings *settings) {
    _cleanup_(host_status_done) HostStatus status = {};
    Error err;

    if (record_load(RECORD_FILE, &status.record, &err) < 0)
        checkup_add(checkup, SECTION, CHECKUP_FAULT, "the record cannot be used, so nothing runs: %s",
                    err.message);

    /* With no cluster, `apply` brings a unit of its own. */
    if (!settings->kubeconfig)
        return;

    host_status_ask_systemd(&status);
    if (streq(status.service_state, "active"))
        checkup_add(checkup, SECTION, CHECKUP_OK, "the agent is active: %s", strempty(status.service_text));
    else
        checkup_add(checkup, SECTION, CHECKUP_FAULT,
                    "the agent is %s; see `systemctl status nodewright-agent`",
                    status.service_state ?: "in an unknown state");
}

void doctor_check_host(Checkup *checkup, const Settings *settings) {
    describe_system(checkup);
    check_stages(checkup, settings);
    check_reboot(checkup);
    check_runtime(checkup, settings);
    check_agent(checkup, settings);
}

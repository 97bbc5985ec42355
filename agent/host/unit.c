#include <signal.h>

#include "agent/host/lifetime.h"
#include "agent/host/unit.h"

#define STAGE_UNITS (STAGE_UNIT_PREFIX "*")
#define STAGE_UNIT_PATH_PREFIX "/org/freedesktop/systemd1/unit/nodewright_2dstage_2d"

static const char *const watched_units[] = {
    STAGE_UNITS, "network-online.target", "containerd.service", "crio.service", "kubelet.service", NULL,
};

static int append_number(sd_bus_message *call, const char *property, uint64_t value) {
    return sd_bus_message_append(call, "(sv)", property, "t", value);
}

/* As the kubelet turns a container's requests and limits into the same cgroup settings. */
static int append_resources(sd_bus_message *call, const PackageResources *resources) {
    uint64_t shares = MIN((uint64_t) resources->cpu_request_milli, 256000U) * 1024 / 1000;
    uint64_t quota = MIN((uint64_t) resources->cpu_limit_milli, (uint64_t) UINT32_MAX) * USEC_PER_MSEC;
    int r = 0;

    if (resources->cpu_request_milli > 0)
        r = append_number(call, "CPUWeight", 1 + (MAX(shares, 2U) - 2) * 9999 / 262142);
    if (r >= 0 && resources->cpu_limit_milli > 0)
        r = append_number(call, "CPUQuotaPerSecUSec", quota);
    if (r >= 0 && resources->memory_request_milli > 0)
        r = append_number(call, "MemoryLow", (uint64_t) resources->memory_request_milli / 1000);
    if (r >= 0 && resources->memory_limit_milli > 0)
        r = append_number(call, "MemoryMax", MAX((uint64_t) resources->memory_limit_milli / 1000, 1U));
    if (r >= 0 && resources->memory_limit_milli > 0)
        r = append_number(call, "MemorySwapMax", 0);
    return r;
}

static int append_properties(sd_bus_message *call, const UnitSpec *spec, const char *job_path) {
    const char *const texts[][2] = {
        { "Description", spec->description },
        { "SyslogIdentifier", "nodewright-stage" },
        { "Type", "exec" },
        { "KillMode", "mixed" }, /* SIGTERM is for the runner alone: a step gets to finish. */
        { "OOMPolicy", "stop" },
    };
    int r = 0;

    ARRAY_FOREACH(text, texts)
        if (r >= 0)
            r = sd_bus_message_append(call, "(sv)", (*text)[0], "s", (*text)[1]);
    if (r >= 0)
        r = sd_bus_message_append(call, "(sv)", "PrivateMounts", "b", true);
    if (r >= 0)
        r = lifetime_append_protection(call);
    if (r >= 0)
        r = append_number(call, "TasksMax", UINT64_MAX);

    /* To systemd, 0 would mean no limit. */
    if (r >= 0)
        r = append_number(call, "TimeoutStopUSec", MAX(package_grace_period(spec->package), USEC_PER_MSEC));
    if (r >= 0 && spec->timeout > 0)
        r = append_number(call, "RuntimeMaxUSec", spec->timeout);
    if (r >= 0 && spec->limited)
        r = append_resources(call, &spec->package->resources);
    if (r >= 0)
        r = sd_bus_message_append(call, "(sv)", "ExecStart", "a(sasb)", 1, spec->program, 3,
                                  "nodewright-agent", "stage", job_path, false);
    return r;
}

int unit_start_call_new(sd_bus *bus, const UnitSpec *spec, const char *job_path, sd_bus_message **ret) {
    int r = bus_method_new(bus, &bus_systemd, "StartTransientUnit", ret);

    if (r >= 0)
        r = sd_bus_message_append(*ret, "ss", spec->name, "fail");
    if (r >= 0)
        r = sd_bus_message_open_container(*ret, 'a', "(sv)");
    if (r >= 0)
        r = append_properties(*ret, spec, job_path);
    if (r >= 0)
        r = sd_bus_message_close_container(*ret);
    return r < 0 ? r : sd_bus_message_append(*ret, "a(sa(sv))", 0);
}

int unit_list_call_new(sd_bus *bus, sd_bus_message **ret) {
    int r = bus_method_new(bus, &bus_systemd, "ListUnitsByPatterns", ret);

    if (r >= 0)
        r = sd_bus_message_append(*ret, "as", 0);
    return r < 0 ? r : sd_bus_message_append_strv(*ret, (char **) watched_units);
}

int unit_list_read(sd_bus_message *reply, Host *host, StringList *failed_paths) {
    const char *name, *state, *path, *job;

    int r = sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
    while (r > 0 && (r = sd_bus_message_read(reply, "(ssssssouso)", &name, NULL, NULL, &state, NULL, NULL,
                                             &path, NULL, &job, NULL)) > 0) {
        bool failed = streq(state, "failed"), idle = isempty(job) && (failed || streq(state, "inactive"));

        /* One that is inactive with no job is not enabled, and will not come up by itself. */
        if (!startswith(name, STAGE_UNIT_PREFIX)) {
            if (!streq(state, "active") && (failed || !idle))
                string_set(&host->starting_unit, name);
            continue;
        }

        StageUnit *unit = host_ensure_unit(host, name);
        unit->running = !idle;
        unit->stopping = streq(state, "deactivating") || streq(job, "stop");
        if (idle && failed)
            string_list_add(failed_paths, path);
    }
    return r;
}

int unit_logind_call_new(sd_bus *bus, sd_bus_message **ret) {
    int r = bus_method_new(bus, &bus_systemd, "ListUnitsByNames", ret);

    return r < 0 ? r : sd_bus_message_append(*ret, "as", 2, "systemd-logind.service", "dbus.socket");
}

int unit_logind_read(sd_bus_message *reply, Host *host) {
    const char *load_state;

    int r = sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
    while (r > 0 && (r = sd_bus_message_read(reply, "(ssssssouso)", NULL, NULL, &load_state, NULL, NULL, NULL,
                                             NULL, NULL, NULL, NULL)) > 0)
        host->logind_absent |= streq(load_state, "not-found");
    return r;
}

int unit_ending_call_new(sd_bus *bus, const char *path, sd_bus_message **ret) {
    int r = sd_bus_message_new_method_call(bus, ret, bus_systemd.service, path,
                                           "org.freedesktop.DBus.Properties", "GetAll");

    return r < 0 ? r : sd_bus_message_append(*ret, "s", "");
}

int unit_ending_read(sd_bus_message *reply, Host *host) {
    const char *name = NULL, *result = "", *property;
    int code = 0, status = 0;

    int r = sd_bus_message_enter_container(reply, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'e', "sv")) > 0 &&
           (r = sd_bus_message_read(reply, "s", &property)) > 0) {
        if (streq(property, "Id"))
            r = sd_bus_message_read(reply, "v", "s", &name);
        else if (streq(property, "Result"))
            r = sd_bus_message_read(reply, "v", "s", &result);
        else if (streq(property, "ExecMainCode"))
            r = sd_bus_message_read(reply, "v", "i", &code);
        else if (streq(property, "ExecMainStatus"))
            r = sd_bus_message_read(reply, "v", "i", &status);
        else
            r = sd_bus_message_skip(reply, "v");

        if (r >= 0)
            r = sd_bus_message_exit_container(reply);
    }
    if (r < 0 || !name)
        return r;

    StageUnit *unit = host_ensure_unit(host, name);
    unit->timed_out = streq(result, "timeout");
    unit->out_of_memory = streq(result, "oom-kill");
    string_take(&unit->ending,
                xasprintf("systemd gives the result \"%s\", with %s %d", result,
                          code == CLD_KILLED || code == CLD_DUMPED ? "signal" : "status", status));
    return 0;
}

bool unit_signal_is_ours(sd_bus_message *message) {
    return sd_bus_message_is_signal(message, NULL, "PropertiesChanged") > 0 &&
           startswith(strempty(sd_bus_message_get_path(message)), STAGE_UNIT_PATH_PREFIX);
}

#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "agent/doctor/doctor.h"
#include "agent/host/identity.h"
#include "agent/host/unit-run.h"
#include "common/util/file.h"
#include "common/util/log.h"

#define EXAMINATION_TIMEOUT (3 * USEC_PER_MINUTE)
#define EXAMINATION_GRACE (5 * USEC_PER_SEC)

#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)

int examine_main(const char *answer_path) {
    _cleanup_(checkup_done) Checkup checkup = {};
    Settings settings;
    Error err;

    if (settings_load(&settings, &err) < 0)
        checkup_add(&checkup, "Settings", CHECKUP_FAULT, "%s", err.message);
    else {
        doctor_check_host(&checkup, &settings);
        doctor_check_cluster(&checkup, &settings);
        doctor_check_registries(&checkup, &settings, "");
    }

    _cleanup_json_ json_t *json = codec_encode(&checkup_codec, &checkup);
    _cleanup_free_ char *text = json_canonical(json);
    if (file_write(answer_path, text, strlen(text), 0600, &err) < 0) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static int agent_property_read(sd_bus *bus, const char *property, const char *type, sd_bus_message **ret) {
    int r = sd_bus_get_property(bus, bus_systemd.service, AGENT_UNIT_PATH, "org.freedesktop.systemd1.Service",
                                property, NULL, ret, type);

    return r < 0 ? r : sd_bus_message_enter_container(*ret, 'a', type + 1);
}

static int agent_environment_read(StringList *entries, StringList *files, Error *err) {
    _cleanup_message_ sd_bus_message *variables = NULL, *paths = NULL;
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    const char *text;

    int r = bus_ensure(&bus, &bus_systemd, NULL, err);
    if (r < 0)
        return r;

    r = agent_property_read(bus, "Environment", "as", &variables);
    while (r > 0 && (r = sd_bus_message_read(variables, "s", &text)) > 0)
        string_list_add(entries, text);
    if (r >= 0)
        r = agent_property_read(bus, "EnvironmentFiles", "a(sb)", &paths);
    while (r > 0 && (r = sd_bus_message_read(paths, "(sb)", &text, NULL)) > 0)
        string_list_add(files, text);
    if (r < 0)
        return error_from(err, r, "reading the environment of the agent's unit");

    /* A host that only uses `apply` has no such unit. */
    if (files->n == 0)
        string_list_add(files, SETTINGS_FILE);
    return 0;
}

static int examination_run(Checkup *ret, Error *err) {
    _cleanup_free_ char *name = xasprintf("nodewright-doctor-%d.service", (int) getpid());
    _cleanup_(string_list_done) StringList environment = {}, files = {};
    _cleanup_free_ char *program = NULL, *answer = NULL;
    _cleanup_json_ json_t *json = NULL;

    if (sd_booted() <= 0)
        return error_set(err, -EHOSTDOWN, "the agent needs systemd, which is not running here");

    int r = identity_find_program(&program, err);
    if (r >= 0)
        r = agent_environment_read(&environment, &files, err);
    if (r < 0)
        return r;

    const UnitSpec unit = {
        .name = name,
        .description = "NodeWright: check this host",
        .program = program,
        .verb = "examine",
        .timeout = EXAMINATION_TIMEOUT,
        .grace = EXAMINATION_GRACE,
        .environment = environment,
        .environment_files = files,
    };
    r = unit_run(&unit, &answer, err);
    if (r < 0)
        return error_prefix(err, r, "this host cannot run %s as a unit", program);

    r = json_parse(answer, strlen(answer), &json, err);
    return r < 0 ? r : codec_decode(&checkup_codec, json, ret, err);
}

int doctor_main(void) {
    _cleanup_(checkup_done) Checkup checkup = {};
    Error err;

    if (geteuid() != 0) {
        log_error("`doctor` starts units and reads the agent's token, so it must run as root.");
        return EXIT_FAILURE;
    }
    if (examination_run(&checkup, &err) < 0)
        checkup_add(&checkup, "Host", CHECKUP_FAULT, "%s", err.message);

    _cleanup_free_ char *text = checkup_to_text(&checkup);
    if (fputs(text, stdout) < 0 || fflush(stdout) != 0)
        return EXIT_FAILURE;
    return checkup_count(&checkup, CHECKUP_FAULT) > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Stage units in systemd's terms: the call that starts one, and what systemd's answers say of them. */
#pragma once

#include "agent/core/facts.h"
#include "agent/host/bus.h"

typedef struct UnitSpec {
    const char *name;
    const char *description;
    const char *program;
    usec_t timeout; /* 0 for no limit. */
    const Package *package;
    bool limited; /* By the package's `resources`. */
} UnitSpec;

int unit_start_call_new(sd_bus *bus, const UnitSpec *spec, const char *job_path, sd_bus_message **ret);

/* Lists the stage units, and those that steps wait for after a boot. */
int unit_list_call_new(sd_bus *bus, sd_bus_message **ret);

/* Fills in host->units and host->starting_unit, and adds the object paths of the stage units that failed. */
int unit_list_read(sd_bus_message *reply, Host *host, StringList *failed_paths);

/* Asks, and reads, whether logind and the bus that it needs are installed. */
int unit_logind_call_new(sd_bus *bus, sd_bus_message **ret);
int unit_logind_read(sd_bus_message *reply, Host *host);

/* Asks, and reads, how a failed unit ended. */
int unit_ending_call_new(sd_bus *bus, const char *path, sd_bus_message **ret);
int unit_ending_read(sd_bus_message *reply, Host *host);

/* Whether a message says that a stage unit has changed. */
bool unit_signal_is_ours(sd_bus_message *message);

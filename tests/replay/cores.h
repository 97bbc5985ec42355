/* The real coordinator and the real agents' loops on the fleet. The API server is in memory and takes no
 * time, and nothing fails. The cores learn of the jobs only through the pods that each agent lists. */
#pragma once

#include "agent/core/step.h"
#include "coordinator/reconciler.h"
#include "tests/replay/fleet.h"

#define RESOURCE "patch"
#define PROTECTED_LABEL "protected"

/* The wall clock at the fleet's time 0. */
#define EPOCH (1700000000 * USEC_PER_SEC)

typedef struct Machine {
    FleetNode *node;
    json_t *object; /* Its Node. */
    OwnNode own;    /* The same, as its agent reads it. */
    json_t *assignment_object;
    Assignment assignment;

    AgentLoop loop;
    Host host;
    char boot_id[8];
    usec_t wake_at;
    usec_t boots_at; /* 0 while it is up. */
} Machine;

/* server.c */
const Revision *server_revision(void);

/* The first releases its merge patch. */
void server_patch_node(Machine *machine, json_t *patch);
void server_store_report(Machine *machine, const Report *report);

/* machine.c */
void machine_init(Machine *machine, FleetNode *node);
void machine_run(Machine *machine);

/* jobs.c */
extern const JobTable replay_job_table;

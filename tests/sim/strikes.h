/* Faults that come from outside, and what users do. Each is aimed at a machine and a resource, uses what it
 * needs of the two, and returns false if it cannot happen just now. What is not for good ends by itself. */
#pragma once

#include "tests/sim/world.h"

typedef struct Strike {
    const char *name;
    bool (*run)(Machine *machine, unsigned resource);
} Strike;

#define STRIKES_MAX 104

/* Each ends with {}. */
extern const Strike mishaps[], user_acts[], maintenance_acts[], outbound_mishaps[], drift_mishaps[];

/* mishaps.c */
void mishaps_on_stored(const Object *former, const Object *object);

/* restore.c */
bool etcd_restored(Machine *unused, unsigned resource);

/* users.c. Returns whether the resource is there to be edited. */
bool intent_apply(unsigned resource);

/* Returns whether there was anything to reset. */
bool user_reset_batches(unsigned resource);
void user_retire_machine(Machine *machine);

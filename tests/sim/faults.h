/* All that goes wrong, and all that users do. Each run draws a few kinds, so that those meet often. */
#pragma once

#include "tests/sim/trace.h"

typedef enum Fault {
    /* These hit an act as it happens. */
    FAULT_CALL_FAILS,
    FAULT_CALL_LATE,
    FAULT_REPLY_LATE,
    FAULT_REPLY_LOST,
    FAULT_CONFLICT,
    FAULT_WRITES_REFUSED,
    FAULT_WATCH_LAGS,
    FAULT_CUT_OFF_AT_GRANT,
    FAULT_CRASH_AFTER_WRITE,
    FAULT_CRASH_AFTER_SAVE,
    FAULT_POWER_CUT_AFTER_SAVE,
    FAULT_UNIT_NOT_STARTED,
    FAULT_STEP_FAILS,
    FAULT_STEP_HANGS,
    FAULT_STEP_KILLED,
    FAULT_STEP_OUT_OF_MEMORY,
    FAULT_STEP_REBOOTS,
    FAULT_STEP_SCHEDULES_REBOOT,
    FAULT_STEP_CHANGES_MACHINE_ID,
    FAULT_REBOOT_REFUSED,
    FAULT_REBOOT_IGNORED,
    FAULT_SHUTDOWN_SLOW,
    FAULT_BOOT_SLOW,
    FAULT_BOOT_NEVER,
    FAULT_KUBELET_SLOW,
    FAULT_DRAIN_BLOCKED,
    FAULT_VOLUME_SLOW,
    FAULT_GPU_LOST,
    FAULT_TAINT_APPEARS,
    FAULT_CHECK_HAS_NO_VERDICT,
    FAULT_STAGES_NEED_INTERRUPT,
    _FAULT_MAX,
} Fault;

/* Whether it happens this time. */
bool fault_occurs(Fault fault, const char *whom);

/* Adds the first kind with this in its name to every run, which changes what each seed does. Returns whether
 * there is one. */
bool faults_insist(const char *text);

/* Draws the kinds of this run, and how many there will be. The first kinds go by the seed in turn, so that a
 * short range of seeds has them all. */
void faults_begin(uint64_t seed);

/* Whether a kind of strike with this in its name is among them. */
bool faults_include(const char *text);

/* Faults that come from outside strike soon after something has happened, and mostly where: that is when
 * orderings matter. `node` may be NULL. */
void faults_tempt(const char *node);

/* Strikes now, unless the run has had its share. */
bool faults_strike(void);

/* Nothing new goes wrong. What has gone wrong for a while still takes its time. */
void faults_end(void);

/* How often each kind has been drawn, over all runs. NULL past the last. */
Tally *fault_tally(size_t i);

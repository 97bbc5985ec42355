/* Runs one program to its end, from a clean start, and hands over its output. */
#pragma once

#include <sys/resource.h>

#include "common/util/clock.h"
#include "common/util/error.h"
#include "common/util/text.h"

/* How long a program's children may hold its output open after it has exited. */
#define PROCESS_LINGER_USEC (2 * USEC_PER_SEC)

#define PROCESS_QUIET_MIB_MAX 1U
#define PROCESS_QUIET_LINES_MAX 10000U

typedef struct ProcessLimits {
    bool set; /* Otherwise the caller's own are inherited. */
    struct rlimit values[RLIMIT_NLIMITS];
} ProcessLimits;

typedef struct Process {
    const char *path;
    const StringList *argv;
    const StringMap *env;
    const char *directory;
    ProcessLimits limits;
    bool must_be_quiet; /* Its process group is killed if its output passes either PROCESS_QUIET limit. */

    /* Stdout and stderr share a pipe, which keeps them in order. */
    void (*on_output)(const char *data, size_t size, void *userdata);

    /* Called once if SIGTERM arrives meanwhile. The program is left alone. */
    void (*on_stop)(void *userdata);
    void *userdata;
} Process;

typedef struct ProcessEnd {
    int code;   /* 128 + n after signal n. */
    int signal; /* 0 if it exited. */
    bool output_held;
    bool flooded;
} ProcessEnd;

/* Call this first. It blocks SIGTERM, which then shows only in process_stop_requested(). */
void process_hold_signals(void);
bool process_stop_requested(void);

/* Fails if the program could not be started, with execve()'s error if that is the reason. */
int process_run(const Process *process, ProcessEnd *ret, Error *err);

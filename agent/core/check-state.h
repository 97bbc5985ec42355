/* The part of the record that is about checks outside their stages. Times are on the wall clock. */
#pragma once

#include "common/api/check.h"
#include "common/api/entry.h"
#include "common/api/revision.h"

/* What the agent knows of one package's checks. */
typedef struct CheckState {
    char *package;
    CheckResult *result; /* As it is reported. */
    usec_t last_run;
    unsigned false_starts;
    unsigned cut_short; /* By shutdowns, in a row. */
    char *halted_in;    /* The revision under which that has ended the regular checks. */

    bool fresh;      /* The result was found under the present place, and still holds. */
    bool ends_visit; /* A stage has run, and the checks follow before the uncordon. */
    bool applied;    /* One of those was `apply` or the interrupt, so no check comes before that. */

    usec_t next_run;
    bool postponed; /* That is not a regular time. It makes up for one that was missed. */
    char *answered; /* As in ResourceReport.checks_answered. */

    /* The image, if it was pulled only for the checks. */
    char *reference;
    char *digest;

    unsigned repairs; /* In a row, each soon after the one before. */
    bool repairing;   /* From the start of a repair until the checks have run again. */
    bool uncured;     /* They failed then. */
    usec_t repaired_at;
} CheckState;

typedef LIST(CheckState) CheckStateList;

DECLARE_CODEC(check_state, CheckState)
DECLARE_CODEC(check_state_list, CheckStateList)

CheckState *check_states_find(const CheckStateList *states, const char *package);
CheckState *check_states_ensure(CheckStateList *states, const char *package);
void check_states_remove(CheckStateList *states, const char *package);
void check_state_forget_result(CheckState *state);

/* One run of a package's checks, from the start of its preparation until it is judged. */
typedef struct Check {
    int64_t number;
    char *resource;
    char *uid;
    char *package;
    char *version;
    char *revision_name;
    Revision *revision; /* NULL until it has been read. */
    bool in_visit;      /* Under a grant. Otherwise under a CheckRequest. */
    bool before_work;
    char *asked;  /* The ID that it answers, or NULL. */
    usec_t start; /* Of its preparation. 0 while the API server is out of reach. */

    char *digest; /* As in ImageContent, like the next. In the end, that of the image which runs. */
    StringList keys;
    bool artifact; /* As in Task. */
    StageList stages;

    /* As in Task. */
    char *package_uid;
    int64_t generation;
    unsigned order;
    bool keep_copy; /* As in Job. */

    char *unit; /* NULL while it is being prepared. */
    char *boot_id;
    usec_t prior_shutdown_at; /* As in Progress. */
    bool abandoned;           /* It is being stopped, and its result is of no interest. */
} Check;

DECLARE_CODEC(check, Check)

/* NULL until the revision has been read. */
static inline const Package *check_package(const Check *check) {
    return check->revision ? revision_find(check->revision, check->package) : NULL;
}

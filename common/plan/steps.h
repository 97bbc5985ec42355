/* A plan lists all that an agent would do to bring its node to a revision, if every stage succeeded. */
#pragma once

#include "common/plan/plan.h"

/* A stage of one package, or an interrupt for several. */
typedef struct PlanStep {
    bool drain; /* The node is cordoned and drained before this step, and stays so to the end. */

    char *package;
    char *version;
    Stage stage; /* STAGE_NONE for an interrupt. */

    Interrupt interrupt;
    StringList covers; /* The packages that the interrupt is for. */
} PlanStep;

/* Where the agent runs packages in parallel, they are listed one after the other. */
typedef LIST(PlanStep) Plan;

DECLARE_CODEC(plan, Plan)

/* Leaves `entries` as they would be at the end. */
Plan plan_build(EntryList *entries, const Revision *revision, bool removing, bool reapply_on_reboot);

bool plan_drains(const Plan *plan);
unsigned plan_reboots(const Plan *plan);

/* What plan_drains() would say of the plan. This is quicker, and leaves the entries alone. */
bool plan_needs_drain(const EntryList *entries, const Revision *revision, bool removing);

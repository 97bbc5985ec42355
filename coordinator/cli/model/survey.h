/* The question that `verify` puts to some nodes, and what they have answered so far. */
#pragma once

#include "coordinator/core/rollout.h"

typedef struct SurveyNode {
    char *name;
    CheckResultList earlier; /* What it had reported before it was asked. */
    json_t *rows;            /* As in holdings.h. NULL while its answer is awaited. */
} SurveyNode;

typedef struct Survey {
    char *id;
    LIST(SurveyNode) nodes; /* By name. */
} Survey;

void survey_done(Survey *survey);

/* Fails if no node would run the resource's checks, and says why. */
int rollout_check_verifiable(const Reconcile *reconcile, const Rollout *rollout, Error *err);

/* Adds a node, in order of name. If it would not run the checks, it is not awaited, and this returns why. */
const char *survey_add(Survey *survey, const Rollout *rollout, const Target *target);

/* Ends the wait for a node, whose packages are then "not checked" for that reason. */
void survey_node_give_up(SurveyNode *node, const Rollout *rollout, const char *reason);

/* Takes the answers, and returns whether any is still awaited. The cluster must have been listed after the
 * nodes were asked. If `last`, each silent node is given up, with what it waits for. */
bool survey_collect(Survey *survey, const Reconcile *reconcile, const Rollout *rollout, bool last);

json_t *survey_rows(const Survey *survey);

/* CHECK_FAILED if anything has drifted, or else CHECK_PASSED if all is clean, or else CHECK_NONE. */
CheckVerdict survey_verdict(const Survey *survey);

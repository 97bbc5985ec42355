/* The course of every verb that changes nodes' progress: survey the nodes, show the changes, ask, write. */
#pragma once

#include "coordinator/cli/amendment.h"
#include "coordinator/cli/inventory.h"

typedef struct Survey {
    Resource resource; /* Zeroed if it is gone. */
    NodeList nodes;
    LIST(Assignment) assignments;
    LIST(Amendment) amendments; /* One for each node. Those that get no request are left alone. */
} Survey;

typedef struct SurveyScope {
    const char *name;
    bool may_be_gone;
    StringList patterns;
    const char *selector;
} SurveyScope;

void survey_done(Survey *survey);

/* Fills a zeroed survey, which must then stay where it is. */
int survey_take(Cli *cli, const SurveyScope *scope, Survey *survey, Error *err);

/* Lists the changes, and returns how many there are. */
size_t survey_print(const Cli *cli, const Survey *survey);

/* Writes every change that can be written, and then fails if any could not. */
int survey_write(Cli *cli, const Survey *survey, Error *err);

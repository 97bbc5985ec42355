/* Lists the pods and disruption budgets that `plan` needs in order to predict blocked drains. */
#pragma once

#include "coordinator/cli/client/cli.h"
#include "coordinator/cli/model/workloads.h"

/* It lists nothing if no node would be drained. A failure only sets the workloads' warning. */
void workloads_load(Workloads *workloads, Cli *cli);

/* Works out the health rules that go to an agent with its grant. */
#pragma once

#include "coordinator/core/rollout.h"

/* `rules` are those that the node has for this grant so far. They stay while the MaintenancePolicy cannot be
 * used, or the resource is gone. */
void health_rules_update(const Reconcile *reconcile, const NodeInfo *node, const Grant *grant,
                         NodeHealthRules *rules);

/* Sets or removes the spec's `soak`. Of several resources that have the node soak, the first gives the rules.
 */
void soak_rules_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec);

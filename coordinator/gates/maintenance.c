/* Nobody knows what a MaintenancePolicy that cannot be read would allow. */
#include "coordinator/gates/gates.h"

GateResult gate_invalid_maintenance(const Reconcile *reconcile, const Rollout *rollout,
                                    const Target *target) {
    const char *fault = reconcile->cluster->maintenance.fault;

    return gate_closed_if(fault, REASON_INVALID_MAINTENANCE, fault);
}

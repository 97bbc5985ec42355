/* The MaintenancePolicy's status, which says whether the policy can be used. */
#pragma once

#include "coordinator/core/rollout.h"
#include "coordinator/writes.h"

/* Adds a write if the stored status is out of date. */
void maintenance_status_write(WriteList *list, const Reconcile *reconcile);

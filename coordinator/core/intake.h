/* Gives the room of one compartment to nodes. The room is first shared out as if the drains that only wait
 * held none: to the nodes that can go now, of all resources, and then to those that wait or would. A drain
 * that is left without any gives way. A node is admitted when its share is really free. */
#pragma once

#include "coordinator/core/deadline.h"

/* The most nodes that a status lists as admitted, and the most of them that are still without a grant. A
 * larger batch is admitted in parts, because each agent reads the resource before it drains. */
#define ADMISSIONS_MAX 256
#define ADMISSIONS_PENDING_MAX 64

/* Agents answer a new resource in any order. For this long, a node that is yet to answer keeps its turn. */
#define FIRST_REPORTS_TIMEOUT (5 * USEC_PER_SEC)

/* The caller releases the result. */
Admission target_admission(const Target *target, int64_t serial, unsigned order);

/* Sets the compartment's `room`, and takes the nodes that can go now. Without `admits` it takes none. */
void intake_begin(Deadlines *deadlines, Rollout *rollout, Compartment *compartment, bool admits);

/* For one occupancy from IN_USE on: lets the drains that only wait keep the room that is left, and takes the
 * nodes that would wait. */
void intake_continue(Deadlines *deadlines, Rollout *rollout, Compartment *compartment, Occupancy occupancy);

/* Marks the nodes that are likely to have the next places. */
void intake_look_ahead(Rollout *rollout, const Compartment *compartment);

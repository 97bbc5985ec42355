/* The parts of the output that `why` and `status` share. */
#pragma once

#include "coordinator/cli/model/causes.h"
#include "coordinator/cli/print/output.h"

json_t *resource_to_json(const ResourceView *resource);
json_t *node_to_json(const NodeView *node);

/* Returns a line such as "NAME: erroring, 1/3 nodes complete". The caller frees it. */
char *resource_headline(const ResourceView *resource);

/* Sentences that name the nodes that have drifted or are outdated, among all or `only` that one, and the
 * command that says more. Empty if there are none. */
StringList resource_describe_drift(const ResourceView *resource, const NodeView *only);

/* When the node's agent began to wait within this resource's grant, by the node's clock. 0 if that is not
 * known. */
usec_t node_waiting_since(const NodeView *node);

Style cause_style(Reason cause);

/* Formats a duration to the second, or to the minute from an hour on. */
TimeText duration_round(usec_t duration);

/* Formats the time since `start`. That is by a node's clock, which may be ahead of ours. */
TimeText duration_since(usec_t start, usec_t wall);

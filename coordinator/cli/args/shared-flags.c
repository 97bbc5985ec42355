#include "coordinator/cli/args/shared-flags.h"

const Flag flag_confirm = { "confirm", 'y', FLAG_BOOL, .help = "Do not ask for confirmation" };
const Flag flag_resource = {
    "nodewright",
    .type = FLAG_STRING,
    .value = "NAME",
    .help = "The NodeWright or Skyhook",
    .completion = COMPLETE_RESOURCE,
    .required = true,
    .former_name = "skyhook",
};
const Flag flag_resource_filter = {
    "nodewright",
    .type = FLAG_STRING,
    .value = "NAME",
    .help = "Only this NodeWright or Skyhook",
    .completion = COMPLETE_RESOURCE,
    .former_name = "skyhook",
};

#define NODE_FLAG "node", 0, FLAG_STRING, "NODE", "A node's name or a regular expression; may be repeated"
const Flag flag_node = { NODE_FLAG, .completion = COMPLETE_NODE };
const Flag flag_node_required = { NODE_FLAG, .completion = COMPLETE_NODE, .required = true };

const Flag flag_ignored_confirm = { "confirm", 'y', FLAG_BOOL,
                                    .help = "Has no effect: this verb does not ask for confirmation" };

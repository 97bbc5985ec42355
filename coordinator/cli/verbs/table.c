#include "coordinator/cli/verbs/table.h"

/* The help lists the verbs in this order. `V(node_list)` is `verb_node_list` in node-list.c. */
/* clang-format off */
#define VERBS(V) \
    /* Looking at a rollout */ \
    V(status) \
    V(why) \
    /* Before and after a change */ \
    V(plan) \
    V(history) \
    V(undo) \
    /* What the hosts have */ \
    V(report) \
    V(verify) \
    V(reapply) \
    /* Controlling a rollout */ \
    V(approve) \
    V(retry) \
    V(pause) \
    V(resume) \
    V(disable) \
    V(enable) \
    V(deployment_policy_reset) \
    V(reset) \
    V(update_state) \
    /* Nodes */ \
    V(node_list) \
    V(node_status) \
    V(node_ignore) \
    V(node_unignore) \
    V(node_reset) \
    /* Packages */ \
    V(package_logs) \
    V(package_status) \
    V(package_rerun) \
    /* The plugin itself */ \
    V(completion) \
    V(version)
/* clang-format on */

#define VERB_DECLARE(name) extern const Verb verb_##name;
#define VERB_ADDRESS(name) &verb_##name,

VERBS(VERB_DECLARE)
const Verb *const all_verbs[] = { VERBS(VERB_ADDRESS) NULL };

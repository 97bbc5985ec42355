/* Advice for the waits that a policy's order causes. */
#include "coordinator/cli/model/advice/advisers.h"

void advise_approval(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    LIST_FOREACH(node, builder->group->nodes) {
        _cleanup_free_ char *flag = xasprintf("--compartment=%s", strempty((*node)->subject));

        advice_add_plugin(builder, WORDS("approve", builder->name, flag));
    }
}

static bool compartment_is_empty(const ResourceView *resource, const char *name) {
    LIST_FOREACH(node, resource->nodes)
        if (node->compartment && streq(node->compartment->name, name) && node->selected &&
            node->cause != REASON_IGNORED)
            return false;
    return true;
}

void advise_compartment(RemedyBuilder *builder) {
    const ResourceView *resource = builder->context->resource;

    advice_add_main(builder, ADVICE_LOOK);
    advice_add_plugin(builder, WORDS("status", builder->name, "--wait"));
    if (builder->group->nodes.n == 0 ||
        !compartment_is_empty(resource, builder->group->nodes.items[0]->subject))
        return;

    _cleanup_free_ char *policy = xasprintf("deploymentpolicy.%s/%s", kind_group(builder->resource->kind),
                                            strempty(builder->resource->spec.policy));
    advice_add(builder, ADVICE_FIX, "Label a node to match that compartment, or take it out of `after`:");
    advice_add_kubectl(builder, command_new("kubectl edit", WORDS(policy)));
}

void advise_soaking(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_plugin(builder, WORDS("status", builder->name, "--wait"));

    advice_add(builder, ADVICE_INSTEAD, "If it cannot wait, this skips soaks, windows and freezes:");
    advice_add_kubectl(builder,
                       command_new("kubectl annotate", WORDS(builder->reference, API_GROUP "/urgent=true")));
}

void advise_soak_failed(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_for_nodes(builder, "kubectl describe", WORDS(NULL));
}

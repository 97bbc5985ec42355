/* Advice for pods that block a drain. */
#include "coordinator/cli/model/advice/advisers.h"

typedef LIST(const Blocker *) BlockerRefs;

static void blocker_refs_done(BlockerRefs *blockers) {
    free(blockers->items);
}

/* A node can have blocking pods of several causes. This returns only those of the group's cause. */
static BlockerRefs group_blockers(const CauseGroup *group) {
    BlockerRefs blockers = {};

    LIST_FOREACH(node, group->nodes)
        LIST_FOREACH(blocker, (*node)->blockers)
            if (blocker_cause(blocker) == group->cause)
                *LIST_ADD(&blockers) = blocker;
    return blockers;
}

static void advice_add_blocker_deletes(RemedyBuilder *builder) {
    _cleanup_(blocker_refs_done) BlockerRefs blockers = group_blockers(builder->group);

    LIST_FOREACH(blocker, blockers)
        advice_add_pod_delete(builder, (*blocker)->namespace, (*blocker)->name);
}

void advise_delete_pods(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    advice_add_blocker_deletes(builder);
}

/* Someone has said that these pods must not be interrupted, so deleting them comes last, and is not the fix.
 */
void advise_protected_pods(RemedyBuilder *builder) {
    _cleanup_(blocker_refs_done) BlockerRefs blockers = group_blockers(builder->group);

    advice_add_main(builder, ADVICE_LOOK);
    LIST_FOREACH(blocker, blockers) {
        char *command = command_in_namespace("kubectl get", (*blocker)->namespace);

        shell_append(&command, "pod/%s", (*blocker)->name);
        advice_add_kubectl(builder, command);
    }

    advice_add(builder, ADVICE_INSTEAD, "To go on without a node for now:");
    LIST_FOREACH(node, builder->group->nodes)
        advice_add_plugin(builder, WORDS("node", "ignore", (*node)->name));

    advice_add(builder, ADVICE_INSTEAD, "Only if their owners agree to lose the work in them:");
    advice_add_blocker_deletes(builder);
}

void advise_unmanaged_pods(RemedyBuilder *builder) {
    advise_delete_pods(builder);

    advice_add(builder, ADVICE_INSTEAD, "Or let every drain of this resource delete such pods:");
    advice_add_patch(builder, json_pack("{s{s{sb}}}", "spec", "drainConfig", "force", true));
}

void advise_disruption_budget(RemedyBuilder *builder) {
    _cleanup_(blocker_refs_done) BlockerRefs blockers = group_blockers(builder->group);

    advice_add_main(builder, ADVICE_LOOK);
    LIST_FOREACH(blocker, blockers)
        advice_add_kubectl(builder,
                           command_in_namespace("kubectl get poddisruptionbudgets", (*blocker)->namespace));

    advice_add(builder, ADVICE_FIX, "To override the budget:");
    advice_add_blocker_deletes(builder);
}

void advise_drain_blocked(RemedyBuilder *builder) {
    _cleanup_(blocker_refs_done) BlockerRefs blockers = group_blockers(builder->group);

    advice_add_main(builder, ADVICE_LOOK);
    advice_add_for_pods_on_nodes(builder, "kubectl get pods --all-namespaces");

    LIST_FOREACH(blocker, blockers)
        if (blocker_is(*blocker, REASON_EVICTION_REFUSED)) {
            advice_add(builder, ADVICE_LOOK,
                       "The agent keeps retrying the eviction. To see what may be refusing it:");
            advice_add_kubectl(builder, xstrdup(LIST_ADMISSION_COMMAND));
            return;
        }
}

void advise_in_use(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_for_pods_on_nodes(builder, "kubectl get pods --all-namespaces");

    const Resource *resource = builder->context->resource->resource;
    usec_t since =
        resource_prefers_idle_since(resource, resource->status.rollout.revised_at, builder->context->wall);
    usec_t idle_only_until = usec_add(since, resource->spec.prefer_idle_for);
    LIST_FOREACH(node, builder->group->nodes)
        if ((*node)->until && (*node)->until <= idle_only_until) {
            advice_add(builder, ADVICE_INSTEAD, "To take nodes with jobs from now on:");
            advice_add_patch(builder, json_pack("{s{sn}}", "spec", "preferIdleFor"));
            return;
        }
}

/* Advice for causes that hold up a whole resource, or that are fixed in its spec. */
#include "coordinator/cli/model/advice/advisers.h"

/* Every operator that is built with Kubebuilder has the first label, and another one may share the namespace.
 */
#define PREDECESSOR_SELECTOR \
    "control-plane=controller-manager,app.kubernetes.io/part-of in (skyhook-operator,nodewright)"

void advise_no_coordinator(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_kubectl(
        builder,
        command_in_namespace("kubectl describe pods --selector=app.kubernetes.io/name=nodewright-coordinator",
                             builder->context->namespace));
}

/* The previous operator may run in another namespace than the coordinator. Its Lease tells which. */
static char *predecessor_namespace(const AdviceContext *context) {
    LIST_FOREACH(sighting, context->predecessor->sightings) {
        const char *lease = startswith(sighting->key, "leases/");

        if (lease)
            return xstrndup(lease, strcspn(lease, "/"));
    }
    return xstrdup(context->namespace);
}

static void advise_stop_predecessor(RemedyBuilder *builder) {
    _cleanup_free_ char *namespace = predecessor_namespace(builder->context);

    advice_add_main(builder, ADVICE_FIX);
    advice_add_kubectl(
        builder,
        command_in_namespace("kubectl scale deployments --replicas=0 --selector='" PREDECESSOR_SELECTOR "'",
                             namespace));

    /* A sighting that is on no node and never expires is a webhook configuration. */
    LIST_FOREACH(sighting, builder->context->predecessor->sightings)
        if (!sighting->node && sighting->until == USEC_INFINITY)
            advice_add_kubectl(builder, command_new("kubectl delete", WORDS(sighting->key)));
}

static void advise_predecessor_pods(RemedyBuilder *builder) {
    bool first = true;

    LIST_FOREACH(node, builder->group->nodes) {
        const char *pod = (*node)->subject, *slash = strchr(strempty(pod), '/');
        if (!slash)
            continue;

        _cleanup_free_ char *namespace = xstrndup(pod, (size_t) (slash - pod));
        if (TAKE_AND_SET(first, false))
            advice_add(
                builder, ADVICE_FIX,
                "Wait for its stage to end. If that hangs, delete the pod's Job if it has one, and run:");
        advice_add_pod_delete(builder, namespace, slash + 1);
    }
}

void advise_previous_operator(RemedyBuilder *builder) {
    /* The operator itself may be gone already, while one of its pods still runs on a node. */
    if (builder->context->resource->cause == REASON_PREVIOUS_OPERATOR)
        advise_stop_predecessor(builder);
    advise_predecessor_pods(builder);
}

static void advise_remove_annotation(RemedyBuilder *builder, const char *name) {
    _cleanup_free_ char *removal = xasprintf("%s/%s-", kind_group(builder->resource->kind), name);

    advice_add_main(builder, ADVICE_FIX);
    advice_add_kubectl(builder, command_new("kubectl annotate", WORDS(builder->reference, removal)));
}

void advise_paused(RemedyBuilder *builder) {
    if (!builder->context->resource->all_paused) {
        advise_remove_annotation(builder, "pause");
        return;
    }

    advice_add(builder, ADVICE_FIX, "To resume every rollout that has no pause of its own:");
    advice_add_plugin(builder, WORDS("resume", "--all", "--confirm"));
}

void advise_disabled(RemedyBuilder *builder) {
    advise_remove_annotation(builder, "disable");
}

void advise_edit_spec(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    advice_add_edit(builder);
}

void advise_policy_missing(RemedyBuilder *builder) {
    _cleanup_free_ char *plural = xasprintf("deploymentpolicies.%s", kind_group(builder->resource->kind));

    advice_add_main(builder, ADVICE_LOOK);
    advice_add_kubectl(builder, command_new("kubectl get", WORDS(plural)));

    advice_add(builder, ADVICE_FIX, "Or roll out with no policy, one node at a time:");
    advice_add_patch(
        builder, json_pack("{s{sn s{si}}}", "spec", "deploymentPolicy", "interruptionBudget", "count", 1));
}

void advise_write_refused(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_kubectl(builder, xstrdup(LIST_ADMISSION_COMMAND));
}

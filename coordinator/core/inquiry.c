#include "coordinator/core/deadline.h"

void inquiry_done(Inquiry *inquiry) {
    LIST_FOREACH(question, inquiry->questions)
        question_done(question);
    free(inquiry->questions.items);
    closed_gates_done(&inquiry->closed);
    *inquiry = (Inquiry){};
}

static bool cluster_has_gates(const Cluster *cluster) {
    return cluster->maintenance.spec.gates.n > 0;
}

static Question question_new(const Cluster *cluster, const Rollout *rollout, Target *const *targets, size_t n,
                             bool of_cordon) {
    const Metadata *policy = &cluster->maintenance.metadata;
    const Target *first = targets[0];
    const Grant *grant = first->seen.grant;
    const char *compartment = (grant ? first->budget_owner : first->compartment)->status.name;
    Question question = {
        .kind = rollout->resource->kind,
        .resource = xstrdup(rollout->name),
        .uid = xstrdup(strempty(rollout->resource->metadata.uid)),
        .revision = xstrdup(strempty(grant ? grant->revision : rollout->resource->revision_name)),
        .compartment = xstrdup(compartment),
        .removing = rollout->removing,
        .urgent = rollout->urgent,
        .of_cordon = of_cordon,
        .token = grant ? first->seen.report->clearance_asked : 0,
    };

    question.key = xasprintf("%s %s %s", rollout->name, of_cordon ? "node" : "batch",
                             of_cordon ? first->node->name : compartment);
    question.terms = xasprintf("%s %lld %u %s %s %d %d", strempty(policy->uid),
                               (long long) policy->generation, cluster->values.changes, question.uid,
                               question.revision, question.removing, question.urgent);

    for (size_t i = 0; i < n; i++) {
        string_list_add(&question.nodes, targets[i]->node->name);
        if (targets[i]->node->is_new)
            string_list_add(&question.new_nodes, targets[i]->node->name);
    }
    return question;
}

/* Returns NULL while there is no answer to act on, and sees to it that one comes. */
static const Answer *inquiry_ask(Deadlines *deadlines, Rollout *rollout, Target *const *targets, size_t n,
                                 bool of_cordon) {
    const Cluster *cluster = deadlines->reconcile->cluster;
    _cleanup_(question_done) Question question = question_new(cluster, rollout, targets, n, of_cordon);
    const Answer *answer = answers_find(&cluster->answers, &question);

    if (answer && !answer->pending && !deadline_has_passed(deadlines, answer->expires))
        return answer;

    *LIST_ADD(&rollout->inquiry.questions) = TAKE_STRUCT(question);
    return NULL;
}

/* Returns whether the gates say yes to the node. */
static bool inquiry_ask_for_node(Deadlines *deadlines, Rollout *rollout, const Target *target) {
    const Answer *answer = inquiry_ask(deadlines, rollout, &(Target *){ (Target *) target }, 1, true);
    StringMap *refused = &rollout->inquiry.closed.nodes;

    if (!answer)
        return false;
    if (refused->n < REFUSED_NODES_MAX || string_map_get(refused, target->node->name))
        string_map_set(refused, target->node->name, answer->refusal);
    return !answer->refusal;
}

static const ClosedGates *rollout_stored_refusals(const Rollout *rollout) {
    static const ClosedGates none = {};

    return resource_is_revised(rollout->resource) ? &none : &rollout->resource->status.closed_gates;
}

/* It must be able to finish, or to be repaired. */
static bool target_is_out_of_service_for_us(const Target *target) {
    const Observation *seen = &target->seen;

    if (seen->has_hold && target->node->object->unschedulable)
        return true;
    if (!node_is_away(target->node))
        return false;
    return !seen->report->untouched || (seen->place && seen->place->repair);
}

static bool target_asks_for_clearance(const Target *target) {
    const Observation *seen = &target->seen;

    if (!seen->grant || !seen->report || !seen->report->clearance_asked)
        return false;
    return node_spec(target->node)->content.clearance.granted != seen->report->clearance_asked;
}

static void inquiry_keep_refusals(const Reconcile *reconcile, Rollout *rollout) {
    /* Then admit.c does not get as far as asking. That is so in the plugin, which reads no revisions. */
    if (!rollout->grantable)
        codec_copy(&codec_string_map, &rollout->inquiry.closed.batches,
                   &rollout_stored_refusals(rollout)->batches);

    LIST_FOREACH(refusal, rollout_stored_refusals(rollout)->nodes) {
        const NodeInfo *node = SORTED_FIND(reconcile->nodes, refusal->key);
        const Target *target = node ? rollout_target(reconcile, rollout, node) : NULL;

        if (!target || target->seen.has_hold)
            continue;
        if (target_asks_for_clearance(target) || (target->seen.selected && target->seen.plan == PLAN_WORK))
            string_map_set(&rollout->inquiry.closed.nodes, refusal->key, refusal->value);
    }
}

static ClearanceState target_decide_clearance(Deadlines *deadlines, Rollout *rollout, const Target *target) {
    if (!target_asks_for_clearance(target))
        return CLEARANCE_REQUIRED;
    if (target_is_out_of_service_for_us(target))
        return CLEARANCE_GRANTED;

    /* Nobody knows which gates a policy that cannot be read has. */
    if (deadlines->reconcile->cluster->maintenance.fault)
        return CLEARANCE_REQUIRED;

    /* Its agent is about to be told to stop, or is not there to use the answer. */
    if (rollout->paused || rollout->disabled || target->state.phase != PHASE_WORKING)
        return CLEARANCE_REQUIRED;
    if (inquiry_ask_for_node(deadlines, rollout, target))
        return CLEARANCE_GRANTED;

    /* Only a stored refusal keeps the node out of the next batch. */
    bool stored = string_map_get(&rollout_stored_refusals(rollout)->nodes, target->node->name);
    return stored ? CLEARANCE_REFUSED : CLEARANCE_REQUIRED;
}

usec_t inquiry_decide(const Reconcile *reconcile, Rollout *rollout) {
    Deadlines deadlines = deadlines_start(reconcile);
    bool has_gates = cluster_has_gates(reconcile->cluster);
    bool gated = has_gates || reconcile->cluster->maintenance.fault;

    if (has_gates)
        inquiry_keep_refusals(reconcile, rollout);
    LIST_FOREACH(target, rollout->targets)
        target->clearance = gated ? target_decide_clearance(&deadlines, rollout, target) : CLEARANCE_NEEDLESS;
    return deadlines.next;
}

bool inquiry_passes_over(Deadlines *deadlines, Rollout *rollout, const Target *target) {
    if (!string_map_get(&rollout->inquiry.closed.nodes, target->node->name))
        return false;
    return !inquiry_ask_for_node(deadlines, rollout, target);
}

bool inquiry_admits(Deadlines *deadlines, Rollout *rollout, Target *const *targets, size_t n) {
    if (!cluster_has_gates(deadlines->reconcile->cluster))
        return true;

    const char *compartment = targets[0]->compartment->status.name;
    const Answer *answer = inquiry_ask(deadlines, rollout, targets, n, false);
    const char *stored = string_map_get(&rollout_stored_refusals(rollout)->batches, compartment);

    string_map_set(&rollout->inquiry.closed.batches, compartment, answer ? answer->refusal : stored);
    return answer && !answer->refusal;
}

const char *inquiry_find_refusal(const Rollout *rollout, const Target *target) {
    const ClosedGates *closed = &rollout->inquiry.closed;
    const char *own = string_map_get(&closed->nodes, target->node->name);

    if (target->seen.grant)
        return target_asks_for_clearance(target) ? own : NULL;
    return own ?: string_map_get(&closed->batches, target->compartment->status.name);
}

Clearance target_clearance(const Target *target, const Clearance *former) {
    if (target->clearance == CLEARANCE_NEEDLESS)
        return (Clearance){};

    return (Clearance){
        .required = true,
        .granted =
            target->clearance == CLEARANCE_GRANTED ? target->seen.report->clearance_asked : former->granted,
        .refused = target->clearance == CLEARANCE_REFUSED,
    };
}

const Question *inquiry_next_question(const Reconcile *result, const Answers *answers, usec_t now) {
    const Question *next = NULL;
    usec_t oldest = USEC_INFINITY;

    if (answers_count_pending(answers) >= QUESTIONS_IN_FLIGHT_MAX)
        return NULL;

    /* The one that has waited longest goes first, so that a gate which hangs for some nodes starves none. */
    LIST_FOREACH(rollout, result->rollouts)
        LIST_FOREACH(question, rollout->inquiry.questions) {
            const Answer *answer = answers_find(answers, question);
            const Answer *last = SORTED_FIND(*answers, question->key);
            usec_t since = last ? last->expires : 0;

            if (answer && (answer->pending || answer->expires > now))
                continue;
            if (since < oldest) {
                oldest = since;
                next = question;
            }
        }
    return next;
}

/* The Waiting condition: for each node that is neither complete nor failed, what it waits for. */
#include "coordinator/core/conditions.h"
#include "coordinator/core/wording.h"

/* The condition takes its reason from the first rank that has any node. */
typedef enum Rank {
    RANK_TROUBLE, /* Someone may have to act. */
    RANK_PENDING,
    RANK_AT_WORK,
    RANK_QUEUED,
    _RANK_MAX,
} Rank;

static const struct {
    Rank rank;
    const char *reason;
    const char *text; /* The bar's detail follows it. */
} bar_waits[] = {
    [BAR_IGNORED] = { RANK_TROUBLE, WAIT_IGNORED, "has the ignore label" },
    [BAR_TAINT] = { RANK_TROUBLE, "TaintNotTolerable",
                    "spec.additionalTolerations does not cover the taint " },
    [BAR_MALFORMED] = { RANK_TROUBLE, "NodeStateMalformed", "its nodeState annotation cannot be read: " },
    [BAR_PREDECESSOR_POD] = { RANK_TROUBLE, "PreviousOperator",
                              "the previous operator still runs a stage in the pod " },
    [BAR_AGENT_FAULT] = { RANK_TROUBLE, "AgentFault", "its agent's report cannot be used: " },
    [BAR_DEPENDENCY] = { RANK_TROUBLE, WAIT_DEPENDENCY,
                         "an unfinished package depends on the uninstalled package " },
    [BAR_RUNTIME_TAINT] = { RANK_PENDING, "WaitingForTaint",
                            "waiting for the runtime-required taint to be added" },
    [BAR_EARLIER] = { RANK_PENDING, "WaitingForEarlierResource", "waiting for the earlier resource " },
    [BAR_AGENT] = { RANK_PENDING, "WaitingForAgent", "waiting for its agent to report" },
    [BAR_BUSY] = { RANK_PENDING, "NodeBusy", "waiting for the node to finish its work for " },
    [BAR_REQUEST] = { RANK_PENDING, "WaitingForAgent",
                      "waiting for its agent to take in a change of its state" },
    [BAR_BOOT] = { RANK_PENDING, "WaitingForAgent",
                   "waiting for its agent and its kubelet to report the same boot" },
};

static bool wait_is_routine(const Wait *wait) {
    static const char *const routine[] = { WAIT_STAGE, WAIT_PULL, WAIT_DRAIN, WAIT_REBOOT, WAIT_BOOT };

    ARRAY_FOREACH(reason, routine)
        if (streq(wait->reason, *reason))
            return true;
    return false;
}

static Rank agent_wait(const Slot *slot, Wait *wait) {
    const Report *report = slot->host->report;

    if (report->finished)
        wait_set(wait, "WaitingForAgent", "waiting for its agent to accept the grant");
    else if (!report->wait.reason)
        wait_set(wait, "Working", "at work");
    else
        wait_set(wait, report->wait.reason, "%s",
                 report->wait.message ? report->wait.message : report->wait.reason);
    return report->finished || !report->wait.reason || wait_is_routine(&report->wait) ? RANK_AT_WORK
                                                                                      : RANK_TROUBLE;
}

static Rank queue_wait(const Lane *lane, Wait *wait) {
    if (lane_is_stopped(lane))
        wait_set(wait, "RolloutStopped", "compartment %s is stopped", lane->status->name);
    else if (lane->moving == 0 && lane->charged >= lane->pace.ceiling)
        wait_set(wait, "WaitingForPlace", "every place of compartment %s is held", lane->status->name);
    else
        wait_set(wait, "WaitingForBatch", "waiting for a batch of compartment %s", lane->status->name);
    return RANK_QUEUED;
}

/* Leaves the wait empty if the resource's own reason says it all. */
static Rank slot_wait(const Pass *pass, const Rollout *rollout, const Slot *slot, Wait *wait) {
    const Host *host = slot->host;

    if (slot->grant && host->report)
        return agent_wait(slot, wait);

    if (slot->standing == STANDING_SETTLING && host->report && slot->edit.type != EDIT_INHERITED) {
        if (slot->hold)
            wait_set(wait, "WaitingForUncordon", "waiting for its cordon to be lifted");
        else
            wait_set(wait, "WaitingForNodeReady",
                     "waiting for the Node to be Ready in the boot that its agent reports");
        return RANK_AT_WORK;
    }
    if (!slot->selected && slot->standing == STANDING_PARKED) {
        wait_set(wait, "NodeNotSelected",
                 "is not selected, but keeps its place and cordon until a batch reset");
        return RANK_TROUBLE;
    }
    if (slot->bar != BAR_NONE) {
        wait_set(wait, bar_waits[slot->bar].reason, "%s%s", bar_waits[slot->bar].text,
                 strempty(slot->bar_detail));
        return bar_waits[slot->bar].rank;
    }
    if (!rollout_may_start(pass, rollout))
        return RANK_QUEUED;
    if (!slot->charged)
        return queue_wait(slot->lane, wait);
    if (slot->queued) {
        wait_set(wait, "WaitingForPlace",
                 "more nodes hold a place than compartment %s allows, so they take turns",
                 slot->payer->status->name);
        return RANK_QUEUED;
    }

    wait_set(wait, WAIT_GRANT, "has a place, and is about to get its grant");
    return RANK_AT_WORK;
}

static void resource_wait(const Pass *pass, const Rollout *rollout, Wait *wait) {
    const Resource *resource = rollout->resource;
    const char *group = kind_group(resource->kind);

    if (pass->facts->predecessor)
        wait_set(wait, "PreviousOperator", "Nothing starts while the previous operator is installed: %s.",
                 pass->facts->predecessor);
    else if (rollout->paused)
        wait_set(wait, WAIT_PAUSED, "Nothing runs until the annotation %s/pause is removed.", group);
    else if (rollout->disabled)
        wait_set(wait, WAIT_DISABLED, "Nothing starts until the annotation %s/disable is removed.", group);
    else if (resource->fault != SPEC_VALID)
        wait_set(wait, "InvalidSpec", "Nothing starts until the spec is corrected: %s.",
                 resource->fault_message);
    else if (rollout->policy_missing)
        wait_set(wait, "DeploymentPolicyNotFound",
                 "Nothing starts without the policy in spec.deploymentPolicy.");
    else if (pass->facts->write_error)
        wait_set(wait, "WriteRefused", "The API server refuses a write of the coordinator: %s.",
                 pass->facts->write_error);
}

void rollout_state_waits(const Pass *pass, Rollout *rollout) {
    _cleanup_(wait_done) Wait whole = {};
    Remarks remarks[_RANK_MAX] = {};
    char *reasons[_RANK_MAX] = {};

    if (rollout->status != STATUS_COMPLETE)
        resource_wait(pass, rollout, &whole);

    LIST_FOREACH(slot, rollout->slots) {
        _cleanup_(wait_done) Wait wait = {};

        if (slot->complete || slot->released || slot_has_failed(slot) || !(slot->selected || slot->charged))
            continue;

        Rank rank = slot_wait(pass, rollout, slot, &wait);
        if (!wait.reason)
            continue;
        remarks_add(&remarks[rank], slot_node_name(slot), wait.message);
        if (!reasons[rank])
            reasons[rank] = excerpt_of(wait.reason);
    }

    for (Rank rank = 0; rank < _RANK_MAX; rank++) {
        _cleanup_free_ char *text = remarks_format(&remarks[rank]), *reason = reasons[rank];

        if (text)
            string_append(&whole.message, "%s%s", whole.message ? " " : "", text);
        if (!whole.reason)
            whole.reason = TAKE_PTR(reason);
        remarks_done(&remarks[rank]);
    }

    if (whole.reason)
        condition_put(pass, rollout->resource, &rollout->next, CONDITION_WAITING, true, whole.reason,
                      whole.message);
}

#include "coordinator/status/conditions.h"
#include "coordinator/status/failures.h"
#include "coordinator/status/message.h"
#include "coordinator/status/summary.h"

#define BLOCKERS_SHOWN 10

/* With no message the condition does not apply, and is left out. */
static void condition_raise(StatusBuilder *builder, const char *type, const char *reason,
                            const char *message) {
    if (message)
        status_set_condition(builder, type, true, reason, message);
}

static void condition_raise_for(StatusBuilder *builder, const char *type, const char *reason,
                                const MessageGroups *groups) {
    _cleanup_free_ char *message = message_groups_format(groups);

    condition_raise(builder, type, reason, message);
}

static char *ready_describe(const Reconcile *reconcile, const Rollout *rollout) {
    Names groups[_STATUS_MAX] = {};
    bool truncated = false;
    char *message = NULL;

    LIST_FOREACH(target, rollout->targets) {
        Status status = target->state.complete ? STATUS_COMPLETE : target_status(reconcile, rollout, target);

        if (target->seen.selected)
            names_add(&groups[status], target->node->name);
    }

    for (Status status = 0; status < _STATUS_MAX; status++) {
        _cleanup_free_ char *names = names_format(&groups[status]);
        unsigned n = groups[status].n;

        if (status == STATUS_COMPLETE)
            string_append(&message, "%u/%u nodes complete", n, rollout->counts.selected);
        else if (n > 0)
            string_append(&message, ", %u %s", n,
                          status == STATUS_IN_PROGRESS ? "in progress" : status_to_string(status));
        if (n > 0)
            string_append(&message, " (%s)", n > NAMES_MAX ? "list truncated; see controller logs" : names);
        truncated |= n > NAMES_MAX && status != STATUS_COMPLETE;
    }
    if (rollout->counts.departing > 0)
        string_append(&message, ", %u no longer selected but still at work", rollout->counts.departing);
    if (rollout->counts.lost > 0)
        string_append(&message, ", %u deleted while down", rollout->counts.lost);
    if (truncated)
        string_append(&message, ". For each node, run: kubectl nodewright why %s", rollout->name);
    return message;
}

static bool rollout_is_ready(const Rollout *rollout) {
    if (rollout->resource->fault != SPEC_VALID || rollout->policy_missing)
        return false;
    return rollout_is_complete(rollout) && !rollout->removing;
}

static void conditions_set_spec(StatusBuilder *builder, const Cluster *cluster, const Rollout *rollout) {
    const Resource *resource = rollout->resource;

    if (resource->fault == SPEC_BAD_DEPENDENCIES)
        condition_raise(builder, "DependencyGraphInvalid", "InvalidDependencies", resource->fault_message);
    else
        condition_raise(builder, "InvalidSpec", "InvalidSpec", resource->fault_message);
    if (!rollout->policy_missing)
        return;

    const Policy *unusable = SORTED_FIND(cluster->policies[resource->kind], resource->spec.policy);
    _cleanup_free_ char *name = excerpt_of(resource->spec.policy), *message = NULL;
    if (unusable)
        message = xasprintf("spec.deploymentPolicy: the DeploymentPolicy %s cannot be used: %s", name,
                            unusable->fault);
    else
        message = xasprintf(
            "spec.deploymentPolicy: there is no DeploymentPolicy %s in %s; create it, or name another", name,
            kind_group(resource->kind));
    status_set_condition_twice(builder, "DeploymentPolicyNotFound", true, "DeploymentPolicyNotFound",
                               message);
}

static void conditions_set_exclusions(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_(message_groups_done) MessageGroups tainted = {}, ignored = {};
    _cleanup_free_ char *has_label = reason_describe(REASON_IGNORED, NULL);

    LIST_FOREACH(target, rollout->targets) {
        const Taint *taint = target->seen.taint;

        if (!target->seen.selected)
            continue;
        if (target->node->ignored)
            message_groups_add(&ignored, target->node->name, has_label);
        if (!taint)
            continue;

        _cleanup_free_ char *name = xasprintf("%s:%s", taint->key, strempty(taint->effect));
        _cleanup_free_ char *text = reason_describe(REASON_TAINT, name);
        message_groups_add(&tainted, target->node->name, text);
    }

    _cleanup_free_ char *taints = message_groups_format(&tainted), *labels = message_groups_format(&ignored);
    status_set_condition_twice(builder, "TaintNotTolerable", taints, "TaintNotTolerable",
                               taints ?: "Every taint of the selected nodes is tolerated.");
    status_set_condition_twice(builder, "NodesIgnored", labels, "NodesIgnored",
                               labels ?: "No selected node has the ignore label.");
}

static char *dependencies_describe(const Rollout *rollout, const Target *target) {
    const Revision *revision = &rollout->resource->revision;
    char *text = NULL;

    LIST_FOREACH(package, revision->packages) {
        const Package *dependency =
            plan_uninstalled_dependency(&target->seen.entries, revision, package, rollout->removing);

        if (dependency)
            string_append(&text, "%s%s depends on %s, which is uninstalled", text ? "; " : "", package->name,
                          dependency->name);
    }
    return text;
}

static char *protected_pods_describe(const ResourceReport *report) {
    char *text = NULL;

    LIST_FOREACH(blocker, report->blockers)
        if (blocker_is(blocker, REASON_PROTECTED_POD))
            string_append(&text, "%s%s/%s",
                          text ? ", " : "the drain waits for pods that match podNonInterruptLabels: ",
                          blocker->namespace, blocker->name);
    return text;
}

static void conditions_set_blocked(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_(message_groups_done) MessageGroups dependencies = {}, pods = {};

    LIST_FOREACH(target, rollout->targets) {
        _cleanup_free_ char *text = NULL;

        if (target->gate.reason == REASON_DEPENDENCY) {
            text = dependencies_describe(rollout, target);
            message_groups_add(&dependencies, target->node->name, text);
            continue;
        }

        text = target->seen.report ? protected_pods_describe(target->seen.report) : NULL;
        if (text)
            message_groups_add(&pods, target->node->name, text);
    }

    if (dependencies.groups.n > 0)
        condition_raise_for(builder, "Blocked", reason_name(REASON_DEPENDENCY), &dependencies);
    else
        condition_raise_for(builder, "Blocked", reason_name(REASON_PROTECTED_PODS), &pods);
}

static void blocker_append(char **details, const Blocker *blocker, const char *node) {
    _cleanup_free_ char *text = xasprintf("%s/%s on %s: %s", blocker->namespace, blocker->name, node,
                                          isempty(blocker->detail) ? blocker->reason : blocker->detail);
    _cleanup_free_ char *excerpt = excerpt_of(text);

    string_append(details, "; %s", excerpt);
}

static void conditions_set_drain(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_free_ char *details = NULL;
    const char *reason = NULL;
    unsigned blockers = 0;
    Names nodes = {};

    LIST_FOREACH(target, rollout->targets) {
        unsigned before = blockers;

        if (!target->seen.has_blockers)
            continue;

        LIST_FOREACH(blocker, target->seen.report->blockers) {
            if (blocker_is(blocker, REASON_PROTECTED_POD))
                continue;

            reason = !reason || streq(reason, blocker->reason) ? blocker->reason : "MultipleCauses";
            if (blockers++ < BLOCKERS_SHOWN)
                blocker_append(&details, blocker, target->node->name);
        }
        if (blockers > before)
            names_add(&nodes, target->node->name);
    }
    if (nodes.n == 0)
        return;

    _cleanup_free_ char *names = names_format(&nodes);
    _cleanup_free_ char *message =
        xasprintf("%u/%u nodes blocked draining (%s)%s", nodes.n, rollout->counts.selected, names, details);
    condition_raise(builder, "DrainBlocked", reason, message);
}

static void conditions_set_pulls(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_(message_groups_done) MessageGroups groups = {};

    LIST_FOREACH(target, rollout->targets) {
        const Report *report = target->seen.grant ? target->node->report : NULL;

        if (report && (wait_is(&report->wait, REASON_PULL_FAILED) || wait_is(&report->wait, REASON_UNSIGNED)))
            message_groups_add(&groups, target->node->name, report->wait.message);
        if (target->state.phase != PHASE_FAILED)
            continue;

        LIST_FOREACH(failure, target->seen.report->failures)
            if (failure_is(failure, REASON_PULL_FAILED))
                message_groups_add(&groups, target->node->name, failure->message);
    }
    condition_raise_for(builder, "ImagePullFailed", "ImagePullFailed", &groups);
}

static void conditions_set_moved_images(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_free_ char *message = NULL;

    LIST_FOREACH(pin, rollout->batches.state.images)
        if (pin->previous)
            string_append(&message, "The tag of %s has moved from %s to %s. ", pin->package, pin->previous,
                          pin->digest);
    if (message)
        string_append(&message, "What has run from the old image is not run again.");
    condition_raise(builder, "ImageMoved", "ImageMoved", message);
}

static void conditions_set_entries(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_(message_groups_done) MessageGroups uninstalling = {}, failing = {};
    bool started = condition_find(&rollout->resource->status.conditions, "ApplyPackage");

    LIST_FOREACH(target, rollout->targets) {
        if (!target->seen.selected)
            continue;

        LIST_FOREACH(entry, target->seen.entries) {
            started = true;
            if (!stage_is_uninstall(entry->stage))
                continue;

            _cleanup_free_ char *text =
                xasprintf("[%s:%s] is at %s", entry->name, entry->version, stage_to_string(entry->stage));
            message_groups_add(&uninstalling, target->node->name, text);
            if (entry->state == STATE_ERRORING)
                message_groups_add(&failing, target->node->name, text);
        }
    }

    if (started)
        status_set_condition_twice(builder, "ApplyPackage", true, "ApplyPackage",
                                   "A stage of this resource has started on some node.");
    condition_raise_for(builder, "UninstallInProgress", "UninstallInProgress", &uninstalling);
    condition_raise_for(builder, "UninstallFailed", "UninstallPodFailing", &failing);
}

static void conditions_set_malformed(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_(message_groups_done) MessageGroups groups = {};

    LIST_FOREACH(target, rollout->targets) {
        const StateAnnotation *annotation = &target->seen.annotation;

        if (annotation->edit != EDIT_MALFORMED)
            continue;

        _cleanup_free_ char *text =
            xasprintf("the annotation %s/nodeState_%s must be corrected or removed: %s",
                      kind_group(annotation->kind), rollout->name, annotation->error);
        message_groups_add(&groups, target->node->name, text);
    }
    condition_raise_for(builder, "NodeStateMalformed", "ParseError", &groups);
}

/* What keeps a deletion from finishing with a node, however long it waits. */
typedef struct DeletionBlocker {
    const char *reason;
    const char *text;
} DeletionBlocker;

static DeletionBlocker uninstall_find_blocker(const Rollout *rollout, const Target *target) {
    if (target->seen.annotation.edit == EDIT_MALFORMED)
        return (DeletionBlocker){ "MalformedNodeState",
                                  "its nodeState annotation must be corrected or removed" };
    if (rollout->all_paused)
        return (DeletionBlocker){ "PausedWithPendingUninstall",
                                  "has packages to uninstall; run: kubectl nodewright resume --all" };
    if (rollout->paused)
        return (DeletionBlocker){ "PausedWithPendingUninstall",
                                  "has packages to uninstall; remove the pause annotation" };
    if (rollout->disabled)
        return (DeletionBlocker){ "DisabledWithPendingUninstall",
                                  "has packages to uninstall; remove the disable annotation" };
    if (rollout->resource->fault != SPEC_VALID)
        return (DeletionBlocker){ "InvalidSpec", "may have packages to uninstall; correct the spec" };
    if (rollout->policy_missing)
        return (DeletionBlocker){ "DeploymentPolicyNotFound",
                                  "has packages to uninstall; create the policy" };
    if (target_is_blocked(target) && !phase_is_failed(target->state.phase))
        return (DeletionBlocker){ "NodeBlocked", "has packages to uninstall, and is blocked; see Waiting" };
    return (DeletionBlocker){};
}

static DeletionBlocker deletion_find_blocker(const Rollout *rollout, const Target *target) {
    if (!target_is_involved(target) || target->state.released)
        return (DeletionBlocker){};

    if (!target_is_leaving(rollout, target)) {
        DeletionBlocker blocker = uninstall_find_blocker(rollout, target);

        if (blocker.reason)
            return blocker;
    }
    if (target->state.phase == PHASE_FAILED)
        return (DeletionBlocker){ "UninstallFailed", "its uninstall has failed; see NodesFailed" };
    if (target->state.phase == PHASE_SILENT)
        return (DeletionBlocker){ "NodeSilent",
                                  "is silent, and still has a cordon to lift or packages to uninstall" };
    return (DeletionBlocker){};
}

static void conditions_set_deletion(StatusBuilder *builder, const Rollout *rollout) {
    _cleanup_(message_groups_done) MessageGroups groups = {};
    const char *reason = NULL;

    LIST_FOREACH(target, rollout->targets) {
        DeletionBlocker blocker = deletion_find_blocker(rollout, target);

        if (blocker.reason)
            message_groups_add(&groups, target->node->name, blocker.text);
        reason = reason ?: blocker.reason;
    }
    condition_raise_for(builder, "DeletionBlocked", reason, &groups);
}

/* As kstatus, and so Flux, reads them: each is there only while it holds. A policy that is missing may be the
 * next object of the same apply, so only one that cannot be used is a stall. */
static void conditions_set_progress(StatusBuilder *builder, const Reconcile *reconcile,
                                    const Rollout *rollout) {
    const Cluster *cluster = reconcile->cluster;
    const Resource *resource = rollout->resource;
    const Policy *policy = SORTED_FIND(cluster->policies[resource->kind], resource->spec.policy);
    _cleanup_free_ char *message =
        xasprintf("To see what it waits for, run: kubectl nodewright why %s", rollout->name);

    if (resource->fault != SPEC_VALID) {
        condition_raise(builder, "Stalled", reason_name(REASON_INVALID_SPEC), resource->fault_message);
    } else if (policy && policy->fault) {
        condition_raise(builder, "Stalled", "InvalidDeploymentPolicy", policy->fault);
    } else if (rollout->gate.reason == REASON_INVALID_MAINTENANCE && !rollout_is_ready(rollout)) {
        condition_raise(builder, "Stalled", reason_name(REASON_INVALID_MAINTENANCE), rollout->gate.detail);
    } else if (rollout_has_stopped(reconcile, rollout)) {
        const Condition *cause = condition_find(&builder->status.conditions, "RolloutStopped")
                                     ?: condition_find(&builder->status.conditions, "NodesFailed");

        condition_raise(builder, "Stalled", reason_name(REASON_STOPPED), cause ? cause->message : message);
    } else if (!rollout_is_ready(rollout) && !rollout->paused && !rollout->disabled) {
        condition_raise(builder, "Reconciling", "Progressing", message);
    }
}

void status_set_conditions(StatusBuilder *builder, const Reconcile *reconcile, const Rollout *rollout,
                           Status word) {
    _cleanup_free_ char *ready = ready_describe(reconcile, rollout);

    status_set_ready(builder, word, rollout_is_ready(rollout), ready);
    conditions_set_spec(builder, reconcile->cluster, rollout);
    if (word != STATUS_COMPLETE)
        condition_raise(builder, CONDITION_WRITE_REFUSED, CONDITION_WRITE_REFUSED,
                        reconcile->cluster->write_error);
    conditions_set_exclusions(builder, rollout);
    status_set_failures(builder, rollout);
    conditions_set_progress(builder, reconcile, rollout);
    conditions_set_blocked(builder, rollout);
    conditions_set_drain(builder, rollout);
    conditions_set_pulls(builder, rollout);
    conditions_set_moved_images(builder, rollout);
    conditions_set_entries(builder, rollout);
    conditions_set_malformed(builder, rollout);
    if (rollout->removing)
        conditions_set_deletion(builder, rollout);
}

/* A reboot waits for the volumes of the drained pods to detach. Once the node is down a detach may be unable
 * to finish, and those pods could then start nowhere else until it is back. */
#include "agent/core/decider.h"

#define NAMES_SIZE_MAX 400

/* Asks for the volumes of the pods that the drain leaves. Returns them, or NULL until they are known. */
static const StringList *volumes_find_staying(Decider *decider, const Progress *progress) {
    static const StringList none = {};
    const Survey *survey = &decider->facts->survey;
    SurveyNeeds *needs = &decider->decision->needs.survey;

    needs->pods = true;
    if (!survey->pods)
        return NULL;

    /* A pod that tolerates every taint comes back if it is evicted. */
    LIST_FOREACH(pod, *survey->pods) {
        bool stays = pod->tolerates_all || pod_classify(pod, &progress->revision.drain, NULL) == POD_SKIPPED;

        if (stays && pod->active && !pod->terminating)
            LIST_FOREACH(claim, pod->claims)
                string_list_add_unique(&needs->claims, *claim);
    }
    return needs->claims.n > 0 ? survey->claimed_volumes : &none;
}

/* Returns false while that is not known. Otherwise adds the names of the volumes to wait for to *awaited. */
static bool volumes_find_awaited(Decider *decider, const Progress *progress, const OwnNode *node,
                                 StringList *awaited) {
    const StringList *attachments = decider->facts->survey.attachments;

    /* The Node stops listing a volume when its detach begins, and the attachment stays until that has ended.
     */
    if (!attachments)
        return false;
    if (attachments->n + node->volumes.n == 0)
        return true;

    const StringList *staying = volumes_find_staying(decider, progress);
    if (!staying)
        return false;

    LIST_FOREACH(name, *attachments)
        if (!string_list_contains(staying, *name))
            string_list_add(awaited, *name);
    LIST_FOREACH(volume, node->volumes)
        if (!string_list_contains(staying, volume->name))
            string_list_add(awaited, volume->name);
    return true;
}

/* Returns whether the time is up. */
static bool volumes_wait(Decider *decider, Progress *progress, const char *text) {
    _cleanup_free_ char *printable = string_printable(text, strlen(text));
    _cleanup_free_ char *names = string_shorten(printable, NAMES_SIZE_MAX);
    usec_t timeout = progress->health_rules.rules.volume_timeout ?: VOLUME_TIMEOUT_DEFAULT;
    usec_t wall = decider->facts->wall;

    /* The time runs from the end of the drain. The reboot then needs another, as this one will be old. */
    if (progress->volume_wait_start == 0 && !gate_drain(decider, progress))
        return false;
    progress->volume_wait_start = MIN(progress->volume_wait_start ?: wall, wall);

    usec_t deadline = usec_add(progress->volume_wait_start, timeout);
    if (wall < deadline) {
        decider_wait(decider, REASON_VOLUMES, "the reboot waits until %s for volumes to detach: %s",
                     timestamp_format(usec_whole_seconds(deadline)).text, names);
        decider_wake_at(decider, usec_add(decider->facts->now, deadline - wall));
        return false;
    }

    _cleanup_free_ char *message = xasprintf("Rebooting although volumes have not detached within %s: %s.",
                                             duration_format(timeout).text, names);
    decider_event(decider, EVENT_VOLUMES_ATTACHED, progress, NULL, STAGE_NONE, "%s", message);
    progress_add_event(progress, wall, NODE_EVENT_VOLUMES_ATTACHED, message);
    return true;
}

bool gate_volumes(Decider *decider, Progress *progress, const char *package) {
    _cleanup_(string_list_done) StringList awaited = {};
    const OwnNode *node = decider_cordoned_node(decider);
    const Wait *trouble = &decider->facts->survey.wait;

    if (decider->record->local || progress->volumes_overdue)
        return true;

    /* The Node is watched only from the cordon on. */
    decider->decision->needs.survey.attachments = true;
    if (!progress->cordoned && !gate_drain(decider, progress))
        return false;

    /* With no kubelet nothing is unmounted, and this reboot may be the repair. */
    if (node && (!own_node_health(node).ready || !streq(node->boot_id, decider->facts->boot_id)))
        return true;

    bool known = node && volumes_find_awaited(decider, progress, node, &awaited);

    /* Mostly there are none, so the report that announces the reboot need not wait for this. */
    if (!known && !trouble->reason) {
        decider_wait(decider, REASON_REBOOTING, "rebooting for %s", package);
        decider_wait_for(decider, &decider->facts->api_wait);
        return false;
    }

    if (known && awaited.n == 0)
        return true;

    _cleanup_free_ char *text = known ? string_list_join(&awaited, ", ") : xstrdup(trouble->message);
    progress->volumes_overdue = volumes_wait(decider, progress, text);
    return progress->volumes_overdue;
}

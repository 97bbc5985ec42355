/* Keeps the node cordoned for as long as a resource needs that: during a step, after a boot, and while the
 * work has failed or is paused. A hold is saved in the record before it is written to the Node. */
#include "agent/core/decider.h"

static const struct {
    const char *reason;
    const char *message;
} lapse_events[] = {
    [LAPSE_HOLD_REMOVED] = { NODE_EVENT_CORDON_RESTORED,
                             "Someone has removed the annotation that holds the cordon. Putting it back." },
    [LAPSE_LIFTED] = { NODE_EVENT_CORDON_RESTORED,
                       "Someone has uncordoned the node before its work is done. Cordoning it again. "
                       "To take the "
                       "node back, first label it " API_GROUP "/ignore=true." },
    [LAPSE_REPLACED] = { NODE_EVENT_CORDON_CEDED,
                         "Someone else has placed a cordon of their own, which will stay when the "
                         "work is done." },
};

void cordon_forget_released(Record *record) {
    StringList *holds = &record->cordon.holds;

    for (size_t i = holds->n; i > 0; i--) {
        const Progress *progress = record_find(record, cordon_hold_resource(holds->items[i - 1]));

        if (!progress || !progress->holds_place) {
            free(holds->items[i - 1]);
            LIST_REMOVE(holds, &holds->items[i - 1]);
        }
    }
    if (holds->n == 0)
        cordon_claim_done(&record->cordon);

    LIST_FOREACH(progress, record->resources)
        if (!progress_is_cordoned(progress))
            eviction_list_done(&progress->eviction_list);
}

static void cordon_announce(Decider *decider, EventType type, const char *reason, const char *message) {
    LIST_FOREACH(progress, decider->record->resources)
        if (progress_is_cordoned(progress)) {
            decider_event(decider, type, progress, NULL, STAGE_NONE, "%s", message);
            progress_add_event(progress, decider->facts->wall, reason, message);
        }
}

/* While the cordon was off any pod could be scheduled, so earlier drains prove nothing, and no new pod counts
 * as a replacement. */
static void cordon_invalidate_drains(Record *record) {
    record->cordon_breaks++;
    LIST_FOREACH(progress, record->resources)
        eviction_list_done(&progress->eviction_list);
}

/* An administrator takes a node back by giving it the ignore label and uncordoning it. */
static bool node_is_taken_back(const Record *record, const OwnNode *node) {
    if (node->unschedulable)
        return false;

    /* No pods may be scheduled while a step is still running. */
    if (record_has_attempt(record, NULL))
        return false;
    return own_node_ignored_by(node);
}

static void cordon_give_up(Decider *decider) {
    cordon_announce(decider, EVENT_CORDON_CEDED, NODE_EVENT_CORDON_CEDED,
                    "The node is ignored, so it stays uncordoned although its work is not done.");
    cordon_invalidate_drains(decider->record);
    LIST_FOREACH(progress, decider->record->resources)
        progress->cordoned = false;
}

static void cordon_note_lapse(Decider *decider, CordonLapse lapse) {
    CordonLapse previous = TAKE_AND_SET(decider->record->cordon_lapse, lapse);

    if (lapse == previous || lapse == LAPSE_NONE)
        return;

    cordon_announce(decider, lapse == LAPSE_REPLACED ? EVENT_CORDON_CEDED : EVENT_CORDON_RESTORED,
                    lapse_events[lapse].reason, lapse_events[lapse].message);
    if (lapse != LAPSE_HOLD_REMOVED)
        cordon_invalidate_drains(decider->record);
}

static void cordon_keep(Decider *decider, const OwnNode *node) {
    Record *record = decider->record;
    Needs *needs = &decider->decision->needs;

    /* A resource that has worked under someone else's cordon has no hold until that is lifted. */
    LIST_FOREACH(progress, record->resources) {
        if (!progress_is_cordoned(progress))
            continue;

        bool granted = record_has_grant_for(record, progress->name);
        Kind kind = granted ? record->grant->kind : cordon_hold_kind(node, &record->cordon, progress->name);
        cordon_claim_add(&record->cordon, node, kind, progress->name);
    }

    LIST_FOREACH(key, record->cordon.holds)
        if (progress_is_cordoned(record_find(record, cordon_hold_resource(*key))))
            string_list_add(&needs->holds, *key);

    needs->keep_cordon = true;
    cordon_note_lapse(decider, cordon_find_lapse(node, &record->cordon, &needs->holds));
}

/* Whether the work ended after its hold was saved and before the drain had seen the cordon. The write may
 * still have reached the Node. */
static bool cordon_is_unconfirmed(const Record *record, const Progress *progress) {
    if (progress->cordoned || record_has_grant_for(record, progress->name))
        return false;

    /* A node that has recovered or has lingered is being uncordoned with no grant. */
    if ((progress->health.failure && !record->grant) || progress->linger_start > 0)
        return false;

    LIST_FOREACH(key, record->cordon.holds)
        if (streq(cordon_hold_resource(*key), progress->name))
            return true;
    return false;
}

static bool record_may_be_cordoned(const Record *record) {
    LIST_FOREACH(progress, record->resources)
        if (cordon_is_unconfirmed(record, progress))
            return true;
    return record_is_cordoned(record);
}

static void cordon_confirm(Record *record, const OwnNode *node) {
    if (!node->unschedulable || cordon_is_foreign(node, &record->cordon))
        return;

    LIST_FOREACH(progress, record->resources)
        progress->cordoned |= cordon_is_unconfirmed(record, progress);
}

const OwnNode *decider_cordoned_node(const Decider *decider) {
    const OwnNode *node = decider->facts->node;

    return node && streq(node->uid, decider->record->node_uid) ? node : NULL;
}

void cordon_guard(Decider *decider) {
    const Facts *facts = decider->facts;
    Record *record = decider->record;

    cordon_forget_released(record);
    if (!record_is_cordoned(record))
        record->cordon_lapse = LAPSE_NONE;
    if (!record_may_be_cordoned(record))
        return;

    decider->decision->needs.node = true;
    decider_wait_for(decider, &facts->node_wait);

    if (!decider_cordoned_node(decider))
        return;

    cordon_confirm(record, facts->node);
    if (!record_is_cordoned(record))
        return;

    if (node_is_taken_back(record, facts->node))
        cordon_give_up(decider);
    else
        cordon_keep(decider, facts->node);
}

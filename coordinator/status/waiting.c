#include "coordinator/status/waiting.h"
#include "coordinator/status/explain.h"
#include "coordinator/status/message.h"
#include "coordinator/status/summary.h"

/* The nodes whose reasons have one severity. */
typedef struct Section {
    const char *reason; /* The first node's. */
    MessageGroups groups;
} Section;

static bool target_may_hold_up_for_long(const Reconcile *reconcile, const Rollout *rollout,
                                        const Target *target) {
    Status status = target_status(reconcile, rollout, target);

    if (rollout->resource->spec.sequencing == SEQUENCING_ALL || compartment_is_halted(target->compartment))
        return true;
    return status != STATUS_WAITING && status != STATUS_IN_PROGRESS;
}

/* Of a queue of resources that is moving, each names the one just ahead. If all named the first, every status
 * would be written again whenever one of them finished. */
static const char *target_find_resource_ahead(const Reconcile *reconcile, const Rollout *rollout,
                                              const Target *target) {
    const char *name = target->gate.detail;
    const Rollout *first = reconcile_find_rollout(reconcile, name);

    if (!first ||
        target_may_hold_up_for_long(reconcile, first, rollout_target(reconcile, first, target->node)))
        return name;

    for (const Rollout *earlier = rollout - 1; earlier > first; earlier--) {
        const Target *other = rollout_target(reconcile, earlier, target->node);

        if (other->gate.reason == REASON_EARLIER &&
            target_status(reconcile, earlier, other) == STATUS_WAITING)
            return earlier->name;
    }
    return name;
}

static void sections_fill(Section sections[static _SEVERITY_MAX], const Reconcile *reconcile,
                          const Rollout *rollout) {
    _cleanup_free_ char *text = NULL;
    Explanation last = {};

    LIST_FOREACH(target, rollout->targets) {
        if (!target_is_unfinished(target) || target_has_failed(target))
            continue;

        Explanation explanation = target_explain(reconcile, rollout, target);
        if (explanation.reason == REASON_NONE)
            continue;
        if (explanation.reason == REASON_EARLIER)
            explanation.detail = target_find_resource_ahead(reconcile, rollout, target);

        /* Most of a fleet waits for its turn, and has the same text. */
        if (!explanations_are_same(&explanation, &last))
            string_take(&text, explanation_text(&explanation));
        last = explanation;

        Section *section = &sections[reason_severity(explanation.reason)];
        section->reason = section->reason ?: explanation_name(&explanation);
        message_groups_add(&section->groups, target->node->name, text);
    }
}

void status_set_waiting(StatusBuilder *builder, const Reconcile *reconcile, const Rollout *rollout,
                        Status word) {
    Explanation whole = rollout_explain(reconcile, rollout, word);
    const char *reason = whole.reason != REASON_NONE ? explanation_name(&whole) : NULL;
    _cleanup_free_ char *message = explanation_text(&whole);
    Section sections[_SEVERITY_MAX] = {};

    sections_fill(sections, reconcile, rollout);
    ARRAY_FOREACH(section, sections) {
        _cleanup_free_ char *text = message_groups_format(&section->groups);

        if (text)
            string_append(&message, "%s%s", message ? " " : "", text);
        reason = reason ?: section->reason;
        message_groups_done(&section->groups);
    }
    if (!reason)
        return;

    /* The name of a reason may come from an agent. */
    _cleanup_free_ char *excerpt = excerpt_of(reason);
    status_set_condition(builder, CONDITION_WAITING, true, excerpt, message);
}

#include "coordinator/status/waiting.h"
#include "coordinator/status/explain.h"
#include "coordinator/status/message.h"

/* The nodes whose reasons have one severity. */
typedef struct Section {
    const char *reason; /* The first node's. */
    MessageGroups groups;
} Section;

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

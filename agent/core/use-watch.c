/* While the coordinator asks, the agent reports what a drain of the node would cost. */
#include "agent/core/decider.h"

/* A change of the answers alone is written no more often. */
#define USE_REPORT_INTERVAL USEC_PER_MINUTE

static NodeUse use_answer(const Record *record, const UseQuery *query, const PodArray *pods) {
    const Progress *progress = record_find(record, query->resource);

    return node_use_find(query, pods, progress ? &progress->yielding.refused_pods : &(StringList){});
}

/* The time of the last answer is in the stored status, so the limit holds across restarts. */
static bool uses_may_change(Decider *decider) {
    const Facts *facts = decider->facts;
    const Report *stored = &facts->assignment->status;

    /* The node's turn may depend on a first answer. */
    LIST_FOREACH(query, facts->assignment->spec.use_queries)
        if (!node_uses_find(&stored->uses, query->resource))
            return true;
    return decider_has_lasted(decider, stored->uses_time, USE_REPORT_INTERVAL);
}

void use_follow(Decider *decider) {
    const Facts *facts = decider->facts;
    _cleanup_(node_use_list_done) NodeUseList present = {};
    Decision *decision = decider->decision;

    if (!facts->assignment || facts->assignment->spec.use_queries.n == 0)
        return;

    const Report *stored = &facts->assignment->status;
    decision->needs.survey.pods = true;
    if (!facts->survey.pods)
        return;

    LIST_FOREACH(query, facts->assignment->spec.use_queries)
        *LIST_ADD(&present) = use_answer(decider->record, query, facts->survey.pods);
    if (!codec_equal(&node_use_list_codec, &present, &stored->uses) && uses_may_change(decider))
        decision->uses = TAKE_STRUCT(present);
}

void report_set_uses(Report *report, const Facts *facts, const Decision *decision) {
    const Report *stored = &facts->assignment->status;

    if (decision->uses.n > 0) {
        codec_copy(&node_use_list_codec, &report->uses, &decision->uses);
        report->uses_time = facts->wall;
        return;
    }

    LIST_FOREACH(query, facts->assignment->spec.use_queries) {
        const NodeUse *last = node_uses_find(&stored->uses, query->resource);

        if (last)
            codec_copy(&node_use_codec, LIST_ADD(&report->uses), last);
    }
    report->uses_time = report->uses.n > 0 ? stored->uses_time : 0;
}

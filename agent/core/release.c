#include "agent/core/release.h"
#include "agent/cluster/marks.h"

Release release_from_record(const Record *record, const char *resource) {
    const Progress *progress = must(record_find(record, resource));
    Release release = {
        .resource = xstrdup(resource),
        .boot_id = xstrdup(record->boot_id),
        .judged = streq(progress->health.passed_in, record->boot_id),
        .keeps_cordon = progress->health.abandoned,
        .is_last = !record_is_cordoned(record),
    };

    codec_copy(&cordon_claim_codec, &release.claim, &record->cordon);
    codec_copy(&visit_codec, &release.visit, &record->visit);
    codec_copy(&node_health_rules_codec, &release.rules, &progress->health_rules);
    return release;
}

void release_done(Release *release) {
    free(release->resource);
    free(release->boot_id);
    cordon_claim_done(&release->claim);
    visit_done(&release->visit);
    node_health_rules_done(&release->rules);
    *release = (Release){};
}

char *visit_find_faults(const Visit *visit, HealthFacts facts, const HealthStandard *standard) {
    /* A node that nothing has been done to is no worse than it was found, so only a quarantine counts. */
    if (!visit_may_have_disrupted(visit))
        facts = (HealthFacts){ true, standard->boot_id, facts.quarantined, .accepted = true };
    return health_find_faults(&facts, standard);
}

static bool release_may_lift(const Release *release, const OwnNode *node) {
    const HealthStandard standard = { &release->rules, release->visit.baseline, release->boot_id };
    _cleanup_free_ char *faults = visit_find_faults(&release->visit, own_node_health(node), &standard);

    return release->judged && !faults;
}

bool release_patch(const Release *release, const OwnNode *node, json_t **ret) {
    _cleanup_json_ json_t *patch = cordon_remove_patch(node, &release->claim, release->resource);

    if (release->keeps_cordon)
        json_object_del(patch, "spec");
    if (json_at(patch, "spec") && !release_may_lift(release, node))
        return false;

    *ret = release->is_last ? marks_remove(TAKE_PTR(patch), node) : TAKE_PTR(patch);
    return true;
}

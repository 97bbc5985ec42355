#include "coordinator/housekeeping/content.h"
#include "common/util/digest.h"
#include "coordinator/core/successor.h"
#include "coordinator/housekeeping/health-rules.h"

#define SOURCE_DIGEST_LENGTH 16

static bool grant_is_under_way(const AssignmentSpec *spec, const Report *report) {
    const Grant *grant = spec->grant;

    if (!grant || !grant->revision)
        return false;
    if (grant->mode != GRANT_RUN && grant->mode != GRANT_REMOVE)
        return false;
    return !report->finished || report->serial < spec->serial;
}

/* The content goes in the write that gives the place up, and so costs none of its own. */
static bool content_may_stay(const AssignmentSpec *spec) {
    if (!spec->grant || !streq(spec->grant->revision, spec->content.revision))
        return false;

    const Place *place = assignment_find_place(spec, spec->grant->resource);
    return place && !place->settled;
}

/* The stored state of the pins, or NULL if the resource has moved on from the grant's revision. */
static const RolloutState *grant_find_pins(const Reconcile *reconcile, const Grant *grant) {
    const Rollout *rollout = reconcile_find_rollout(reconcile, grant->resource);
    const RolloutState *stored = rollout ? &rollout->resource->status.rollout : NULL;

    return stored && streq(stored->revision, grant->revision) ? stored : NULL;
}

/* With no `pins`, those of the former content stay. */
static void content_set_images(Content *content, const Content *former, const RolloutState *pins,
                               const StoredRevision *revision, const SignatureRules *rules) {
    content->round = pins ? pins->image_round : former->round;

    LIST_FOREACH(package, revision->configs) {
        const ImagePin *pin = pins ? rollout_state_find_pin(pins, package->name) : NULL;
        const char *digest = pin ? pin->digest : NULL;
        const StringList *keys = signature_rules_find(rules, package->image);

        if (!pins)
            digest = content_find_image(former, package->name)->digest;
        if (!digest && !keys)
            continue;

        ImageContent *image = LIST_ADD(&content->images);
        *image = (ImageContent){ xstrdup(package->name), xstrdup(digest) };
        if (keys)
            codec_copy(&codec_string_list, &image->keys, keys);
    }
}

/* The paths of all that the spec's content is to hold. Adds the revisions that they are for to
 * *ret_revisions. */
static StringList spec_value_paths(const Cluster *cluster, const AssignmentSpec *spec, char **ret_revisions) {
    const char *pull_secret = cluster->settings->image_pull_secret;
    const Content *content = &spec->content;
    StringList paths = {};

    if (pull_secret)
        *LIST_ADD(&paths) = pull_secret_path(pull_secret);

    if (!content->values_for_checks) {
        const StoredRevision *revision =
            content->revision ? SORTED_FIND(cluster->revisions, content->revision) : NULL;

        if (revision)
            LIST_FOREACH(path, revision->value_paths)
                string_list_add(&paths, *path);
        string_append(ret_revisions, "%s", strempty(content->revision));
        return paths;
    }

    LIST_FOREACH(request, spec->checks) {
        const StoredRevision *revision = SORTED_FIND(cluster->revisions, request->revision);

        if (revision)
            LIST_FOREACH(path, revision->checked_value_paths)
                string_list_add_unique(&paths, *path);
        string_append(ret_revisions, "checks/%s ", request->revision);
    }
    return paths;
}

/* Other nodes can read this and could guess a value from its digest, so it digests the objects' versions. */
static char *values_source(const Cluster *cluster, const AssignmentSpec *spec, const char *public_key) {
    _cleanup_free_ char *text = NULL;
    _cleanup_(string_list_done) StringList paths = spec_value_paths(cluster, spec, &text);

    if (paths.n == 0)
        return NULL;

    string_append(&text, " %s", strempty(public_key));
    LIST_FOREACH(path, paths) {
        const NamedValue *value = SORTED_FIND(cluster->values.found, *path);

        string_append(&text, " %s=%s", *path, value ? strempty(value->version) : "-");
    }
    return xstrndup(digest_of_string(text).text, SOURCE_DIGEST_LENGTH);
}

static bool grant_selects(const Reconcile *reconcile, const Grant *grant, const NodeInfo *node) {
    const Rollout *rollout = reconcile_find_rollout(reconcile, grant->resource);

    return rollout && rollout_target(reconcile, rollout, node)->seen.selected;
}

static Clearance grant_clearance(const Reconcile *reconcile, const Grant *grant, const NodeInfo *node,
                                 const Clearance *former) {
    const Rollout *rollout = reconcile_find_rollout(reconcile, grant->resource);

    return rollout ? target_clearance(rollout_target(reconcile, rollout, node), former) : *former;
}

static usec_t target_deadline(const Rollout *rollout, const Target *target, const AssignmentSpec *spec) {
    const Place *place = assignment_find_place(spec, rollout->name);

    /* A node that is out of service already must be able to come back. */
    if (place && place->repair)
        return 0;

    /* A host that is gone would cost two writes for each window. If it returns, an old deadline is a safe
     * one. */
    usec_t stored = node_spec(target->node)->content.not_after;
    if (target->state.phase == PHASE_SILENT && stored > 0)
        return stored;
    return target_opening(rollout, target, !spec->grant->no_drain)->deadline;
}

/* A policy that cannot be read has taken nothing back. */
static void content_set_maintenance(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    const MaintenancePolicy *policy = &reconcile->cluster->maintenance;
    const Rollout *rollout = reconcile_find_rollout(reconcile, spec->grant->resource);
    const Content *stored = &node_spec(node)->content;
    Content *content = &spec->content;

    codec_copy(&selector_list_codec, &content->protected_pods,
               policy->fault ? &stored->protected_pods : &policy->spec.protected_pods);
    content->not_after = stored->not_after;
    if (rollout && !policy->fault)
        content->not_after = target_deadline(rollout, rollout_target(reconcile, rollout, node), spec);
}

/* Who else needs the node, or its place. */
static void content_set_rivals(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    const Rollout *rollout = reconcile_find_rollout(reconcile, spec->grant->resource);

    if (!rollout || spec->grant->no_drain)
        return;
    spec->content.give_way = rollout_target(reconcile, rollout, node)->give_way;
    spec->content.successor = xstrdup(node_find_successor(reconcile, rollout, node));
}

void content_add_idle_values(const Cluster *cluster, const Report *report, AssignmentSpec *spec) {
    Content *content = &spec->content;

    if (content->revision && grant_is_under_way(spec, report) && !content->values_for_checks)
        return;

    /* The values of a grant that has ended stay with its place, unless checks need others. */
    bool were_for_checks = TAKE_AND_SET(content->values_for_checks, spec->checks.n > 0);
    if (content->values_for_checks || spec->prefetch.images.n > 0)
        string_take(&content->values_source, values_source(cluster, spec, report->public_key));
    else if (were_for_checks)
        string_set(&content->values_source, NULL);
    content->values_for_checks &= !!content->values_source;
}

void content_update(const Reconcile *reconcile, const NodeInfo *node, AssignmentSpec *spec) {
    const Cluster *cluster = reconcile->cluster;
    const Report *report = &node->cached->assignment.status;

    if (report->protocol < AGENT_PROTOCOL || !grant_is_under_way(spec, report)) {
        if (!content_may_stay(spec))
            content_done(&spec->content);
        else if (spec->content.revision) /* An unhealthy node goes on being judged after its grant. */
            health_rules_update(reconcile, node, spec->grant, &spec->content.health);
        return;
    }

    /* A revision is stored before it is granted, and it is stored again if someone deletes it. */
    const StoredRevision *revision = SORTED_FIND(cluster->revisions, spec->grant->revision);
    if (!revision)
        return;

    _cleanup_(content_done) Content former = TAKE_STRUCT(spec->content);
    if (!streq(former.revision, revision->name))
        content_done(&former);

    /* A grant stays after its work, and only the node's word says that it is under way again. */
    if (!former.revision && !grant_selects(reconcile, spec->grant, node))
        return;

    spec->content.revision = xstrdup(revision->name);
    spec->content.clearance = grant_clearance(reconcile, spec->grant, node, &former.clearance);
    spec->content.health = TAKE_STRUCT(former.health);
    health_rules_update(reconcile, node, spec->grant, &spec->content.health);
    content_set_maintenance(reconcile, node, spec);
    content_set_rivals(reconcile, node, spec);
    spec->content.values_source = values_source(cluster, spec, report->public_key);
    content_set_images(&spec->content, &former, grant_find_pins(reconcile, spec->grant), revision,
                       &cluster->settings->signature_rules);
}

static void values_add(GrantValues *values, const NamedValue *value) {
    const char *in_secret = startswith(value->path, VALUES_OF_SECRETS);

    if (in_secret)
        string_map_set(&values->secrets, in_secret, value->value);
    else
        string_map_set(&values->config_maps, startswith(value->path, VALUES_OF_CONFIG_MAPS), value->value);
}

static size_t values_size(const GrantValues *values) {
    _cleanup_json_ json_t *json = codec_encode(&grant_values_codec, values);

    return json_dumpb(json, NULL, 0, JSON_COMPACT);
}

GrantValues content_values(const Cluster *cluster, const AssignmentSpec *spec) {
    _cleanup_free_ char *revisions = NULL;
    _cleanup_(string_list_done) StringList paths = spec_value_paths(cluster, spec, &revisions);
    GrantValues values = { .pull_secret = xstrdup(cluster->settings->image_pull_secret) };

    LIST_FOREACH(path, paths) {
        const NamedValue *value = SORTED_FIND(cluster->values.found, *path);

        if (value)
            values_add(&values, value);
    }

    size_t size = values_size(&values);
    if (size <= GRANT_VALUES_SIZE_MAX)
        return values;

    string_map_done(&values.secrets);
    string_map_done(&values.config_maps);
    values.fault = xasprintf("the pull secret and the keys that the resource's packages name take %zu bytes "
                             "together, which is over the limit of %zu",
                             size, GRANT_VALUES_SIZE_MAX);
    return values;
}

bool target_awaits_pin(const Rollout *rollout, const Target *target) {
    if (!target->seen.grant || !target->seen.report)
        return false;

    LIST_FOREACH(resolved, target->seen.report->resolved) {
        if (content_find_image(&node_spec(target->node)->content, resolved->key)->digest)
            continue;
        if (rollout_state_find_pin(&rollout->resource->status.rollout, resolved->key))
            return true;
    }
    return false;
}

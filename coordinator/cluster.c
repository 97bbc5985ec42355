#include "coordinator/cluster.h"
#include "common/api/validate.h"
#include "common/plan/plan.h"

/* Moves `value` into a sorted list. */
#define PUT(list, name, value, done)                    \
    do {                                                \
        __auto_type _item = SORTED_FIND(*(list), name); \
        if (_item)                                      \
            done(_item);                                \
        else                                            \
            _item = SORTED_INSERT(list, name);          \
        *_item = (value);                               \
    } while (false)

#define DROP(list, name, done)                          \
    do {                                                \
        __auto_type _item = SORTED_FIND(*(list), name); \
        if (_item) {                                    \
            done(_item);                                \
            LIST_REMOVE(list, _item);                   \
        }                                               \
    } while (false)

#define CLEAR(list, done)            \
    do {                             \
        LIST_FOREACH(_item, *(list)) \
            done(_item);             \
        free((list)->items);         \
    } while (false)

static const Field stored_revision_fields[] = {
    FIELD(StoredRevision, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(StoredRevision, number, "revision", codec_int64, 0),
    {},
};
static const Codec stored_revision_codec = CODEC_STRUCT(StoredRevision, stored_revision_fields);

static const Field applied_config_fields[] = {
    FIELD(AppliedConfig, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(AppliedConfig, digests, "data", codec_string_map, 0),
    {},
};
static const Codec applied_config_codec = CODEC_STRUCT(AppliedConfig, applied_config_fields);

/* The fields that are needed even of an assignment that cannot be decoded as a whole. */
static const Field identity_fields[] = {
    FIELD(Assignment, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(Assignment, uid, "metadata.uid", codec_string, 0),
    FIELD(Assignment, resource_version, "metadata.resourceVersion", codec_string, 0),
    FIELD(Assignment, spec.node_uid, "spec.nodeUID", codec_string, 0),
    {},
};
static const Codec identity_codec = CODEC_STRUCT(Assignment, identity_fields);

/* This and the next take NULL. */
static void cluster_release_assignment(Cluster *cluster, CachedAssignment *cached) {
    if (!cached)
        return;
    value_pool_release(&cluster->pool, &assignment_codec, &cached->assignment);
    free(cached->fault);
}

static void cluster_release_node(Cluster *cluster, Node *node) {
    if (!node)
        return;
    free(TAKE_PTR(node->metadata.resource_version));
    value_pool_release(&cluster->pool, &node_codec, node);
}

static void stored_revision_done(StoredRevision *revision) {
    free(revision->name);
    free(revision->owner_uid);
    entry_list_done(&revision->configs);
    string_list_done(&revision->value_paths);
    string_list_done(&revision->checked_value_paths);
}

static void applied_config_done(AppliedConfig *config) {
    codec_done(&applied_config_codec, config);
}

void cluster_done(Cluster *cluster) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        CLEAR(&cluster->resources[kind], resource_done);
        CLEAR(&cluster->policies[kind], policy_done);
    }
    LIST_FOREACH(node, cluster->nodes)
        cluster_release_node(cluster, node);
    LIST_FOREACH(cached, cluster->assignments)
        cluster_release_assignment(cluster, cached);
    free(cluster->nodes.items);
    free(cluster->assignments.items);
    CLEAR(&cluster->revisions, stored_revision_done);
    CLEAR(&cluster->applied_configs, applied_config_done);
    maintenance_policy_done(&cluster->maintenance);
    permit_ledger_done(&cluster->ledger);
    named_values_done(&cluster->values);
    answers_done(&cluster->answers);
    deliveries_done(&cluster->deliveries);
    free(cluster->values_role_version);
    free(cluster->predecessor);
    string_map_done(&cluster->predecessor_pods);
    free(cluster->idle_pods.items);
    free(cluster->write_error);
    string_map_done(&cluster->untaint_errors);
    *cluster = (Cluster){};
}

int cluster_put_resource(Cluster *cluster, Kind kind, const json_t *object, Error *err) {
    Resource resource;

    int r = resource_decode(object, kind, &resource, err);
    if (r >= 0)
        PUT(&cluster->resources[kind], resource.metadata.name, resource, resource_done);
    return r;
}

int cluster_put_policy(Cluster *cluster, Kind kind, const json_t *object, Error *err) {
    Policy policy;

    int r = policy_decode(object, &policy, err);
    if (r >= 0)
        PUT(&cluster->policies[kind], policy.metadata.name, policy, policy_done);
    return r;
}

int cluster_put_maintenance(Cluster *cluster, const json_t *object, Error *err) {
    MaintenancePolicy policy;

    int r = maintenance_policy_decode(object, &policy, err);
    if (r < 0)
        return r;

    maintenance_policy_done(&cluster->maintenance);
    cluster->maintenance = policy;
    return 0;
}

bool cluster_has_same_node(const Cluster *cluster, const Node *node) {
    const Node *old = SORTED_FIND(cluster->nodes, node->metadata.name);

    if (!old || old->ready != node->ready || old->quarantined != node->quarantined || old->gpus != node->gpus)
        return false;

    Node at_old_version = *node;
    at_old_version.metadata.resource_version = old->metadata.resource_version;
    return codec_identical(&node_codec, old, &at_old_version);
}

int cluster_put_node(Cluster *cluster, const json_t *object, Error *err) {
    Node node;

    int r = node_decode(object, &node, err);
    if (r < 0)
        return r;

    LIST_FOREACH(condition, node.conditions)
        condition->last_transition = 0;

    /* The last reconcile points into the cached Node, and a heartbeat must not end its life. */
    if (cluster_has_same_node(cluster, &node)) {
        Node *cached = must(SORTED_FIND(cluster->nodes, node.metadata.name));

        string_set(&cached->metadata.resource_version, node.metadata.resource_version);
        node_done(&node);
        return CLUSTER_UNCHANGED;
    }

    char *version = TAKE_PTR(node.metadata.resource_version);
    value_pool_share(&cluster->pool, &node_codec, &node);
    node.metadata.resource_version = version;

    Node *old = SORTED_FIND(cluster->nodes, node.metadata.name);
    cluster_release_node(cluster, old);
    *(old ?: SORTED_INSERT(&cluster->nodes, node.metadata.name)) = node;
    return 0;
}

static int cached_assignment_decode(const json_t *object, CachedAssignment *cached, Error *err) {
    Assignment *assignment = &cached->assignment;
    AssignmentSpec spec;
    Error fault;

    if (codec_decode(&assignment_codec, object, assignment, &fault) >= 0 &&
        report_validate(&assignment->status, &fault) >= 0)
        return 0;

    assignment_done(assignment);
    int r = codec_decode(&identity_codec, object, assignment, err);
    if (r < 0)
        return r;

    /* Its places still count, whatever is wrong with the report or the requests. */
    _cleanup_json_ json_t *rest = json_copy(json_object_get(object, "spec"));
    json_object_del(rest, "requests");
    if (codec_decode(&assignment_spec_codec, rest, &spec, NULL) >= 0) {
        assignment_spec_done(&assignment->spec);
        assignment->spec = spec;
    }
    cached->fault = xstrdup(fault.message);
    return 0;
}

usec_t cluster_heard_at(const Cluster *cluster, const Assignment *assignment, usec_t now) {
    const CachedAssignment *old = SORTED_FIND(cluster->assignments, assignment->name);

    /* An agent's time to answer a new serial starts now. */
    if (!old || old->assignment.spec.serial != assignment->spec.serial)
        return now;

    const Report before = report_without_uses(&old->assignment.status),
                 after = report_without_uses(&assignment->status);
    return codec_identical(&report_codec, &before, &after) ? old->heard : now;
}

/* Of a node at rest. Decisions ask only whether an entry has a time, and with the same one most nodes share
 * their entries. The timings that `old` lacks have yet to be counted, and the last one tells the next time
 * which those are. */
static void assignment_drop_history(Assignment *assignment, const CachedAssignment *old) {
    TimingList *timings = &assignment->status.timings;
    int64_t counted = old ? report_last_timing(&old->assignment.status) : INT64_MAX;

    LIST_FOREACH(report, assignment->status.resources)
        LIST_FOREACH(entry, report->entries)
            entry->applied_at = MIN(entry->applied_at, USEC_PER_SEC);

    while (timings->n > 1 && timings->items[0].number <= counted) {
        timing_done(timings->items);
        LIST_REMOVE(timings, timings->items);
    }
}

int cluster_put_assignment(Cluster *cluster, const json_t *object, usec_t now, Error *err) {
    CachedAssignment cached = {};

    int r = cached_assignment_decode(object, &cached, err);
    if (r < 0)
        return r;

    /* The box is not cached, as only the node can open it. A missing one is sealed again. */
    Content *content = &cached.assignment.spec.content;
    if (!content->sealed_values)
        string_set(&content->values_source, NULL);
    string_set(&content->sealed_values, NULL);

    CachedAssignment *old = SORTED_FIND(cluster->assignments, cached.assignment.name);
    if (!cluster->keeps_history && cached.assignment.spec.places.n == 0 &&
        assignment_grant_has_ended(&cached.assignment))
        assignment_drop_history(&cached.assignment, old);

    cached.heard = cluster_heard_at(cluster, &cached.assignment, now);
    value_pool_share(&cluster->pool, &assignment_codec, &cached.assignment);
    cluster_release_assignment(cluster, old);
    *(old ?: SORTED_INSERT(&cluster->assignments, cached.assignment.name)) = cached;
    return 0;
}

static bool cluster_has_objects(const Cluster *cluster, const char *name, const char *assignment_uid) {
    const CachedAssignment *cached = SORTED_FIND(cluster->assignments, name);
    const Node *node = SORTED_FIND(cluster->nodes, name);

    if (!cached || !node)
        return false;

    /* Either may be an earlier object of the same name. */
    return streq(cached->assignment.uid, assignment_uid) &&
           streq(cached->assignment.spec.node_uid, node->metadata.uid);
}

static bool cluster_may_trail(const Cluster *cluster, const char *node, const char *assignment_uid,
                              const StringList *checked_before, StringList *checked) {
    string_list_add(checked, strempty(assignment_uid));
    return !SORTED_FIND(*checked_before, strempty(assignment_uid)) &&
           !cluster_has_objects(cluster, node, assignment_uid);
}

/* Taking such a Node for deleted would fail the soak. */
static bool cluster_may_trail_soaks(const Cluster *cluster, const Resource *resource,
                                    const StringList *checked_before, StringList *checked) {
    bool trailing = false;

    LIST_FOREACH(compartment, resource->status.compartments)
        LIST_FOREACH(member, compartment->soak.nodes) {
            const Node *node = SORTED_FIND(cluster->nodes, member->node);
            const char *uid = strempty(member->node_uid);

            if (!SORTED_FIND(*checked_before, uid) && !(node && streq(node->metadata.uid, uid)))
                trailing = true;
            string_list_add(checked, uid);
        }
    return trailing;
}

bool cluster_may_trail_admissions(const Cluster *cluster, StringList *checked) {
    _cleanup_(string_list_done) StringList before = TAKE_STRUCT(*checked);
    bool trailing = false;

    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        LIST_FOREACH(resource, cluster->resources[kind])
            LIST_FOREACH(admission, resource->status.rollout.admissions)
                trailing |=
                    cluster_may_trail(cluster, admission->node, admission->assignment_uid, &before, checked);
    LIST_FOREACH(permit, cluster->ledger.permits)
        trailing |= cluster_may_trail(cluster, permit->node, permit->assignment_uid, &before, checked);

    for (Kind kind = 0; kind < _KIND_MAX; kind++)
        LIST_FOREACH(resource, cluster->resources[kind])
            trailing |= cluster_may_trail_soaks(cluster, resource, &before, checked);
    string_list_sort(checked);
    return trailing;
}

bool cluster_want_values(Cluster *cluster) {
    const char *pull_secret = cluster->settings->image_pull_secret;
    StringList paths = {};

    if (pull_secret)
        *LIST_ADD(&paths) = pull_secret_path(pull_secret);
    LIST_FOREACH(revision, cluster->revisions)
        LIST_FOREACH(path, revision->value_paths)
            if (!SORTED_FIND(paths, *path))
                *SORTED_INSERT(&paths, *path) = xstrdup(*path);
    maintenance_add_value_paths(&cluster->maintenance.spec, &paths);
    return named_values_want(&cluster->values, &paths);
}

EntryList revision_configs(const Revision *revision) {
    EntryList configs = {};

    LIST_FOREACH(package, revision->packages) {
        Entry *entry = LIST_ADD(&configs);

        *entry = (Entry){ .name = xstrdup(package->name),
                          .version = xstrdup(package->version),
                          .image = xstrdup(package->image),
                          .container_sha = xstrdup(package->container_sha) };
        entry_set_config(entry, &package->config_map);
    }
    return configs;
}

int cluster_put_revision(Cluster *cluster, const json_t *object, Error *err) {
    _cleanup_(revision_done) Revision revision = {};
    StoredRevision stored;

    int r = codec_decode(&stored_revision_codec, object, &stored, err);
    if (r < 0)
        return r;

    stored.owner_uid =
        xstrdup(json_string_at(json_array_get(json_at(object, "metadata.ownerReferences"), 0), "uid"));
    if (codec_decode(&revision_codec, json_at(object, "data.spec"), &revision, NULL) >= 0) {
        stored.configs = revision_configs(&revision);
        stored.value_paths = revision_value_paths(&revision, false);
        stored.checked_value_paths = revision_value_paths(&revision, true);
    }

    PUT(&cluster->revisions, stored.name, stored, stored_revision_done);
    return 0;
}

int cluster_put_config_map(Cluster *cluster, const json_t *object, Error *err) {
    AppliedConfig config;
    Entry entry = {};

    if (streq(json_string_at(object, "metadata.name"), PERMITS_NAME)) {
        permit_ledger_done(&cluster->ledger);
        cluster->ledger = permit_ledger_from_config_map(object);
        return 0;
    }

    named_values_put(&cluster->values, VALUES_OF_CONFIG_MAPS, object);

    int r = codec_decode(&applied_config_codec, object, &config, err);
    if (r < 0)
        return r;

    entry_set_config(&entry, &config.digests);
    string_map_done(&config.digests);
    config.digests = entry.config;

    PUT(&cluster->applied_configs, config.name, config, applied_config_done);
    return 0;
}

void cluster_drop_resource(Cluster *cluster, Kind kind, const char *name) {
    DROP(&cluster->resources[kind], name, resource_done);
}

void cluster_drop_policy(Cluster *cluster, Kind kind, const char *name) {
    DROP(&cluster->policies[kind], name, policy_done);
}

void cluster_drop_node(Cluster *cluster, const char *name) {
    Node *node = SORTED_FIND(cluster->nodes, name);

    cluster_release_node(cluster, node);
    if (node)
        LIST_REMOVE(&cluster->nodes, node);
}

void cluster_drop_assignment(Cluster *cluster, const char *name) {
    CachedAssignment *cached = SORTED_FIND(cluster->assignments, name);

    cluster_release_assignment(cluster, cached);
    if (cached)
        LIST_REMOVE(&cluster->assignments, cached);
}

void cluster_drop_revision(Cluster *cluster, const char *name) {
    DROP(&cluster->revisions, name, stored_revision_done);
}

void cluster_drop_config_map(Cluster *cluster, const char *name) {
    if (streq(name, PERMITS_NAME))
        permit_ledger_done(&cluster->ledger);
    named_values_drop(&cluster->values, VALUES_OF_CONFIG_MAPS, name);
    DROP(&cluster->applied_configs, name, applied_config_done);
}

#include "tests/unit/coordinator/world.h"
#include "coordinator/kube/objects.h"

#define SETTLE_PASSES_MAX 60

World world;

static const char *keep(char *text) {
    _cleanup_free_ char *owned = text;
    json_t *holder = test_json("[]");

    json_array_append_new(holder, json_string(owned));
    return json_string_value(json_array_get(holder, 0));
}

const char *node_name(unsigned i) {
    return keep(xasprintf("n%03u", i));
}

json_t *world_get(Shelf shelf, const char *name) {
    return json_object_get(world.shelves[shelf], name);
}

static void object_touch(json_t *object) {
    json_put(object, "metadata.resourceVersion", json_sprintf("%u", ++world.version));
}

void world_add(Shelf shelf, const char *name, const json_t *content) {
    json_t *object = json_deep_copy(content);

    json_put(object, "metadata.name", json_string(name));
    json_put(object, "metadata.uid", json_sprintf("uid-%u", world.version));
    json_put(object, "metadata.generation", json_integer(1));
    object_touch(object);
    json_object_set_new(world.shelves[shelf], name, object);
}

static void object_patch(Shelf shelf, const char *name, const json_t *patch) {
    json_t *object = world_get(shelf, name);

    ck_assert_msg(object, "there is no %s", name);
    json_merge_patch(object, patch);
    object_touch(object);
    if (json_object_get(patch, "spec"))
        json_put(object, "metadata.generation",
                 json_integer(json_integer_value(json_at(object, "metadata.generation")) + 1));
    if (json_at(object, "metadata.deletionTimestamp") &&
        json_array_size(json_at(object, "metadata.finalizers")) == 0)
        json_object_del(world.shelves[shelf], name);
}

#define FORMAT(format)                                \
    ({                                                \
        va_list _arguments;                           \
        va_start(_arguments, format);                 \
        char *_text = xvasprintf(format, _arguments); \
        va_end(_arguments);                           \
        keep(_text);                                  \
    })

void world_patch(Shelf shelf, const char *name, const char *format, ...) {
    object_patch(shelf, name, test_json("%s", FORMAT(format)));
}

void world_delete(Shelf shelf, const char *name) {
    world_patch(shelf, name, "{'metadata':{'deletionTimestamp':'2026-01-01T00:00:00Z'}}");
}

void world_annotate(const char *node, const char *key, const char *value) {
    _cleanup_json_ json_t *patch = json_pack("{s{s{ss?}}}", "metadata", "annotations", key, value);

    object_patch(SHELF_NODES, node, patch);
}

void world_annotate_resource(const char *name, const char *key, const char *value) {
    world_patch(SHELF_NODEWRIGHTS, name, "{'metadata':{'annotations':{'" PREFIX "%s':'%s'}}}", key, value);
}

void world_reset_batch(const char *resource) {
    json_t *object = world_get(SHELF_NODEWRIGHTS, resource);

    json_put(object, "status.compartmentStatuses.__default__.batchState",
             json_pack("{si}", "currentBatch", 1));
    object_touch(object);
}

void world_add_node(const char *name) {
    world_add(SHELF_NODES, name,
              test_json("{'metadata':{'labels':{'name':'%s'}},'status':{'nodeInfo':{'bootID':'boot'},"
                        "'conditions':[{'type':'Ready','status':'True'}]}}",
                        name));
}

void world_add_resource(Kind kind, const char *name, const char *spec_format, ...) {
    world_add(kind == KIND_SKYHOOK ? SHELF_SKYHOOKS : SHELF_NODEWRIGHTS, name,
              test_json("{'spec':{%s}}", FORMAT(spec_format)));
}

void world_add_policy(const char *name, const char *spec) {
    world_add(SHELF_POLICIES, name, test_json("{'spec':{%s}}", spec));
}

void world_set_maintenance(const char *spec_format, ...) {
    world_add(SHELF_MAINTENANCE, MAINTENANCE_NAME, test_json("{'spec':{%s}}", FORMAT(spec_format)));
}

void world_start(unsigned nodes) {
    world = (World){
        .settings = { .legacy_cleanup_delay = 24 * USEC_PER_HOUR,
                      .offer_timeout = USEC_PER_MINUTE,
                      .ready_timeout = 15 * USEC_PER_MINUTE },
        .cluster.settings = &world.settings,
        .now = { USEC_PER_HOUR, 1800000000 * USEC_PER_SEC },
    };
    ck_assert_int_eq(
        taint_parse(API_GROUP "=runtime-required:NoSchedule", &world.settings.runtime_taint, NULL), 0);

    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++) {
        world.shelves[shelf] = json_object();
        world.cached[shelf] = json_object();
    }
    for (unsigned i = 0; i < nodes; i++)
        world_add_node(node_name(i));
}

static int cached_put(Shelf shelf, const json_t *object, Error *err) {
    switch (shelf) {
    case SHELF_NODEWRIGHTS:
    case SHELF_SKYHOOKS:
        return cluster_put_resource(&world.cluster, shelf == SHELF_SKYHOOKS ? KIND_SKYHOOK : KIND_NODEWRIGHT,
                                    object, err);
    case SHELF_POLICIES:
        return cluster_put_policy(&world.cluster, KIND_NODEWRIGHT, object, err);
    case SHELF_MAINTENANCE:
        return cluster_put_maintenance(&world.cluster, object, err);
    case SHELF_CONFIG_MAPS:
        return cluster_put_config_map(&world.cluster, object, err);
    case SHELF_NODES:
        return cluster_put_node(&world.cluster, object, err);
    case SHELF_ASSIGNMENTS:
        return cluster_put_assignment(&world.cluster, object, world.now.monotonic, err);
    case SHELF_REVISIONS:
        return cluster_put_revision(&world.cluster, object, err);
    case SHELF_SECRETS:
        named_values_put(&world.cluster.values, VALUES_OF_SECRETS, object);
        return 0;
    default:
        string_set(&world.cluster.values_role_version, json_string_at(object, "metadata.resourceVersion"));
        return 0;
    }
}

static void cached_drop(Shelf shelf, const char *name) {
    if (shelf == SHELF_NODEWRIGHTS || shelf == SHELF_SKYHOOKS)
        cluster_drop_resource(&world.cluster, shelf == SHELF_SKYHOOKS ? KIND_SKYHOOK : KIND_NODEWRIGHT, name);
    else if (shelf == SHELF_POLICIES)
        cluster_drop_policy(&world.cluster, KIND_NODEWRIGHT, name);
    else if (shelf == SHELF_MAINTENANCE)
        maintenance_policy_done(&world.cluster.maintenance);
    else if (shelf == SHELF_CONFIG_MAPS)
        cluster_drop_config_map(&world.cluster, name);
    else if (shelf == SHELF_NODES)
        cluster_drop_node(&world.cluster, name);
    else if (shelf == SHELF_ASSIGNMENTS)
        cluster_drop_assignment(&world.cluster, name);
    else if (shelf == SHELF_REVISIONS)
        cluster_drop_revision(&world.cluster, name);
    else if (shelf == SHELF_SECRETS)
        named_values_drop(&world.cluster.values, VALUES_OF_SECRETS, name);
    else
        string_set(&world.cluster.values_role_version, NULL);
}

static void cached_note(Shelf shelf, const char *name, bool changed) {
    if (!world.shadow.reconciler)
        return;

    if (shelf == SHELF_NODES || shelf == SHELF_ASSIGNMENTS)
        reconciler_note_node(world.shadow.reconciler, name, changed);
    else
        reconciler_note_other(world.shadow.reconciler);
}

void world_refresh(Shelf shelf) {
    const char *name;
    json_t *object;
    void *next;
    Error err;

    bool relist = shelf == SHELF_SECRETS && cluster_want_values(&world.cluster);
    json_object_foreach_safe(world.cached[shelf], next, name, object)
        if (!world_get(shelf, name)) {
            cached_drop(shelf, name);
            cached_note(shelf, name, true);
            json_object_del(world.cached[shelf], name);
        }

    json_object_foreach(world.shelves[shelf], name, object) {
        json_t *version = json_at(object, "metadata.resourceVersion");

        if (!relist && json_equal(version, json_object_get(world.cached[shelf], name)))
            continue;
        int r = cached_put(shelf, object, &err);
        assert_ok(r);
        cached_note(shelf, name, r != CLUSTER_UNCHANGED);
        json_object_set(world.cached[shelf], name, version);
    }
}

static Shelf write_shelf(const Write *write) {
    static const Shelf shelves[_WRITE_TYPE_MAX] = {
        [WRITE_MAINTENANCE_STATUS] = SHELF_MAINTENANCE,
        [WRITE_LEDGER_CREATE] = SHELF_CONFIG_MAPS,
        [WRITE_LEDGER_UPDATE] = SHELF_CONFIG_MAPS,
        [WRITE_REVISION_CREATE] = SHELF_REVISIONS,
        [WRITE_REVISION_RENUMBER] = SHELF_REVISIONS,
        [WRITE_REVISION_DELETE] = SHELF_REVISIONS,
        [WRITE_ASSIGNMENT_CREATE] = SHELF_ASSIGNMENTS,
        [WRITE_ASSIGNMENT_UPDATE] = SHELF_ASSIGNMENTS,
        [WRITE_ASSIGNMENT_DELETE] = SHELF_ASSIGNMENTS,
        [WRITE_NODE_SPEC] = SHELF_NODES,
        [WRITE_NODE_UNTAINT] = SHELF_NODES,
        [WRITE_NODE_KEYS] = SHELF_NODES,
        [WRITE_ROLE_DELETE] = SHELF_ROLES,
    };
    Shelf shelf = shelves[write->type];

    return shelf == SHELF_NODEWRIGHTS && write->resource->kind == KIND_SKYHOOK ? SHELF_SKYHOOKS : shelf;
}

/* A strategic patch merges conditions by their type. */
static void conditions_keep_others(const json_t *node, json_t *patch) {
    json_t *changes = json_at(patch, "status.conditions"), *merged = json_array(), *condition, *change;
    size_t i, j;

    json_array_foreach(json_at(node, "status.conditions"), i, condition) {
        bool changed = false;

        json_array_foreach(changes, j, change)
            changed = changed || streq(json_string_at(change, "type"), json_string_at(condition, "type"));
        if (!changed)
            json_array_append(merged, condition);
    }
    json_array_foreach(changes, j, change)
        if (!json_object_get(change, "$patch"))
            json_array_append(merged, change);
    json_put(patch, "status.conditions", merged);
}

bool world_apply(const Write *write) {
    _cleanup_json_ json_t *body = NULL;
    KubeCall call = write_to_call(write, "nodewright", &body);
    Shelf shelf = write_shelf(write);
    json_t *object = world_get(shelf, write->name);

    if (call.verb == KUBE_CREATE
            ? !!object
            : !object || (call.if_version &&
                          !streq(call.if_version, json_string_at(object, "metadata.resourceVersion"))))
        return false;

    if (call.verb == KUBE_UPDATE)
        json_object_del(object, call.subresource ?: "data");
    if (call.verb == KUBE_PATCH_STRATEGIC)
        conditions_keep_others(object, body);

    if (call.verb == KUBE_CREATE)
        world_add(shelf, write->name, body);
    else if (call.verb == KUBE_DELETE)
        json_object_del(world.shelves[shelf], write->name);
    else
        object_patch(shelf, write->name, body);

    world.writes++;
    LIST_FOREACH(event, write->events)
        if (!event->on_refusal)
            string_list_add(&world.events, event->action);
    return true;
}

/* Does as the write tracker does. Returns whether the write is one that was known to be refused. */
static bool world_attempt(const Write *write) {
    if (write->type != WRITE_NODE_UNTAINT || !world.untaint_error) {
        (void) world_apply(write);
        return false;
    }
    if (SORTED_FIND(world.cluster.untaint_errors, write->name))
        return true;

    *SORTED_INSERT(&world.cluster.untaint_errors, write->name) =
        (StringPair){ xstrdup(write->name), xstrdup(world.untaint_error) };
    return false;
}

void world_settle(void) {
    for (unsigned i = 0; i < SETTLE_PASSES_MAX; i++) {
        bool busy = world_run_agents();

        for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++)
            world_refresh(shelf);

        _cleanup_(write_list_done) WriteList list = decide_from_scratch(&world.cluster, world.now);
        const char *fault = shadow_check(&world.shadow, &world.cluster, world.now, &list);
        ck_assert_msg(!fault, "%s", fault);

        LIST_FOREACH(write, list.writes)
            busy |= !world_attempt(write);
        if (!busy)
            return;
    }
    ck_abort_msg("the coordinator does not come to rest");
}

void world_wait(usec_t duration) {
    world.now.monotonic += duration;
    world.now.wall += duration;
    world_settle();
}

const char *world_working_text(void) {
    return keep(string_list_join(world_working(), " "));
}

const char *world_finish(void) {
    char *sizes = xstrdup("");

    for (world_settle(); world_working()->n > 0; world_settle()) {
        const StringList *working = world_working();

        string_append(&sizes, "%s%zu", *sizes ? " " : "", working->n);
        LIST_FOREACH(node, *working)
            node_succeed(*node);
    }
    return keep(sizes);
}

const char *text_at(Shelf shelf, const char *name, const char *path) {
    const json_t *value = json_at(world_get(shelf, name), path);

    if (!value || json_is_string(value))
        return keep(xstrdup(strempty(json_string_value(value))));

    char *text = must(json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY));
    for (char *c = text; (c = strchr(c, '"'));)
        *c = '\'';
    return keep(text);
}

static Shelf resource_shelf(const char *resource) {
    return world_get(SHELF_NODEWRIGHTS, resource) ? SHELF_NODEWRIGHTS : SHELF_SKYHOOKS;
}

const char *status_of(const char *resource) {
    return text_at(resource_shelf(resource), resource, "status.status");
}

const char *condition_of(const char *resource, const char *type, const char *field) {
    const json_t *condition;
    size_t i;

    json_array_foreach(json_at(world_get(resource_shelf(resource), resource), "status.conditions"), i,
                       condition)
        if (streq(json_string_at(condition, "type"), type))
            return keep(xstrdup(json_string_at(condition, field)));
    return "";
}

static const char *key_of(const char *node, const char *map, const char *key) {
    return keep(xstrdup(
        strempty(json_string_value(json_object_get(json_at(world_get(SHELF_NODES, node), map), key)))));
}

const char *annotation_of(const char *node, const char *key) {
    return key_of(node, "metadata.annotations", key);
}

const char *label_of(const char *node, const char *key) {
    return key_of(node, "metadata.labels", key);
}

const char *batch_state_of(const char *resource) {
    const json_t *state = json_at(world_get(resource_shelf(resource), resource),
                                  "status.compartmentStatuses.__default__.batchState");
    BatchState fields;

    ck_assert_int_eq(codec_decode(&batch_state_codec, state, &fields, NULL), 0);
    free(fields.marker);
    return keep(xasprintf("batch %d, completed %d, failed %d, in a row %d%s", fields.current_batch,
                          fields.completed_nodes, fields.failed_nodes, fields.consecutive_failures,
                          fields.should_stop ? ", stopped" : ""));
}

/* Applies the coordinator's writes to the store, as the API server would apply the calls that
 * coordinator/kube/objects.c makes of them. */
#include "coordinator/kube/objects.h"
#include "tests/sim/world.h"

/* A write in flight. The Write's pointers into the cache's lists may be invalid by the time that it arrives,
 * so what is needed of them is copied here. Strings of the store stay valid. */
typedef struct Body {
    Write write;
    const char *owner_uid;
    Allowance allowances[ALL_COMPARTMENTS_MAX];
    unsigned activity;
    OrderView order;
    LimitView limit_view;
} Body;

static Collection write_collection(const Write *write) {
    switch (write->type) {
    case WRITE_RESOURCE_STATUS:
    case WRITE_RESOURCE_CLAIM:
    case WRITE_RESOURCE_RELEASE:
        return (Collection) write->resource->kind;
    case WRITE_MAINTENANCE_STATUS:
        return COLLECTION_MAINTENANCE;
    case WRITE_LEDGER_CREATE:
    case WRITE_LEDGER_UPDATE:
        return COLLECTION_PERMITS;
    case WRITE_REVISION_CREATE:
    case WRITE_REVISION_RENUMBER:
    case WRITE_REVISION_DELETE:
        return COLLECTION_REVISIONS;
    case WRITE_ASSIGNMENT_CREATE:
    case WRITE_ASSIGNMENT_UPDATE:
    case WRITE_ASSIGNMENT_DELETE:
        return COLLECTION_ASSIGNMENTS;
    case WRITE_NODE_SPEC:
    case WRITE_NODE_UNTAINT:
    case WRITE_NODE_KEYS:
        return COLLECTION_NODES;
    default:
        abort();
    }
}

static void conditions_patch(ConditionList *conditions, const ConditionList *changes) {
    LIST_FOREACH(change, *changes) {
        Condition *condition = condition_find(conditions, change->type) ?: LIST_ADD(conditions);

        codec_copy(&condition_codec, condition, change);
        if (!change->status) {
            condition_done(condition);
            LIST_REMOVE(conditions, condition);
        }
    }
}

static void node_patch(Node *node, const NodePatch *patch) {
    LIST_FOREACH(change, patch->annotations)
        string_map_set(&node->metadata.annotations, change->key, change->value);
    LIST_FOREACH(change, patch->labels)
        string_map_set(&node->metadata.labels, change->key, change->value);
    conditions_patch(&node->conditions, &patch->conditions);
    if (patch->set_taints)
        codec_copy(&taint_list_codec, &node->taints, &patch->taints);
    node->unschedulable |= patch->cordon;
}

static void resource_claim(Resource *resource) {
    _cleanup_free_ char *key = key_new(resource->kind, "version", NULL);

    string_list_add_unique(&resource->metadata.finalizers, kind_finalizer(resource->kind));
    string_map_set(&resource->metadata.annotations, key, OPERATOR_VERSION);
}

/* A grant that only tells the agent of its deselection allows nothing that the last one did not. */
static bool write_grants_work(const Write *write, const Assignment *stored) {
    const Grant *grant = write->spec->grant;

    return grant && !grant->deselected && write->spec->serial != stored->spec.serial;
}

/* The write is a merge patch, and the coordinator's cache has no boxes. */
static void content_set_box(const Write *write, const Assignment *stored) {
    Content *content = &write->spec->content;

    if (write->values)
        string_take(&content->sealed_values, box_seal(write->values, stored->status.public_key));
    else if (content->values_source)
        string_set(&content->sealed_values, stored->spec.content.sealed_values);
}

static void draft_change(Object *draft, Body *body) {
    Write *write = &body->write;

    switch (write->type) {
    case WRITE_RESOURCE_STATUS:
        order_on_status(&draft->resource, write->status, &body->order);
        budget_on_admissions(&draft->resource, write->status, body->allowances, &body->order);
        draft->resource.status = *write->status;
        break;
    case WRITE_RESOURCE_CLAIM:
        resource_claim(&draft->resource);
        break;
    case WRITE_MAINTENANCE_STATUS:
        codec_copy(&maintenance_status_codec, &draft->maintenance.status, write->maintenance_status);
        break;
    case WRITE_LEDGER_UPDATE:
        codec_copy(&permit_list_codec, &draft->ledger.permits, &write->permits);
        break;
    case WRITE_REVISION_RENUMBER:
        draft->revision.number = write->revision_number;
        break;
    case WRITE_ASSIGNMENT_UPDATE:
        if (write_grants_work(write, &draft->assignment))
            draft->allowance =
                budget_on_grant(&draft->assignment, write->spec->grant, body->allowances, body->activity);
        limits_on_update(&draft->assignment, write->spec, &body->limit_view);
        content_set_box(write, &draft->assignment);
        draft->assignment.spec = *write->spec;
        break;
    default:
        node_patch(&draft->node, &write->patch);
    }
}

static int write_create(Call *call, const Object *object) {
    const Body *body = call->body;

    if (object)
        return -EEXIST;

    Object *draft = store_draft(call->collection, call->name);
    if (call->collection == COLLECTION_ASSIGNMENTS)
        draft->assignment.spec.node_uid = xstrdup(body->owner_uid);
    else if (call->collection == COLLECTION_PERMITS)
        codec_copy(&permit_list_codec, &draft->ledger.permits, &body->write.permits);
    else {
        draft->revision.owner_uid = xstrdup(body->owner_uid);
        draft->revision.number = body->write.revision_number;
        draft->revision.configs = revision_configs(&manifest_of(call->name)->revision);
        draft->revision.value_paths = revision_value_paths(&manifest_of(call->name)->revision, false);
        draft->revision.checked_value_paths = revision_value_paths(&manifest_of(call->name)->revision, true);
    }
    store_commit(draft, call->client->name);
    return 0;
}

static int write_change(Call *call, const Object *object) {
    Body *body = (Body *) call->body;
    WriteType type = body->write.type;

    int r = store_check(object, body->write.version);
    if (r < 0)
        return r;

    if (type == WRITE_RESOURCE_RELEASE || type == WRITE_REVISION_DELETE || type == WRITE_ASSIGNMENT_DELETE) {
        store_delete(object, call->client->name);
        return 0;
    }

    /* These replace a whole part with the body's, which lasts the run, so the rest need not be copied. */
    bool replaces = type == WRITE_RESOURCE_STATUS || type == WRITE_ASSIGNMENT_UPDATE;
    Object *draft = replaces ? store_borrow(object) : store_edit(object);
    draft_change(draft, body);
    store_commit(draft, call->client->name);
    return 0;
}

static int write_arrive(Call *call, const Object *object) {
    const Write *write = &((const Body *) call->body)->write;
    usec_t *refused_until = &world.refused_until[write->type];

    /* An admission webhook that is broken, or a ClusterRole that lacks a rule. */
    if (now() >= *refused_until && fault_occurs(FAULT_WRITES_REFUSED, call->client->name))
        *refused_until = now() + draw_time(500, 200000);
    if (now() < *refused_until)
        return -EACCES;

    return write_creates_object(write) ? write_create(call, object) : write_change(call, object);
}

static void body_done(void *userdata) {
    WriteList list = {};

    *LIST_ADD(&list.writes) = ((Body *) userdata)->write;
    write_list_done(&list);
}

static const Resource *write_subject(const Write *write, const Cluster *cluster) {
    const Grant *grant = write->spec ? write->spec->grant : NULL;

    if (write->status)
        return write->resource;
    return grant ? SORTED_FIND(cluster->resources[grant->kind], grant->resource) : NULL;
}

Call write_to_store_call(Write *write, const Cluster *cluster) {
    Body *body = keep(sizeof(Body), body_done);
    const Resource *subject = write_subject(write, cluster);
    const Call call = { NULL, write_collection(write), write->name, write_arrive, body };

    taint_on_write(write, cluster);
    if (write->spec)
        body->limit_view = limit_view_from(cluster, write->name);
    if (write_creates_object(write) && write->type != WRITE_LEDGER_CREATE)
        body->owner_uid = write->node ? write->node->metadata.uid : write->resource->metadata.uid;
    for (unsigned i = 0; subject && i < ALL_COMPARTMENTS_MAX; i++)
        body->allowances[i] = allowance_from(cluster, subject, i);
    if (subject)
        body->activity = activity_from(cluster, subject->metadata.name);
    if (write->status)
        body->order = order_view_from(cluster, write->resource);

    body->write = TAKE_AND_SET(*write, (Write){ .version = write->version });
    return call;
}

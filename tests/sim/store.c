#include <stdio.h>

#include "tests/sim/world.h"

static struct {
    ObjectList present[_COLLECTION_MAX];
    ObjectList history[_COLLECTION_MAX];
    unsigned version;
    unsigned uids;
} store;

static const Field ledger_fields[] = {
    { "name", &codec_string, 0, sizeof(char *) },
    { "ledger", &permit_ledger_codec, offsetof(Object, ledger) - offsetof(Object, name),
      sizeof(PermitLedger) },
    {},
};
static const Codec ledger_codec = { &codec_struct_operations, sizeof(char *) + sizeof(PermitLedger),
                                    ledger_fields };

static const Codec *const codecs[_COLLECTION_MAX] = {
    [COLLECTION_POLICIES] = &policy_codec,        [COLLECTION_MAINTENANCE] = &maintenance_policy_codec,
    [COLLECTION_PERMITS] = &ledger_codec,         [COLLECTION_NODES] = &node_codec,
    [COLLECTION_ASSIGNMENTS] = &assignment_codec,
};

static Metadata *object_metadata(Object *object) {
    /* The metadata is the first member of each of these. */
    return object->collection <= COLLECTION_NODES ? &object->node.metadata : NULL;
}

/* NULL for a revision, to which no write is conditional. */
static char **object_version(Object *object) {
    if (object->collection == COLLECTION_REVISIONS)
        return NULL;
    if (object->collection == COLLECTION_PERMITS)
        return &object->ledger.resource_version;
    return object->collection == COLLECTION_ASSIGNMENTS ? &object->assignment.resource_version
                                                        : &object_metadata(object)->resource_version;
}

static void object_done(void *userdata) {
    Object *object = userdata;
    char **version = object_version(object);

    if (version && *version == object->version_text)
        *version = NULL;

    if (codecs[object->collection])
        codec_done(codecs[object->collection], &object->name);
    else if (object->collection == COLLECTION_REVISIONS) {
        free(object->revision.name);
        free(object->revision.owner_uid);
        entry_list_done(&object->revision.configs);
        string_list_done(&object->revision.value_paths);
        string_list_done(&object->revision.checked_value_paths);
    } else {
        metadata_done(&object->resource.metadata);
        resource_status_done(&object->resource.status);
    }
}

static Object *object_new(Collection collection) {
    Object *object = keep(sizeof(Object), object_done);

    object->collection = collection;
    return object;
}

static const Object **store_find(Collection collection, const char *name) {
    LIST_FOREACH(object, store.present[collection])
        if (streq((*object)->name, name))
            return object;
    return NULL;
}

const Object *store_get(Collection collection, const char *name) {
    const Object **object = store_find(collection, name);

    return object ? *object : NULL;
}

const ObjectList *store_list(Collection collection) {
    return &store.present[collection];
}

const ObjectList *store_history(Collection collection) {
    return &store.history[collection];
}

unsigned store_version(void) {
    return store.version;
}

int store_check(const Object *object, const char *version) {
    if (!object)
        return -ENOENT;
    return !version || streq(version, *object_version((Object *) object)) ? 0 : -ESTALE;
}

Object *store_draft(Collection collection, const char *name) {
    Object *draft = object_new(collection);
    Metadata *metadata = object_metadata(draft);

    draft->name = xstrdup(name);
    if (collection == COLLECTION_ASSIGNMENTS)
        draft->assignment.uid = xasprintf("uid%u", ++store.uids);
    if (metadata) {
        metadata->uid = xasprintf("uid%u", ++store.uids);
        metadata->created = EPOCH + now() - now() % USEC_PER_SEC;
    }
    return draft;
}

Object *store_edit(const Object *object) {
    Object *draft = object_new(object->collection);

    draft->allowance = object->allowance;
    if (codecs[object->collection]) {
        codec_copy(codecs[object->collection], &draft->name, &object->name);
        return draft;
    }

    if (object->collection == COLLECTION_REVISIONS) {
        const StoredRevision *revision = &object->revision;

        draft->revision =
            (StoredRevision){ xstrdup(revision->name), xstrdup(revision->owner_uid), revision->number };
        codec_copy(&entry_list_codec, &draft->revision.configs, &revision->configs);
        codec_copy(&codec_string_list, &draft->revision.value_paths, &revision->value_paths);
        codec_copy(&codec_string_list, &draft->revision.checked_value_paths, &revision->checked_value_paths);
        return draft;
    }

    draft->resource = object->resource;
    draft->resource.metadata = (Metadata){};
    draft->resource.status = (ResourceStatus){};
    codec_copy(&metadata_codec, &draft->resource.metadata, &object->resource.metadata);
    codec_copy(&resource_status_codec, &draft->resource.status, &object->resource.status);
    return draft;
}

Object *store_borrow(const Object *object) {
    Object *draft = keep(sizeof(Object), NULL);

    *draft = *object;
    if (object_version(draft))
        *object_version(draft) = NULL;
    return draft;
}

const Object *store_commit(Object *draft, const char *writer) {
    const Object **slot = store_find(draft->collection, draft->name);
    const Object *former = slot ? *slot : NULL;
    char **version = object_version(draft);

    draft->version = ++store.version;
    (void) snprintf(draft->version_text, sizeof(draft->version_text), "%u", draft->version);
    if (version)
        string_take(version, draft->version_text);

    if (!slot)
        slot = LIST_ADD(&store.present[draft->collection]);
    *slot = *LIST_ADD(&store.history[draft->collection]) = draft;
    if (draft->gone)
        LIST_REMOVE(&store.present[draft->collection], slot);

    if (tracing) {
        _cleanup_free_ char *text = object_describe(draft);

        trace(writer, "stores %s", text);
    }
    if (streq(writer, "user") || (draft->collection == COLLECTION_NODES && !former))
        world.last_user_version = store.version;
    world_on_stored(former, draft);
    return draft;
}

void store_delete(const Object *object, const char *writer) {
    Object *marker = object_new(object->collection);

    marker->name = xstrdup(object->name);
    marker->gone = true;
    store_commit(marker, writer);
}

void store_end(void) {
    for (Collection collection = 0; collection < _COLLECTION_MAX; collection++) {
        free(store.present[collection].items);
        free(store.history[collection].items);
    }
    memset(&store, 0, sizeof(store));
}

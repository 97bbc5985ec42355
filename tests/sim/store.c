#include <stdio.h>

#include "tests/sim/world.h"

static struct {
    ObjectList present[_SHELF_MAX];
    ObjectList history[_SHELF_MAX];
    unsigned version;
    unsigned uids;
} store;

static const Codec *const codecs[_SHELF_MAX] = {
    [SHELF_POLICIES] = &policy_codec,
    [SHELF_NODES] = &node_codec,
    [SHELF_ASSIGNMENTS] = &assignment_codec,
};

static Metadata *object_metadata(Object *object) {
    return object->shelf == SHELF_NODES      ? &object->node.metadata
           : object->shelf == SHELF_POLICIES ? &object->policy.metadata
           : object->shelf < SHELF_POLICIES  ? &object->resource.metadata
                                             : NULL;
}

/* NULL for a revision, to which no write is conditional. */
static char **object_version(Object *object) {
    if (object->shelf == SHELF_REVISIONS)
        return NULL;
    return object->shelf == SHELF_ASSIGNMENTS ? &object->assignment.resource_version
                                              : &object_metadata(object)->resource_version;
}

static void object_done(void *userdata) {
    Object *object = userdata;
    char **version = object_version(object);

    if (version && *version == object->version_text)
        *version = NULL;

    if (codecs[object->shelf])
        codec_done(codecs[object->shelf], &object->name);
    else if (object->shelf == SHELF_REVISIONS) {
        free(object->revision.name);
        free(object->revision.owner_uid);
        entry_list_done(&object->revision.configs);
    } else {
        metadata_done(&object->resource.metadata);
        resource_status_done(&object->resource.status);
    }
}

static Object *object_new(Shelf shelf) {
    Object *object = keep(sizeof(Object), object_done);

    object->shelf = shelf;
    return object;
}

static const Object **store_find(Shelf shelf, const char *name) {
    LIST_FOREACH(object, store.present[shelf])
        if (streq((*object)->name, name))
            return object;
    return NULL;
}

const Object *store_get(Shelf shelf, const char *name) {
    const Object **object = store_find(shelf, name);

    return object ? *object : NULL;
}

const ObjectList *store_list(Shelf shelf) {
    return &store.present[shelf];
}

const ObjectList *store_history(Shelf shelf) {
    return &store.history[shelf];
}

unsigned store_version(void) {
    return store.version;
}

int store_check(const Object *object, const char *version) {
    if (!object)
        return -ENOENT;
    return !version || streq(version, *object_version((Object *) object)) ? 0 : -ESTALE;
}

Object *store_draft(Shelf shelf, const char *name) {
    Object *draft = object_new(shelf);
    Metadata *metadata = object_metadata(draft);

    draft->name = xstrdup(name);
    if (shelf == SHELF_ASSIGNMENTS)
        draft->assignment.uid = xasprintf("uid%u", ++store.uids);
    if (metadata) {
        metadata->uid = xasprintf("uid%u", ++store.uids);
        metadata->created = EPOCH + now() - now() % USEC_PER_SEC;
    }
    return draft;
}

Object *store_edit(const Object *object) {
    Object *draft = object_new(object->shelf);

    draft->licence = object->licence;
    if (codecs[object->shelf]) {
        codec_copy(codecs[object->shelf], &draft->name, &object->name);
        return draft;
    }

    if (object->shelf == SHELF_REVISIONS) {
        const StoredRevision *revision = &object->revision;

        draft->revision =
            (StoredRevision){ xstrdup(revision->name), xstrdup(revision->owner_uid), revision->number };
        codec_copy(&entry_list_codec, &draft->revision.configs, &revision->configs);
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
    const Object **slot = store_find(draft->shelf, draft->name);
    const Object *former = slot ? *slot : NULL;
    char **version = object_version(draft);

    draft->version = ++store.version;
    (void) snprintf(draft->version_text, sizeof(draft->version_text), "%u", draft->version);
    if (version)
        string_take(version, draft->version_text);

    if (!slot)
        slot = LIST_ADD(&store.present[draft->shelf]);
    *slot = *LIST_ADD(&store.history[draft->shelf]) = draft;
    if (draft->gone)
        LIST_REMOVE(&store.present[draft->shelf], slot);

    if (tracing) {
        _cleanup_free_ char *text = object_describe(draft);

        trace(writer, "stores %s", text);
    }
    if (streq(writer, "user") || (draft->shelf == SHELF_NODES && !former))
        world.last_user_version = store.version;
    world_on_stored(former, draft);
    return draft;
}

void store_delete(const Object *object, const char *writer) {
    Object *marker = object_new(object->shelf);

    marker->name = xstrdup(object->name);
    marker->gone = true;
    store_commit(marker, writer);
}

void store_end(void) {
    for (Shelf shelf = 0; shelf < _SHELF_MAX; shelf++) {
        free(store.present[shelf].items);
        free(store.history[shelf].items);
    }
    memset(&store, 0, sizeof(store));
}

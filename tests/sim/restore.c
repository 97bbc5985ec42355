/* etcd is restored from a backup. The checks know what users want and have done only as it is now, so the
 * backup is from after their last act. Each object that differs gets its old content under a new version,
 * which is what a watch makes of a restore by listing again. */
#include "tests/sim/strikes.h"

/* The versions after `before`, up to `after`, are those that one restore has written. */
typedef struct Restore {
    unsigned before;
    unsigned after;
    const struct Restore *earlier;
} Restore;

/* etcd is restored as a whole, so no backup holds a part of a restore. */
static unsigned backup_version(unsigned version) {
    for (const Restore *restore = world.last_restore; restore; restore = restore->earlier)
        if (version > restore->before && version < restore->after)
            return restore->after;
    return version;
}

/* NULL if there was none. */
static const Object *backup_get(Collection collection, const char *name, unsigned version) {
    const Object *found = NULL;

    LIST_FOREACH(object, *store_history(collection))
        if ((*object)->version <= version && streq((*object)->name, name))
            found = *object;
    return found && !found->gone ? found : NULL;
}

static void object_restore(Collection collection, const char *name, unsigned version) {
    const Object *old = backup_get(collection, name, version), *present = store_get(collection, name);

    if (old && old != present)
        store_commit(store_borrow(old), "backup");
    else if (!old && present)
        store_delete(present, "backup");
}

static void collection_restore(Collection collection, unsigned version) {
    _cleanup_(string_list_done) StringList names = {};

    LIST_FOREACH(object, *store_history(collection))
        string_list_add_unique(&names, (*object)->name);
    LIST_FOREACH(name, names)
        object_restore(collection, *name, version);
}

bool etcd_restored(Machine *unused, unsigned resource) {
    if (store_version() == world.last_user_version)
        return false;

    unsigned before = store_version();
    unsigned version = backup_version(world.last_user_version + draw(before - world.last_user_version));

    world.restoring = world.was_restored = true;
    ARRAY_FOREACH(coordinator, world.coordinators)
        if (coordinator->leading)
            coordinator_crash(coordinator);
    for (Collection collection = 0; collection < _COLLECTION_MAX; collection++)
        collection_restore(collection, version);
    world.restoring = false;

    Restore *restore = keep(sizeof(Restore), NULL);
    *restore = (Restore){ before, store_version(), world.last_restore };
    world.last_restore = restore;

    FOR_MACHINES(machine) {
        const Object *node = machine_node(machine);

        /* Not promised: once the agent has given up its place, only the holds on the Node say whose cordon it
         * is. */
        if (node && node->node.unschedulable && !node_has_hold(&node->node, NULL))
            machine->cordon_forgotten = true;
        if (node && node_has_hold(&node->node, NULL) && machine->record.cordon.holds.n == 0 &&
            TAKE_AND_SET(machine->foreign_cordon, false))
            machine->cordon_forgotten = true;
        machine->cordon_lost_at = now();
        if (!alarm_is_set(&machine->kubelet))
            kubelet_report_after(machine, draw_time(100, 10000));
    }
    return true;
}

#include "agent/daemon/folders.h"
#include "agent/image/store.h"
#include "agent/message-ids.h"
#include "agent/stage/marker.h"
#include "agent/stage/prune.h"

JobIdentity folder_identity(const Settings *settings, const char *resource, const Task *task) {
    return (JobIdentity){
        .copy_root = xstrdup(settings->copy_root),
        .log_root = xstrdup(settings->log_root),
        .resource = xstrdup(resource),
        .uid = xstrdup(task->package_uid),
        .generation = task->generation,
        .package = xstrdup(task->package),
        .version = xstrdup(task->version),
    };
}

static bool task_has_folder(const Task *task) {
    return task && task->package_uid && task->version;
}

void folder_mark_reboot_pending(const Settings *settings, const char *resource, const Task *task,
                                const char *boot_id) {
    _cleanup_(job_identity_done) JobIdentity identity = folder_identity(settings, resource, task);
    Error err;

    if (reboot_marker_arm(&identity, boot_id, &err) < 0)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE, "Going on with no reboot marker: %s", err.message);
}

void folder_mark_reboot_complete(const Settings *settings, const char *resource, const Task *task) {
    Error err;

    if (!task_has_folder(task))
        return;

    _cleanup_(job_identity_done) JobIdentity identity = folder_identity(settings, resource, task);
    _cleanup_free_ char *boot_id = NULL;
    if (reboot_marker_read(&identity, &boot_id, NULL) == REBOOT_MARKER_PENDING &&
        reboot_marker_complete(&identity, &err) < 0)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE, "Leaving the reboot marker as it is: %s", err.message);
}

/* The boot in which the inherited interrupt was asked for, or NULL. */
static char *inherited_boot_id(const Settings *settings, const Request *request, const Entry *entry) {
    const Task task = {
        .package = entry->name,
        .version = entry->version,
        .package_uid = request->package_uid,
        .generation = request->generation,
    };
    _cleanup_(job_identity_done) JobIdentity identity = folder_identity(settings, request->resource, &task);
    char *boot_id = NULL;

    if (reboot_marker_read(&identity, &boot_id, NULL) == REBOOT_MARKER_COMPLETE)
        return xstrdup("(an earlier one, by the marker of the previous operator)");
    return boot_id;
}

void folder_read_inherited_markers(const Settings *settings, Request *request) {
    _cleanup_free_ char *boot_id = NULL;

    if (request->type != REQUEST_ADOPT || !request->package_uid)
        return;

    /* Only the package that owned the merged interrupt has a marker, and it speaks for the skipped ones. */
    LIST_FOREACH(entry, request->entries)
        if (entry_awaits_interrupt(entry) && entry->state != STATE_SKIPPED && !boot_id)
            boot_id = inherited_boot_id(settings, request, entry);

    LIST_FOREACH(entry, request->entries)
        if (entry_awaits_interrupt(entry) && boot_id)
            string_set(&entry->armed_boot_id, boot_id);
}

/* Pulls wait while the store is pruned. */
#define PRUNE_TIMEOUT (10 * USEC_PER_MINUTE)

typedef struct PruneOrder {
    char *copy_root;
    char *log_root;
    StringList resources;
    JobIdentityList folders;
    StringList digests;
    usec_t time;
} PruneOrder;

static const Field prune_order_fields[] = {
    FIELD(PruneOrder, copy_root, "copyRoot", codec_string, FIELD_REQUIRED),
    FIELD(PruneOrder, log_root, "logRoot", codec_string, FIELD_REQUIRED),
    FIELD(PruneOrder, resources, "resources", codec_string_list, 0),
    FIELD(PruneOrder, folders, "folders", job_identity_list_codec, 0),
    FIELD(PruneOrder, digests, "digests", codec_string_list, 0),
    FIELD(PruneOrder, time, "time", codec_timestamp, FIELD_REQUIRED),
    {},
};
DECLARE_CODEC(prune_order, PruneOrder)
const Codec prune_order_codec = CODEC_STRUCT(PruneOrder, prune_order_fields);

int prune_start(const Context *context, const Record *record, ChildCallback *callback, void *userdata,
                Child **ret, Error *err) {
    _cleanup_(prune_order_done) PruneOrder order = {
        .copy_root = xstrdup(context->settings->copy_root),
        .log_root = xstrdup(context->settings->log_root),
        .time = clock_now(CLOCK_REALTIME),
    };

    LIST_FOREACH(progress, record->resources) {
        string_list_add(&order.resources, progress->name);

        LIST_FOREACH(task, progress->tasks) {
            if (task->digest)
                string_list_add_unique(&order.digests, task->digest);
            if (task_has_folder(task))
                *LIST_ADD(&order.folders) = folder_identity(context->settings, progress->name, task);
        }
    }

    _cleanup_json_ json_t *request = codec_encode(&prune_order_codec, &order);
    return child_start(context->event, "prune", request, PRUNE_TIMEOUT, callback, userdata, ret, err);
}

static int prune_work(const json_t *request, json_t **ret_reply, Error *err) {
    _cleanup_(prune_order_done) PruneOrder order = {};

    int r = codec_decode(&prune_order_codec, request, &order, err);
    if (r < 0)
        return r;

    /* One that fails does not keep the others from freeing the disk. */
    LIST_FOREACH(resource, order.resources) {
        int result =
            prune_resource(order.copy_root, order.log_root, *resource, &order.folders, r < 0 ? NULL : err);
        r = r < 0 ? r : result;
    }

    int result = store_prune(IMAGE_STORE, &order.digests, order.time, r < 0 ? NULL : err);
    return r < 0 ? r : result;
}

int prune_main(void) {
    return child_main(prune_work);
}

#include "coordinator/kube/control-loop.h"

static void requeue_writes(Reconciler *reconciler, WriteTracker *tracker, usec_t now) {
    _cleanup_(requeue_done) Requeue requeue = write_tracker_take_requeue(tracker, now);

    LIST_FOREACH(node, requeue.nodes)
        reconciler_note_node(reconciler, *node, false);
    if (requeue.resources)
        reconciler_note_other(reconciler);
}

/* Returns the reconciler's wake-up time. */
static usec_t reconcile_and_submit(Reconciler *reconciler, WriteTracker *tracker, const Cluster *cluster,
                                   Moment now, Room room) {
    _cleanup_(write_list_done) WriteList list = reconciler_run(reconciler, cluster, now, room);

    write_tracker_submit(tracker, &list, now);
    return list.wake;
}

usec_t control_loop_run(Reconciler *reconciler, WriteTracker *tracker, Cluster *cluster, Moment now) {
    requeue_writes(reconciler, tracker, now.monotonic);
    if (write_tracker_report_refusals(tracker, cluster))
        reconciler_note_other(reconciler);

    /* The resources' writes go first, with no room for nodes. If one of them admits a batch, that batch gets
     * right of way, which leaves less room for the second run. */
    (void) reconcile_and_submit(reconciler, tracker, cluster, now, (Room){ .holds = true });

    Room room = write_tracker_room(tracker, now.monotonic);
    usec_t reconciler_wake = reconcile_and_submit(reconciler, tracker, cluster, now, room);
    usec_t tracker_wake = write_tracker_wake(tracker, now.monotonic);

    return MIN(reconciler_wake, tracker_wake);
}

/* Decides which write may be sent when. It does no I/O and reads no clock.
 *
 * Only the watches feed the cache, so the reconciler keeps asking for a write until its effect has come back
 * through them: the write's echo. The tracker recognises such a repeat by the resourceVersion that the write
 * is conditional on, and does not send it again. It also backs off after failures, remembers refusals, and
 * limits how many writes for nodes are in flight. */
#pragma once

#include "common/kube/call.h"
#include "coordinator/reconciler.h"

/* How long a write that was answered waits for its echo before it may be sent again. */
#define WRITE_ECHO_TIMEOUT (5 * USEC_PER_SEC)

/* A routine write keeps this distance from the last write of its type to the same object. */
#define WRITE_ROUTINE_INTERVAL USEC_PER_SEC

#define WRITE_RETRY_FIRST (250 * USEC_PER_MSEC)
#define WRITE_RETRY_MAX (30 * USEC_PER_SEC)

/* A cloud provider may refuse the removal of a taint on every node of a pool, and permanently. */
#define WRITE_UNTAINT_RETRY_MAX (5 * USEC_PER_MINUTE)

/* After this many in a row, transient errors and conflicts are reported as a refusal. */
#define WRITE_ATTEMPTS_MAX 4U

/* Each grant sends an agent to the API server and to a registry. With few grants in flight, a large batch
 * starts only as fast as the server answers. The rate limit protects the registry from a fast server. */
#define WRITE_URGENT_IN_FLIGHT_MAX 2U
#define WRITE_URGENT_BURST 250U
#define WRITE_URGENT_INTERVAL (USEC_PER_SEC / 100)

/* While grants are going out, other writes get less room. A Node's labels then skip more of the states that
 * it only passes through. */
#define WRITE_OTHER_IN_FLIGHT_MAX 8U
#define WRITE_OTHER_BESIDE_URGENT_MAX 4U

/* A batch starts with its admission, its grants and their acceptance. These have right of way: for this long,
 * events and other writes for nodes are held back. Those then get at least as long, however quickly batches
 * follow each other. */
#define WRITE_RIGHT_OF_WAY (100 * USEC_PER_MSEC)

typedef struct WriteTracker WriteTracker;

/* The latest attempt at one type of write to one object. */
typedef struct PendingWrite PendingWrite;

typedef struct WriteTransport {
    /* Starts the write, and may take over what it owns. The reply goes to write_tracker_complete(), after
     * this has returned. `pending` is valid until then. */
    void (*send)(PendingWrite *pending, Write *write, Moment now, void *userdata);

    /* A random time from half of `delay` to all of it, as backoff_jitter() returns. */
    usec_t (*jitter)(usec_t delay);
    void *userdata;
} WriteTransport;

WriteTracker *write_tracker_new(const WriteTransport *transport);

/* The transport must cancel the writes in flight. Returns NULL. */
WriteTracker *write_tracker_free(WriteTracker *tracker);
DEFINE_CLEANUP(WriteTracker *, write_tracker_free);

/* How many more writes for nodes may start now. */
Room write_tracker_room(const WriteTracker *tracker, usec_t now);

/* When the present or the last right of way ends. 0 if there has been none. */
usec_t write_tracker_right_of_way_end(const WriteTracker *tracker);

/* Sends those of the list's writes that may start now. Of the objects that the list covers, it forgets the
 * writes that are no longer wanted. */
void write_tracker_submit(WriteTracker *tracker, WriteList *list, Moment now);

/* What the transport should log and record about a reply. */
typedef struct WriteOutcome {
    bool first_failure;  /* Of a series. A conflict that the watch should explain is no failure. */
    const char *refusal; /* Set once, when the write first counts as refused. Borrowed. */
} WriteOutcome;

/* Takes in the reply to a write. Afterwards there may be more room, so run the control loop. */
WriteOutcome write_tracker_complete(WriteTracker *tracker, PendingWrite *pending, const KubeReply *reply,
                                    usec_t now);

/* The objects whose writes the reconciler should work out again, since the tracker keeps no write's body. */
typedef struct Requeue {
    StringList nodes;
    bool resources; /* All that is not for a node. */
} Requeue;

void requeue_done(Requeue *requeue);

/* Returns what has come due since the last call. */
Requeue write_tracker_take_requeue(WriteTracker *tracker, usec_t now);

/* Updates cluster->write_error and cluster->untaint_errors. Returns whether they may have changed. */
bool write_tracker_report_refusals(WriteTracker *tracker, Cluster *cluster);

/* When there will be something to requeue or report, or more room, even with no reply. May be USEC_INFINITY.
 */
usec_t write_tracker_wake(const WriteTracker *tracker, usec_t now);

#include <inttypes.h>
#include <openssl/rand.h>

#include "coordinator/cli/client/request.h"
#include "coordinator/cli/client/watches.h"

#define CONFLICTS_MAX 20
#define RESENDS_MAX 3
#define HISTORY_WAIT_USEC (10 * USEC_PER_SEC)

typedef struct Delivery {
    Session *session;
    const char *node;
    KubeCall
        list; /* Lists the one assignment: a list's version, unlike an object's, is new enough to watch. */
    Request request;
    RequestCheck *check;
    const void *userdata;
    bool stored;
} Delivery;

static int64_t assignment_next_number(const json_t *assignment) {
    int64_t last = json_integer_value(json_at(assignment, "status.lastRequest"));
    const json_t *request;
    size_t i;

    json_array_foreach(json_at(assignment, "spec.requests"), i, request)
        last = MAX(last, json_integer_value(json_at(request, "number")));
    return last + 1;
}

static int delivery_on_next_version(const char *type, const json_t *assignment, void *userdata, Error *err) {
    Delivery *delivery = userdata;
    const json_t *request;
    size_t i;

    json_array_foreach(json_at(assignment, "spec.requests"), i, request)
        if (streq(json_string_at(request, "source"), delivery->request.source))
            delivery->stored = true;
    return 1;
}

/* Finds out whether a write whose reply was lost has been stored. The current object cannot tell, since the
 * request may already have been carried out and removed. But a write with a precondition can only have
 * produced the next version of the object, and a watch replays that version. */
static int delivery_check_history(Delivery *delivery, char **version, Error *err) {
    _cleanup_(watches_freep) Watches *watches = watches_new(delivery->session);

    watches_add(watches, &delivery->list, version, delivery_on_next_version, delivery);
    int r = watches_run(watches, clock_now(CLOCK_MONOTONIC) + HISTORY_WAIT_USEC, err);
    if (r == 0)
        return error_set(err, -ETIMEDOUT, "the server did not answer in time");
    return r < 0 ? r : 0;
}

/* Fails with -ESTALE only if it is certain that nothing was written. */
static int delivery_write(Delivery *delivery, const json_t *assignment, char **version, Error *err) {
    const json_t *earlier = json_at(assignment, "spec.requests");
    json_t *requests = must(earlier ? json_deep_copy(earlier) : json_array());
    _cleanup_json_ json_t *patch = must(json_pack("{s:{s:o}}", "spec", "requests", requests));
    const KubeCall call = {
        .verb = KUBE_PATCH_MERGE,
        .resource = &assignment_collection,
        .name = delivery->node,
        .body = patch,
        .if_version = json_string_at(assignment, "metadata.resourceVersion"),
    };

    delivery->request.number = assignment_next_number(assignment);
    json_array_append_new(requests, codec_encode(&request_codec, &delivery->request));

    int r = session_call(delivery->session, &call, NULL, err);
    if (!kube_result_is_uncertain(r))
        return r;

    /* Sending the write again is safe, since the precondition lets at most one copy succeed. */
    for (unsigned n = 1; n <= RESENDS_MAX && kube_result_is_transient(r); n++) {
        sleep_for(backoff_delay(100 * USEC_PER_MSEC, USEC_PER_SEC, n));
        r = session_call(delivery->session, &call, NULL, err);
    }
    if (r == -ESTALE) {
        r = delivery_check_history(delivery, version, err);
        if (r >= 0 && !delivery->stored)
            return -ESTALE;
    }
    if (r < 0)
        return error_prefix(err, -EREMOTEIO, "request %" PRId64 " may or may not have been stored",
                            delivery->request.number);
    return 0;
}

static int delivery_try(Delivery *delivery, Error *err) {
    _cleanup_json_ json_t *items = NULL;
    _cleanup_free_ char *version = NULL;

    int r = session_list(delivery->session, &delivery->list, &items, &version, err);
    if (r < 0)
        return r;
    if (json_array_size(items) == 0)
        return error_set(err, -ENOENT, "%s has no NodeAssignment", delivery->node);

    const json_t *assignment = json_array_get(items, 0);
    if (delivery->check && delivery->check(assignment, delivery->userdata, err) < 0)
        return -ECANCELED;
    return delivery_write(delivery, assignment, &version, err);
}

int request_id_new(char **ret, Error *err) {
    uint64_t nonce;

    if (RAND_bytes((unsigned char *) &nonce, sizeof(nonce)) != 1)
        return error_set(err, -EIO, "cannot get random bytes for the request's ID");

    *ret = xasprintf("kubectl-%016" PRIx64, nonce);
    return 0;
}

int request_send(Session *session, const char *node, const Request *request, RequestCheck *check,
                 const void *userdata, int64_t *ret_number, Error *err) {
    _cleanup_free_ char *source = NULL;

    int r = request_id_new(&source, err);
    if (r < 0)
        return r;

    _cleanup_free_ char *selector = xasprintf("metadata.name=%s", node);
    Delivery delivery = {
        .session = session,
        .node = node,
        .list = { .resource = &assignment_collection, .field_selector = selector },
        .request = *request,
        .check = check,
        .userdata = userdata,
    };
    delivery.request.source = source;

    r = delivery_try(&delivery, err);
    for (unsigned n = 1; n <= CONFLICTS_MAX && r == -ESTALE; n++) {
        sleep_for(backoff_jitter(backoff_delay(10 * USEC_PER_MSEC, USEC_PER_SEC, n)));
        r = delivery_try(&delivery, err);
    }
    if (r >= 0 && ret_number)
        *ret_number = delivery.request.number;
    return r;
}

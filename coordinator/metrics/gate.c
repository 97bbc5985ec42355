#include <microhttpd.h>

#include "common/util/digest.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "coordinator/metrics/gate.h"

#define REVIEW_TIMEOUT_USEC (4 * USEC_PER_SEC)
#define PERMIT_USEC USEC_PER_MINUTE
#define PERMITS_MAX 32

static const KubeResource token_reviews = { "authentication.k8s.io/v1", "tokenreviews" };
static const KubeResource access_reviews = { "authorization.k8s.io/v1", "subjectaccessreviews" };

/* Only a yes is remembered, so a new binding counts at once and strangers cannot crowd scrapers out. */
typedef struct Permit {
    Digest token;
    usec_t expiry;
} Permit;

typedef struct Review {
    Gate *gate;
    KubeRequest *request; /* NULL while the review is free. */
    void *visitor;
    Digest token;
    char *user;
} Review;

struct Gate {
    KubeClient *client;
    GateCallback *callback;
    void *userdata;
    Review reviews[GATE_REVIEWS_MAX];
    Permit permits[PERMITS_MAX];
    bool failing;
};

static void review_end(Review *review, unsigned status, const char *refusal) {
    Review ended = TAKE_STRUCT(*review);

    kube_request_free(ended.request);
    free(ended.user);
    ended.gate->callback(ended.visitor, status, refusal, ended.gate->userdata);
}

static void review_fail(Review *review, const KubeReply *reply) {
    if (!TAKE_AND_SET(review->gate->failing, true))
        log_warning("Refusing scrapes until their tokens can be checked: %s", reply->error.message);
    review_end(review, MHD_HTTP_SERVICE_UNAVAILABLE, "The token could not be checked; the log says why.");
}

/* Takes over the spec. */
static void review_send(Review *review, const KubeResource *resource, const char *kind, json_t *spec,
                        KubeCallback *callback) {
    _cleanup_json_ json_t *body =
        must(json_pack("{ss ss so}", "apiVersion", resource->api_version, "kind", kind, "spec", spec));
    const KubeCall call = { KUBE_CREATE, resource, .body = body, .timeout_usec = REVIEW_TIMEOUT_USEC };

    kube_request_free(review->request);
    review->request = kube_request_start(review->gate->client, &call, callback, review);
}

static void gate_permit(Gate *gate, Digest token) {
    Permit *oldest = gate->permits;

    ARRAY_FOREACH(permit, gate->permits)
        if (permit->expiry < oldest->expiry)
            oldest = permit;
    *oldest = (Permit){ token, clock_now(CLOCK_MONOTONIC) + PERMIT_USEC };
}

static void review_on_access(const KubeReply *reply, void *userdata) {
    Review *review = userdata;

    if (reply->result < 0) {
        review_fail(review, reply);
        return;
    }

    review->gate->failing = false;
    if (json_is_true(json_at(reply->body, "status.allowed"))) {
        gate_permit(review->gate, review->token);
        review_end(review, MHD_HTTP_OK, NULL);
        return;
    }

    _cleanup_free_ char *refusal =
        xasprintf("%s may not get " METRICS_PATH ". Bind it to the ClusterRole nodewright-metrics-reader.",
                  review->user);
    review_end(review, MHD_HTTP_FORBIDDEN, refusal);
}

static void review_on_token(const KubeReply *reply, void *userdata) {
    static const char *const attributes[] = { "uid", "groups", "extra" };
    Review *review = userdata;

    if (reply->result < 0) {
        review_fail(review, reply);
        return;
    }

    const json_t *user = json_at(reply->body, "status.user");
    const char *name = json_string_at(user, "username");
    if (!json_is_true(json_at(reply->body, "status.authenticated")) || !name) {
        review_end(review, MHD_HTTP_UNAUTHORIZED, "The API server does not accept that token.");
        return;
    }

    json_t *spec = must(json_pack("{ss s{ss ss}}", "user", name, "nonResourceAttributes", "verb", "get",
                                  "path", METRICS_PATH));
    ARRAY_FOREACH(attribute, attributes)
        if (json_at(user, *attribute))
            json_put(spec, *attribute, json_incref(json_at(user, *attribute)));

    review->user = string_printable(name, strlen(name));
    review_send(review, &access_reviews, "SubjectAccessReview", spec, review_on_access);
}

void gate_ask(Gate *gate, const char *token, void *visitor) {
    if (!token) {
        gate->callback(visitor, MHD_HTTP_UNAUTHORIZED, "A bearer token is needed.", gate->userdata);
        return;
    }

    Digest digest = digest_of_string(token);
    usec_t now = clock_now(CLOCK_MONOTONIC);

    ARRAY_FOREACH(permit, gate->permits)
        if (permit->expiry > now && streq(permit->token.text, digest.text)) {
            gate->callback(visitor, MHD_HTTP_OK, NULL, gate->userdata);
            return;
        }

    ARRAY_FOREACH(review, gate->reviews)
        if (!review->request) {
            *review = (Review){ gate, .visitor = visitor, .token = digest };
            review_send(review, &token_reviews, "TokenReview",
                        must(json_pack("{so}", "token", json_text(token))), review_on_token);
            return;
        }

    gate->callback(visitor, MHD_HTTP_TOO_MANY_REQUESTS, "Too many tokens are being checked.", gate->userdata);
}

Gate *gate_new(KubeClient *client, GateCallback *callback, void *userdata) {
    Gate *gate = NEW(Gate);

    *gate = (Gate){ client, callback, userdata };
    return gate;
}

void gate_free(Gate *gate) {
    if (!gate)
        return;

    ARRAY_FOREACH(review, gate->reviews)
        if (review->request)
            review_end(review, MHD_HTTP_SERVICE_UNAVAILABLE, "The coordinator is stopping.");
    free(gate);
}

/* The sending of notifications, to a TLS server whose authority is in the receiver's Secret. */
#include "common/util/digest.h"
#include "common/util/file.h"
#include "coordinator/outbound/call.h"
#include "coordinator/outbound/notifier.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/kube/peer.h"

static Peer *peer;
static HttpPool *pool;
static Notifier *notifier;
static unsigned attempts;

static void on_attempt(void *userdata) {
    attempts++;
}

static void receiver_set(const char *path) {
    world_set_maintenance(
        "'notifications':[{'name':'bus','format':'CloudEvents','url':'%s%s','secretRef':{'name':'s'}}]",
        peer_config(peer)->server, path);
    world_settle();
}

/* Leaves RolloutStarted and RolloutComplete to be sent. */
static void start(void) {
    _cleanup_free_ char *pem = NULL, *encoded = NULL;
    Error err;

    peer = peer_new();
    assert_ok(file_read(peer_config(peer)->authority.file, SIZE_MAX, &pem, NULL, &err));
    encoded = base64_encode(pem, strlen(pem));

    world_start(1);
    world_add(SHELF_SECRETS, "s", test_json("{'data':{'ca.crt':'%s','token':'dDBrZW4='}}", encoded));
    receiver_set("/events");
    world_add_resource(KIND_NODEWRIGHT, "r", TOOL);
    world_finish();

    sd_event *event = kube_client_event(peer_client(peer));
    pool = http_pool_new(event, 1);
    notifier = notifier_new(pool, event, world.shadow.reconciler, on_attempt, NULL);
}

/* Returns how long the notifier would wait, if it ran that far in the future. */
static usec_t run(usec_t later) {
    usec_t now = clock_now(CLOCK_MONOTONIC) + later, wake = notifier_run(notifier, &world.cluster, now);

    return wake == USEC_INFINITY ? wake : wake - now;
}

static PeerCall *reply(unsigned status, const char *headers, const char *body) {
    PeerCall *call = peer_expect(peer, "POST /");
    unsigned before = attempts;

    peer_answer_with(call, status, headers, body);
    RUN_UNTIL(peer, attempts > before);
    world_settle();
    return call;
}

static const char *failure(void) {
    return text_at(SHELF_MAINTENANCE, MAINTENANCE_NAME, "status.failingReceivers.bus");
}

TEST(notices_go_one_at_a_time_and_a_429_is_waited_out) {
    start();
    run(0);
    run(0);
    PeerCall *first = reply(429, "Retry-After: 120\r\n", "slow down, t0ken");
    assert_contains(first->head, "Authorization: Bearer t0ken");
    assert_contains(first->head, "Content-Type: application/cloudevents+json");
    ck_assert_str_eq(json_string_at(first->body, "type"), "com.nvidia.nodewright.RolloutStarted");
    ck_assert_str_eq(failure(), "it answers 429: slow down, ***");

    ck_assert_uint_le(run(100 * USEC_PER_SEC), 20 * USEC_PER_SEC);
    peer_expect_nothing(peer);

    run(120 * USEC_PER_SEC);
    assert_json_equal(reply(200, "", "")->body, first->body);
    ck_assert_str_eq(failure(), "");

    run(0);
    ck_assert_str_eq(json_string_at(reply(200, "", "")->body, "data.event"), "RolloutComplete");
    run(0);
    peer_expect_nothing(peer);
    ck_assert_uint_eq(notifier_tallies(notifier)->items[0].counts[OUTCOME_YES], 2);
}

TEST(after_a_410_nothing_is_sent_until_the_receiver_is_changed) {
    start();
    run(0);
    reply(410, "", "");
    run(USEC_PER_HOUR);
    peer_expect_nothing(peer);
    world_settle();
    ck_assert_str_eq(failure(), "it answers 410, so it is sent nothing more");
    ck_assert_str_eq(text_at(SHELF_NODEWRIGHTS, "r", "status.notifications.pending"), "");

    receiver_set("/new");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'packages':{'tool':{'version':'2.0.0'}}}}");
    world_settle();
    run(0);
    ck_assert_str_eq(reply(200, "", "")->line, "POST /new");
}

TEST(a_reply_that_is_too_large_is_a_failure) {
    _cleanup_free_ char *body = xasprintf("%0*d", (int) REPLY_SIZE_MAX + 1, 0);

    start();
    run(0);
    PeerCall *call = peer_expect(peer, "POST /");
    peer_stream_begin(call);
    for (size_t sent = 0; attempts == 0 && sent <= REPLY_SIZE_MAX; sent += 4096) {
        peer_stream(call, "%.4096s", body);
        peer_run_once(peer);
    }
    RUN_UNTIL(peer, attempts > 0);
    world_settle();
    ck_assert_str_eq(failure(), "the answer is larger than 262144 bytes");
}

#include "agent/cluster/mirror.h"
#include "tests/unit/kube/peer.h"

#define LIST_NODE "GET /api/v1/nodes?fieldSelector=metadata.name%3Dn&limit="
#define WATCH_NODE "GET /api/v1/nodes?fieldSelector=metadata.name%3Dn&watch="
#define NODE_AT "{'metadata':{'name':'n','uid':'n','resourceVersion':'%d'}}"

#define FIXTURE()                           \
    _cleanup_(fixture_done) Fixture f = {}; \
    fixture_init(&f)

typedef struct Fixture {
    Peer *peer;
    Mirror *mirror;
    MirrorReader *reader;
    PeerCall *watch;
} Fixture;

static void ignore(void *userdata) {
}

static void read_again(Fixture *f, usec_t since) {
    mirror_reader_free(f->reader);
    f->reader = mirror_reader_new(f->mirror, &(MirrorOptions){ .since = since, .changed = ignore });
}

static long version(const Fixture *f) {
    if (mirror_check(f->mirror, NULL) <= 0)
        return 0;
    return strtol(json_string_at(mirror_object(f->mirror), "metadata.resourceVersion"), NULL, 10);
}

static void answer_list(Fixture *f, int at) {
    ck_assert_int_eq(version(f), 0);
    peer_answer(peer_expect(f->peer, LIST_NODE), 200,
                "{'metadata':{'resourceVersion':'%d'},'items':[" NODE_AT "]}", at, at);
    f->watch = peer_expect(f->peer, WATCH_NODE);
    peer_stream_begin(f->watch);
    ck_assert_int_eq(version(f), at);
}

static void deliver(Fixture *f, int at) {
    peer_stream(f->watch, "{'type':'MODIFIED','object':" NODE_AT "}", at);
    peer_expect_nothing(f->peer);
}

static void end_write(Fixture *f, uint64_t number, int at) {
    mirror_end_write(f->mirror, number, &(KubeReply){ .body = test_json(NODE_AT, at) });
}

static void fixture_init(Fixture *f) {
    f->peer = peer_new();
    f->mirror = mirror_new(peer_client(f->peer), &kube_nodes, "metadata.name", "n");
    read_again(f, 0);
    answer_list(f, 1);
}

static void fixture_done(Fixture *f) {
    mirror_reader_free(f->reader);
    mirror_free(f->mirror);
    peer_free(f->peer);
}

TEST(a_reader_shares_a_list_that_is_new_enough_and_no_other) {
    FIXTURE();

    read_again(&f, mirror_recently());
    deliver(&f, 2);
    ck_assert_int_eq(version(&f), 2);

    read_again(&f, clock_now(CLOCK_MONOTONIC));
    answer_list(&f, 3);
}

TEST(a_watch_that_lags_does_not_undo_our_writes) {
    FIXTURE();

    end_write(&f, mirror_begin_write(f.mirror, "1"), 2);
    end_write(&f, mirror_begin_write(f.mirror, "2"), 3);
    read_again(&f, 0);
    for (int at = 2; at <= 4; at++) {
        deliver(&f, at);
        ck_assert_int_eq(version(&f), MAX(at, 3));
    }
}

TEST(a_reply_that_lags_does_not_undo_what_the_watch_has_shown) {
    FIXTURE();

    uint64_t number = mirror_begin_write(f.mirror, "1");
    deliver(&f, 2);
    deliver(&f, 3);
    end_write(&f, number, 2);
    ck_assert_int_eq(version(&f), 3);
    deliver(&f, 4);
    ck_assert_int_eq(version(&f), 4);
}

TEST_LOOP(a_write_with_no_known_outcome_makes_the_next_reader_list, 3) {
    FIXTURE();

    uint64_t number = mirror_begin_write(f.mirror, "1");
    if (_i == 1)
        mirror_end_write(f.mirror, number, &(KubeReply){ .result = -ETIMEDOUT });
    if (_i == 2)
        end_write(&f, mirror_begin_write(f.mirror, "1"), 2);
    read_again(&f, 0);
    answer_list(&f, 5);
}

TEST(a_new_reader_does_not_wait_out_the_backoff_of_a_watch_that_failed) {
    FIXTURE();

    read_again(&f, clock_now(CLOCK_MONOTONIC));
    peer_answer_with(peer_expect(f.peer, LIST_NODE), 503, "Retry-After: 100\r\n", "{}");
    RUN_UNTIL(f.peer, mirror_check(f.mirror, NULL) < 0);
    ck_assert_uint_eq(mirror_retry_after(f.mirror), 100 * USEC_PER_SEC);
    read_again(&f, 0);
    answer_list(&f, 2);
}

TEST(a_write_that_may_yet_be_stored_makes_every_reader_list) {
    FIXTURE();

    (void) mirror_begin_write(f.mirror, "1");
    for (int at = 1; at <= 2; at++) {
        read_again(&f, 0);
        answer_list(&f, at);
    }
}

TEST(a_write_may_outlast_the_watch) {
    FIXTURE();

    uint64_t number = mirror_begin_write(f.mirror, "1");
    peer_stream(f.watch, "{'type':'ERROR','object':{'code':403}}");
    RUN_UNTIL(f.peer, mirror_check(f.mirror, NULL) < 0);
    f.reader = mirror_reader_free(f.reader);
    RUN_UNTIL(f.peer, !mirror_object(f.mirror));

    end_write(&f, number, 2);
    read_again(&f, 0);
    answer_list(&f, 2);
}

#include "common/kube/watch.h"
#include "tests/unit/kube/peer.h"

#define LIST_NODES "GET /api/v1/nodes?limit=250"
#define WATCH_FROM(version) "GET /api/v1/nodes?watch=true&resourceVersion=" version "&"
#define NODE(name, version) \
    "{'metadata':{'name':'" name "','uid':'" name "','resourceVersion':'" version "'}}"
#define EVENT(type, object) "{'type':'" type "','object':" object "}\n"
#define PAGE(metadata, items) "{'items':[" items "],'metadata':{" metadata "}}"
#define AT(version) "'resourceVersion':'" version "'"

#define FIXTURE(...)                        \
    _cleanup_(fixture_done) Fixture f = {}; \
    fixture_init(&f, (KubeWatchOptions){ .resource = &kube_nodes, __VA_ARGS__ })

typedef struct Fixture {
    Peer *peer;
    KubeWatch *watch;
    char *story;         /* "+a" for an update, "-a" for a deletion, "=" when synced, "!" for an error. */
    const char *free_at; /* The story at which a callback frees the watch. */
    const char *relist_at;
} Fixture;

static void note(Fixture *f, const char *sign, const char *name) {
    ck_assert_ptr_nonnull(f->watch);
    string_append(&f->story, "%s%s", sign, name);
    if (streq(f->story, f->free_at))
        f->watch = kube_watch_free(f->watch);
    if (streq(f->story, f->relist_at))
        kube_watch_relist(f->watch);
}

static void on_updated(json_t *object, void *userdata) {
    note(userdata, "+", json_string_at(object, "metadata.name"));
}

static void on_deleted(const char *namespace, const char *name, void *userdata) {
    note(userdata, "-", name);
}

static void on_synced(void *userdata) {
    note(userdata, "=", "");
}

static void on_error_changed(void *userdata) {
    Fixture *f = userdata;

    note(f, kube_watch_error(f->watch, NULL) < 0 ? "!" : ".", "");
}

static void fixture_init(Fixture *f, KubeWatchOptions options) {
    options.updated = on_updated;
    options.deleted = on_deleted;
    options.synced = on_synced;
    options.error_changed = on_error_changed;
    options.userdata = f;
    options.retry_first_usec = USEC_PER_MSEC;
    options.retry_most_usec = 10 * USEC_PER_MSEC;

    f->peer = peer_new();
    f->watch = kube_watch_new(peer_client(f->peer), &options);
}

static void fixture_done(Fixture *f) {
    kube_watch_free(f->watch);
    peer_free(f->peer);
    free(f->story);
}

static void expect_story(Fixture *f, const char *story) {
    RUN_UNTIL(f->peer, strlen(strempty(f->story)) >= strlen(story));
    ck_assert_str_eq(f->story, story);
    string_set(&f->story, NULL);
}

/* Lists "a" and "b" at version 5, and returns the watch that follows, unanswered. */
static PeerCall *sync_two(Fixture *f) {
    peer_answer(peer_expect(f->peer, LIST_NODES), 200, PAGE(AT("5"), NODE("a", "1") "," NODE("b", "2")));
    expect_story(f, "+a+b=");
    return peer_expect(f->peer, WATCH_FROM("5"));
}

TEST(pages_are_listed_and_then_watched_from_their_version) {
    FIXTURE();

    peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("5") ",'continue':'x/y'", NODE("a", "1")));
    PeerCall *call = peer_expect(f.peer, LIST_NODES "&continue=x%2Fy");
    ck_assert(!kube_watch_is_synced(f.watch));
    peer_answer(call, 200, PAGE(AT("5"), NODE("b", "2")));

    call = peer_expect(f.peer, WATCH_FROM("5") "allowWatchBookmarks=true&timeoutSeconds=");
    peer_stream_begin(call);
    peer_stream(call, EVENT("MODIFIED", NODE("a", "6")) EVENT("DELETED", NODE("b", "7"))
                          EVENT("BOOKMARK", "{'metadata':{" AT("9") "}}"));
    peer_stream_end(call);
    peer_expect(f.peer, WATCH_FROM("9"));
    expect_story(&f, "+a+b=+a-b");
}

TEST(a_cut_stream_resumes_after_the_last_whole_event_and_then_lists) {
    FIXTURE();
    PeerCall *call = sync_two(&f);

    peer_stream_begin(call);
    peer_stream(call, EVENT("ADDED", NODE("c", "6")) "{'type':'ADDED','object':{'metadata':{'na");
    expect_story(&f, "+c");
    peer_hang_up(call);

    call = peer_expect(f.peer, WATCH_FROM("6"));
    ck_assert_int_eq(kube_watch_error(f.watch, NULL), -ECONNRESET);
    peer_stream_begin(call);
    peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("7"), NODE("d", "7")));
    expect_story(&f, "!+d-a-b-c.=");
}

static void (*const departures[])(PeerCall *call) = { peer_stream_end, peer_hang_up };

TEST_EACH(an_owner_in_no_hurry_lets_a_server_that_went_away_wait, departures) {
    FIXTURE();
    PeerCall *call = sync_two(&f);

    kube_watch_set_spread(f.watch, 1000000 * USEC_PER_HOUR);
    peer_stream_begin(call);
    departures[_i](call);
    for (usec_t end = clock_now(CLOCK_MONOTONIC) + 100 * USEC_PER_MSEC; clock_now(CLOCK_MONOTONIC) < end;)
        peer_expect_nothing(f.peer);
}

TEST_EACH(a_server_that_comes_back_from_a_backup_is_followed_from_its_own_version, departures) {
    FIXTURE();
    PeerCall *call = sync_two(&f);

    peer_stream_begin(call);
    departures[_i](call);
    peer_stream_begin(peer_expect(f.peer, WATCH_FROM("5")));

    /* "a" comes again, as its version may stand for other content now. */
    peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("3"), NODE("a", "1")));
    call = peer_expect(f.peer, WATCH_FROM("3"));
    peer_stream_begin(call);
    peer_stream(call, EVENT("ADDED", NODE("c", "4")));
    expect_story(&f, _i ? "!+a-b.=+c" : "+a-b=+c");
}

TEST(a_server_that_refuses_the_watch_is_not_asked_for_lists) {
    FIXTURE();

    peer_answer(sync_two(&f), 429, "{}");
    peer_answer(peer_expect(f.peer, "GET "), 429, "{}");
    assert_contains(peer_expect(f.peer, "GET ")->line, WATCH_FROM("5"));
}

TEST(a_watch_that_never_breaks_is_listed_again_now_and_then) {
    FIXTURE(.silence_usec = 2200 * USEC_PER_MSEC, .renewals_max = 2);
    PeerCall *call = sync_two(&f);

    for (int i = 0; i < 2; i++) {
        assert_contains(call->line, WATCH_FROM("5"));
        peer_stream_begin(call);
        usec_t over = clock_now(CLOCK_MONOTONIC) + USEC_PER_SEC;
        RUN_UNTIL(f.peer, clock_now(CLOCK_MONOTONIC) > over);
        peer_stream_end(call);
        call = peer_expect(f.peer, "GET ");
    }
    ck_assert_str_eq(call->line, LIST_NODES);
}

TEST(a_list_with_no_last_page_is_an_error) {
    FIXTURE(.pages_max = 3);
    Error err;

    for (int i = 0; i < 3; i++)
        peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("5") ",'continue':'x%d'", ""), i);

    ck_assert_str_eq(peer_expect(f.peer, LIST_NODES)->line, LIST_NODES);
    ck_assert_int_eq(kube_watch_error(f.watch, &err), -EMSGSIZE);
    assert_contains(err.message, "over the limit of 3 pages");
}

TEST(a_page_that_trickles_is_given_up) {
    FIXTURE(.timeout_usec = 300 * USEC_PER_MSEC);
    PeerCall *call = peer_expect(f.peer, LIST_NODES);

    peer_stream_begin(call);
    peer_stream(call, "{'items':[");
    for (usec_t end = clock_now(CLOCK_MONOTONIC) + PEER_PATIENCE_USEC; !f.story; peer_run_once(f.peer)) {
        ck_assert_uint_lt(clock_now(CLOCK_MONOTONIC), end);
        peer_stream(call, " ");
    }
    ck_assert_int_eq(kube_watch_error(f.watch, NULL), -ETIMEDOUT);
}

TEST(a_cut_list_deletes_nothing) {
    FIXTURE();

    sync_two(&f);
    kube_watch_relist(f.watch);
    PeerCall *call = peer_expect(f.peer, LIST_NODES);
    peer_stream_begin(call);
    peer_stream(call, "{'metadata':{" AT("8") "},'items':[" NODE("a", "1"));
    peer_stream_end(call);

    peer_expect(f.peer, LIST_NODES);
    expect_story(&f, "+a!");
    ck_assert(!kube_watch_is_synced(f.watch));
}

static const struct {
    unsigned status;
    const char *body;
} expiries[] = {
    { 410, "{'code':410}" },
    { 200, EVENT("ERROR", "{'code':410,'reason':'Expired'}") },
    { 200, EVENT("ERROR", "{'code':504,'details':{'causes':[{'reason':'ResourceVersionTooLarge'}]}}") },
};

TEST_EACH(a_lost_version_leads_to_a_list_that_drops_what_vanished, expiries) {
    FIXTURE();

    peer_answer(sync_two(&f), expiries[_i].status, "%s", expiries[_i].body);
    peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("20"), NODE("a", "1") "," NODE("c", "19")));
    peer_expect(f.peer, WATCH_FROM("20"));
    expect_story(&f, "+a+c-b=");
}

TEST(an_expired_page_starts_the_list_over) {
    FIXTURE();

    peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("5") ",'continue':'x'", NODE("a", "1")));
    peer_answer(peer_expect(f.peer, LIST_NODES "&continue=x"), 410, "{}");

    PeerCall *call = peer_expect(f.peer, LIST_NODES);
    ck_assert_str_eq(call->line, LIST_NODES);
    peer_answer(call, 200, PAGE(AT("9"), ""));
    expect_story(&f, "+a-a=");
}

TEST(an_object_made_anew_is_first_deleted) {
    FIXTURE();

    sync_two(&f);
    kube_watch_relist(f.watch);
    peer_answer(peer_expect(f.peer, LIST_NODES), 200,
                PAGE(AT("9"), NODE("a", "1") ",{'metadata':{'name':'b','uid':'new'," AT("8") "}}"));
    expect_story(&f, "+a-b+b=");
}

TEST_LOOP(a_silent_peer_is_left_for_a_new_connection, 2) {
    FIXTURE(.silence_usec = _i ? 200 * USEC_PER_MSEC : 0, .timeout_usec = _i ? 0 : USEC_PER_SEC);
    PeerCall *call = sync_two(&f);

    if (_i)
        peer_stream_begin(call);
    ck_assert_uint_gt(peer_expect(f.peer, WATCH_FROM("5"))->connection, call->connection);
    ck_assert_int_eq(kube_watch_error(f.watch, NULL), -ETIMEDOUT);
    ck_assert(kube_watch_is_synced(f.watch));
}

TEST(a_resource_that_is_not_served_is_empty_until_it_is) {
    FIXTURE();

    peer_answer(sync_two(&f), 404, "404 page not found");
    peer_answer(peer_expect(f.peer, LIST_NODES), 404, "404 page not found");
    peer_answer(peer_expect(f.peer, LIST_NODES), 404, "404 page not found");
    PeerCall *call = peer_expect(f.peer, LIST_NODES);
    expect_story(&f, "-a-b=");
    ck_assert(kube_watch_is_synced(f.watch) && !kube_watch_is_served(f.watch));

    peer_answer(call, 200, PAGE(AT("9"), NODE("c", "8")));
    expect_story(&f, "+c=");
    ck_assert(kube_watch_is_served(f.watch));
}

TEST(a_refused_list_is_an_error_and_not_an_empty_set) {
    FIXTURE();
    Error err;

    peer_answer(peer_expect(f.peer, LIST_NODES), 403, "{'message':'may not list'}");
    peer_answer(peer_expect(f.peer, LIST_NODES), 403, "{'message':'may not list'}");
    peer_expect(f.peer, LIST_NODES);
    expect_story(&f, "!");
    ck_assert_int_eq(kube_watch_error(f.watch, &err), -EACCES);
    ck_assert_str_eq(err.message, "reading nodes: may not list");
    ck_assert(!kube_watch_is_synced(f.watch));
}

TEST(a_watch_picks_up_a_new_token_after_a_401) {
    FIXTURE();
    PeerCall *call = sync_two(&f);

    peer_write_file(peer_config(f.peer)->token.file, "second");
    peer_answer(call, 401, "{}");
    assert_contains(peer_expect(f.peer, WATCH_FROM("5"))->head, "Bearer second\r\n");
    ck_assert_int_eq(kube_watch_error(f.watch, NULL), -EHOSTUNREACH);
}

TEST(an_event_past_the_bound_is_an_error_and_leads_to_a_list) {
    FIXTURE();
    PeerCall *call = sync_two(&f);

    peer_stream_begin(call);
    peer_stream(call, "{'type':'%*s", (int) KUBE_OBJECT_SIZE_MAX, "");
    peer_expect(f.peer, LIST_NODES);

    Error err;
    ck_assert_int_eq(kube_watch_error(f.watch, &err), -EMSGSIZE);
    assert_contains(err.message, "an object is over the limit of 16777216 bytes");
}

TEST(a_list_that_began_before_a_relist_does_not_count) {
    FIXTURE();

    f.relist_at = "+a";
    peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("5"), NODE("a", "1") "," NODE("b", "2")));
    peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("6"), NODE("a", "1") "," NODE("c", "6")));
    expect_story(&f, "+a+a+c=");
}

static const char *const ends[] = { "!", "!+c", "!+c-a", "!+c-a-b", "!+c-a-b.", "!+c-a-b.=" };

TEST_EACH(any_callback_may_free_the_watch, ends) {
    FIXTURE();
    PeerCall *call = sync_two(&f);

    f.free_at = ends[_i];
    peer_answer(call, 200, "nonsense");
    if (_i > 0)
        peer_answer(peer_expect(f.peer, LIST_NODES), 200, PAGE(AT("9"), NODE("c", "8")));
    expect_story(&f, ends[_i]);
    peer_expect_nothing(f.peer);
}

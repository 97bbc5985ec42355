#include "agent/cluster/assignment-client.h"
#include "tests/unit/kube/peer.h"

#define ASSIGNMENTS "/apis/nodewright.nvidia.com/v1alpha1/nodeassignments"
#define LIST_OURS "GET " ASSIGNMENTS "?fieldSelector=metadata.name%3Dn&limit="
#define WATCH_OURS "GET " ASSIGNMENTS "?fieldSelector=metadata.name%3Dn&watch="
#define PATCH_STATUS "PATCH " ASSIGNMENTS "/n/status"

#define ASSIGNMENT(version, serial)                                       \
    "{'metadata':{'name':'n','uid':'u','resourceVersion':'" version "'}," \
    "'spec':{'nodeUID':'node','serial':" #serial "}}"

#define FIXTURE()                           \
    _cleanup_(fixture_done) Fixture f = {}; \
    fixture_init(&f)

typedef struct Fixture {
    Peer *peer;
    AssignmentClient *client;
    PeerCall *watch;
    unsigned stored;   /* How many objects the client has decoded. */
    int64_t reporting; /* Unless it is 0, each call back offers a report with this serial. */
} Fixture;

static void on_prepare(Assignment *assignment, void *userdata) {
    ((Fixture *) userdata)->stored++;
}

static void on_changed(void *userdata) {
    Fixture *f = userdata;
    const Report report = { .serial = f->reporting, .finished = true };

    if (f->reporting > 0 && assignment_client_get(f->client))
        assignment_client_offer_report(f->client, &report, &(LogPageList){}, true, true);
}

static void answer_list(Fixture *f, const char *item) {
    peer_answer(peer_expect(f->peer, LIST_OURS), 200, "{'metadata':{'resourceVersion':'1'},'items':[%s]}",
                item);
    f->watch = peer_expect(f->peer, WATCH_OURS);
    peer_stream_begin(f->watch);
}

static void fixture_init(Fixture *f) {
    f->peer = peer_new();
    f->client = assignment_client_new(peer_client(f->peer), "n", on_prepare, on_changed, f);
    ck_assert(!assignment_client_is_connected(f->client));
    answer_list(f, ASSIGNMENT("1", 5));
    ck_assert(assignment_client_is_connected(f->client));
}

static void fixture_done(Fixture *f) {
    assignment_client_free(f->client);
    peer_free(f->peer);
}

static bool has_version(const Fixture *f, const char *version) {
    const Assignment *assignment = assignment_client_get(f->client);

    return assignment && streq(assignment->resource_version, version);
}

static PeerCall *expect_write(Fixture *f, const char *version) {
    PeerCall *call = peer_expect(f->peer, PATCH_STATUS);

    ck_assert_str_eq(json_string_at(json_array_get(call->body, 1), "value"), version);
    return call;
}

static PeerCall *report(Fixture *f, int64_t serial, const char *version) {
    f->reporting = serial;
    on_changed(f);
    return expect_write(f, version);
}

TEST(a_report_whose_fields_the_server_drops_is_written_only_once) {
    FIXTURE();

    peer_answer(report(&f, 5, "1"), 200, ASSIGNMENT("2", 5));
    RUN_UNTIL(f.peer, has_version(&f, "2"));
    peer_stream(f.watch, "{'type':'MODIFIED','object':" ASSIGNMENT("2", 5) "}");
    peer_expect_nothing(f.peer);
}

TEST(a_watch_that_lags_behind_our_writes_does_not_set_the_assignment_back) {
    FIXTURE();

    peer_answer(report(&f, 4, "1"), 200, ASSIGNMENT("2", 5));
    RUN_UNTIL(f.peer, has_version(&f, "2"));
    peer_answer(report(&f, 5, "2"), 200, ASSIGNMENT("3", 5));
    RUN_UNTIL(f.peer, has_version(&f, "3"));

    f.reporting = f.stored = 0;
    peer_stream(f.watch, "{'type':'MODIFIED','object':" ASSIGNMENT("2", 5) "}");
    peer_stream(f.watch, "{'type':'MODIFIED','object':" ASSIGNMENT("3", 5) "}");
    peer_stream(f.watch, "{'type':'MODIFIED','object':" ASSIGNMENT("4", 6) "}");
    RUN_UNTIL(f.peer, has_version(&f, "4"));
    ck_assert_uint_eq(f.stored, 1);
}

TEST(a_late_reply_does_not_replace_a_newer_assignment) {
    FIXTURE();

    PeerCall *write = report(&f, 5, "1");
    peer_stream(f.watch, "{'type':'MODIFIED','object':" ASSIGNMENT("3", 6) "}");
    RUN_UNTIL(f.peer, has_version(&f, "3"));
    peer_answer(write, 200, ASSIGNMENT("2", 5));
    expect_write(&f, "3");
}

TEST(two_conflicts_lead_to_a_list_which_may_show_other_content_under_the_same_version) {
    FIXTURE();

    peer_answer(report(&f, 5, "1"), 409, "{}");
    peer_answer(expect_write(&f, "1"), 409, "{}");
    ck_assert(assignment_client_is_connected(f.client));

    answer_list(&f, ASSIGNMENT("1", 2));
    ck_assert_int_eq(assignment_client_get(f.client)->spec.serial, 2);
}

TEST(a_refused_write_is_shown_until_a_retry_succeeds) {
    FIXTURE();

    peer_answer(report(&f, 5, "1"), 403, "{}");
    PeerCall *retry = expect_write(&f, "1");
    ck_assert(wait_is(assignment_client_wait(f.client), REASON_FORBIDDEN));
    ck_assert(!assignment_client_is_connected(f.client));

    peer_answer(retry, 200, ASSIGNMENT("2", 5));
    RUN_UNTIL(f.peer, assignment_client_is_connected(f.client));
}

TEST(an_assignment_that_cannot_be_decoded_counts_as_none_and_says_why) {
    FIXTURE();

    peer_stream(f.watch, "{'type':'MODIFIED','object':" ASSIGNMENT("2", true) "}");
    RUN_UNTIL(f.peer, !assignment_client_get(f.client));
    assert_contains(assignment_client_wait(f.client)->message, "spec.serial");
}

TEST(a_deleted_assignment_is_forgotten) {
    FIXTURE();

    peer_stream(f.watch, "{'type':'DELETED','object':" ASSIGNMENT("2", 5) "}");
    RUN_UNTIL(f.peer, !assignment_client_get(f.client));
    ck_assert(assignment_client_is_connected(f.client));
}

TEST(an_unknown_field_counts_unless_it_cannot_affect_the_work) {
    FIXTURE();

    peer_stream(
        f.watch,
        "{'type':'MODIFIED','object':{'metadata':{'name':'n','uid':'u','resourceVersion':'2'},"
        "'spec':{'nodeUID':'node','places':[{'resource':'r','uid':'u','compartment':'c','new':1}]}}}\n");
    RUN_UNTIL(f.peer, has_version(&f, "2"));
    ck_assert_ptr_null(assignment_client_unknown_field(f.client));

    peer_stream(f.watch,
                "{'type':'MODIFIED','object':{'metadata':{'name':'n','uid':'u','resourceVersion':'3'},"
                "'spec':{'nodeUID':'node','content':{'new':1}}}}\n");
    RUN_UNTIL(f.peer, has_version(&f, "3"));
    ck_assert_pstr_eq(assignment_client_unknown_field(f.client), "content.new");
}

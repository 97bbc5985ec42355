#include "agent/core/reporter.h"
#include "tests/unit/test.h"

#define START USEC_PER_HOUR
#define WRITES 0

typedef struct Fixture {
    Reporter reporter;
    Assignment assignment;
    Report report; /* The one to offer. At first it equals the assignment's. */
    LogPageList pages;
    ReportOffer offer;
} Fixture;

static usec_t no_jitter(usec_t delay) {
    return delay;
}

/* It lives until the test ends. */
static Fixture *fixture_new(void) {
    static const LogPageList no_pages = {};
    static Fixture f;

    f.report = (Report){ .node_uid = (char *) "uid", .due_after = USEC_PER_HOUR };
    f.assignment = (Assignment){ .resource_version = (char *) "1", .status = f.report };
    f.offer = (ReportOffer){ &f.assignment, &no_pages, &f.report, &f.pages, .urgent = true, .alive = true };
    reporter_init(&f.reporter, no_jitter, START);
    return &f;
}

/* Returns WRITES, or when to offer again. */
static usec_t offer(Fixture *f, usec_t now) {
    usec_t offer_at;

    return reporter_offer(&f->reporter, &f->offer, now, &offer_at) ? WRITES : offer_at;
}

static ReplyAction reply(Fixture *f, int result, usec_t now) {
    return reporter_on_reply(&f->reporter, &(ReportReply){ result, "2" }, f->assignment.resource_version,
                             now);
}

TEST(a_new_process_sends_its_first_heartbeat_late_and_then_four_in_each_deadline) {
    Fixture *f = fixture_new();
    usec_t first = START + REPORTER_FIRST_HEARTBEAT_USEC;

    ck_assert_uint_eq(offer(f, START), first);
    ck_assert_uint_eq(offer(f, first), WRITES);
    ck_assert_int_eq(f->reporter.report.beat, 1);

    ck_assert_int_eq(reply(f, 0, first), REPLY_STORE);
    f->report.beat = 1;
    ck_assert_uint_eq(offer(f, first), first + USEC_PER_HOUR / 4);
}

TEST(routine_progress_waits_longer_when_the_server_is_slow) {
    Fixture *f = fixture_new();
    usec_t answered = START + USEC_PER_SEC / 2;

    f->report.serial = 1;
    ck_assert_uint_eq(offer(f, START), WRITES);
    ck_assert_int_eq(reply(f, 0, answered), REPLY_STORE);

    f->offer.urgent = false;
    f->report.wait.reason = (char *) "RunningStage";
    ck_assert_uint_eq(offer(f, answered), answered + 5 * USEC_PER_SEC);
}

TEST_LOOP(an_agent_that_is_idle_or_stuck_sends_no_heartbeat, 2) {
    Fixture *f = fixture_new();

    f->report.finished = f->assignment.status.finished = _i == 0;
    f->offer.alive = _i == 0;
    ck_assert_uint_eq(offer(f, 2 * START), USEC_INFINITY);
}

TEST(routine_progress_is_debounced_and_only_one_write_is_in_flight) {
    Fixture *f = fixture_new();

    f->report.serial++;
    f->offer.urgent = false;
    ck_assert_uint_eq(offer(f, START), START + DEBOUNCE_SETTLE_USEC);
    f->offer.urgent = true;
    ck_assert_uint_eq(offer(f, START), WRITES);
    ck_assert_uint_eq(offer(f, START), USEC_INFINITY);
}

TEST(log_pages_are_written_at_once_and_do_not_put_off_the_heartbeat) {
    Fixture *f = fixture_new();

    LIST_ADD(&f->pages)->id = xstrdup("query");
    ck_assert_uint_eq(offer(f, START), WRITES);
    ck_assert_int_eq(f->reporter.report.beat, 0);
    ck_assert_int_eq(reply(f, 0, START), REPLY_STORE);
    ck_assert_uint_eq(offer(f, START), START + REPORTER_FIRST_HEARTBEAT_USEC);
}

TEST(failures_double_the_pause_and_a_new_version_ends_it) {
    Fixture *f = fixture_new();
    usec_t now = START;

    f->report.serial++;
    for (unsigned i = 0; i < 3; i++) {
        ck_assert_uint_eq(offer(f, now), WRITES);
        ck_assert_int_eq(reply(f, -EIO, now), REPLY_FAIL);
        ck_assert_uint_eq(offer(f, now), now + (REPORTER_RETRY_FIRST_USEC << i));
        now += REPORTER_RETRY_FIRST_USEC << i;
    }

    reporter_on_changed(&f->reporter, "boot", "boot", now - 1);
    ck_assert_uint_eq(offer(f, now - 1), WRITES);
}

TEST(a_conflict_whose_cause_has_arrived_needs_no_pause) {
    Fixture *f = fixture_new();

    f->report.serial++;
    ck_assert_uint_eq(offer(f, START), WRITES);
    f->assignment.resource_version = (char *) "2";
    ck_assert_int_eq(reply(f, -ESTALE, START), REPLY_IGNORE);
    ck_assert_uint_eq(offer(f, START), WRITES);
    ck_assert_str_eq(f->reporter.version, "2");
}

TEST(an_agent_backs_off_when_another_host_keeps_overwriting_its_report) {
    Fixture *f = fixture_new();

    f->report.serial++;
    reporter_on_changed(&f->reporter, "ours", "theirs", START);
    ck_assert_uint_eq(offer(f, START), WRITES);
    ck_assert_int_eq(reply(f, 0, START), REPLY_STORE);

    reporter_on_changed(&f->reporter, "ours", "theirs", START);
    ck_assert_uint_eq(offer(f, START), START + 2 * REPORTER_RETRY_FIRST_USEC);
}

TEST(a_report_that_an_old_crd_has_pruned_is_sent_again_until_it_is_stored_whole) {
    Fixture *f = fixture_new();

    f->report.protocol = AGENT_PROTOCOL;
    ck_assert_uint_eq(offer(f, START), WRITES);
    ck_assert_int_eq(reply(f, 0, START), REPLY_STORE);
    ck_assert_uint_eq(offer(f, START), START + REPORTER_OLD_CRD_RETRY_USEC);
    ck_assert_uint_eq(offer(f, START + REPORTER_OLD_CRD_RETRY_USEC), WRITES);
}

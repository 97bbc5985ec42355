#include "agent/core/debounce.h"
#include "agent/core/decide.h"
#include "tests/unit/test.h"

#define START (100 * USEC_PER_SEC)
#define HALF_A_SECOND (USEC_PER_SEC / 2)

static usec_t due_when_waiting(Debounce *debounce, const char *message, usec_t now) {
    const Report report = { .wait = { (char *) reason_name(REASON_RUNNING_STAGE), (char *) message },
                            .waiting_since = now };

    return debounce_due(debounce, &report, 0, now);
}

TEST(a_state_is_reported_once_it_has_lasted_a_second) {
    _cleanup_(debounce_done) Debounce debounce = {};

    ck_assert_uint_eq(due_when_waiting(&debounce, "apply", START), START + USEC_PER_SEC);
    ck_assert_uint_eq(due_when_waiting(&debounce, "apply", START + HALF_A_SECOND), START + USEC_PER_SEC);
    ck_assert_uint_eq(due_when_waiting(&debounce, "config", START + HALF_A_SECOND),
                      START + 3 * HALF_A_SECOND);
}

TEST(progress_that_never_rests_is_reported_after_ten_seconds) {
    _cleanup_(debounce_done) Debounce debounce = {};
    usec_t now = START;

    for (unsigned n = 0; due_when_waiting(&debounce, n % 2 ? "apply" : "config", now) > now && n < 100; n++)
        now += HALF_A_SECOND;
    ck_assert_uint_eq(now, START + 10 * USEC_PER_SEC);
}

TEST(a_report_is_not_held_back_until_the_node_counts_as_silent) {
    _cleanup_(debounce_done) Debounce debounce = {};
    const Report report = { .due_after = 2 * USEC_PER_SEC };

    ck_assert_uint_eq(debounce_due(&debounce, &report, 0, START), START + HALF_A_SECOND);
}

/* Between two reports of one package at its interrupt. */
static bool is_urgent(const char *boot, const char *armed, const char *next_boot, const char *next_armed) {
    Entry entry = { (char *) "a", (char *) "1", .stage = STAGE_INTERRUPT, .armed_boot_id = (char *) armed };
    Entry next_entry = entry;
    ResourceReport resource = { (char *) "r", .entries = { &entry, 1 } };
    ResourceReport next_resource = { (char *) "r", .entries = { &next_entry, 1 } };

    next_entry.armed_boot_id = (char *) next_armed;
    return report_is_urgent(&(Report){ .boot_id = (char *) boot, .resources = { &resource, 1 } },
                            &(Report){ .boot_id = (char *) next_boot, .resources = { &next_resource, 1 } });
}

TEST(a_coming_reboot_is_reported_at_once_and_a_paid_one_with_what_follows) {
    ck_assert(is_urgent("1", NULL, "1", "1"));
    ck_assert(is_urgent("1", "1", "2", "2"));
    ck_assert(!is_urgent("1", "1", "2", NULL));
}

TEST(a_node_at_rest_reports_a_new_boot_at_once) {
    ck_assert(report_is_urgent(&(Report){ .boot_id = (char *) "1", .finished = true },
                               &(Report){ .boot_id = (char *) "2", .finished = true }));
}

TEST(a_reboot_that_was_armed_long_before_is_reported_when_its_turn_comes) {
    const Report staging = { .wait.reason = (char *) reason_name(REASON_RUNNING_STAGE) },
                 rebooting = { .wait.reason = (char *) reason_name(REASON_REBOOTING) };

    ck_assert(report_is_urgent(&staging, &rebooting));
    ck_assert(!report_is_urgent(&rebooting, &staging));
}

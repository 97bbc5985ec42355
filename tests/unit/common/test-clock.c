#include "common/util/clock.h"
#include "tests/unit/test.h"

static const struct {
    const char *text;
    usec_t usec;
} durations[] = {
    { "0", 0 },
    { "-0s", 0 },
    { "300ms", 300 * USEC_PER_MSEC },
    { "1.5h", 90 * USEC_PER_MINUTE },
    { "1h30m", 90 * USEC_PER_MINUTE },
    { "+.1s", 100 * USEC_PER_MSEC },
    { "2\u00b5s", 2 },
};

TEST_EACH(durations_read_as_in_go_and_survive_formatting, durations) {
    usec_t parsed = 1, again = 1;

    ck_assert_int_eq(duration_parse(durations[_i].text, &parsed), 0);
    ck_assert_uint_eq(parsed, durations[_i].usec);
    ck_assert_int_eq(duration_parse(duration_format(parsed).text, &again), 0);
    ck_assert_uint_eq(again, parsed);
}

static const char *const bad_durations[] = {
    "", "5", "s", "1d", "1 s", "-1s", "1..2s", "9999999999h", "1s0"
};

TEST_EACH(bad_durations_are_refused, bad_durations) {
    usec_t parsed;

    ck_assert_int_lt(duration_parse(bad_durations[_i], &parsed), 0);
}

TEST(timestamps_keep_their_fraction_and_lose_their_zone) {
    usec_t time = 0;

    ck_assert_int_eq(timestamp_parse("2026-01-31T14:30:00.25+02:30", &time), 0);
    ck_assert_str_eq(timestamp_format(time).text, "2026-01-31T12:00:00.250000Z");
    ck_assert_str_eq(timestamp_format(time - time % USEC_PER_SEC).text, "2026-01-31T12:00:00Z");
    ck_assert_int_eq(timestamp_parse("2026-01-31T12:00:00", &time), -EINVAL);
}

TEST(a_zone_cannot_carry_a_time_past_what_can_be_written) {
    usec_t time = 0;

    ck_assert_int_eq(timestamp_parse("9999-12-31T23:59:59-23:59", &time), 0);
    ck_assert_str_eq(timestamp_format(time).text, "9999-12-31T23:59:59.999999Z");
}

TEST(backoff_doubles_up_to_its_limit) {
    ck_assert_uint_eq(backoff_delay(10, 100, 1), 10);
    ck_assert_uint_eq(backoff_delay(10, 100, 3), 40);
    ck_assert_uint_eq(backoff_delay(10, 100, 4000000000U), 100);
}

TEST(jitter_spreads_over_the_upper_half) {
    usec_t least = USEC_INFINITY, most = 0;

    for (int i = 0; i < 1000; i++) {
        usec_t delay = backoff_jitter(10);
        least = MIN(least, delay);
        most = MAX(most, delay);
    }
    ck_assert_uint_eq(least, 5);
    ck_assert_uint_eq(most, 10);
}

TEST(a_throttle_allows_a_burst_and_then_one_for_each_interval) {
    Throttle throttle = { .burst = 3, .interval = 10 };
    unsigned acts = 0;

    for (usec_t now = 1000; now < 1100; now++)
        for (; throttle_allowance(&throttle, now) > 0; acts++)
            throttle_spend(&throttle, now);

    ck_assert_uint_eq(acts, 3 + 9);
    ck_assert_uint_eq(throttle_allowance(&throttle, 1110), 2);
    ck_assert_uint_eq(throttle_allowance(&throttle, 5000), 3);
}

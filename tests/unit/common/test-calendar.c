/* When windows open and close. Times in the table are in UTC. */
#include "common/plan/calendar.h"
#include "tests/unit/test.h"

#define WINDOW(start, duration, more) \
    "{'name':'" start duration "','start':'" start "','duration':'" duration "'" more "}"
#define IN(zone) ",'timeZone':'" zone "'"
#define ON(days) ",'days':[" days "]"
#define WEEKS(weeks) ",'weeks':[" weeks "]"
#define WINDOWS(list) "'windows':[" list "]"
#define FREEZE(from, until) "{'name':'" from "','from':'" from ":00Z','until':'" until ":00Z'}"
#define FREEZES(list) ",'freezes':[" list "]"

#define BERLIN IN("Europe/Berlin")
#define NEW_YORK IN("America/New_York")
#define LORD_HOWE IN("Australia/Lord_Howe")

static const struct {
    const char *spec;
    const char *now;
    const char *start;
    const char *end; /* NULL if it never closes. */
} openings[] = {
    /* A window includes its start, and not its end. */
    { WINDOWS(WINDOW("02:00", "1h", "")), "2027-01-15T01:59", "2027-01-15T02:00", "2027-01-15T03:00" },
    { WINDOWS(WINDOW("02:00", "1h", "")), "2027-01-15T02:00", "2027-01-15T02:00", "2027-01-15T03:00" },
    { WINDOWS(WINDOW("02:00", "1h", "")), "2027-01-15T02:59", "2027-01-15T02:59", "2027-01-15T03:00" },
    { WINDOWS(WINDOW("02:00", "1h", "")), "2027-01-15T03:00", "2027-01-16T02:00", "2027-01-16T03:00" },

    /* Over midnight, the weekend, and the end of the year. The day is that of the start. */
    { WINDOWS(WINDOW("22:00", "4h", ON("'Fri'"))), "2027-01-16T01:00", "2027-01-16T01:00",
      "2027-01-16T02:00" },
    { WINDOWS(WINDOW("22:00", "4h", ON("'Fri'"))), "2027-01-16T23:00", "2027-01-22T22:00",
      "2027-01-23T02:00" },
    { WINDOWS(WINDOW("23:30", "1h", "")), "2027-01-01T00:10", "2027-01-01T00:10", "2027-01-01T00:30" },
    { WINDOWS(WINDOW("02:00", "40h", ON("'Sat'") WEEKS("2") BERLIN)), "2027-01-10T12:00", "2027-01-10T12:00",
      "2027-01-10T17:00" },
    { WINDOWS(WINDOW("02:00", "40h", ON("'Sat'") WEEKS("2") BERLIN)), "2027-01-10T17:00", "2027-02-13T01:00",
      "2027-02-14T17:00" },

    /* The clocks go forward: a start in the gap is its end, and the duration is time that passes. */
    { WINDOWS(WINDOW("02:30", "1h", BERLIN)), "2027-03-27T12:00", "2027-03-28T01:00", "2027-03-28T02:00" },
    { WINDOWS(WINDOW("02:30", "1h", BERLIN)), "2027-03-28T02:00", "2027-03-29T00:30", "2027-03-29T01:30" },
    { WINDOWS(WINDOW("03:00", "1h", BERLIN)), "2027-03-27T12:00", "2027-03-28T01:00", "2027-03-28T02:00" },
    { WINDOWS(WINDOW("01:00", "3h", BERLIN)), "2027-03-27T12:00", "2027-03-28T00:00", "2027-03-28T03:00" },
    { WINDOWS(WINDOW("02:00", "30m", NEW_YORK)), "2027-03-13T12:00", "2027-03-14T07:00", "2027-03-14T07:30" },
    { WINDOWS(WINDOW("00:00", "1h", ON("'Sun'") IN("America/Havana"))), "2027-03-13T12:00",
      "2027-03-14T05:00", "2027-03-14T06:00" },

    /* The clocks go back: a start that comes twice opens at the first, and not again. */
    { WINDOWS(WINDOW("02:30", "20m", BERLIN)), "2027-10-30T12:00", "2027-10-31T00:30", "2027-10-31T00:50" },
    { WINDOWS(WINDOW("02:30", "20m", BERLIN)), "2027-10-31T00:50", "2027-11-01T01:30", "2027-11-01T01:50" },
    { WINDOWS(WINDOW("03:00", "20m", BERLIN)), "2027-10-30T12:00", "2027-10-31T02:00", "2027-10-31T02:20" },
    { WINDOWS(WINDOW("01:30", "20m", NEW_YORK)), "2027-11-07T05:50", "2027-11-08T06:30", "2027-11-08T06:50" },

    /* Zones that are off by half and quarter hours, and one whose clocks change by half an hour. */
    { WINDOWS(WINDOW("02:00", "1h", ON("'Sat'") IN("Asia/Kolkata"))), "2027-01-15T00:00", "2027-01-15T20:30",
      "2027-01-15T21:30" },
    { WINDOWS(WINDOW("00:00", "1h", IN("Asia/Kathmandu"))), "2027-01-15T00:00", "2027-01-15T18:15",
      "2027-01-15T19:15" },
    { WINDOWS(WINDOW("23:00", "1h", ON("'Fri'") IN("America/St_Johns"))), "2027-01-16T00:00",
      "2027-01-16T02:30", "2027-01-16T03:30" },
    { WINDOWS(WINDOW("02:15", "1h", LORD_HOWE)), "2027-10-02T00:00", "2027-10-02T15:30", "2027-10-02T16:30" },
    { WINDOWS(WINDOW("01:45", "10m", LORD_HOWE)), "2027-04-03T14:55", "2027-04-04T15:15",
      "2027-04-04T15:25" },
    { WINDOWS(WINDOW("00:00", "1h", ON("'Mon'") IN("Pacific/Kiritimati"))), "2027-01-15T00:00",
      "2027-01-17T10:00", "2027-01-17T11:00" },

    /* Past 2037, where the database has only a rule. */
    { WINDOWS(WINDOW("12:00", "1h", BERLIN)), "2060-07-01T00:00", "2060-07-01T10:00", "2060-07-01T11:00" },

    /* The ends of months. */
    { WINDOWS(WINDOW("00:00", "1h", ON("'Sat'") WEEKS("5"))), "2027-01-31T00:00", "2027-05-29T00:00",
      "2027-05-29T01:00" },
    { WINDOWS(WINDOW("00:00", "1h", ON("'Sun'") WEEKS("-1"))), "2027-01-01T00:00", "2027-01-31T00:00",
      "2027-01-31T01:00" },
    { WINDOWS(WINDOW("00:00", "1h", ON("'Sun'") WEEKS("-1"))), "2027-02-01T00:00", "2027-02-28T00:00",
      "2027-02-28T01:00" },
    { WINDOWS(WINDOW("00:00", "1h", ON("'Tue'") WEEKS("-1"))), "2028-02-01T00:00", "2028-02-29T00:00",
      "2028-02-29T01:00" },
    { WINDOWS(WINDOW("00:00", "1h", ON("'Thu'") WEEKS("1,3"))), "2027-01-08T00:00", "2027-01-21T00:00",
      "2027-01-21T01:00" },
    { WINDOWS(WINDOW("20:00", "48h", ON("'Sun'") WEEKS("-1"))), "2027-02-02T10:00", "2027-02-02T10:00",
      "2027-02-02T20:00" },
    { WINDOWS(WINDOW("00:30", "1h", ON("'Mon'") WEEKS("1") BERLIN)), "2027-01-20T00:00", "2027-01-31T23:30",
      "2027-02-01T00:30" },

    /* Windows that overlap or touch are one. */
    { WINDOWS(WINDOW("01:00", "2h", "") "," WINDOW("02:00", "2h", "")), "2027-01-15T00:00",
      "2027-01-15T01:00", "2027-01-15T04:00" },
    { WINDOWS(WINDOW("03:00", "1h", "") "," WINDOW("01:00", "2h", "")), "2027-01-15T00:00",
      "2027-01-15T01:00", "2027-01-15T04:00" },
    { WINDOWS(WINDOW("01:00", "5h", "") "," WINDOW("02:00", "1h", "")), "2027-01-15T02:30",
      "2027-01-15T02:30", "2027-01-15T06:00" },
    { WINDOWS(WINDOW("00:00", "30h", ON("'Sat','Sun'"))), "2027-01-15T00:00", "2027-01-16T00:00",
      "2027-01-18T06:00" },
    { WINDOWS(WINDOW("00:00", "24h", "")), "2027-01-15T10:00", "2027-01-15T10:00", NULL },

    /* Freezes cut windows, and each other. */
    { WINDOWS(WINDOW("01:00", "4h", "")) FREEZES(FREEZE("2027-01-15T02:00", "2027-01-15T03:00")),
      "2027-01-15T00:00", "2027-01-15T01:00", "2027-01-15T02:00" },
    { WINDOWS(WINDOW("01:00", "4h", "")) FREEZES(FREEZE("2027-01-15T02:00", "2027-01-15T03:00")),
      "2027-01-15T02:00", "2027-01-15T03:00", "2027-01-15T05:00" },
    { WINDOWS(WINDOW("01:00", "1h", "")) FREEZES(FREEZE("2027-01-15T00:30", "2027-01-17T12:00")),
      "2027-01-15T00:00", "2027-01-18T01:00", "2027-01-18T02:00" },
    { WINDOWS("") FREEZES(
          FREEZE("2027-02-01T00:00", "2027-03-01T00:00") "," FREEZE("2027-01-01T00:00", "2027-02-01T00:00")),
      "2027-01-15T00:00", "2027-03-01T00:00", NULL },
    { WINDOWS("") FREEZES(FREEZE("2029-02-01T00:00", "2029-03-01T00:00")), "2027-01-15T00:00",
      "2027-01-15T00:00", "2029-02-01T00:00" },
};

static usec_t minute_parse(const char *text) {
    usec_t time = USEC_INFINITY;

    if (text) {
        _cleanup_free_ char *full = xasprintf("%s:00Z", text);

        ck_assert_int_eq(timestamp_parse(full, &time), 0);
    }
    return time;
}

static MaintenancePolicy policy_of(const char *spec) {
    MaintenancePolicy policy;
    Error err;

    assert_ok(maintenance_policy_decode(test_json("{'metadata':{'name':'default'},'spec':{%s}}", spec),
                                        &policy, &err));
    return policy;
}

TEST_EACH(a_calendar_opens_and_closes_when_its_windows_and_freezes_say, openings) {
    _cleanup_(maintenance_policy_done) MaintenancePolicy policy = policy_of(openings[_i].spec);
    ck_assert_pstr_eq(policy.fault, NULL);

    Calendar calendar = calendar_of_node(&policy.spec, &(StringMap){});
    Span span = calendar_next_opening(&policy.spec, calendar, minute_parse(openings[_i].now));
    ck_assert_msg(span.start == minute_parse(openings[_i].start), "it opens at %s",
                  timestamp_format(span.start).text);
    ck_assert_msg(span.end == minute_parse(openings[_i].end), "it closes at %s",
                  timestamp_format(span.end).text);
}

TEST(reading_a_time_zone_leaves_that_of_the_process_as_it_was) {
    struct tm local;

    ck_assert_int_eq(setenv("TZ", "Asia/Tokyo", true), 0);
    _cleanup_(maintenance_policy_done) MaintenancePolicy policy =
        policy_of(WINDOWS(WINDOW("02:00", "1h", BERLIN)));
    ck_assert_pstr_eq(policy.fault, NULL);
    ck_assert_int_eq(localtime_r(&(time_t){ 1800000000 }, &local)->tm_gmtoff, 9L * 3600);
}

static const struct {
    const char *spec;
    const char *fault;
} bad_policies[] = {
    { WINDOWS(WINDOW("02:00", "1h", IN("Europe/Berlim"))), "timeZone: \"Europe/Berlim\" is not a time zone" },
    { WINDOWS(WINDOW("02:00", "1h", IN("Europe"))), "is not a time zone" },
    { WINDOWS(WINDOW("02:00", "1h", IN(""))), "is not a time zone" },
    { WINDOWS(WINDOW("02:00", "1h", IN("../zoneinfo/UTC"))), "is not a time zone" },
    { WINDOWS(WINDOW("02:00", "1h", IN("localtime"))), "is not a time zone" },
    { WINDOWS(WINDOW("02:00", "1h", IN("leapseconds"))), "is not a time zone" },
    { WINDOWS(WINDOW("24:00", "1h", "")), "start: expected a time of day" },
    { WINDOWS(WINDOW("2pm", "1h", "")), "start: expected a time of day" },
    { WINDOWS(WINDOW("02:00", "0s", "")), "spec.windows[02:000s].duration: must be from 1s" },
    { WINDOWS(WINDOW("02:00", "745h", "")), "duration: must be from 1s to 744h" },
    { WINDOWS(WINDOW("02:00", "1h", WEEKS("6"))), "weeks: 6 is not 1 to 5" },
    { WINDOWS(WINDOW("02:00", "1h", WEEKS("0"))), "weeks: 0 is not 1 to 5" },
    { WINDOWS(WINDOW("02:00", "1h", ON("'Saturday'"))), "days" },
    { WINDOWS(WINDOW("02:00", "1h", "") "," WINDOW("02:00", "1h", "")), "name: is empty or used twice" },
    { WINDOWS(WINDOW("02:00", "1h", ",'nodeSelector':{'matchLabels':{'a b':'c'}}")),
      "nodeSelector: \"a b\" is not a valid key" },
    { WINDOWS(WINDOW("02:00", "1h", ",'months':[1]")), "months: there is no such field" },
    { WINDOWS("") FREEZES(FREEZE("2027-02-01T00:00", "2027-01-01T00:00")), "until: must be later than from" },
    { "'limits':[{'name':'l'}]", "spec.limits[l].maxUnavailable: set this, or maxDomains" },
    { "'limits':[{'name':'l','maxUnavailable':0}]", "maxUnavailable: expected a count of 1 or more" },
    { "'limits':[{'name':'l','maxUnavailable':'101%'}]", "maxUnavailable: expected a count" },
    { "'limits':[{'name':'l','maxUnavailable':'ten'}]", "maxUnavailable: expected a count" },
    { "'limits':[{'name':'l','maxDomains':1}]", "spec.limits[l].topologyKey: maxDomains needs" },
    { "'limits':[{'name':'l','maxDomains':1,'topologyKey':'a//b'}]",
      "topologyKey: \"a//b\" is not a valid key" },
    { "'limits':[{'name':'l','maxUnavailable':1,'nodeSelector':{'matchExpressions':[{'key':'a','operator':'In'}]}}]",
      "spec.limits[l].nodeSelector: In for \"a\" needs values" },
    { "'limits':[{'name':'l','maxUnavailable':1,'nodeSelector':{'matchExpressions':[{'key':'a','operator':'Is'}]}}]",
      "operator" },
    { "'protectedPods':[{}]", "spec.protectedPods[0]: is empty" },
};

TEST_EACH(a_bad_policy_names_its_field_and_has_no_rules, bad_policies) {
    _cleanup_(maintenance_policy_done) MaintenancePolicy policy = policy_of(bad_policies[_i].spec);

    assert_contains(policy.fault, bad_policies[_i].fault);
    ck_assert_uint_eq(policy.spec.windows.n + policy.spec.limits.n, 0);
}

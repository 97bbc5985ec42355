#include <stdio.h>
#include <time.h>

#include "common/util/time-zone.h"

#define DATABASE "/usr/share/zoneinfo"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/_+-"

#define TABLE_START INT64_C(1577836800) /* 2020 */
#define TABLE_END INT64_C(4102444800)   /* 2100 */

/* No zone changes its offset twice within this time. */
#define PROBE_STEP (INT64_C(4) * 24 * 3600)

/* The C library takes a zone that it cannot read for UTC, and says nothing. */
static bool zone_file_is_readable(const char *path) {
    FILE *file = fopen(path, "re");
    char magic[4] = "";

    if (!file)
        return false;
    (void) !fread(magic, sizeof(magic), 1, file);
    (void) fclose(file);
    return memcmp(magic, "TZif", sizeof(magic)) == 0;
}

static int64_t process_offset_at(int64_t time) {
    struct tm local;

    (void) must(localtime_r(&(time_t){ time }, &local));
    return local.tm_gmtoff;
}

static void zone_fill_from_process(TimeZone *zone) {
    int64_t offset = process_offset_at(TABLE_START);

    *LIST_ADD(&zone->changes) = (ZoneChange){ TABLE_START, offset };
    for (int64_t time = TABLE_START; time < TABLE_END; time += PROBE_STEP) {
        int64_t before = time, after = time + PROBE_STEP;

        if (process_offset_at(after) == offset)
            continue;
        while (after - before > 1) {
            int64_t middle = before + (after - before) / 2;

            *(process_offset_at(middle) == offset ? &before : &after) = middle;
        }
        offset = process_offset_at(after);
        *LIST_ADD(&zone->changes) = (ZoneChange){ after, offset };
    }
}

static void process_set_zone(const char *value) {
    if (setenv("TZ", value, true) < 0)
        abort();
    tzset();
}

static int time_zone_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    const char *name = strempty(json_string_value(json));
    TimeZone *zone = value;

    zone->name = xstrdup(name);
    if (streq(name, "UTC"))
        return 0;

    /* `localtime` is whatever zone the machine that reads it is in. */
    _cleanup_free_ char *setting = xasprintf(":" DATABASE "/%s", name);
    if (name[strspn(name, NAME_CHARACTERS)] || streq(name, "localtime") ||
        !zone_file_is_readable(setting + 1))
        return error_set(err, -EBADMSG,
                         "\"%.100s\" is not a time zone in " DATABASE "; use a name such as Europe/Berlin",
                         name);

    /* TZ stays set afterwards, as removing a variable is not safe beside libcurl's resolver threads. */
    _cleanup_free_ char *former = xstrdup(getenv("TZ") ?: ":/etc/localtime");
    process_set_zone(setting);
    zone_fill_from_process(zone);
    process_set_zone(former);
    return 0;
}

static json_t *time_zone_encode(const Codec *codec, const void *value) {
    return json_string(((const TimeZone *) value)->name ?: "UTC");
}

static void time_zone_own(const Codec *codec, void *value) {
    TimeZone *zone = value, shared = *zone;

    *zone = (TimeZone){ xstrdup(shared.name) };
    LIST_FOREACH(change, shared.changes)
        *LIST_ADD(&zone->changes) = *change;
}

static void time_zone_release(const Codec *codec, void *value) {
    TimeZone *zone = value;

    free(zone->name);
    free(zone->changes.items);
}

static const CodecOperations time_zone_operations = { time_zone_decode, time_zone_encode, time_zone_own,
                                                      time_zone_release };
const Codec time_zone_codec = { &time_zone_operations, sizeof(TimeZone) };

int64_t time_zone_to_local(const TimeZone *zone, int64_t time) {
    int64_t offset = 0;

    LIST_FOREACH(change, zone->changes) {
        if (change->at > time && change != zone->changes.items)
            break;
        offset = change->offset;
    }
    return time + offset;
}

int64_t time_zone_from_local(const TimeZone *zone, int64_t local) {
    int64_t time = local;

    LIST_FOREACH(change, zone->changes) {
        if (change == zone->changes.items)
            time = local - change->offset;
        else if (time >= change->at)
            time = MAX(local - change->offset, change->at);
        else
            break;
    }
    return time;
}

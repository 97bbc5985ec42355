/* A time zone of the system's database, as a table. Only loading it does I/O.
 *
 * Local times are in seconds, counted as if the zone's clocks showed UTC. */
#pragma once

#include "common/util/codec.h"

typedef struct ZoneChange {
    int64_t at;     /* Seconds since the epoch. */
    int64_t offset; /* What is added to UTC from then on. */
} ZoneChange;

/* A zeroed one is UTC. */
typedef struct TimeZone {
    char *name;
    LIST(ZoneChange) changes; /* From 2020 to 2100, in order. The first also holds for earlier times. */
} TimeZone;

/* It is written as its name, such as "Europe/Berlin". Decoding fails for one that the database lacks. */
DECLARE_CODEC(time_zone, TimeZone)

int64_t time_zone_to_local(const TimeZone *zone, int64_t time);

/* The first instant at which the zone's clocks show `local` or later. So a time that they skip gives the end
 * of the gap, and one that they repeat gives its first occurrence. */
int64_t time_zone_from_local(const TimeZone *zone, int64_t local);

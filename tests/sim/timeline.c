#include "tests/sim/timeline.h"
#include "common/util/list.h"

typedef struct Kept {
    struct Kept *next;
    Handler *done;
    max_align_t data[];
} Kept;

static usec_t present;
static LIST(Alarm *) alarms; /* In the order in which they were set, which settles a tie. */
static Kept *kept;

usec_t now(void) {
    return present;
}

usec_t time_until(usec_t time) {
    return time == USEC_INFINITY ? time : time - MIN(time, present);
}

void alarm_cancel(Alarm *alarm) {
    if (!TAKE_PTR(alarm->handler))
        return;

    LIST_FOREACH(item, alarms)
        if (*item == alarm) {
            LIST_REMOVE(&alarms, item);
            return;
        }
}

void alarm_set(Alarm *alarm, usec_t delay, Handler *handler, void *userdata) {
    alarm_cancel(alarm);
    if (delay == USEC_INFINITY)
        return;

    *alarm = (Alarm){ present + delay, handler, userdata };
    *LIST_ADD(&alarms) = alarm;
}

void after(usec_t delay, Handler *handler, void *userdata) {
    alarm_set(keep(sizeof(Alarm), NULL), delay, handler, userdata);
}

bool timeline_step(usec_t limit) {
    Alarm *next = NULL;

    LIST_FOREACH(alarm, alarms)
        if (!next || (*alarm)->at < next->at)
            next = *alarm;
    if (!next || next->at > limit) {
        present = limit;
        return false;
    }

    Alarm due = *next;
    alarm_cancel(next);
    present = due.at;
    due.handler(due.userdata);
    return true;
}

void *keep(size_t size, Handler *done) {
    Kept *item = xcalloc(1, sizeof(Kept) + size);

    *item = (Kept){ kept, done };
    kept = item;
    return item->data;
}

void timeline_end(void) {
    free(TAKE_STRUCT(alarms).items);
    while (kept) {
        if (kept->done)
            kept->done(kept->data);
        free(TAKE_AND_SET(kept, kept->next));
    }
    present = 0;
}

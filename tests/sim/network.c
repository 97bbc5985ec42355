#include "tests/sim/world.h"

#define CALL_TIMEOUT SECONDS(30)

static usec_t latency(void) {
    return draw_time(1, world.latency_most);
}

static usec_t client_connected_at(const Client *client) {
    return MAX(client->cut_off_until, world.api_down_until);
}

bool client_is_connected(const Client *client) {
    return now() >= client_connected_at(client);
}

static void call_reply(void *userdata) {
    Call *call = userdata;

    if (call->on_reply)
        TAKE_PTR(call->on_reply)(call);
}

static void call_time_out(void *userdata) {
    Call *call = userdata;

    call->result = -EIO;
    call_reply(call);
}

static void call_write(Call *call) {
    const Object *object = store_get(call->collection, call->name);

    if (object && fault_occurs(FAULT_CONFLICT, call->client->name))
        object = store_commit(store_borrow(object), "bystander");

    call->result = call->write(call, object);
    if (call->result == -ESTALE)
        reached("a write meets a newer version");
    if (call->result < 0)
        return;

    if (fault_occurs(FAULT_REPLY_LOST, call->client->name))
        call->result = -EIO;
    if (call->on_reply && fault_occurs(FAULT_CRASH_AFTER_WRITE, call->client->name))
        call->client->crash(call->client->userdata);
}

static void call_arrive(void *userdata) {
    Call *call = userdata;

    if (!client_is_connected(call->client) || fault_occurs(FAULT_CALL_FAILS, call->client->name))
        call->result = -EIO;
    else if (call->write)
        call_write(call);

    call->object = store_get(call->collection, call->name);
    after(fault_occurs(FAULT_REPLY_LATE, call->client->name) ? draw_time(500, 15000) : latency(), call_reply,
          call);
}

Call *call_start(const Call *call) {
    Call *copy = keep(sizeof(Call), NULL);
    usec_t delay = fault_occurs(FAULT_CALL_LATE, call->client->name) ? draw_time(500, 60000) : latency();

    *copy = *call;
    after(delay, call_arrive, copy);
    if (delay > CALL_TIMEOUT)
        after(CALL_TIMEOUT, call_time_out, copy);
    return copy;
}

void call_abandon(Call **call) {
    if (*call)
        TAKE_PTR(*call)->on_reply = NULL;
}

static bool watch_wants(const Watch *watch, const Object *object) {
    return object->collection == watch->collection && (!watch->name || streq(object->name, watch->name));
}

static void watch_deliver(void *userdata);

static void watch_schedule(Watch *watch) {
    usec_t lag = fault_occurs(FAULT_WATCH_LAGS, watch->client->name) ? draw_time(500, 90000) : latency();

    alarm_set(&watch->alarm, lag, watch_deliver, watch);
}

static void watch_deliver(void *userdata) {
    Watch *watch = userdata;
    const ObjectList *history = store_history(watch->collection);
    size_t end = history->n;

    if (!client_is_connected(watch->client)) {
        alarm_set(&watch->alarm, time_until(client_connected_at(watch->client)) + latency(), watch_deliver,
                  watch);
        return;
    }

    if (watch->synced && now() < watch->stalled_until) {
        alarm_set(&watch->alarm, time_until(watch->stalled_until), watch_deliver, watch);
        return;
    }

    if (TAKE_AND_SET(watch->relisting, false)) {
        watch->synced = true;
    } else if (!TAKE_AND_SET(watch->synced, true)) {
        LIST_FOREACH(object, *store_list(watch->collection))
            if (watch_wants(watch, *object))
                watch->on_object(*object, watch->userdata);
        watch->next = end;
        watch->listed_at = now();
    } else if (end - watch->next > 1 && one_in(4)) {
        end = watch->next + 1 + draw((unsigned) (end - watch->next - 1));
        watch_schedule(watch);
    }

    for (; watch->next < end; watch->next++)
        if (watch_wants(watch, history->items[watch->next]))
            watch->on_object(history->items[watch->next], watch->userdata);
    watch->on_change(watch->userdata);
}

void watch_open(Watch *watch) {
    watch_schedule(watch);
}

void watch_relist(Watch *watch) {
    watch->synced = false;
    watch->relisting = true;
    watch->stalled_until = 0;
    watch_schedule(watch);
}

void watch_close(Watch *watch) {
    alarm_cancel(&watch->alarm);
    watch->synced = watch->relisting = false;
}

void watch_notify(Watch *watch, const Object *object) {
    if (!watch->synced || alarm_is_set(&watch->alarm) || !watch_wants(watch, object))
        return;

    watch->next = store_history(watch->collection)->n - 1;
    watch_schedule(watch);
}

/* What lies between a daemon and the store: calls that are slow, fail or mislead, and watches that lag. */
#pragma once

#include "tests/sim/store.h"
#include "tests/sim/timeline.h"

typedef struct Client {
    const char *name;
    usec_t cut_off_until;
    Handler *crash; /* Ends the daemon, as any write may. */
    void *userdata;
} Client;

/* Whether neither it nor the API server is cut off. */
bool client_is_connected(const Client *client);

typedef struct Call Call;

struct Call {
    Client *client;
    Collection collection;
    const char *name; /* It must last as long as the run. */

    /* NULL for a read. It is given the object as it is by then, if there is one, and returns the result. */
    int (*write)(Call *call, const Object *object);
    const void *body;

    void (*on_reply)(Call *call); /* Set to NULL to stop listening. A write may still land. */
    void *userdata;

    int result;           /* -EIO leaves open whether a write has landed. */
    const Object *object; /* After the call. */
};

Call *call_start(const Call *call);

/* Stops listening to *call, which may be NULL, and sets it to NULL. */
void call_abandon(Call **call);

/* Lists, and then brings every later version in order. */
typedef struct Watch {
    Client *client;
    Collection collection;
    const char *name; /* NULL for all. */
    void (*on_object)(const Object *object, void *userdata);
    Handler *on_change; /* After the list, and after each burst of objects. */
    void *userdata;

    bool synced;
    bool relisting;
    usec_t listed_at;
    usec_t stalled_until; /* It brings no event before then, and shows no error. A new list ends that. */
    size_t next;          /* In the collection's history. */
    Alarm alarm;
} Watch;

void watch_open(Watch *watch);
void watch_relist(Watch *watch); /* Of an open watch on a whole collection. */
void watch_close(Watch *watch);

/* Tells a watch, open or not, that the store has a new version. */
void watch_notify(Watch *watch, const Object *object);

/* Follows a set of objects: lists them in pages, then watches, and lists them again after every break. It
 * keeps only each object's name and UID, so that its owner can keep just the fields that it uses. */
#pragma once

#include "common/kube/client.h"

/* The largest event or listed object. etcd stores no object above 1.5 MiB unless it is told to, and JSON
 * needs at most six bytes for each of them. */
#define KUBE_OBJECT_SIZE_MAX ((size_t) 16 * 1024 * 1024)

typedef struct KubeWatch KubeWatch;

/* Callbacks run from the loop, never from within a kube_watch_*() function. Each may be NULL, and each may
 * free the watch. */
typedef struct KubeWatchOptions {
    const KubeResource *resource; /* Must outlive the watch. The strings are copied. */
    const char *namespace;        /* NULL for all of them. */
    const char *label_selector;
    const char *field_selector;
    bool metadata_only;

    /* An object is new, has changed, or is listed again: after a restore of etcd, a version may be older than
     * the last, or stand for other content. json_incref() keeps it. It may lack `kind` and `apiVersion`. One
     * that was replaced by another of its name is first reported as deleted. */
    void (*updated)(json_t *object, void *userdata);

    /* An object is gone, or no longer selected. `namespace` is NULL if it had none. */
    void (*deleted)(const char *namespace, const char *name, void *userdata);

    /* A list has been delivered in full, deletions included: the first, and each later one. */
    void (*synced)(void *userdata);

    /* The result of kube_watch_error() has changed. */
    void (*error_changed)(void *userdata);
    void *userdata;

    /* Zero takes the default. */
    unsigned page_size;      /* 250 objects */
    unsigned pages_max;      /* KUBE_PAGES_MAX */
    unsigned renewals_max;   /* 10 watches that end normally, and then a list. */
    usec_t timeout_usec;     /* KUBE_TIMEOUT_USEC between data. A whole page gets eight times that. */
    usec_t silence_usec;     /* 90 s. The server is asked to end each watch sooner. */
    usec_t delay_usec;       /* None. It comes between a list and its watch, which a brief owner saves. */
    usec_t retry_first_usec; /* 500 ms */
    usec_t retry_most_usec;  /* 15 s; also how often a resource that is not served is tried again. */
} KubeWatchOptions;

KubeWatch *kube_watch_new(KubeClient *client, const KubeWatchOptions *options);

/* Returns NULL. */
KubeWatch *kube_watch_free(KubeWatch *watch);
DEFINE_CLEANUP(KubeWatch *, kube_watch_free);

/* Starts a consistent list. At the next `synced`, the owner has seen all that was stored before this call. */
void kube_watch_relist(KubeWatch *watch);

/* The same, for an owner that knows the server to be back: it forgets any error, and does not back off. */
void kube_watch_restart(KubeWatch *watch);

/* When the present or the last list began, on the monotonic clock. */
usec_t kube_watch_listed_at(const KubeWatch *watch);

/* Whether that was no earlier than `since`, and nothing has gone wrong after it. */
bool kube_watch_covers(const KubeWatch *watch, usec_t since);

/* After the server has gone away, each attempt waits a random time of up to `spread`, which is 0 by default.
 * An idle owner sets it so that a whole fleet does not reconnect at once. */
void kube_watch_set_spread(KubeWatch *watch, usec_t spread);

/* False until the first list is complete, and while a later one is wanted or under way. An outage alone does
 * not clear it: ask kube_watch_error(). */
bool kube_watch_is_synced(const KubeWatch *watch);

/* False while the server answers 404, as it does with no CRD. That counts as synced, empty and no error. */
bool kube_watch_is_served(const KubeWatch *watch);

/* Returns 0, or why the watch is not following the server at present, as a KubeReply would. */
int kube_watch_error(const KubeWatch *watch, Error *err);

/* With an error: the least time that the watch leaves before its next attempt. */
usec_t kube_watch_retry_after(const KubeWatch *watch);

/* A copy of some objects, which one watch keeps current for all the jobs that read them. The watch starts
 * with its first reader and briefly outlasts its last, so that the quick stages of a visit share one list. */
#pragma once

#include "common/kube/client.h"

/* A watch can stall with no sign of it. So before it acts, a job asks for a list that is no older. */
#define MIRROR_AGE_MAX_USEC (10 * USEC_PER_SEC)

typedef struct Mirror Mirror;
typedef struct MirrorReader MirrorReader;

/* It selects the objects whose `field` has `value`. `resource` must outlive it. */
Mirror *mirror_new(KubeClient *client, const KubeResource *resource, const char *field, const char *value);

/* Free its readers first. Returns NULL. */
Mirror *mirror_free(Mirror *mirror);

typedef struct MirrorOptions {
    /* The objects are listed again, unless they have been followed since a list from this monotonic time on.
     */
    usec_t since;

    /* These are as in KubeWatchOptions, but may free nothing. The first also gets the objects that the mirror
     * has already, from within mirror_reader_new(). */
    void (*updated)(json_t *object, void *userdata);
    void (*deleted)(const char *namespace, const char *name, void *userdata);

    /* It runs from the event loop, once for a new reader and then after each change. It may free the reader.
     */
    void (*changed)(void *userdata);
    void *userdata;
} MirrorOptions;

MirrorReader *mirror_reader_new(Mirror *mirror, const MirrorOptions *options);

/* Returns NULL. */
MirrorReader *mirror_reader_free(MirrorReader *reader);

/* The earliest `since` that a job may act on now. */
usec_t mirror_recently(void);

/* Makes the next reader wait for a new list. */
void mirror_expire(Mirror *mirror);

/* Returns 1 if the copy is current, and 0 during a list or with no watch. An error is as in a KubeReply. */
int mirror_check(const Mirror *mirror, Error *err);

/* When the last list began. */
usec_t mirror_listed_at(const Mirror *mirror);

/* After an error: how long the server has asked to be left alone. */
usec_t mirror_retry_after(const Mirror *mirror);

/* Of a mirror that selects by name: the object, or NULL if there is none. */
const json_t *mirror_object(const Mirror *mirror);

/* These surround a write to that object, which must be conditional on `version`. No later reader sees the
 * object as it was before the write, even if the reply is a failure or never comes. The first returns the
 * number to give to the second. */
uint64_t mirror_begin_write(Mirror *mirror, const char *version);
void mirror_end_write(Mirror *mirror, uint64_t number, const KubeReply *reply);

#include "agent/cluster/mirror.h"
#include "common/kube/watch.h"

struct MirrorReader {
    Mirror *mirror;
    MirrorOptions options;
    Timer notify;
};

struct Mirror {
    KubeClient *client;
    const KubeResource *resource;
    char *selector;
    LIST(MirrorReader *) readers;
    Timer unused; /* Ends the watch. */

    KubeWatch *watch;
    json_t *objects; /* By "namespace/name". */
    bool expired;

    usec_t writing_until; /* Till then the last write may yet be stored, though its sender has gone. */
    uint64_t writes;      /* How many have begun. */
    char *written_on;     /* The last one's precondition, while nothing else has cast doubt on the copy. */
    char *echo;           /* The version of a stored write, until the watch has delivered it. */
};

static char *object_key(const char *namespace, const char *name) {
    return xasprintf("%s/%s", strempty(namespace), strempty(name));
}

static const char *object_version(const json_t *object) {
    return json_string_at(object, "metadata.resourceVersion");
}

static void reader_notify(MirrorReader *reader) {
    if (!timer_is_armed(&reader->notify))
        timer_after(&reader->notify, 0);
}

static void mirror_notify(void *userdata) {
    const Mirror *mirror = userdata;

    LIST_FOREACH(reader, mirror->readers)
        reader_notify(*reader);
}

static void mirror_store(Mirror *mirror, json_t *object) {
    _cleanup_free_ char *key =
        object_key(json_string_at(object, "metadata.namespace"), json_string_at(object, "metadata.name"));

    json_object_set(mirror->objects, key, object);
    LIST_FOREACH(reader, mirror->readers)
        if ((*reader)->options.updated)
            (*reader)->options.updated(object, (*reader)->options.userdata);
    mirror_notify(mirror);
}

static void mirror_on_updated(json_t *object, void *userdata) {
    Mirror *mirror = userdata;
    bool listed = !kube_watch_is_synced(mirror->watch);

    /* All that comes before the echo is older than what the mirror has. */
    if (!mirror->echo || listed)
        mirror_store(mirror, object);
    if (listed || streq(mirror->echo, object_version(object)))
        string_set(&mirror->echo, NULL);
}

static void mirror_on_deleted(const char *namespace, const char *name, void *userdata) {
    _cleanup_free_ char *key = object_key(namespace, name);
    Mirror *mirror = userdata;

    string_set(&mirror->echo, NULL);
    (void) json_object_del(mirror->objects, key);
    LIST_FOREACH(reader, mirror->readers)
        if ((*reader)->options.deleted)
            (*reader)->options.deleted(namespace, name, (*reader)->options.userdata);
    mirror_notify(mirror);
}

static void mirror_close(void *userdata) {
    Mirror *mirror = userdata;

    mirror->watch = kube_watch_free(mirror->watch);
    json_object_clear(mirror->objects);
    string_set(&mirror->echo, NULL);
}

static void mirror_refresh(Mirror *mirror, usec_t since) {
    const KubeWatchOptions options = {
        .resource = mirror->resource,
        .field_selector = mirror->selector,
        .updated = mirror_on_updated,
        .deleted = mirror_on_deleted,
        .synced = mirror_notify,
        .error_changed = mirror_notify,
        .userdata = mirror,
    };
    bool expired = TAKE_AND_SET(mirror->expired, false) || clock_now(CLOCK_MONOTONIC) < mirror->writing_until;

    string_set(&mirror->written_on, NULL);
    if (!mirror->watch)
        mirror->watch = kube_watch_new(mirror->client, &options);
    else if (expired || !kube_watch_covers(mirror->watch, since))
        kube_watch_restart(mirror->watch);
}

MirrorReader *mirror_reader_new(Mirror *mirror, const MirrorOptions *options) {
    MirrorReader *reader = NEW(MirrorReader);
    const char *key;
    json_t *object;

    *reader = (MirrorReader){ mirror, *options };
    timer_init(&reader->notify, kube_client_event(mirror->client), options->changed, options->userdata);
    *LIST_ADD(&mirror->readers) = reader;
    timer_at(&mirror->unused, USEC_INFINITY);
    mirror_refresh(mirror, options->since);

    if (options->updated)
        json_object_foreach(mirror->objects, key, object)
            options->updated(object, options->userdata);
    reader_notify(reader);
    return reader;
}

MirrorReader *mirror_reader_free(MirrorReader *reader) {
    if (!reader)
        return NULL;

    Mirror *mirror = reader->mirror;
    LIST_FOREACH(entry, mirror->readers)
        if (*entry == reader) {
            LIST_REMOVE(&mirror->readers, entry);
            break;
        }
    timer_done(&reader->notify);
    free(reader);

    if (mirror->readers.n == 0)
        timer_at(&mirror->unused,
                 mirror_check(mirror, NULL) < 0 ? 0 : mirror_listed_at(mirror) + MIRROR_AGE_MAX_USEC);
    return NULL;
}

usec_t mirror_recently(void) {
    usec_t now = clock_now(CLOCK_MONOTONIC);

    return now - MIN(now, MIRROR_AGE_MAX_USEC);
}

void mirror_expire(Mirror *mirror) {
    mirror->expired = true;
    string_set(&mirror->written_on, NULL);
}

int mirror_check(const Mirror *mirror, Error *err) {
    if (!mirror->watch)
        return 0;

    int r = kube_watch_error(mirror->watch, err);
    if (r < 0)
        return r;
    if (!kube_watch_is_served(mirror->watch))
        return error_set(err, -ENOENT, "the server does not serve %s", mirror->resource->plural);
    return kube_watch_is_synced(mirror->watch);
}

usec_t mirror_listed_at(const Mirror *mirror) {
    return mirror->watch ? kube_watch_listed_at(mirror->watch) : 0;
}

usec_t mirror_retry_after(const Mirror *mirror) {
    return mirror->watch ? kube_watch_retry_after(mirror->watch) : 0;
}

const json_t *mirror_object(const Mirror *mirror) {
    return json_object_iter_value(json_object_iter(mirror->objects));
}

uint64_t mirror_begin_write(Mirror *mirror, const char *version) {
    string_set(&mirror->written_on, TAKE_AND_SET(mirror->expired, true) ? NULL : version);
    mirror->writing_until = clock_now(CLOCK_MONOTONIC) + KUBE_TIMEOUT_USEC;
    return ++mirror->writes;
}

void mirror_end_write(Mirror *mirror, uint64_t number, const KubeReply *reply) {
    const char *version = object_version(reply->body);

    if (number == mirror->writes && !kube_result_is_uncertain(reply->result))
        mirror->writing_until = 0;

    /* Beside another write or a list, there is no telling which came first. */
    if (reply->result < 0 || number != mirror->writes || !mirror->written_on ||
        mirror_check(mirror, NULL) <= 0) {
        mirror_expire(mirror);
        return;
    }

    /* The write made the next version, so a watch that has moved on has delivered it. */
    mirror->expired = false;
    if (!streq(object_version(mirror_object(mirror)), mirror->written_on) ||
        streq(version, mirror->written_on))
        return;

    string_set(&mirror->echo, version);
    mirror_store(mirror, reply->body);
}

Mirror *mirror_new(KubeClient *client, const KubeResource *resource, const char *field, const char *value) {
    Mirror *mirror = NEW(Mirror);

    *mirror = (Mirror){ client, resource, xasprintf("%s=%s", field, value), .objects = must(json_object()) };
    timer_init(&mirror->unused, kube_client_event(client), mirror_close, mirror);
    return mirror;
}

Mirror *mirror_free(Mirror *mirror) {
    if (!mirror)
        return NULL;

    assert(mirror->readers.n == 0);
    mirror_close(mirror);
    timer_done(&mirror->unused);
    json_decref(mirror->objects);
    free(mirror->readers.items);
    free(mirror->written_on);
    free(mirror->selector);
    free(mirror);
    return NULL;
}

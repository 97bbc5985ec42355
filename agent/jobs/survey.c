/* JOB_SURVEY watches the objects besides the Node that its use, its health and its volumes are judged from.
 * Each kind is watched only while the decisions ask for it. */
#include "agent/cluster/reply.h"
#include "agent/jobs/table.h"
#include "common/kube/watch.h"

/* Most visits need only the list, and have ended the job by then. */
#define WATCH_DELAY_USEC (2 * USEC_PER_SEC)

typedef enum FeedType {
    FEED_SLICES,
    FEED_PODS,
    FEED_ATTACHMENTS,
    FEED_VOLUMES,
    FEED_UNPLACED,
    _FEED_MAX,
} FeedType;

/* Of each kind, the first version that the API server has is used. */
static const KubeResource feed_resources[_FEED_MAX][4] = {
    [FEED_SLICES] = { { "resource.k8s.io/v1", "resourceslices" },
                      { "resource.k8s.io/v1beta2", "resourceslices" },
                      { "resource.k8s.io/v1beta1", "resourceslices" } },
    [FEED_PODS] = { { "v1", "pods" } },
    [FEED_ATTACHMENTS] = { { "storage.k8s.io/v1", "volumeattachments" } },
    [FEED_VOLUMES] = { { "v1", "persistentvolumes" } },
    [FEED_UNPLACED] = { { "v1", "pods" } },
};

typedef struct SurveyJob SurveyJob;

typedef struct Feed {
    SurveyJob *job;
    FeedType type;
    const KubeResource *resource;
    KubeWatch *watch;
    json_t *objects; /* Those that concern this node, by "namespace/name". */
} Feed;

struct SurveyJob {
    const Context *context;
    StringList claims;
    StringList controllers;
    Feed feeds[_FEED_MAX];

    /* Derived from the feeds. */
    DeviceSliceList slices;
    PodArray pods;
    StringList attachments;
    StringList claimed_volumes;
    PodArray unplaced;
    Wait wait;
};

static void survey_forget(SurveyJob *job) {
    LIST_FOREACH(slice, job->slices)
        device_slice_done(slice);
    free(TAKE_STRUCT(job->slices).items);
    pod_array_done(&job->pods);
    pod_array_done(&job->unplaced);
    string_list_done(&job->attachments);
    string_list_done(&job->claimed_volumes);
    wait_done(&job->wait);
}

static void volume_add_names(StringList *names, const json_t *volume) {
    const char *driver = json_string_at(volume, "spec.csi.driver");

    string_list_add(names, strempty(json_string_at(volume, "metadata.name")));
    if (driver)
        string_list_addf(names, "kubernetes.io/csi/%s^%s", driver,
                         strempty(json_string_at(volume, "spec.csi.volumeHandle")));
}

static void survey_derive(SurveyJob *job) {
    const json_t *object;
    const char *key;
    Error error;

    survey_forget(job);
    json_object_foreach(job->feeds[FEED_SLICES].objects, key, object)
        device_slice_from_json(object, LIST_ADD(&job->slices));
    json_object_foreach(job->feeds[FEED_PODS].objects, key, object)
        pod_from_json(object, LIST_ADD(&job->pods));
    json_object_foreach(job->feeds[FEED_ATTACHMENTS].objects, key, object)
        string_list_add(&job->attachments, json_string_at(object, "spec.source.persistentVolumeName"));
    json_object_foreach(job->feeds[FEED_VOLUMES].objects, key, object)
        volume_add_names(&job->claimed_volumes, object);
    json_object_foreach(job->feeds[FEED_UNPLACED].objects, key, object)
        pod_from_json(object, LIST_ADD(&job->unplaced));

    ARRAY_FOREACH(feed, job->feeds) {
        int r = feed->watch ? kube_watch_error(feed->watch, &error) : 0;

        if (r < 0)
            wait_set(&job->wait, cluster_failure_reason(r), "the agent cannot read %s: %s",
                     feed->resource->plural, error.message);
    }
}

static void feed_on_changed(void *userdata) {
    Feed *feed = userdata;

    survey_derive(feed->job);
    context_notify(feed->job->context);
}

static bool pod_is_unplaced(const json_t *object, const StringList *controllers) {
    _cleanup_(pod_done) Pod pod = {};

    pod_from_json(object, &pod);
    return pod.unschedulable && !pod.terminating && string_list_contains(controllers, pod.controller);
}

/* The API server cannot select by any of this. */
static bool feed_wants(const Feed *feed, const json_t *object) {
    if (feed->type == FEED_UNPLACED)
        return pod_is_unplaced(object, &feed->job->controllers);
    if (feed->type == FEED_ATTACHMENTS)
        return streq(json_string_at(object, "spec.nodeName"), feed->job->context->settings->node_name) &&
               json_is_true(json_at(object, "status.attached")) &&
               json_string_at(object, "spec.source.persistentVolumeName");
    if (feed->type != FEED_VOLUMES)
        return true;

    _cleanup_free_ char *claim =
        xasprintf("%s/%s", strempty(json_string_at(object, "spec.claimRef.namespace")),
                  strempty(json_string_at(object, "spec.claimRef.name")));
    return string_list_contains(&feed->job->claims, claim);
}

/* NULL removes the object. */
static void feed_put(Feed *feed, const char *namespace, const char *name, json_t *object) {
    _cleanup_free_ char *key = xasprintf("%s/%s", strempty(namespace), strempty(name));

    int r = object ? json_object_set(feed->objects, key, object) : json_object_del(feed->objects, key);
    if (r == 0 && kube_watch_is_synced(feed->watch))
        feed_on_changed(feed);
}

static void feed_on_updated(json_t *object, void *userdata) {
    feed_put(userdata, json_string_at(object, "metadata.namespace"), json_string_at(object, "metadata.name"),
             feed_wants(userdata, object) ? object : NULL);
}

static void feed_on_deleted(const char *namespace, const char *name, void *userdata) {
    feed_put(userdata, namespace, name, NULL);
}

static void feed_close(Feed *feed) {
    feed->watch = kube_watch_free(feed->watch);
    json_decref(TAKE_PTR(feed->objects));
}

static void feed_on_synced(void *userdata);

static void feed_open(Feed *feed, const KubeResource *resource) {
    const Context *context = feed->job->context;
    bool by_node = feed->type != FEED_ATTACHMENTS && feed->type != FEED_VOLUMES;
    _cleanup_free_ char *selector =
        xasprintf("spec.nodeName=%s", feed->type == FEED_UNPLACED ? "" : context->settings->node_name);
    const KubeWatchOptions options = {
        .resource = resource,
        .field_selector = by_node ? selector : NULL,
        .updated = feed_on_updated,
        .deleted = feed_on_deleted,
        .synced = feed_on_synced,
        .error_changed = feed_on_changed,
        .userdata = feed,
        .delay_usec = WATCH_DELAY_USEC,
    };

    feed_close(feed);
    feed->resource = resource;
    feed->objects = must(json_object());
    feed->watch = kube_watch_new(context->link->client, &options);
}

static void feed_on_synced(void *userdata) {
    Feed *feed = userdata;

    if (!kube_watch_is_served(feed->watch) && feed->resource[1].plural)
        feed_open(feed, feed->resource + 1);
    else
        feed_on_changed(feed);
}

/* Returns whether the filter is another one, in which case the feed has been closed. */
static bool feed_set_filter(Feed *feed, StringList *filter, const StringList *wanted) {
    if (codec_identical(&codec_string_list, filter, wanted))
        return false;

    codec_copy(&codec_string_list, filter, wanted);
    feed_close(feed);
    return true;
}

static void survey_update(void *userdata, const JobRequest *request) {
    const SurveyNeeds *needs = &request->needs->survey;
    const bool wanted[_FEED_MAX] = { needs->slices, needs->pods, needs->attachments, needs->claims.n > 0,
                                     needs->controllers.n > 0 };
    SurveyJob *job = userdata;

    bool closed = feed_set_filter(&job->feeds[FEED_VOLUMES], &job->claims, &needs->claims);
    closed |= feed_set_filter(&job->feeds[FEED_UNPLACED], &job->controllers, &needs->controllers);

    ARRAY_FOREACH(feed, job->feeds)
        if (wanted[feed->type] && !feed->watch) {
            feed_open(feed, feed_resources[feed->type]);
        } else if (!wanted[feed->type] && feed->watch) {
            feed_close(feed);
            closed = true;
        }
    if (closed)
        survey_derive(job);
}

static void *survey_start(void *context, const JobRequest *request) {
    SurveyJob *job = NEW(SurveyJob);

    job->context = context;
    for (FeedType type = 0; type < _FEED_MAX; type++)
        job->feeds[type] = (Feed){ job, type };
    survey_update(job, request);
    return job;
}

static void survey_cancel(void *userdata) {
    SurveyJob *job = userdata;

    ARRAY_FOREACH(feed, job->feeds)
        feed_close(feed);
    survey_forget(job);
    string_list_done(&job->claims);
    string_list_done(&job->controllers);
    free(job);
}

static bool feed_is_current(const SurveyJob *job, FeedType type) {
    const KubeWatch *watch = job->feeds[type].watch;

    return watch && kube_watch_is_synced(watch) && kube_watch_error(watch, NULL) >= 0;
}

static JobState survey_result(const void *userdata) {
    const SurveyJob *job = userdata;
    const Survey survey = {
        .slices = feed_is_current(job, FEED_SLICES) ? &job->slices : NULL,
        .pods = feed_is_current(job, FEED_PODS) ? &job->pods : NULL,
        .attachments = feed_is_current(job, FEED_ATTACHMENTS) ? &job->attachments : NULL,
        .claimed_volumes = feed_is_current(job, FEED_VOLUMES) ? &job->claimed_volumes : NULL,
        .unplaced = feed_is_current(job, FEED_UNPLACED) ? &job->unplaced : NULL,
        .wait = job->wait,
    };

    return (JobState){ .survey = survey };
}

const JobOps survey_job_ops = { survey_start, survey_cancel, survey_result, survey_update };

#include "agent/cluster/drain.h"
#include "agent/cluster/reply.h"
#include "common/api/pod.h"
#include "common/kube/watch.h"

/* A message names this many pods, and counts the rest. */
#define PODS_NAMED_MAX 3

typedef struct Tenant {
    Drain *drain;
    Pod pod;

    bool asked;
    KubeRequest *request;
    int result;
    char *refusal; /* Set if `result` is negative. */
    bool over_budget;
    usec_t retry_after_usec;
} Tenant;

struct Drain {
    KubeClient *client;
    DrainOptions options;
    KubeWatch *watch;
    LIST(Tenant *) tenants; /* By namespace and name, so that the same pods give the same report. */
    Timer news;
};

static void tenant_free(Tenant *tenant) {
    kube_request_free(tenant->request);
    pod_done(&tenant->pod);
    free(tenant->refusal);
    free(tenant);
}

static int tenant_compare(const void *a, const void *b) {
    const Pod *first = &(*(Tenant *const *) a)->pod, *second = &(*(Tenant *const *) b)->pod;
    int order = strcmp(first->namespace, second->namespace);

    return order != 0 ? order : strcmp(first->name, second->name);
}

static PodFate tenant_fate(const Tenant *tenant) {
    const DrainOptions *options = &tenant->drain->options;

    return pod_fate(&tenant->pod, &options->revision->drain, options->namespace);
}

static Tenant **drain_find(const Drain *drain, const char *namespace, const char *name) {
    LIST_FOREACH(entry, drain->tenants)
        if (streq((*entry)->pod.name, name) && streq((*entry)->pod.namespace, strempty(namespace)))
            return entry;
    return NULL;
}

static void drain_on_news(void *userdata) {
    Drain *drain = userdata;

    timer_after(&drain->news, 0);
}

static void drain_on_updated(json_t *object, void *userdata) {
    Drain *drain = userdata;
    Pod pod;

    pod_from_json(object, &pod);

    Tenant **entry = drain_find(drain, pod.namespace, pod.name);
    if (entry) {
        pod_done(&(*entry)->pod);
        (*entry)->pod = pod;
    } else {
        Tenant *tenant = NEW(Tenant);

        *tenant = (Tenant){ .drain = drain, .pod = pod };
        *LIST_ADD(&drain->tenants) = tenant;
        LIST_SORT(&drain->tenants, tenant_compare);
    }
    drain_on_news(drain);
}

static void drain_on_deleted(const char *namespace, const char *name, void *userdata) {
    Drain *drain = userdata;

    Tenant **entry = drain_find(drain, namespace, name);
    if (entry) {
        tenant_free(*entry);
        LIST_REMOVE(&drain->tenants, entry);
    }
    drain_on_news(drain);
}

static void tenant_on_reply(const KubeReply *reply, void *userdata) {
    Tenant *tenant = userdata;

    tenant->request = kube_request_free(tenant->request);
    if (reply->result < 0 && reply->result != -ENOENT) {
        const json_t *cause = kube_status_cause(reply->body, "DisruptionBudget");

        tenant->result = reply->result;
        tenant->over_budget = cause && reply->result == -EBUSY;
        tenant->refusal = xstrdup(json_string_at(cause, "message") ?: reply->error.message);
        tenant->retry_after_usec = reply->retry_after_usec;
    }
    drain_on_news(tenant->drain);
}

static void tenant_remove(Tenant *tenant) {
    const DrainConfig *config = &tenant->drain->options.revision->drain;
    _cleanup_json_ json_t *deletion = must(json_object()), *eviction = must(json_object());
    const Pod *pod = &tenant->pod;

    /* A StatefulSet's pod comes back under the same name, on another node. */
    json_put(deletion, "preconditions.uid", json_text(pod->uid));
    if (config->grace_period != USEC_INFINITY)
        json_put(deletion, "gracePeriodSeconds",
                 json_integer((json_int_t) ((config->grace_period + USEC_PER_SEC - 1) / USEC_PER_SEC)));

    json_put(eviction, "apiVersion", json_text("policy/v1"));
    json_put(eviction, "kind", json_text("Eviction"));
    json_put(eviction, "metadata.namespace", json_text(pod->namespace));
    json_put(eviction, "metadata.name", json_text(pod->name));
    json_put(eviction, "deleteOptions", json_incref(deletion));

    const KubeCall call = {
        .verb = config->disable_eviction ? KUBE_DELETE : KUBE_CREATE,
        .resource = &kube_pods,
        .namespace = pod->namespace,
        .name = pod->name,
        .subresource = config->disable_eviction ? NULL : "eviction",
        .body = config->disable_eviction ? deletion : eviction,
        .no_retry = true,
    };
    tenant->asked = true;
    tenant->request = kube_request_start(tenant->drain->client, &call, tenant_on_reply, tenant);
}

void drain_remove_pods(Drain *drain) {
    LIST_FOREACH(entry, drain->tenants)
        if (!(*entry)->asked && tenant_fate(*entry) == POD_REMOVABLE)
            tenant_remove(*entry);

    drain_on_news(drain);
}

static void survey_add_blocker(DrainSurvey *survey, const Pod *pod, const char *reason, const char *detail) {
    if (survey->blockers.n < BLOCKERS_MAX)
        *LIST_ADD(&survey->blockers) = (Blocker){
            .namespace = xstrdup(pod->namespace),
            .name = xstrdup(pod->name),
            .reason = xstrdup(reason),
            .detail = xstrdup(detail),
        };
}

/* Call it for each pod in turn, with `n` counting from 1. */
static void names_add(char **names, size_t n, const Pod *pod) {
    if (n <= PODS_NAMED_MAX)
        string_append(names, "%s%s/%s", n > 1 ? ", " : "", pod->namespace, pod->name);
}

static void names_end(char **names, size_t n) {
    if (n > PODS_NAMED_MAX)
        string_append(names, " and %zu more", n - PODS_NAMED_MAX);
}

static void survey_protected(DrainSurvey *survey, const Drain *drain) {
    _cleanup_free_ char *names = NULL;

    LIST_FOREACH(entry, drain->tenants) {
        const Pod *pod = &(*entry)->pod;

        if (pod_is_protected(pod, &drain->options.revision->protected_pods)) {
            names_add(&names, ++survey->protected, pod);
            survey_add_blocker(survey, pod, BLOCKER_PROTECTED, "it matches podNonInterruptLabels");
        }
    }

    names_end(&names, survey->protected);
    if (survey->protected > 0)
        wait_set(&survey->wait, WAIT_PROTECTED_PODS,
                 "Waiting for pods that match podNonInterruptLabels to end: %s", names);
}

static void survey_removable(DrainSurvey *survey, const Tenant *tenant) {
    survey->unasked += !tenant->asked;
    survey->unanswered += tenant->request != NULL;
    survey->refused += tenant->result < 0;
    survey->retry_after_usec = MAX(survey->retry_after_usec, tenant->retry_after_usec);

    /* A conflict means that the pod has been replaced, or that a budget was contended: no cause for alarm. */
    if (tenant->over_budget)
        survey_add_blocker(survey, &tenant->pod, BLOCKER_DISRUPTION_BUDGET, tenant->refusal);
    else if (tenant->result < 0 && tenant->result != -ESTALE && !survey->wait.reason)
        wait_set(&survey->wait,
                 tenant->result == -EREMOTEIO ? WAIT_DRAIN_BLOCKED : cluster_failure_reason(tenant->result),
                 "Cannot drain the node: %s", tenant->refusal);
}

static void survey_remaining(DrainSurvey *survey, const Drain *drain) {
    _cleanup_free_ char *names = NULL;

    LIST_FOREACH(entry, drain->tenants) {
        const Pod *pod = &(*entry)->pod;
        PodFate fate = tenant_fate(*entry);

        if (fate != POD_SKIPPED)
            names_add(&names, ++survey->remaining, pod);

        if (fate == POD_UNMANAGED)
            survey_add_blocker(survey, pod, BLOCKER_UNMANAGED,
                               "it has no controller, and drainConfig.force is not true");
        else if (fate == POD_HAS_DATA)
            survey_add_blocker(survey, pod, BLOCKER_EMPTY_DIR,
                               "it has an emptyDir, and drainConfig.deleteEmptyDirData is false");
        else if (fate == POD_REMOVABLE)
            survey_removable(survey, *entry);
    }
    if (survey->wait.reason || survey->remaining == 0)
        return;

    const Blocker *first = survey->blockers.items;
    names_end(&names, survey->remaining);
    if (first)
        wait_set(&survey->wait, WAIT_DRAIN_BLOCKED, "Pod %s/%s%s the drain: %s", first->namespace,
                 first->name, survey->blockers.n > 1 ? " and others block" : " blocks", first->detail);
    else
        wait_set(&survey->wait, WAIT_DRAIN, "Waiting for pods to leave: %s", names);
}

void drain_survey(const Drain *drain, DrainSurvey *ret) {
    Error error;

    *ret = (DrainSurvey){};

    int r = kube_watch_error(drain->watch, &error);
    if (r >= 0 && !kube_watch_is_served(drain->watch))
        r = error_set(&error, -ENOENT, "the server does not serve pods");
    if (r < 0) {
        ret->failed = true;
        wait_set(&ret->wait, cluster_failure_reason(r), "Cannot see the node's pods: %s", error.message);
        return;
    }

    ret->listed = kube_watch_is_synced(drain->watch);
    if (ret->listed)
        survey_protected(ret, drain);
    if (ret->listed && ret->protected == 0)
        survey_remaining(ret, drain);
}

void drain_survey_done(DrainSurvey *survey) {
    wait_done(&survey->wait);
    blocker_list_done(&survey->blockers);
}

Drain *drain_new(KubeClient *client, const DrainOptions *options) {
    _cleanup_free_ char *selector = xasprintf("spec.nodeName=%s", options->node_name);
    Drain *drain = NEW(Drain);
    const KubeWatchOptions watch = {
        .resource = &kube_pods,
        .field_selector = selector,
        .updated = drain_on_updated,
        .deleted = drain_on_deleted,
        .synced = drain_on_news,
        .error_changed = drain_on_news,
        .userdata = drain,
    };

    drain->client = client;
    drain->options = *options;
    drain->watch = kube_watch_new(client, &watch);
    timer_init(&drain->news, kube_client_event(client), options->changed, options->userdata);
    return drain;
}

Drain *drain_free(Drain *drain) {
    if (!drain)
        return NULL;

    LIST_FOREACH(entry, drain->tenants)
        tenant_free(*entry);
    free(drain->tenants.items);
    kube_watch_free(drain->watch);
    timer_done(&drain->news);
    free(drain);
    return NULL;
}

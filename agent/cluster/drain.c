#include "agent/cluster/drain.h"
#include "agent/cluster/reply.h"
#include "common/kube/watch.h"

/* A message names this many pods, and counts the rest. */
#define PODS_NAMED_MAX 3

/* A pod that is still there this long after its grace period is held by a finalizer, or by its kubelet. */
#define TERMINATION_OVERDUE_USEC USEC_PER_MINUTE

typedef struct Tenant {
    Drain *drain;
    Pod pod;

    bool asked;
    KubeRequest *request;
    char *refusal;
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

static bool tenant_is_replacement(const Tenant *tenant) {
    return roster_is_replacement(tenant->drain->options.roster, &tenant->pod);
}

static bool tenant_must_go(const Tenant *tenant) {
    PodFate fate = tenant_fate(tenant);

    if (fate == POD_LEAVING || fate == POD_REMOVABLE)
        return !tenant_is_replacement(tenant);
    return fate != POD_SKIPPED;
}

/* The interrupt will disrupt a replacement that stays, so its disruption budget must still allow that. */
static bool tenant_needs_trial(const Tenant *tenant) {
    if (tenant->drain->options.revision->drain.disable_eviction)
        return false;
    if (tenant_fate(tenant) != POD_REMOVABLE || !tenant_is_replacement(tenant))
        return false;

    /* Its budget counts it as disrupted already, and it may not get ready before the node's work is done. */
    if (!tenant->pod.ready)
        return false;
    return !tenant->asked || tenant->request || tenant->refusal;
}

static void tenant_note_removed(const Tenant *tenant) {
    RosterPod *known = roster_find(tenant->drain->options.roster, tenant->pod.uid);

    if (known)
        known->removed = true;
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
        /* The watch can be quicker than the answer. */
        if ((*entry)->request)
            tenant_note_removed(*entry);
        tenant_free(*entry);
        LIST_REMOVE(&drain->tenants, entry);
    }
    drain_on_news(drain);
}

static void tenant_on_reply(const KubeReply *reply, void *userdata) {
    Tenant *tenant = userdata;

    tenant->request = kube_request_free(tenant->request);

    /* A webhook can refuse with any code, so only the watch can tell that a pod is gone. */
    if (reply->result >= 0)
        tenant_note_removed(tenant);
    else {
        const json_t *cause = kube_status_cause(reply->body, "DisruptionBudget");

        tenant->over_budget = cause && reply->result == -EBUSY;
        tenant->refusal = xstrdup(json_string_at(cause, "message") ?: reply->error.message);
        tenant->retry_after_usec = reply->retry_after_usec;
    }
    drain_on_news(tenant->drain);
}

static void tenant_remove(Tenant *tenant, bool dry_run) {
    static const char *const dry_run_query[] = { "dryRun", "All", NULL };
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
        .query = dry_run ? dry_run_query : NULL,
        .no_retry = true,
    };
    tenant->asked = true;
    tenant->request = kube_request_start(tenant->drain->client, &call, tenant_on_reply, tenant);
}

void drain_remove_pods(Drain *drain) {
    PodList pods = {};

    LIST_FOREACH(entry, drain->tenants)
        if (tenant_must_go(*entry))
            *LIST_ADD(&pods) = &(*entry)->pod;
    roster_add_listing(drain->options.roster, &pods);

    LIST_FOREACH(entry, drain->tenants) {
        if ((*entry)->asked || tenant_fate(*entry) != POD_REMOVABLE)
            continue;

        if (tenant_must_go(*entry))
            tenant_remove(*entry, false);
        else if (pods.n == 0 && tenant_needs_trial(*entry))
            tenant_remove(*entry, true);
    }

    free(pods.items);
    drain_on_news(drain);
}

/* Takes the blocker over. */
static void survey_add_blocker(DrainSurvey *survey, Blocker blocker) {
    if (survey->blockers.n < BLOCKERS_MAX)
        *LIST_ADD(&survey->blockers) = blocker;
    else
        codec_done(blocker_list_codec.item, &blocker);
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
            survey_add_blocker(survey, pod_blocker_protected(pod));
        }
    }

    names_end(&names, survey->protected);
    if (survey->protected > 0)
        wait_set(&survey->wait, WAIT_PROTECTED_PODS,
                 "Waiting for pods that match podNonInterruptLabels to end: %s", names);
}

static void survey_removable(DrainSurvey *survey, const Tenant *tenant) {
    const char *reason = tenant->over_budget ? BLOCKER_DISRUPTION_BUDGET : BLOCKER_REFUSED;

    survey->unasked += !tenant->asked;
    if (!tenant->refusal)
        return;

    survey->refused++;
    survey->retry_after_usec = MAX(survey->retry_after_usec, tenant->retry_after_usec);
    survey_add_blocker(survey, pod_blocker(&tenant->pod, reason, tenant->refusal));
}

static void survey_leaving(DrainSurvey *survey, const Pod *pod) {
    if (pod->grace_end > 0 && clock_now(CLOCK_REALTIME) > usec_add(pod->grace_end, TERMINATION_OVERDUE_USEC))
        survey_add_blocker(survey, pod_blocker(pod, BLOCKER_TERMINATING,
                                               "it is still terminating, long after its grace period"));
}

static void survey_remaining(DrainSurvey *survey, const Drain *drain) {
    _cleanup_free_ char *names = NULL;

    LIST_FOREACH(entry, drain->tenants) {
        const Pod *pod = &(*entry)->pod;
        PodFate fate = tenant_fate(*entry);

        if (!tenant_must_go(*entry))
            continue;

        names_add(&names, ++survey->remaining, pod);
        if (fate == POD_REMOVABLE)
            survey_removable(survey, *entry);
        else if (fate == POD_LEAVING)
            survey_leaving(survey, pod);
        else
            survey_add_blocker(survey, pod_blocker_for_fate(pod, fate));
    }

    LIST_FOREACH(entry, drain->tenants)
        if (survey->remaining == 0 && tenant_needs_trial(*entry)) {
            survey->untried++;
            survey_removable(survey, *entry);
        }

    const Blocker *first = survey->blockers.items;
    names_end(&names, survey->remaining);
    if (first)
        wait_set(&survey->wait, WAIT_DRAIN_BLOCKED, "Pod %s/%s%s the drain: %s", first->namespace,
                 first->name, survey->blockers.n > 1 ? " and others block" : " blocks", first->detail);
    else if (survey->remaining > 0)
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

    LIST_FOREACH(entry, drain->tenants)
        ret->unanswered += (*entry)->request != NULL;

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

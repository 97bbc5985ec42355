#include "agent/cluster/evictor.h"
#include "agent/cluster/reply.h"
#include "common/api/keys.h"

/* A message names this many pods, and counts the rest. */
#define PODS_NAMED_MAX 3

/* A pod that is still there this long after its grace period is held by a finalizer, or by its kubelet. */
#define TERMINATION_OVERDUE_USEC USEC_PER_MINUTE

/* Admission checks that the pod is the node's own, at a cost that grows with the pod's namespace. It finds
 * our evictions by this label, and skips that check for a dry run. See crds/node-policy.yaml. */
#define EVICTION_LABEL API_GROUP "/eviction"

typedef enum Ask {
    ASK_REMOVE,
    ASK_BUDGET_THEN_REMOVE, /* A dry run, and the eviction if that passes. */
    ASK_BUDGET,             /* Only a dry run. */
    ASK_TRIAL,              /* A dry run, and the eviction if those of all pods pass. */
    ASK_AFTER_TRIAL,        /* The eviction of a pod that has failed that. It may move only on a real one. */
} Ask;

typedef struct DrainPod {
    Evictor *evictor;
    Pod pod;

    bool requested;
    Ask ask;
    KubeRequest *request;
    char *refusal;
    bool over_budget;
    usec_t retry_after_usec;
} DrainPod;

struct Evictor {
    Link *link;
    EvictorOptions options;
    MirrorReader *reader;
    LIST(DrainPod *) pods; /* By namespace and name, so that the same pods give the same report. */
    bool passed_trial;
    Timer notify;
};

static void drain_pod_free(DrainPod *drain_pod) {
    kube_request_free(drain_pod->request);
    pod_done(&drain_pod->pod);
    free(drain_pod->refusal);
    free(drain_pod);
}

static int drain_pod_compare(const void *a, const void *b) {
    const Pod *first = &(*(DrainPod *const *) a)->pod, *second = &(*(DrainPod *const *) b)->pod;
    int order = strcmp(first->namespace, second->namespace);

    return order != 0 ? order : strcmp(first->name, second->name);
}

static PodClass drain_pod_class(const DrainPod *drain_pod) {
    const EvictorOptions *options = &drain_pod->evictor->options;

    return pod_classify(&drain_pod->pod, &options->revision->drain, options->namespace);
}

static bool drain_pod_is_replacement(const DrainPod *drain_pod) {
    return eviction_list_is_replacement(drain_pod->evictor->options.eviction_list, &drain_pod->pod);
}

static bool drain_pod_must_go(const DrainPod *drain_pod) {
    PodClass class = drain_pod_class(drain_pod);

    if (class == POD_LEAVING || class == POD_REMOVABLE)
        return !drain_pod_is_replacement(drain_pod);
    return class != POD_SKIPPED;
}

/* The interrupt will disrupt a replacement that stays, so its disruption budget must still allow that. */
static bool drain_pod_needs_dry_run(const DrainPod *drain_pod) {
    if (drain_pod->evictor->options.revision->drain.disable_eviction)
        return false;
    if (drain_pod_class(drain_pod) != POD_REMOVABLE || !drain_pod_is_replacement(drain_pod))
        return false;

    /* Its budget counts it as disrupted already, and it may not get ready before the node's work is done. */
    if (!drain_pod->pod.ready)
        return false;

    bool answered = drain_pod->requested && !drain_pod->request;
    return !answered || drain_pod->refusal;
}

static bool drain_pod_is_job(const DrainPod *drain_pod) {
    return drain_pod_must_go(drain_pod) && pod_runs_job(&drain_pod->pod);
}

static bool pod_is_overdue(const Pod *pod) {
    return pod->grace_end > 0 &&
           clock_now(CLOCK_REALTIME) > usec_add(pod->grace_end, TERMINATION_OVERDUE_USEC);
}

static bool drain_pod_is_stuck(const DrainPod *drain_pod) {
    PodClass class = drain_pod_class(drain_pod);

    if (class == POD_LEAVING)
        return drain_pod_must_go(drain_pod) && pod_is_overdue(&drain_pod->pod);
    return class == POD_UNMANAGED || class == POD_HAS_DATA;
}

static bool drain_pod_find_protection(const DrainPod *drain_pod, Blocker *ret) {
    const EvictorOptions *options = &drain_pod->evictor->options;

    return pod_find_protection(&drain_pod->pod, &options->revision->protected_pods, options->protected_pods,
                               ret);
}

static bool evictor_has_protected(const Evictor *evictor) {
    Blocker blocker;

    LIST_FOREACH(entry, evictor->pods)
        if (drain_pod_find_protection(*entry, &blocker)) {
            codec_done(blocker_list_codec.item, &blocker);
            return true;
        }
    return false;
}

static bool evictor_has(const Evictor *evictor, bool (*test)(const DrainPod *drain_pod)) {
    LIST_FOREACH(entry, evictor->pods)
        if (test(*entry))
            return true;
    return false;
}

/* Whether the node has turned out not to be the idle one that the grant is for. This is the rule of its
 * report, or the node would be admitted again at once. */
static bool evictor_finds_job(const Evictor *evictor) {
    const EvictorOptions *options = &evictor->options;
    PodArray borrowed = {};

    if (!options->if_idle)
        return false;

    LIST_FOREACH(entry, evictor->pods)
        *LIST_ADD(&borrowed) = (*entry)->pod;

    _cleanup_(use_query_done) UseQuery query = use_query_new("", options->revision, options->protected_pods);
    _cleanup_(node_use_done) NodeUse use = node_use_find(&query, &borrowed, &(StringList){});
    free(borrowed.items);
    return !node_use_is_idle(&use);
}

/* No job is to be interrupted for a drain that then only waits. So the first pod goes only if all can. */
static bool evictor_is_careful(const Evictor *evictor) {
    if (evictor->passed_trial || eviction_list_has_removed(evictor->options.eviction_list))
        return false;
    return evictor->options.was_refused || evictor_has(evictor, drain_pod_is_job);
}

/* Whether a pod is there beside which no other may be evicted. */
static bool evictor_holds_back(const Evictor *evictor) {
    if (evictor_has_protected(evictor) || evictor_finds_job(evictor))
        return true;
    return evictor_is_careful(evictor) && evictor_has(evictor, drain_pod_is_stuck);
}

static bool drain_pod_is_on_trial(const DrainPod *drain_pod) {
    return drain_pod->ask == ASK_TRIAL || drain_pod->ask == ASK_AFTER_TRIAL;
}

static bool drain_pod_fails_trial(const DrainPod *drain_pod) {
    return drain_pod_is_on_trial(drain_pod) && (drain_pod->request || drain_pod->refusal);
}

static void evictor_end_trial(Evictor *evictor) {
    /* The pods may have changed since the dry runs were sent. */
    if (evictor_has(evictor, drain_pod_fails_trial) || evictor_holds_back(evictor))
        return;
    LIST_FOREACH(entry, evictor->pods)
        if (drain_pod_class(*entry) == POD_REMOVABLE && drain_pod_must_go(*entry) && !(*entry)->requested)
            return;

    evictor->passed_trial = true;
    LIST_FOREACH(entry, evictor->pods)
        (*entry)->requested = false;
    evictor_remove_pods(evictor);
}

static void drain_pod_note_removed(const DrainPod *drain_pod) {
    EvictionListPod *known =
        eviction_list_find(drain_pod->evictor->options.eviction_list, drain_pod->pod.uid);

    if (known)
        known->removed = true;
}

static DrainPod **evictor_find(const Evictor *evictor, const char *namespace, const char *name) {
    LIST_FOREACH(entry, evictor->pods)
        if (streq((*entry)->pod.name, name) && streq((*entry)->pod.namespace, strempty(namespace)))
            return entry;
    return NULL;
}

static void evictor_notify(void *userdata) {
    Evictor *evictor = userdata;

    timer_after(&evictor->notify, 0);
}

static void evictor_on_updated(json_t *object, void *userdata) {
    Evictor *evictor = userdata;
    Pod pod;

    pod_from_json(object, &pod);

    DrainPod **entry = evictor_find(evictor, pod.namespace, pod.name);
    if (entry) {
        pod_done(&(*entry)->pod);
        (*entry)->pod = pod;
    } else {
        DrainPod *drain_pod = NEW(DrainPod);

        *drain_pod = (DrainPod){ .evictor = evictor, .pod = pod };
        *LIST_ADD(&evictor->pods) = drain_pod;
        LIST_SORT(&evictor->pods, drain_pod_compare);
    }
}

static void evictor_on_deleted(const char *namespace, const char *name, void *userdata) {
    Evictor *evictor = userdata;

    DrainPod **entry = evictor_find(evictor, namespace, name);
    if (entry) {
        /* The watch can deliver the deletion before the eviction's reply arrives. */
        if ((*entry)->request && (*entry)->ask == ASK_REMOVE)
            drain_pod_note_removed(*entry);
        drain_pod_free(*entry);
        LIST_REMOVE(&evictor->pods, entry);
    }
}

static void drain_pod_ask(DrainPod *drain_pod, Ask ask);

static void drain_pod_on_reply(const KubeReply *reply, void *userdata) {
    DrainPod *drain_pod = userdata;
    StringList *over_budget = drain_pod->evictor->options.over_budget;

    drain_pod->request = kube_request_free(drain_pod->request);
    bool was_over_budget = string_list_remove(over_budget, drain_pod->pod.uid);

    /* KubeVirt and Strimzi refuse every eviction, and move the pod themselves unless it was a dry run. */
    if (reply->result < 0 && drain_pod->ask == ASK_TRIAL && !was_over_budget &&
        drain_pod_class(drain_pod) == POD_REMOVABLE && !evictor_holds_back(drain_pod->evictor)) {
        drain_pod_ask(drain_pod, ASK_AFTER_TRIAL);
        return;
    }

    if (reply->result >= 0 && drain_pod->ask == ASK_BUDGET_THEN_REMOVE) {
        /* The pod may have changed since the dry run was sent. */
        if (drain_pod_class(drain_pod) == POD_REMOVABLE && drain_pod_must_go(drain_pod))
            drain_pod_ask(drain_pod, ASK_REMOVE);
        else
            drain_pod->requested = false;
        evictor_notify(drain_pod->evictor);
        return;
    }

    /* A webhook can refuse with any code, so only the watch can tell that a pod is gone. */
    if (reply->result >= 0 && drain_pod_is_on_trial(drain_pod))
        evictor_end_trial(drain_pod->evictor);
    else if (reply->result >= 0)
        drain_pod_note_removed(drain_pod);
    else {
        const json_t *cause = kube_status_cause(reply->body, "DisruptionBudget");

        drain_pod->over_budget = cause && reply->result == -EBUSY;
        drain_pod->refusal = xstrdup(json_string_at(cause, "message") ?: reply->error.message);
        drain_pod->retry_after_usec = reply->retry_after_usec;
        if (drain_pod->over_budget)
            string_list_add(over_budget, drain_pod->pod.uid);
    }
    evictor_notify(drain_pod->evictor);
}

static void drain_pod_ask(DrainPod *drain_pod, Ask ask) {
    static const char *const dry_run_query[] = { "dryRun", "All", NULL };
    const DrainConfig *config = &drain_pod->evictor->options.revision->drain;
    _cleanup_json_ json_t *deletion = must(json_object()), *eviction = must(json_object());
    const Pod *pod = &drain_pod->pod;
    bool dry_run = ask != ASK_REMOVE && ask != ASK_AFTER_TRIAL;

    /* The UID is a precondition, because a StatefulSet's pod comes back on another node under the same name.
     */
    json_put(deletion, "preconditions.uid", json_text(pod->uid));
    if (config->grace_period != USEC_INFINITY)
        json_put(deletion, "gracePeriodSeconds",
                 json_integer((json_int_t) ((config->grace_period + USEC_PER_SEC - 1) / USEC_PER_SEC)));

    json_put(eviction, "apiVersion", json_text("policy/v1"));
    json_put(eviction, "kind", json_text("Eviction"));
    json_put(eviction, "metadata.namespace", json_text(pod->namespace));
    json_put(eviction, "metadata.name", json_text(pod->name));
    json_put(eviction, "metadata.labels",
             must(json_pack("{ss}", EVICTION_LABEL, dry_run ? "dry-run" : "own-pod")));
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
    drain_pod->requested = true;
    drain_pod->ask = ask;
    drain_pod->request =
        kube_request_start(drain_pod->evictor->link->client, &call, drain_pod_on_reply, drain_pod);
}

void evictor_remove_pods(Evictor *evictor) {
    PodList pods = {};

    LIST_FOREACH(entry, evictor->pods)
        if (drain_pod_must_go(*entry))
            *LIST_ADD(&pods) = &(*entry)->pod;

    /* A single pod needs no trial, and no budget limits a deletion. */
    bool trial =
        pods.n > 1 && !evictor->options.revision->drain.disable_eviction && evictor_is_careful(evictor);
    if (!trial)
        eviction_list_add_listing(evictor->options.eviction_list, &pods);

    LIST_FOREACH(entry, evictor->pods) {
        if ((*entry)->requested || drain_pod_class(*entry) != POD_REMOVABLE)
            continue;

        /* A budget may refuse for hours, so it is asked with cheap dry runs until it agrees. */
        bool over_budget = string_list_contains(evictor->options.over_budget, (*entry)->pod.uid);

        if (drain_pod_must_go(*entry) && trial)
            drain_pod_ask(*entry, ASK_TRIAL);
        else if (drain_pod_must_go(*entry))
            drain_pod_ask(*entry, over_budget ? ASK_BUDGET_THEN_REMOVE : ASK_REMOVE);
        else if (pods.n == 0 && drain_pod_needs_dry_run(*entry))
            drain_pod_ask(*entry, ASK_BUDGET);
    }

    free(pods.items);
    evictor_notify(evictor);
}

/* Takes ownership of the blocker. */
static void summary_add_blocker(PodSummary *summary, Blocker blocker) {
    if (summary->blockers.n < BLOCKERS_MAX)
        *LIST_ADD(&summary->blockers) = blocker;
    else
        codec_done(blocker_list_codec.item, &blocker);
}

/* Call this for each pod in turn, with `n` counting from 1. */
static void names_add(char **names, size_t n, const Pod *pod) {
    if (n <= PODS_NAMED_MAX)
        string_append(names, "%s%s/%s", n > 1 ? ", " : "", pod->namespace, pod->name);
}

static void names_end(char **names, size_t n) {
    if (n > PODS_NAMED_MAX)
        string_append(names, " and %zu more", n - PODS_NAMED_MAX);
}

static void summary_protected(PodSummary *summary, const Evictor *evictor) {
    _cleanup_free_ char *names = NULL;

    LIST_FOREACH(entry, evictor->pods) {
        const Pod *pod = &(*entry)->pod;

        Blocker blocker;
        if (drain_pod_find_protection(*entry, &blocker)) {
            names_add(&names, ++summary->protected, pod);
            summary_add_blocker(summary, blocker);
        }
    }

    names_end(&names, summary->protected);
    if (summary->protected > 0)
        wait_set(&summary->wait, REASON_PROTECTED_PODS, "Waiting for pods that match %s to end: %s",
                 evictor->options.protected_pods->n > 0 ? "podNonInterruptLabels or protectedPods"
                                                        : "podNonInterruptLabels",
                 names);
}

static void summary_removable(PodSummary *summary, const DrainPod *drain_pod) {
    Reason reason = drain_pod->over_budget ? REASON_DISRUPTION_BUDGET : REASON_EVICTION_REFUSED;

    /* The pod that failed a trial may have left since. */
    bool trial_is_void =
        drain_pod_is_on_trial(drain_pod) && !evictor_has(drain_pod->evictor, drain_pod_fails_trial);

    summary->unrequested += !drain_pod->requested || trial_is_void;
    if (!drain_pod->refusal)
        return;

    summary->refused++;
    summary->retry_after_usec = MAX(summary->retry_after_usec, drain_pod->retry_after_usec);
    summary_add_blocker(summary, pod_blocker(&drain_pod->pod, reason, drain_pod->refusal));
}

static void summary_leaving(PodSummary *summary, const Pod *pod) {
    if (pod_is_overdue(pod))
        summary_add_blocker(summary, pod_blocker(pod, REASON_POD_TERMINATING,
                                                 "it is still terminating, long after its grace period"));
}

static void summary_remaining(PodSummary *summary, const Evictor *evictor) {
    _cleanup_free_ char *names = NULL;

    LIST_FOREACH(entry, evictor->pods) {
        const Pod *pod = &(*entry)->pod;
        PodClass class = drain_pod_class(*entry);

        if (!drain_pod_must_go(*entry))
            continue;

        names_add(&names, ++summary->remaining, pod);
        if (class == POD_REMOVABLE)
            summary_removable(summary, *entry);
        else if (class == POD_LEAVING)
            summary_leaving(summary, pod);
        else
            summary_add_blocker(summary, pod_blocker_for_class(pod, class));
    }

    LIST_FOREACH(entry, evictor->pods)
        if (summary->remaining == 0 && drain_pod_needs_dry_run(*entry)) {
            summary->unchecked++;
            summary_removable(summary, *entry);
        }

    if (evictor_holds_back(evictor))
        summary->unrequested = 0;

    const Blocker *first = summary->blockers.items;
    names_end(&names, summary->remaining);
    if (first)
        wait_set(&summary->wait, REASON_DRAIN_BLOCKED, "Pod %s/%s%s the drain: %s", first->namespace,
                 first->name, summary->blockers.n > 1 ? " and others block" : " blocks", first->detail);
    else if (summary->remaining > 0)
        wait_set(&summary->wait, REASON_DRAINING, "Waiting for pods to leave: %s", names);
}

void evictor_observe(const Evictor *evictor, PodSummary *ret) {
    Error error;

    *ret = (PodSummary){};

    int r = mirror_check(evictor->link->pods, &error);
    if (r < 0) {
        ret->failed = true;
        wait_set(&ret->wait, cluster_failure_reason(r), "Cannot list the node's pods: %s", error.message);
        return;
    }

    LIST_FOREACH(entry, evictor->pods) {
        ret->in_flight += (*entry)->request != NULL;
        ret->gpus += pod_gpus_in_use(&(*entry)->pod);
    }

    ret->found_job = evictor_finds_job(evictor);
    ret->listed = r > 0;
    if (ret->listed)
        summary_protected(ret, evictor);
    if (ret->listed && ret->protected == 0)
        summary_remaining(ret, evictor);
}

void pod_summary_done(PodSummary *summary) {
    wait_done(&summary->wait);
    blocker_list_done(&summary->blockers);
}

Evictor *evictor_new(Link *link, const EvictorOptions *options) {
    Evictor *evictor = NEW(Evictor);
    const MirrorOptions reader = { options->since, evictor_on_updated, evictor_on_deleted, evictor_notify,
                                   evictor };

    *evictor = (Evictor){ link, *options };
    timer_init(&evictor->notify, kube_client_event(link->client), options->changed, options->userdata);
    evictor->reader = mirror_reader_new(link->pods, &reader);
    return evictor;
}

Evictor *evictor_free(Evictor *evictor) {
    if (!evictor)
        return NULL;

    LIST_FOREACH(entry, evictor->pods)
        drain_pod_free(*entry);
    free(evictor->pods.items);
    mirror_reader_free(evictor->reader);
    timer_done(&evictor->notify);
    free(evictor);
    return NULL;
}

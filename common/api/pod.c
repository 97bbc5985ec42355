#include "common/api/pod.h"
#include "common/api/gpu.h"
#include "common/api/keys.h"

#define GANG_SIZE_MAX 128
#define SLINKY "nodeset.slinky.slurm.net/"

/* The year 2200. A time limit that ends later counts as none. */
#define END_SECONDS_MAX INT64_C(7258118400)

static const char *text_at(const json_t *json, const char *path) {
    return strempty(json_string_at(json, path));
}

static bool toleration_covers_cordon(const json_t *toleration) {
    const char *key = text_at(toleration, "key"), *effect = text_at(toleration, "effect");
    const char *test = text_at(toleration, "operator");

    if (*key && !streq(key, "node.kubernetes.io/unschedulable"))
        return false;
    if (*effect && !streq(effect, "NoSchedule"))
        return false;
    if (streq(test, "Exists"))
        return true;

    /* The operator defaults to Equal, and the cordon's taint has no value. */
    return (!*test || streq(test, "Equal")) && !*text_at(toleration, "value");
}

static void pod_add_volume(Pod *pod, const json_t *volume) {
    const char *claim = json_string_at(volume, "persistentVolumeClaim.claimName");

    pod->empty_dir |= json_is_object(json_at(volume, "emptyDir"));
    if (claim)
        string_list_addf(&pod->claims, "%s/%s", pod->namespace, claim);
    else if (json_is_object(json_at(volume, "ephemeral")))
        string_list_addf(&pod->claims, "%s/%s-%s", pod->namespace, pod->name, text_at(volume, "name"));
}

/* Init containers run one at a time, before the others. A sidecar among them runs beside all. */
static unsigned pod_count_gpus(const json_t *json) {
    unsigned together = (unsigned) MIN(json_array_size(json_at(json, "spec.resourceClaims")), GPUS_MAX);
    unsigned alone = 0;
    const json_t *container;
    size_t i;

    json_array_foreach(json_at(json, "spec.containers"), i, container)
        together = MIN(together + gpus_in_resources(json_at(container, "resources.limits")), GPUS_MAX);

    json_array_foreach(json_at(json, "spec.initContainers"), i, container) {
        unsigned gpus = gpus_in_resources(json_at(container, "resources.limits"));

        if (streq(text_at(container, "restartPolicy"), "Always"))
            together = MIN(together + gpus, GPUS_MAX);
        else
            alone = MAX(alone, gpus);
    }
    return MAX(together, alone);
}

static const char *metadata_text(const json_t *json, const char *map, const char *key) {
    return strempty(json_string_value(json_object_get(json_object_get(json_at(json, "metadata"), map), key)));
}

static char *pod_find_gang(const json_t *json) {
    static const struct {
        const char *map;
        const char *key;
    } keys[] = {
        { "labels", "jobset.sigs.k8s.io/jobset-uid" },
        { "labels", "kueue.x-k8s.io/pod-group-name" },
        { "labels", "leaderworkerset.sigs.k8s.io/group-key" },
        { "labels", "training.kubeflow.org/job-name" },
        { "labels", "ray.io/cluster" },
        { "annotations", "kueue.x-k8s.io/workload" },
        { "annotations", "scheduling.k8s.io/group-name" },
    };
    const char *gang = text_at(json, "spec.schedulingGroup.podGroupName");

    ARRAY_FOREACH(place, keys)
        if (isempty(gang))
            gang = metadata_text(json, place->map, place->key);
    return isempty(gang) ? NULL : string_shorten(gang, GANG_SIZE_MAX);
}

static usec_t time_limit_end(usec_t start, int64_t seconds) {
    if (start == 0 || seconds <= 0 || seconds > END_SECONDS_MAX)
        return USEC_INFINITY;
    return usec_add(start, (usec_t) seconds * USEC_PER_SEC);
}

static usec_t pod_find_end(const json_t *json, usec_t start) {
    usec_t end = USEC_INFINITY;
    int64_t kueue_seconds = 0;

    (void) timestamp_parse(metadata_text(json, "annotations", SLINKY "pod-deadline"), &end);
    (void) string_to_int64(metadata_text(json, "labels", "kueue.x-k8s.io/max-exec-time-seconds"),
                           &kueue_seconds);

    end = MIN(end, time_limit_end(start, json_integer_value(json_at(json, "spec.activeDeadlineSeconds"))));
    end = MIN(end, time_limit_end(start, kueue_seconds));
    return end > END_SECONDS_MAX * USEC_PER_SEC ? 0 : end;
}

static void pod_set_controller(Pod *pod, const json_t *reference) {
    string_set(&pod->controller, text_at(reference, "uid"));
    pod->daemon = streq(text_at(reference, "kind"), "DaemonSet");
    if (streq(text_at(reference, "kind"), "NodeSet") &&
        startswith(text_at(reference, "apiVersion"), "slinky.slurm.net/"))
        pod->slurm = SLURM_IDLE;
}

static void pod_add_condition(Pod *pod, const json_t *condition) {
    const char *type = text_at(condition, "type"), *status = text_at(condition, "status");

    pod->ready |= streq(type, "Ready") && streq(status, "True");
    pod->unschedulable |= streq(type, "PodScheduled") && streq(text_at(condition, "reason"), "Unschedulable");
}

void pod_from_json(const json_t *json, Pod *ret) {
    const char *phase = text_at(json, "status.phase"), *key;
    const json_t *item;
    size_t i;

    *ret = (Pod){
        .namespace = xstrdup(text_at(json, "metadata.namespace")),
        .name = xstrdup(text_at(json, "metadata.name")),
        .uid = xstrdup(text_at(json, "metadata.uid")),
        .active = !*phase || streq(phase, "Running") || streq(phase, "Pending"),
        .pending = streq(phase, "Pending"),
        .terminating = json_string_at(json, "metadata.deletionTimestamp"),
        .mirror = json_object_get(json_at(json, "metadata.annotations"), "kubernetes.io/config.mirror"),
        .gpus = pod_count_gpus(json),
        .gang = pod_find_gang(json),
    };

    (void) timestamp_parse(text_at(json, "status.startTime"), &ret->start);
    ret->ends = pod_find_end(json, ret->start);

    if (ret->terminating)
        (void) timestamp_parse(text_at(json, "metadata.deletionTimestamp"), &ret->grace_end);

    json_object_foreach(json_at(json, "metadata.labels"), key, item)
        string_map_set(&ret->labels, key, json_string_value(item));

    json_array_foreach(json_at(json, "metadata.ownerReferences"), i, item)
        if (json_is_true(json_at(item, "controller")))
            pod_set_controller(ret, item);

    const char *protect = string_map_get(&ret->labels, SLINKY "pod-protect");
    if (protect && !streq(protect, "false"))
        ret->slurm = SLURM_BUSY;

    json_array_foreach(json_at(json, "spec.tolerations"), i, item)
        if (toleration_covers_cordon(item)) {
            bool has_key = *text_at(item, "key");

            ret->tolerates_cordon |= has_key;
            ret->tolerates_all |= !has_key;
        }

    json_array_foreach(json_at(json, "status.conditions"), i, item)
        pod_add_condition(ret, item);

    json_array_foreach(json_at(json, "status.containerStatuses"), i, item) {
        usec_t started_at = 0;

        (void) timestamp_parse(text_at(item, "state.running.startedAt"), &started_at);
        ret->started_at = MAX(ret->started_at, started_at);
    }

    json_array_foreach(json_at(json, "spec.volumes"), i, item)
        pod_add_volume(ret, item);
}

void pod_done(Pod *pod) {
    free(pod->namespace);
    free(pod->name);
    free(pod->uid);
    free(pod->controller);
    free(pod->gang);
    string_map_done(&pod->labels);
    string_list_done(&pod->claims);
    *pod = (Pod){};
}

void pod_array_done(PodArray *pods) {
    LIST_FOREACH(pod, *pods)
        pod_done(pod);
    free(TAKE_STRUCT(*pods).items);
}

bool pod_is_protected(const Pod *pod, const Selector *protected_pods) {
    return pod->active && !selector_is_empty(protected_pods) &&
           selector_matches(protected_pods, &pod->labels);
}

/* The previous operator ran its stages in pods, and may have left some behind. */
static bool pod_ran_a_package(const Pod *pod, const char *own_namespace) {
    if (!streq(pod->namespace, own_namespace))
        return false;

    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        _cleanup_free_ char *name = key_new(kind, "name", NULL), *package = key_new(kind, "package", NULL);

        if (string_map_get(&pod->labels, name) && string_map_get(&pod->labels, package))
            return true;
    }
    return false;
}

static bool pod_is_left_alone(const Pod *pod, const DrainConfig *config, const char *own_namespace) {
    if (!pod->active || pod->mirror || pod_ran_a_package(pod, own_namespace))
        return true;
    if (pod->daemon && config->ignore_daemon_sets)
        return true;

    /* A pod that names the cordon's taint asks to run on cordoned nodes. A catch-all toleration is usually
     * there for other taints, and says nothing about whether the pod can survive a reboot. */
    return pod->tolerates_cordon || (pod->tolerates_all && config->ignore_tolerant_pods);
}

PodClass pod_classify(const Pod *pod, const DrainConfig *config, const char *own_namespace) {
    bool force = config->force && *config->force;

    if (pod_is_left_alone(pod, config, own_namespace))
        return POD_SKIPPED;
    if (pod->terminating)
        return POD_LEAVING;
    if (!pod->controller && !force)
        return POD_UNMANAGED;
    if (pod->empty_dir && !config->delete_empty_dir_data)
        return POD_HAS_DATA;
    return POD_REMOVABLE;
}

Blocker pod_blocker(const Pod *pod, Reason reason, const char *detail) {
    return (Blocker){ xstrdup(pod->namespace), xstrdup(pod->name), xstrdup(reason_name(reason)),
                      xstrdup(detail) };
}

bool pod_find_protection(const Pod *pod, const Selector *own, const SelectorList *shared, Blocker *ret) {
    const char *detail = pod_is_protected(pod, own) ? "it matches podNonInterruptLabels" : NULL;

    LIST_FOREACH(selector, *shared)
        if (!detail && pod_is_protected(pod, selector))
            detail = "it matches the MaintenancePolicy's protectedPods";
    if (detail)
        *ret = pod_blocker(pod, REASON_PROTECTED_POD, detail);
    return detail;
}

Blocker pod_blocker_for_class(const Pod *pod, PodClass pod_class) {
    if (pod_class == POD_UNMANAGED)
        return pod_blocker(pod, REASON_UNMANAGED_POD,
                           "it has no controller, and drainConfig.force is not true");

    assert(pod_class == POD_HAS_DATA);
    return pod_blocker(pod, REASON_EMPTY_DIR,
                       "it has an emptyDir, and drainConfig.deleteEmptyDirData is false");
}

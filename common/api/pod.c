#include "common/api/pod.h"
#include "common/api/keys.h"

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

void pod_from_json(const json_t *json, Pod *ret) {
    const char *phase = text_at(json, "status.phase"), *key;
    const json_t *item;
    size_t i;

    *ret = (Pod){
        .namespace = xstrdup(text_at(json, "metadata.namespace")),
        .name = xstrdup(text_at(json, "metadata.name")),
        .uid = xstrdup(text_at(json, "metadata.uid")),
        .active = !*phase || streq(phase, "Running") || streq(phase, "Pending"),
        .terminating = json_string_at(json, "metadata.deletionTimestamp"),
        .mirror = json_object_get(json_at(json, "metadata.annotations"), "kubernetes.io/config.mirror"),
    };

    if (ret->terminating)
        (void) timestamp_parse(text_at(json, "metadata.deletionTimestamp"), &ret->grace_end);

    json_object_foreach(json_at(json, "metadata.labels"), key, item)
        string_map_set(&ret->labels, key, json_string_value(item));

    json_array_foreach(json_at(json, "metadata.ownerReferences"), i, item)
        if (json_is_true(json_at(item, "controller"))) {
            string_set(&ret->controller, text_at(item, "uid"));
            ret->daemon = streq(text_at(item, "kind"), "DaemonSet");
        }

    json_array_foreach(json_at(json, "spec.tolerations"), i, item)
        if (toleration_covers_cordon(item)) {
            bool has_key = *text_at(item, "key");

            ret->tolerates_cordon |= has_key;
            ret->tolerates_all |= !has_key;
        }

    json_array_foreach(json_at(json, "status.conditions"), i, item)
        ret->ready |= streq(text_at(item, "type"), "Ready") && streq(text_at(item, "status"), "True");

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
    string_map_done(&pod->labels);
    string_list_done(&pod->claims);
    *pod = (Pod){};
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

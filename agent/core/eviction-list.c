#include "agent/core/eviction-list.h"

static const Field pod_fields[] = {
    FIELD(EvictionListPod, uid, "uid", codec_string, FIELD_REQUIRED),
    FIELD(EvictionListPod, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(EvictionListPod, controller, "controller", codec_string, 0),
    FIELD(EvictionListPod, job, "job", codec_string, 0),
    FIELD(EvictionListPod, gpus, "gpus", codec_unsigned, 0),
    FIELD(EvictionListPod, removed, "removed", codec_bool, 0),
    {},
};
static const Codec pod_codec = CODEC_STRUCT(EvictionListPod, pod_fields);
static const Codec pods_codec = CODEC_LIST(pod_codec);

static const Field eviction_list_fields[] = {
    FIELD(EvictionList, pods, "pods", pods_codec, 0),
    FIELD(EvictionList, listings, "listings", codec_unsigned, 0),
    {},
};
const Codec eviction_list_codec = CODEC_STRUCT(EvictionList, eviction_list_fields);

EvictionListPod *eviction_list_find(const EvictionList *eviction_list, const char *uid) {
    LIST_FOREACH(known, eviction_list->pods)
        if (streq(known->uid, uid))
            return known;
    return NULL;
}

bool eviction_list_has_removed(const EvictionList *eviction_list) {
    LIST_FOREACH(known, eviction_list->pods)
        if (known->removed)
            return true;
    return false;
}

bool eviction_list_is_replacement(const EvictionList *eviction_list, const Pod *pod) {
    if (eviction_list_find(eviction_list, pod->uid))
        return false;
    if (eviction_list->listings >= EVICTION_LIST_LISTINGS_MAX)
        return true;

    LIST_FOREACH(known, eviction_list->pods)
        if (pod->controller && streq(known->controller, pod->controller))
            return true;
    return false;
}

void eviction_list_add_listing(EvictionList *eviction_list, const PodList *pods) {
    PodList added = {};

    /* All pods are checked before any is added, since pods of one listing are not replacements of each
     * other. */
    LIST_FOREACH(pod, *pods)
        if (!eviction_list_find(eviction_list, (*pod)->uid) &&
            !eviction_list_is_replacement(eviction_list, *pod))
            *LIST_ADD(&added) = *pod;

    LIST_FOREACH(pod, added)
        *LIST_ADD(&eviction_list->pods) = (EvictionListPod){
            .uid = xstrdup((*pod)->uid),
            .name = xasprintf("%s/%s", (*pod)->namespace, (*pod)->name),
            .controller = xstrdup((*pod)->controller),
            .job = pod_runs_job(*pod) ? job_name((*pod)->namespace, (*pod)->name, (*pod)->gang) : NULL,
            .gpus = pod_runs_job(*pod) ? (*pod)->gpus : 0,
        };
    eviction_list->listings += added.n > 0;
    free(added.items);
}

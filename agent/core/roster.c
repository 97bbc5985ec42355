#include "agent/core/roster.h"

static const Field pod_fields[] = {
    FIELD(RosterPod, uid, "uid", codec_string, FIELD_REQUIRED),
    FIELD(RosterPod, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(RosterPod, controller, "controller", codec_string, 0),
    FIELD(RosterPod, removed, "removed", codec_bool, 0),
    {},
};
static const Codec pod_codec = CODEC_STRUCT(RosterPod, pod_fields);
static const Codec pods_codec = CODEC_LIST(pod_codec);

static const Field roster_fields[] = {
    FIELD(Roster, pods, "pods", pods_codec, 0),
    FIELD(Roster, listings, "listings", codec_unsigned, 0),
    {},
};
const Codec roster_codec = CODEC_STRUCT(Roster, roster_fields);

RosterPod *roster_find(const Roster *roster, const char *uid) {
    LIST_FOREACH(known, roster->pods)
        if (streq(known->uid, uid))
            return known;
    return NULL;
}

bool roster_is_replacement(const Roster *roster, const Pod *pod) {
    if (roster_find(roster, pod->uid))
        return false;
    if (roster->listings >= ROSTER_LISTINGS_MAX)
        return true;

    LIST_FOREACH(known, roster->pods)
        if (pod->controller && streq(known->controller, pod->controller))
            return true;
    return false;
}

void roster_add_listing(Roster *roster, const PodList *pods) {
    PodList added = {};

    /* All are judged before any is added, as pods that were found together do not replace each other. */
    LIST_FOREACH(pod, *pods)
        if (!roster_find(roster, (*pod)->uid) && !roster_is_replacement(roster, *pod))
            *LIST_ADD(&added) = *pod;

    LIST_FOREACH(pod, added)
        *LIST_ADD(&roster->pods) = (RosterPod){
            .uid = xstrdup((*pod)->uid),
            .name = xasprintf("%s/%s", (*pod)->namespace, (*pod)->name),
            .controller = xstrdup((*pod)->controller),
        };
    roster->listings += added.n > 0;
    free(added.items);
}

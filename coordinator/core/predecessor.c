#include "coordinator/core/predecessor.h"
#include "coordinator/core/lease.h"

const KubeResource kube_validating_webhooks = { "admissionregistration.k8s.io/v1",
                                                "validatingwebhookconfigurations" };
const KubeResource kube_mutating_webhooks = { "admissionregistration.k8s.io/v1",
                                              "mutatingwebhookconfigurations" };

static void sighting_done(Sighting *sighting) {
    free(sighting->key);
    free(sighting->what);
    free(sighting->node);
}

void predecessor_done(Predecessor *predecessor) {
    LIST_FOREACH(sighting, predecessor->sightings)
        sighting_done(sighting);
    free(predecessor->sightings.items);
    *predecessor = (Predecessor){};
}

void predecessor_forget(Predecessor *predecessor, const char *key) {
    Sighting *sighting = SORTED_FIND(predecessor->sightings, key);

    if (sighting) {
        sighting_done(sighting);
        LIST_REMOVE(&predecessor->sightings, sighting);
    }
}

/* Takes `what` over. */
static void sighting_add(Predecessor *predecessor, const char *key, char *what, const char *node,
                         usec_t until) {
    *SORTED_INSERT(&predecessor->sightings, key) = (Sighting){ xstrdup(key), what, xstrdup(node), until };
}

static const char *name_of(const json_t *object) {
    return strempty(json_string_at(object, "metadata.name"));
}

static const char *namespace_of(const json_t *object) {
    return strempty(json_string_at(object, "metadata.namespace"));
}

void predecessor_see_lease(Predecessor *predecessor, const char *key, const json_t *lease, usec_t wall) {
    /* A renewal that we witness counts from now, however far behind its holder's clock is. */
    bool witnessed = SORTED_FIND(predecessor->sightings, key) || !json_string_at(lease, "spec.renewTime");
    usec_t until = lease_expiry(lease, witnessed ? wall : 0);

    predecessor_forget(predecessor, key);
    if (until > 0)
        sighting_add(predecessor, key,
                     xasprintf("it holds the Lease %s/%s", namespace_of(lease), name_of(lease)), NULL, until);
}

static bool name_is_predecessors(const char *name) {
    return name && (strstr(name, "skyhook") || strstr(name, "nodewright"));
}

static bool webhook_covers_our_groups(const json_t *webhook) {
    const json_t *rule, *group;
    size_t i, j;

    json_array_foreach(json_object_get(webhook, "rules"), i, rule)
        json_array_foreach(json_object_get(rule, "apiGroups"), j, group)
            if (streq(json_string_value(group), API_GROUP) ||
                streq(json_string_value(group), API_GROUP_LEGACY))
                return true;
    return false;
}

/* A policy engine may have a webhook on our kinds too, so the names must also fit. */
void predecessor_see_webhooks(Predecessor *predecessor, const char *key, const json_t *configuration) {
    const json_t *webhook;
    size_t i;

    predecessor_forget(predecessor, key);
    json_array_foreach(json_object_get(configuration, "webhooks"), i, webhook)
        if (webhook_covers_our_groups(webhook) &&
            (name_is_predecessors(name_of(configuration)) ||
             name_is_predecessors(json_string_at(webhook, "name")) ||
             name_is_predecessors(json_string_at(webhook, "clientConfig.service.name")))) {
            sighting_add(predecessor, key,
                         xasprintf("its webhook configuration %s is registered", name_of(configuration)),
                         NULL, USEC_INFINITY);
            return;
        }
}

void predecessor_see_pod(Predecessor *predecessor, const char *key, const json_t *pod) {
    const char *phase = json_string_at(pod, "status.phase"), *node = json_string_at(pod, "spec.nodeName");

    predecessor_forget(predecessor, key);
    if (!isempty(node) && !streq(phase, "Succeeded") && !streq(phase, "Failed"))
        sighting_add(predecessor, key, xasprintf("%s/%s", namespace_of(pod), name_of(pod)), node,
                     USEC_INFINITY);
}

usec_t predecessor_report(const Predecessor *predecessor, FleetFacts *facts, usec_t wall) {
    usec_t next = USEC_INFINITY;

    string_set(&facts->predecessor, NULL);
    string_map_done(&facts->predecessor_pods);

    LIST_FOREACH(sighting, predecessor->sightings) {
        if (sighting->until <= wall)
            continue;

        next = MIN(next, sighting->until);
        if (!sighting->node)
            string_append(&facts->predecessor, "%s%s", facts->predecessor ? ", and " : "", sighting->what);
        else if (!SORTED_FIND(facts->predecessor_pods, sighting->node))
            *SORTED_INSERT(&facts->predecessor_pods, sighting->node) =
                (StringPair){ xstrdup(sighting->node), xstrdup(sighting->what) };
    }
    return next;
}

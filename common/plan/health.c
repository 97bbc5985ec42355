#include <inttypes.h>

#include "common/api/quantity.h"
#include "common/api/runtime-taint.h"
#include "common/plan/health.h"
#include "common/util/sorted.h"

#define FAULTS_SIZE_MAX 600

void device_slice_from_json(const json_t *json, DeviceSlice *ret) {
    *ret = (DeviceSlice){
        .name = xstrdup(strempty(json_string_at(json, "metadata.name"))),
        .driver = xstrdup(strempty(json_string_at(json, "spec.driver"))),
        .pool = xstrdup(strempty(json_string_at(json, "spec.pool.name"))),
        .generation = json_integer_value(json_at(json, "spec.pool.generation")),
        .devices = json_array_size(json_at(json, "spec.devices")),
    };
}

void device_slice_done(DeviceSlice *slice) {
    free(slice->name);
    free(slice->driver);
    free(slice->pool);
    *slice = (DeviceSlice){};
}

static void amounts_add(AmountList *amounts, const char *name, int64_t count) {
    Amount *amount = SORTED_FIND(*amounts, name);

    if (!amount) {
        amount = SORTED_INSERT(amounts, name);
        amount->name = xstrdup(name);
    }
    amount->count += count;
}

/* A driver replaces its slices one at a time, and only those of a pool's last generation count. */
static bool slice_is_outdated(const DeviceSlice *slice, const DeviceSliceList *slices) {
    LIST_FOREACH(other, *slices)
        if (other->generation > slice->generation && streq(other->driver, slice->driver) &&
            streq(other->pool, slice->pool))
            return true;
    return false;
}

static AmountList devices_count(const DeviceSliceList *slices) {
    AmountList devices = {};

    LIST_FOREACH(slice, *slices)
        if (slice->devices > 0 && !slice_is_outdated(slice, slices))
            amounts_add(&devices, slice->driver, (int64_t) slice->devices);
    return devices;
}

/* The others, such as memory, differ a little from one kernel to the next. */
static bool resource_is_extended(const char *name) {
    return strchr(name, '/') && !strstr(name, "kubernetes.io/");
}

static AmountList resources_count(const StringMap *allocatable) {
    AmountList resources = {};
    int64_t milli;

    LIST_FOREACH(pair, *allocatable)
        if (resource_is_extended(pair->key) && quantity_parse(pair->value, &milli) >= 0 && milli >= 1000)
            amounts_add(&resources, pair->key, MIN(milli / 1000, INT64_C(1) << 52));
    return resources;
}

static bool taint_awaits_runtime(const Taint *taint, const NodeHealthRules *rules) {
    const Taint configured = { rules->runtime_taint ?: (char *) API_GROUP, .effect = taint->effect };

    return taint_is_runtime_required(taint, &configured);
}

/* The taints that keep pods away, less the one that mirrors a cordon and the runtime-required one. */
static StringList taints_collect(const TaintList *taints, const NodeHealthRules *rules) {
    StringList names = {};

    LIST_FOREACH(taint, *taints) {
        if (!taint_repels_pods(taint) || streq(taint->key, "node.kubernetes.io/unschedulable"))
            continue;
        if (!taint_awaits_runtime(taint, rules))
            string_list_addf(&names, "%s:%s", taint->key, strempty(taint->effect));
    }
    return names;
}

HealthBaseline health_baseline_take(const HealthFacts *facts, const NodeHealthRules *rules) {
    HealthBaseline baseline = { .taints = taints_collect(facts->taints, rules) };

    LIST_FOREACH(taint, *facts->taints)
        baseline.is_new |= taint_awaits_runtime(taint, rules);
    if (baseline.is_new)
        return baseline;

    if (facts->allocatable)
        baseline.resources = resources_count(facts->allocatable);
    if (facts->slices)
        baseline.devices = devices_count(facts->slices);
    return baseline;
}

static bool standard_compares_amounts(const HealthStandard *standard) {
    return standard->baseline && standard->rules->rules.allocatable != ALLOCATABLE_IGNORE;
}

bool health_counts_devices(const HealthStandard *standard) {
    return standard_compares_amounts(standard) && standard->baseline->devices.n > 0;
}

static void amounts_check(StringList *faults, const char *noun, const AmountList *before, AmountList now) {
    LIST_FOREACH(had, *before) {
        const Amount *has = SORTED_FIND(now, had->name);

        if (!has || has->count < had->count)
            string_list_addf(faults, "it has %" PRId64 " of %" PRId64 " %s%s", has ? has->count : 0,
                             had->count, noun, had->name);
    }
    amount_list_done(&now);
}

static void baseline_check(StringList *faults, const HealthFacts *facts, const HealthStandard *standard) {
    _cleanup_(string_list_done) StringList taints = taints_collect(facts->taints, standard->rules);
    const HealthBaseline *baseline = standard->baseline;

    if (standard_compares_amounts(standard) && facts->allocatable)
        amounts_check(faults, "", &baseline->resources, resources_count(facts->allocatable));
    if (standard_compares_amounts(standard) && facts->slices)
        amounts_check(faults, "devices of ", &baseline->devices, devices_count(facts->slices));

    LIST_FOREACH(taint, taints)
        if (!string_list_contains(&baseline->taints, *taint))
            string_list_addf(faults, "it has the new taint %s", *taint);
}

/* The runtime-required taint keeps off the pods that the rules are about, and those that report conditions.
 */
static bool standard_excuses_absence(const HealthStandard *standard) {
    return standard->baseline && standard->baseline->is_new;
}

static void condition_check(StringList *faults, const ConditionRule *rule, const ConditionList *conditions,
                            const HealthStandard *standard) {
    const Condition *condition = condition_find(conditions, rule->type);

    if (condition && !streq(condition->status, rule->status))
        string_list_addf(faults, "its condition %s is %s", rule->type, strempty(condition->status));
    else if (!condition && !standard_excuses_absence(standard))
        string_list_addf(faults, "it has no condition %s", rule->type);
}

static void pods_check(StringList *faults, const PodRule *rule, const PodArray *pods,
                       const HealthStandard *standard) {
    bool found = false;

    LIST_FOREACH(pod, *pods) {
        if (!pod->active || pod->terminating || !streq(pod->namespace, rule->namespace))
            continue;
        if (!selector_matches(&rule->pods, &pod->labels))
            continue;

        /* After a quick reboot a pod reads Ready until the kubelet gets round to it. */
        bool is_stale = pod->started_at > 0 && pod->started_at + USEC_PER_SEC < standard->booted_at;
        if (!pod->ready || is_stale)
            string_list_addf(faults, "the pod %s/%s %s", pod->namespace, pod->name,
                             pod->ready ? "has not started in this boot" : "is not Ready");
        found = true;
    }
    if (found || standard_excuses_absence(standard))
        return;

    _cleanup_json_ json_t *json = codec_encode(&selector_codec, &rule->pods);
    _cleanup_free_ char *selector = json_canonical(json);
    string_list_addf(faults, "it has no pod in %s that matches %s", rule->namespace, selector);
}

static void faults_collect(StringList *faults, const HealthFacts *facts, const HealthStandard *standard) {
    const HealthRules *rules = &standard->rules->rules;

    if (facts->quarantined)
        string_list_add(faults, "NVSentinel has quarantined it");

    /* The rest of such a status says nothing of the host as it is now. */
    if (!streq(facts->boot_id, standard->boot_id)) {
        string_list_add(faults, "its kubelet has not reported in this boot");
        return;
    }
    if (!facts->ready) {
        string_list_add(faults, "it is not Ready");
        return;
    }
    if (facts->accepted)
        return;

    if (standard->baseline)
        baseline_check(faults, facts, standard);
    if (facts->conditions)
        LIST_FOREACH(rule, rules->conditions)
            condition_check(faults, rule, facts->conditions, standard);
    if (facts->pods)
        LIST_FOREACH(rule, rules->pods)
            pods_check(faults, rule, facts->pods, standard);
}

char *health_find_faults(const HealthFacts *facts, const HealthStandard *standard) {
    _cleanup_(string_list_done) StringList faults = {};

    faults_collect(&faults, facts, standard);
    if (faults.n == 0)
        return NULL;

    _cleanup_free_ char *all = string_list_join(&faults, "; "), *text = string_printable(all, strlen(all));
    return string_shorten(text, FAULTS_SIZE_MAX);
}

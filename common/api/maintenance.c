#include <limits.h>

#include "common/api/label.h"
#include "common/api/maintenance.h"

static int count_or_percent_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    const char *text = strempty(json_string_value(json));
    bool is_percent = endswith(text, "%");
    _cleanup_free_ char *digits = xstrndup(text, strlen(text) - is_percent);
    int64_t number = json_integer_value(json);
    Budget *budget = value;

    if (json_is_string(json))
        (void) string_to_int64(digits, &number);
    if (number < 1 || number > (is_percent ? 100 : INT_MAX))
        return error_set(err, -EBADMSG, "expected a count of 1 or more, or a percentage from 1%% to 100%%");

    *(is_percent ? &budget->percent : &budget->count) = (int) number;
    return 0;
}

static json_t *count_or_percent_encode(const Codec *codec, const void *value) {
    const Budget *budget = value;

    return budget->percent > 0 ? json_sprintf("%d%%", budget->percent) : json_integer(budget->count);
}

static const CodecOperations count_or_percent_operations = { count_or_percent_decode,
                                                             count_or_percent_encode };
const Codec count_or_percent_codec = { &count_or_percent_operations, sizeof(Budget) };

static int time_of_day_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    struct tm time = {};
    const char *rest = strptime(strempty(json_string_value(json)), "%H:%M", &time);

    if (!rest || *rest)
        return error_set(err, -EBADMSG, "expected a time of day from \"00:00\" to \"23:59\"");
    *(unsigned *) value = (unsigned) (time.tm_hour * 3600 + time.tm_min * 60);
    return 0;
}

static json_t *time_of_day_encode(const Codec *codec, const void *value) {
    unsigned minutes = *(const unsigned *) value / 60;

    return json_sprintf("%02u:%02u", minutes / 60, minutes % 60);
}

static const CodecOperations time_of_day_operations = { time_of_day_decode, time_of_day_encode };
const Codec time_of_day_codec = { &time_of_day_operations, sizeof(unsigned) };

static const Codec optional_selector_codec = CODEC_OPTIONAL(selector_codec);

static const Field limit_fields[] = {
    FIELD(Limit, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Limit, nodes, "nodeSelector", optional_selector_codec, 0),
    FIELD(Limit, max_unavailable, "maxUnavailable", count_or_percent_codec, 0),
    FIELD(Limit, topology_key, "topologyKey", codec_string, 0),
    FIELD(Limit, max_domains, "maxDomains", codec_unsigned, 0),
    {},
};
static const Codec limit_codec =
    CODEC_STRUCT_WITH_DEFAULTS(Limit, limit_fields, .max_unavailable = { BUDGET_UNSET, BUDGET_UNSET });
static const Codec limits_codec = CODEC_LIST(limit_codec);

static const char *const weekday_names[] = { "Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat" };
static const Codec weekday_codec = CODEC_ENUM(weekday_names);
static const Codec weekdays_codec = CODEC_LIST(weekday_codec);
static const Codec weeks_codec = CODEC_LIST(codec_int);

static const Field window_fields[] = {
    FIELD(Window, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Window, nodes, "nodeSelector", selector_codec, 0),
    FIELD(Window, days, "days", weekdays_codec, 0),
    FIELD(Window, weeks, "weeks", weeks_codec, 0),
    FIELD(Window, start, "start", time_of_day_codec, FIELD_REQUIRED),
    FIELD(Window, duration, "duration", codec_duration, FIELD_REQUIRED),
    FIELD(Window, zone, "timeZone", time_zone_codec, 0),
    {},
};
static const Codec window_codec = CODEC_STRUCT(Window, window_fields);
static const Codec windows_codec = CODEC_LIST(window_codec);

static const Field freeze_fields[] = {
    FIELD(Freeze, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(Freeze, nodes, "nodeSelector", selector_codec, 0),
    FIELD(Freeze, from, "from", codec_timestamp, FIELD_REQUIRED),
    FIELD(Freeze, until, "until", codec_timestamp, FIELD_REQUIRED),
    {},
};
static const Codec freeze_codec = CODEC_STRUCT(Freeze, freeze_fields);
static const Codec freezes_codec = CODEC_LIST(freeze_codec);

static const Field spec_fields[] = {
    FIELD(MaintenanceSpec, limits, "limits", limits_codec, 0),
    FIELD(MaintenanceSpec, windows, "windows", windows_codec, 0),
    FIELD(MaintenanceSpec, freezes, "freezes", freezes_codec, 0),
    FIELD(MaintenanceSpec, protected_pods, "protectedPods", selector_list_codec, 0),
    FIELD(MaintenanceSpec, health, "health", health_rules_codec, 0),
    FIELD(MaintenanceSpec, gates, "gates", external_gate_list_codec, 0),
    FIELD(MaintenanceSpec, receivers, "notifications", receiver_list_codec, 0),
    {},
};
const Codec maintenance_spec_codec = CODEC_STRUCT(MaintenanceSpec, spec_fields);

static const Field status_fields[] = {
    FIELD(MaintenanceStatus, observed_generation, "observedGeneration", codec_int64, 0),
    FIELD(MaintenanceStatus, conditions, "conditions", condition_list_codec, 0),
    FIELD(MaintenanceStatus, failing_receivers, "failingReceivers", codec_string_map, 0),
    {},
};
const Codec maintenance_status_codec = CODEC_STRUCT(MaintenanceStatus, status_fields);

static const Field policy_fields[] = {
    FIELD(MaintenancePolicy, metadata, "metadata", metadata_codec, FIELD_REQUIRED),
    FIELD(MaintenancePolicy, spec, "spec", maintenance_spec_codec, FIELD_REQUIRED),
    FIELD(MaintenancePolicy, status, "status", maintenance_status_codec, 0),
    FIELD(MaintenancePolicy, fault, "(fault)", codec_string, 0),
    {},
};
const Codec maintenance_policy_codec = CODEC_STRUCT(MaintenancePolicy, policy_fields);

static int limit_validate(const Limit *limit, Error *err) {
    bool bounds_nodes = limit->max_unavailable.count > 0 || limit->max_unavailable.percent > 0;

    if (!bounds_nodes && limit->max_domains == 0)
        return error_set(err, -EBADMSG, "maxUnavailable: set this, or maxDomains");
    if (limit->max_domains > 0 && !limit->topology_key)
        return error_set(err, -EBADMSG, "topologyKey: maxDomains needs the label that names a node's domain");
    if (limit->topology_key && label_validate("topologyKey", limit->topology_key, NULL, err) < 0)
        return -EBADMSG;
    return limit->nodes ? selector_validate("nodeSelector", limit->nodes, err) : 0;
}

static int window_validate(const Window *window, Error *err) {
    if (window->duration < USEC_PER_SEC || window->duration > WINDOW_DURATION_MAX)
        return error_set(err, -EBADMSG, "duration: must be from 1s to %s",
                         duration_format(WINDOW_DURATION_MAX).text);

    LIST_FOREACH(week, window->weeks)
        if (*week != WEEK_LAST && (*week < 1 || *week > 5))
            return error_set(err, -EBADMSG, "weeks: %d is not 1 to 5, or -1 for the last", *week);
    return selector_validate("nodeSelector", &window->nodes, err);
}

static int freeze_validate(const Freeze *freeze, Error *err) {
    if (freeze->until <= freeze->from)
        return error_set(err, -EBADMSG, "until: must be later than from");
    return selector_validate("nodeSelector", &freeze->nodes, err);
}

static int list_check_length(const char *field, size_t n, Error *err) {
    if (n > MAINTENANCE_ITEMS_MAX)
        return error_set(err, -E2BIG, "spec.%s: %zu are over the limit of %d", field, n,
                         MAINTENANCE_ITEMS_MAX);
    return 0;
}

/* `fault` is that of the item's own check, or NULL. */
static int item_check(const char *field, const char *name, StringList *names, const Error *fault,
                      Error *err) {
    if (isempty(name) || string_list_contains(names, name))
        return error_set(err, -EBADMSG, "spec.%s[%.100s].name: is empty or used twice", field, name);
    if (fault)
        return error_set(err, -EBADMSG, "spec.%s[%.100s].%s", field, name, fault->message);

    string_list_add(names, name);
    return 0;
}

/* Returns from the caller if a list of named items is wrong. */
#define VALIDATE_ITEMS(field, list, validate, err)                                                     \
    do {                                                                                               \
        _cleanup_(string_list_done) StringList _names = {};                                            \
        Error _fault;                                                                                  \
        if (list_check_length(field, (list).n, err) < 0)                                               \
            return -E2BIG;                                                                             \
        LIST_FOREACH(_item, list)                                                                      \
            if (item_check(field, _item->name, &_names, validate(_item, &_fault) < 0 ? &_fault : NULL, \
                           err) < 0)                                                                   \
                return -EBADMSG;                                                                       \
    } while (false)

static int protected_pods_validate(const SelectorList *selectors, Error *err) {
    LIST_FOREACH(selector, *selectors) {
        _cleanup_free_ char *path = xasprintf("spec.protectedPods[%td]", selector - selectors->items);

        if (selector_is_empty(selector))
            return error_set(err, -EBADMSG, "%s: is empty; name the labels of the pods to protect", path);
        if (selector_validate(path, selector, err) < 0)
            return -EBADMSG;
    }
    return list_check_length("protectedPods", selectors->n, err);
}

static int spec_validate(const MaintenanceSpec *spec, Error *err) {
    VALIDATE_ITEMS("limits", spec->limits, limit_validate, err);
    VALIDATE_ITEMS("windows", spec->windows, window_validate, err);
    VALIDATE_ITEMS("freezes", spec->freezes, freeze_validate, err);
    if (health_rules_validate(&spec->health, err) < 0)
        return -EBADMSG;
    VALIDATE_ITEMS("gates", spec->gates, external_gate_validate, err);
    VALIDATE_ITEMS("notifications", spec->receivers, receiver_validate, err);
    return protected_pods_validate(&spec->protected_pods, err);
}

/* A rule that a later release has added must not be skipped after a downgrade. */
static int spec_decode(const json_t *json, MaintenanceSpec *ret, Error *err) {
    _cleanup_free_ char *unknown = codec_find_unknown(&maintenance_spec_codec, json);
    _cleanup_json_ json_t *object = must(json_pack("{s{ss} sO?}", "metadata", "name", "", "spec", json));
    _cleanup_(maintenance_policy_done) MaintenancePolicy policy = {};

    if (unknown)
        return error_set(err, -EBADMSG, "spec.%.200s: there is no such field in this version", unknown);
    if (codec_decode(&maintenance_policy_codec, object, &policy, err) < 0 ||
        spec_validate(&policy.spec, err) < 0)
        return -EBADMSG;

    *ret = TAKE_STRUCT(policy.spec);
    return 0;
}

int maintenance_policy_decode(const json_t *json, MaintenancePolicy *ret, Error *err) {
    MaintenancePolicy policy = {};
    Error fault;

    int r = codec_decode(&metadata_codec, json_object_get(json, "metadata"), &policy.metadata, err);
    if (r < 0)
        return r;

    /* A status that cannot be read is written anew. */
    (void) codec_decode(&maintenance_status_codec, json_object_get(json, "status"), &policy.status, NULL);
    if (spec_decode(json_object_get(json, "spec"), &policy.spec, &fault) < 0)
        policy.fault = string_printable(fault.message, strlen(fault.message));

    *ret = policy;
    return 0;
}

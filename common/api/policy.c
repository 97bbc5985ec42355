#include "common/api/policy.h"

static const Field budget_fields[] = {
    FIELD(Budget, count, "count", codec_int, 0),
    FIELD(Budget, percent, "percent", codec_int, 0),
    {},
};
const Codec budget_codec =
    CODEC_STRUCT_WITH_DEFAULTS(Budget, budget_fields, .count = BUDGET_UNSET, .percent = BUDGET_UNSET);

static const Field strategy_fields[] = {
    FIELD(Strategy, initial_batch, "initialBatch", codec_unsigned, 0),
    FIELD(Strategy, batch_threshold, "batchThreshold", codec_unsigned, 0),
    FIELD(Strategy, failure_threshold, "failureThreshold", codec_unsigned, 0),
    FIELD(Strategy, safety_limit, "safetyLimit", codec_unsigned, 0),
    FIELD(Strategy, delta, "delta", codec_unsigned, 0),
    FIELD(Strategy, growth_factor, "growthFactor", codec_unsigned, 0),
    {},
};
const Codec strategy_codec =
    CODEC_STRUCT_WITH_DEFAULTS(Strategy, strategy_fields, .initial_batch = 1, .batch_threshold = 100,
                               .safety_limit = 100, .delta = 1, .growth_factor = 2);
static const Codec optional_strategy_codec = CODEC_OPTIONAL(strategy_codec);

static const char *const approval_names[] = {
    [APPROVAL_AUTOMATIC] = "Automatic",
    [APPROVAL_MANUAL] = "Manual",
};
static const Codec approval_codec = CODEC_ENUM(approval_names);

static const char *const stop_scope_names[] = {
    [STOP_SCOPE_COMPARTMENT] = "Compartment",
    [STOP_SCOPE_ROLLOUT] = "Rollout",
};
static const Codec stop_scope_codec = CODEC_ENUM(stop_scope_names);

static const Field compartment_fields[] = {
    FIELD(CompartmentSpec, name, "name", codec_string, 0),
    FIELD(CompartmentSpec, selector, "selector", selector_codec, 0),
    FIELD(CompartmentSpec, budget, "budget", budget_codec, FIELD_REQUIRED),
    FIELD(CompartmentSpec, strategies[STRATEGY_FIXED], "strategy.fixed", optional_strategy_codec, 0),
    FIELD(CompartmentSpec, strategies[STRATEGY_LINEAR], "strategy.linear", optional_strategy_codec, 0),
    FIELD(CompartmentSpec, strategies[STRATEGY_EXPONENTIAL], "strategy.exponential", optional_strategy_codec,
          0),
    FIELD(CompartmentSpec, after, "after", codec_string_list, 0),
    FIELD(CompartmentSpec, soak, "soak", codec_duration, 0),
    FIELD(CompartmentSpec, approval, "approval", approval_codec, 0),
    {},
};
static const Codec compartment_codec = CODEC_STRUCT(CompartmentSpec, compartment_fields);
static const Codec compartments_codec = CODEC_LIST(compartment_codec);

static const Field policy_fields[] = {
    FIELD(Policy, metadata, "metadata", metadata_codec, FIELD_REQUIRED),
    FIELD(Policy, fallback, "spec.default", compartment_codec, FIELD_REQUIRED),
    FIELD(Policy, compartments, "spec.compartments", compartments_codec, 0),
    FIELD(Policy, reset_on_completion, "spec.resetBatchStateOnCompletion", codec_bool, 0),
    FIELD(Policy, stop_scope, "spec.stopScope", stop_scope_codec, 0),
    FIELD(Policy, fault, "(fault)", codec_string, 0),
    {},
};
const Codec policy_codec = CODEC_STRUCT_WITH_DEFAULTS(Policy, policy_fields, .reset_on_completion = true);

StrategyType compartment_strategy_type(const CompartmentSpec *compartment) {
    StrategyType type = STRATEGY_FIXED;

    while (type < STRATEGY_NONE && !compartment->strategies[type])
        type++;
    return type;
}

static bool budget_has_one_limit(const Budget *budget) {
    return (budget->count < 0) != (budget->percent < 0);
}

typedef enum Mark {
    MARK_NONE,
    MARK_ON_PATH,
    MARK_CHECKED,
} Mark;

/* Follows `after` from one compartment. `names` and `marks` have an item for each, the default one first. */
static int after_validate(const Policy *policy, const StringList *names, size_t index, Mark *marks,
                          Error *err) {
    const CompartmentSpec *spec = index == 0 ? &policy->fallback : &policy->compartments.items[index - 1];

    if (marks[index] == MARK_CHECKED)
        return 0;

    _cleanup_free_ char *path =
        index == 0 ? xstrdup("spec.default") : xasprintf("spec.compartments[%s]", spec->name);
    if (spec->after.n > AFTER_MAX)
        return error_set(err, -E2BIG, "%s.after: %zu names are over the limit of %d", path, spec->after.n,
                         AFTER_MAX);

    marks[index] = MARK_ON_PATH;
    LIST_FOREACH(name, spec->after) {
        size_t next = 0;

        while (next < names->n && !streq(names->items[next], *name))
            next++;
        if (next == names->n)
            return error_set(err, -EINVAL,
                             "%s.after: there is no compartment \"%s\"; spec.default is called %s", path,
                             *name, COMPARTMENT_DEFAULT);
        if (next == index)
            return error_set(err, -EINVAL, "%s.after: names the compartment itself; remove that", path);
        if (marks[next] == MARK_ON_PATH)
            return error_set(err, -EINVAL, "%s.after: forms a cycle with %s, so neither could start", path,
                             *name);

        int r = after_validate(policy, names, next, marks, err);
        if (r < 0)
            return r;
    }
    marks[index] = MARK_CHECKED;
    return 0;
}

static int policy_validate(const Policy *policy, Error *err) {
    _cleanup_(string_list_done) StringList names = {};

    if (!budget_has_one_limit(&policy->fallback.budget))
        return error_set(err, -EINVAL, "spec.default.budget: set exactly one of count and percent");

    if (policy->compartments.n > COMPARTMENTS_MAX)
        return error_set(err, -E2BIG, "spec.compartments: %zu are over the limit of %d",
                         policy->compartments.n, COMPARTMENTS_MAX);

    string_list_add(&names, COMPARTMENT_DEFAULT);
    LIST_FOREACH(compartment, policy->compartments) {
        if (isempty(compartment->name) || string_list_contains(&names, compartment->name))
            return error_set(err, -EINVAL,
                             "spec.compartments[%s].name: is empty, reserved or used twice; choose another",
                             strempty(compartment->name));
        if (!budget_has_one_limit(&compartment->budget))
            return error_set(err, -EINVAL,
                             "spec.compartments[%s].budget: set exactly one of count and percent",
                             compartment->name);
        string_list_add(&names, compartment->name);
    }

    _cleanup_free_ Mark *marks = xcalloc(names.n, sizeof(Mark));
    for (size_t i = 0; i < names.n; i++) {
        int r = after_validate(policy, &names, i, marks, err);
        if (r < 0)
            return r;
    }
    return 0;
}

int policy_decode(const json_t *json, Policy *ret, Error *err) {
    _cleanup_(policy_done) Policy policy = {};
    Error fault;

    if (codec_decode(&policy_codec, json, &policy, &fault) < 0 || policy_validate(&policy, &fault) < 0) {
        policy_done(&policy);
        policy.fault = string_printable(fault.message, strlen(fault.message));

        int r = codec_decode(&metadata_codec, json_object_get(json, "metadata"), &policy.metadata, err);
        if (r < 0)
            return r;
    }

    *ret = TAKE_STRUCT(policy);
    return 0;
}

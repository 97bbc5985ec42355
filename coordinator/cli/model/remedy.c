#include "coordinator/cli/model/remedy.h"
#include "coordinator/cli/model/advice/advisers.h"

static const char *const role_names[] = {
    [ADVICE_LOOK] = "look",
    [ADVICE_FIX] = "fix",
    [ADVICE_INSTEAD] = "instead",
};
static const Codec role_codec = CODEC_ENUM(role_names);

static const Field advice_fields[] = {
    FIELD(Advice, role, "role", role_codec, FIELD_REQUIRED),
    FIELD(Advice, text, "advice", codec_string, FIELD_REQUIRED),
    FIELD(Advice, commands, "commands", codec_string_list, FIELD_ALWAYS),
    {},
};
static const Codec advice_codec = CODEC_STRUCT(Advice, advice_fields);
const Codec remedy_codec = CODEC_LIST(advice_codec);

typedef struct Adviser {
    void (*advise)(RemedyBuilder *builder);
    bool then_retry; /* A node that has failed needs `retry` after the cause is fixed. */
    bool or_undo;    /* The revision may be what made it fail. */
} Adviser;

/* A cause needs a row only if it has commands, which is when its remedy ends in a colon. */
static const Adviser advisers[_REASON_MAX] = {
    [REASON_NO_COORDINATOR] = { advise_no_coordinator },
    [REASON_PREVIOUS_OPERATOR] = { advise_previous_operator },
    [REASON_PAUSED] = { advise_paused },
    [REASON_DISABLED] = { advise_disabled },
    [REASON_INVALID_SPEC] = { advise_edit_spec },
    [REASON_POLICY_MISSING] = { advise_policy_missing },
    [REASON_INVALID_MAINTENANCE] = { advise_edit_maintenance },
    [REASON_LIMIT] = { advise_limit },
    [REASON_FROZEN] = { advise_calendar },
    [REASON_OUTSIDE_WINDOW] = { advise_calendar },
    [REASON_WRITE_REFUSED] = { advise_write_refused },

    [REASON_STEP_FAILED] = { advise_step_failed, .then_retry = true, .or_undo = true },
    [REASON_INVALID_PACKAGE] = { advise_edit_spec, .or_undo = true },
    [REASON_PULL_FAILED] = { advise_edit_spec, .then_retry = true, .or_undo = true },
    [REASON_PIN_UNUSABLE] = { advise_retry },
    [REASON_VALUE_MISSING] = { advise_value_missing, .then_retry = true },
    [REASON_INHIBITED] = { advise_reboot_inhibited },
    [REASON_REBOOT_FAILED] = { advise_reboot_failed, .then_retry = true },
    [REASON_REBOOT_SCHEDULED] = { advise_reboot_scheduled },
    [REASON_PROTECTED_PODS] = { advise_protected_pods, .then_retry = true },
    [REASON_UNMANAGED_POD] = { advise_unmanaged_pods, .then_retry = true },
    [REASON_EMPTY_DIR] = { advise_delete_pods, .then_retry = true },
    [REASON_DISRUPTION_BUDGET] = { advise_disruption_budget, .then_retry = true },
    [REASON_DRAIN_BLOCKED] = { advise_drain_blocked, .then_retry = true },
    [REASON_HOST_UNFIT] = { advise_host_unfit, .then_retry = true },
    [REASON_AGENT_FAULT] = { advise_agent_fault, .then_retry = true },
    [REASON_AGENT_SILENT] = { advise_agent_silent },
    [REASON_UNHEALTHY] = { advise_unhealthy, .or_undo = true },
    [REASON_HEALTH] = { advise_unhealthy },
    [REASON_VOLUMES] = { advise_volumes },
    [REASON_NODE_NOT_READY] = { advise_node_not_ready, .or_undo = true },
    [REASON_NODE_LOST] = { advise_node_lost, .or_undo = true },
    [REASON_SOAK_FAILED] = { advise_soak_failed, .then_retry = true, .or_undo = true },

    [REASON_IGNORED] = { advise_ignored, .then_retry = true },
    [REASON_AGENT_TOO_OLD] = { advise_agent_too_old, .then_retry = true },
    [REASON_QUARANTINED] = { advise_node_not_ready, .then_retry = true },
    [REASON_DRIVER_UPGRADE] = { advise_node_not_ready, .then_retry = true },
    [REASON_TAINT] = { advise_taints, .then_retry = true },
    [REASON_MALFORMED_STATE] = { advise_malformed_state, .then_retry = true },
    [REASON_DEPENDENCY] = { advise_dependency },
    [REASON_NOT_SELECTED] = { advise_retry },
    [REASON_AGENT] = { advise_restart_agent },
    [REASON_STOPPED] = { advise_retry },
    [REASON_EXHAUSTED] = { advise_retry },
    [REASON_GATE] = { advise_edit_maintenance },
    [REASON_APPROVAL] = { advise_approval },
    [REASON_COMPARTMENT] = { advise_compartment },
    [REASON_SOAKING] = { advise_soaking },
    [REASON_EARLIER] = { advise_other_resource },
    [REASON_BUSY] = { advise_other_resource },
    [REASON_IN_USE] = { advise_in_use },

    [REASON_PULLING] = { advise_wait },
    [REASON_DRAINING] = { advise_wait },
    [REASON_REBOOTING] = { advise_wait },
    [REASON_WORKING] = { advise_wait },
    [REASON_PLACE] = { advise_wait },
    [REASON_BATCH] = { advise_wait },
};

static void advise_without_commands(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
}

static const Adviser default_adviser = { advise_without_commands, .then_retry = true };

static void advise_retry_failed(RemedyBuilder *builder) {
    const NodeView *only = builder->context->only;

    advice_add(builder, ADVICE_FIX, "Once the cause is gone, try again:");
    advice_add_plugin(builder, WORDS("retry", builder->name, only && only->failure ? only->name : NULL));
}

Remedy remedy_find(const AdviceContext *context, const CauseGroup *group) {
    assert(reason_is_cause(group->cause));

    const Adviser *adviser = advisers[group->cause].advise ? &advisers[group->cause] : &default_adviser;
    const Resource *resource = context->resource->resource;
    _cleanup_free_ char *reference = xasprintf(
        "%s/%s", resource->kind == KIND_SKYHOOK ? "skyhook" : "nodewright", resource->metadata.name);
    RemedyBuilder builder = { context, group, resource, resource->metadata.name, reference };

    adviser->advise(&builder);
    if (adviser->then_retry && cause_group_has_failed_node(group))
        advise_retry_failed(&builder);
    if (adviser->or_undo && context->can_undo && cause_group_has_failed_node(group)) {
        advice_add(&builder, ADVICE_INSTEAD,
                   "If the last change is to blame, go back to the revision before:");
        advice_add_plugin(&builder, WORDS("undo", builder.name));
    }
    return builder.remedy;
}

bool remedy_is_to_wait(Reason cause) {
    assert(reason_is_cause(cause));
    return advisers[cause].advise == advise_wait;
}

#include "common/api/resource.h"
#include "common/api/validate.h"

/* The longest name with which "nodeState_<name>" is a valid annotation key. */
#define RESOURCE_NAME_MAX 53

static const char *const sequencing_names[] = {
    [SEQUENCING_NODE] = "node",
    [SEQUENCING_ALL] = "all",
};
static const Codec sequencing_codec = CODEC_ENUM(sequencing_names);

static const Field policy_options_fields[] = {
    FIELD(PolicyOptions, reset_on_completion, "resetBatchStateOnCompletion", codec_bool, 0),
    {},
};
static const Codec policy_options_codec =
    CODEC_STRUCT_WITH_DEFAULTS(PolicyOptions, policy_options_fields, .reset_on_completion = true);
static const Codec optional_policy_options_codec = CODEC_OPTIONAL(policy_options_codec);
static const Codec tolerations_codec = CODEC_LIST(toleration_codec);

static const Field spec_fields[] = {
    FIELD(ResourceSpec, nodes, "nodeSelectors", selector_codec, 0),
    FIELD(ResourceSpec, budget, "interruptionBudget", budget_codec, 0),
    FIELD(ResourceSpec, policy, "deploymentPolicy", codec_string, 0),
    FIELD(ResourceSpec, policy_options, "deploymentPolicyOptions", optional_policy_options_codec, 0),
    FIELD(ResourceSpec, priority, "priority", codec_int, 0),
    FIELD(ResourceSpec, sequencing, "sequencing", sequencing_codec, 0),
    FIELD(ResourceSpec, prefer_idle_for, "preferIdleFor", codec_duration, 0),
    FIELD(ResourceSpec, runtime_required, "runtimeRequired", codec_bool, 0),
    FIELD(ResourceSpec, auto_taint, "autoTaintNewNodes", codec_bool, 0),
    FIELD(ResourceSpec, cordon_after, "runtimeRequiredCordonAfter", codec_bool, 0),
    FIELD(ResourceSpec, tolerations, "additionalTolerations", tolerations_codec, 0),
    FIELD(ResourceSpec, allocatable, "health.allocatable", allocatable_rule_codec, 0),
    {},
};
const Codec resource_spec_codec = CODEC_STRUCT_WITH_DEFAULTS(ResourceSpec, spec_fields, .priority = 200);

const char *kind_finalizer(Kind kind) {
    return kind == KIND_SKYHOOK ? API_GROUP_LEGACY "/skyhook" : API_GROUP "/nodewright";
}

static int resource_validate(const Resource *resource, Error *err) {
    const ResourceSpec *spec = &resource->spec;
    int budgets = (spec->budget.count >= 0) + (spec->budget.percent >= 0);

    if (strlen(resource->metadata.name) > RESOURCE_NAME_MAX)
        return error_set(err, -EINVAL,
                         "metadata.name: is too long for the keys that it becomes part of on each Node; "
                         "create the resource again with a name of at most 50 characters");
    if (budgets == 2)
        return error_set(err, -EINVAL, "spec.interruptionBudget: count and percent are both set; remove one");
    if (budgets > 0 && !isempty(spec->policy))
        return error_set(
            err, -EINVAL,
            "spec.interruptionBudget: cannot be combined with spec.deploymentPolicy; remove one");
    return 0;
}

static SpecFault spec_decode(const json_t *json, Resource *resource, Error *err) {
    Error inner;

    codec_init(&resource_spec_codec, &resource->spec);
    codec_init(&revision_codec, &resource->revision);
    if (json && codec_decode(&resource_spec_codec, json, &resource->spec, &inner) < 0) {
        resource->spec.runtime_required = json_is_true(json_object_get(json, "runtimeRequired"));
        return error_set(err, SPEC_UNREADABLE, "spec.%s", inner.message);
    }
    if (json && codec_decode(&revision_codec, json, &resource->revision, &inner) < 0)
        return error_set(err, SPEC_BAD_PACKAGES, "spec.%s", inner.message);

    if (resource->kind == KIND_SKYHOOK)
        revision_drop_image_tags(&resource->revision);

    /* Packages over a limit are dropped, so that they cannot slow down every reconcile. */
    int r = revision_validate(&resource->revision, err);
    if (r == -E2BIG) {
        revision_done(&resource->revision);
        codec_init(&revision_codec, &resource->revision);
        return SPEC_BAD_PACKAGES;
    }
    if (resource_validate(resource, err) < 0)
        return SPEC_INVALID;
    if (r < 0)
        return r == -ELOOP ? SPEC_BAD_DEPENDENCIES : SPEC_INVALID;

    _cleanup_json_ json_t *content = codec_encode(&revision_codec, &resource->revision);
    resource->revision_name = revision_name(resource->metadata.name, resource->metadata.uid, content);
    return SPEC_VALID;
}

/* Someone may have edited the status so that a part of it is unreadable. This drops parts until the rest can
 * be read, so that the batch state survives. */
static void status_decode(const json_t *json, ResourceStatus *ret) {
    static const char *const expendable[] = { "nodeState", "conditions", "rollout" };
    _cleanup_json_ json_t *rest = json_copy((json_t *) json);

    ARRAY_FOREACH(key, expendable) {
        if (codec_decode(&resource_status_codec, rest, ret, NULL) >= 0)
            return;
        json_object_del(rest, *key);
    }
    (void) codec_decode(&resource_status_codec, rest, ret, NULL);
}

int resource_decode(const json_t *json, Kind kind, Resource *ret, Error *err) {
    Resource resource = { .kind = kind };
    Error fault;

    int r = codec_decode(&metadata_codec, json_object_get(json, "metadata"), &resource.metadata, err);
    if (r < 0)
        return r;

    resource.fault = spec_decode(json_object_get(json, "spec"), &resource, &fault);
    if (resource.fault != SPEC_VALID)
        resource.fault_message = string_printable(fault.message, strlen(fault.message));
    status_decode(json_object_get(json, "status"), &resource.status);

    *ret = resource;
    return 0;
}

void resource_done(Resource *resource) {
    metadata_done(&resource->metadata);
    codec_done(&resource_spec_codec, &resource->spec);
    revision_done(&resource->revision);
    free(resource->revision_name);
    free(resource->fault_message);
    resource_status_done(&resource->status);
    *resource = (Resource){};
}

bool resource_has_finalizer(const Resource *resource) {
    return string_list_contains(&resource->metadata.finalizers, kind_finalizer(resource->kind));
}

bool resource_is_revised(const Resource *resource) {
    const char *stored = resource->status.rollout.revision;

    if (!resource->revision_name || !stored)
        return false;
    return !streq(resource->revision_name, stored);
}

/* A NodeWright, or a Skyhook. */
#pragma once

#include "common/api/health.h"
#include "common/api/policy.h"
#include "common/api/status.h"

typedef enum Sequencing {
    SEQUENCING_NODE,
    SEQUENCING_ALL,
} Sequencing;

typedef struct PolicyOptions {
    bool reset_on_completion;
} PolicyOptions;

/* The part of the spec that selects nodes and paces the rollout. The rest is the Revision. */
typedef struct ResourceSpec {
    Selector nodes;
    Budget budget;
    char *policy;
    PolicyOptions *policy_options;
    int priority;
    Sequencing sequencing;
    usec_t prefer_idle_for;
    bool runtime_required;
    bool auto_taint;
    bool cordon_after;
    LIST(Toleration) tolerations;
    AllocatableRule allocatable; /* It overrides the MaintenancePolicy's. */
} ResourceSpec;

extern const Codec resource_spec_codec;

typedef enum SpecFault {
    SPEC_VALID,
    SPEC_INVALID,
    SPEC_BAD_DEPENDENCIES,
    SPEC_BAD_PACKAGES, /* The packages are unreadable or over a limit, so `revision` is empty. */
    SPEC_UNREADABLE,   /* `spec` is empty too, except for `runtime_required`. */
} SpecFault;

typedef struct Resource {
    Metadata metadata;
    Kind kind;
    ResourceSpec spec;
    Revision revision;
    char *revision_name; /* NULL unless the spec is valid. */
    SpecFault fault;
    char *fault_message;
    ResourceStatus status;
} Resource;

/* Fails only if the metadata is unreadable: a bad spec sets `fault`. */
int resource_decode(const json_t *json, Kind kind, Resource *ret, Error *err);
void resource_done(Resource *resource);

const char *kind_finalizer(Kind kind);
bool resource_has_finalizer(const Resource *resource);

/* Whether the spec is valid, and is another revision than the one that the status is about. */
bool resource_is_revised(const Resource *resource);

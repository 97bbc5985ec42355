/* The part of a resource's spec that a node acts on. The coordinator stores each distinct one as an immutable
 * ControllerRevision, so an edit that only changes budgets or selectors makes no new revision. */
#pragma once

#include "common/api/package.h"
#include "common/api/selector.h"

typedef struct DrainConfig {
    bool disable_eviction;
    bool delete_empty_dir_data;
    bool *force; /* NULL if not set, so that a revision keeps it unset too. */
    bool ignore_daemon_sets;
    bool ignore_tolerant_pods;
    usec_t timeout;      /* 0 for no limit. */
    usec_t grace_period; /* USEC_INFINITY for each pod's own. */
} DrainConfig;

extern const Codec drain_config_codec;

typedef struct Revision {
    LIST(Package) packages; /* By name. */
    bool serial;
    DrainConfig drain;
    Selector protected_pods; /* podNonInterruptLabels: here an empty selector means no pod. */
} Revision;

/* Reads a resource's `spec` as well as a ControllerRevision's `data.spec`. */
DECLARE_CODEC(revision, Revision)

const Package *revision_find(const Revision *revision, const char *name);

/* The name of the ControllerRevision whose `data.spec` is `spec`, as encoded by revision_codec. The digest
 * covers the owner's UID, so a recreated resource shares no revision with the deleted one, whose revisions
 * the garbage collector is removing. */
char *revision_name(const char *resource, const char *uid, const json_t *spec);

/* Whether any package has an interrupt, for its install or for a change of its configuration. */
bool revision_can_interrupt(const Revision *revision);

/* Whether any package has `verify`, and whether with an interval. */
bool revision_has_checks(const Revision *revision);
bool revision_checks_regularly(const Revision *revision);
bool revision_checks_before_work(const Revision *revision);

/* Whether it has `onDrift: Repair`. */
bool package_is_repaired(const Package *package);

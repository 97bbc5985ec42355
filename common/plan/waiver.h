/* `verify.beforeWork`: a host that passes a package's checks before its first stage owes no interrupt. */
#pragma once

#include "common/api/check.h"
#include "common/plan/plan.h"

/* Whether a first install or an upgrade is next, and its interrupt is the package's only debt. */
bool waiver_is_possible(const EntryList *entries, const Package *package, bool removing);

/* The stages whose checks must pass for it. The caller releases the list. */
StageList waiver_stages(const EntryList *entries, const Package *package);

/* What the checks said before the package's present inputs were installed. CHECK_NONE if they were not
 * asked. */
CheckVerdict waiver_verdict(const CheckResultList *results, const Package *package);

/* Begins the package's first stage, without its interrupt. */
Entry *waiver_grant(EntryList *entries, const Package *package);

/* What plan_needs_drain() would say if all the checks that have yet to be asked passed. */
bool waiver_leaves_drain(const EntryList *entries, const Revision *revision, const CheckResultList *results,
                         bool removing);

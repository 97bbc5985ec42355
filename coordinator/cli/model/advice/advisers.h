/* The advisers in the table in remedy.c. Each adds the main advice for its cause, with commands, and may add
 * more advice before or after it. */
#pragma once

#include "coordinator/cli/model/advice/builder.h"

/* resource.c */
void advise_no_coordinator(RemedyBuilder *builder);
void advise_previous_operator(RemedyBuilder *builder);
void advise_paused(RemedyBuilder *builder);
void advise_disabled(RemedyBuilder *builder);
void advise_edit_spec(RemedyBuilder *builder);
void advise_policy_missing(RemedyBuilder *builder);
void advise_write_refused(RemedyBuilder *builder);

/* maintenance.c */
void advise_edit_maintenance(RemedyBuilder *builder);
void advise_limit(RemedyBuilder *builder);
void advise_calendar(RemedyBuilder *builder);

/* package.c */
void advise_step_failed(RemedyBuilder *builder);
void advise_value_missing(RemedyBuilder *builder);
void advise_dependency(RemedyBuilder *builder);

/* drain.c */
void advise_delete_pods(RemedyBuilder *builder);
void advise_protected_pods(RemedyBuilder *builder);
void advise_unmanaged_pods(RemedyBuilder *builder);
void advise_disruption_budget(RemedyBuilder *builder);
void advise_drain_blocked(RemedyBuilder *builder);
void advise_in_use(RemedyBuilder *builder);

/* host.c */
void advise_reboot_inhibited(RemedyBuilder *builder);
void advise_reboot_failed(RemedyBuilder *builder);
void advise_reboot_scheduled(RemedyBuilder *builder);
void advise_host_unfit(RemedyBuilder *builder);
void advise_agent_fault(RemedyBuilder *builder);
void advise_agent_too_old(RemedyBuilder *builder);
void advise_restart_agent(RemedyBuilder *builder);
void advise_agent_silent(RemedyBuilder *builder);

/* node.c */
void advise_node_not_ready(RemedyBuilder *builder);
void advise_node_lost(RemedyBuilder *builder);
void advise_ignored(RemedyBuilder *builder);
void advise_taints(RemedyBuilder *builder);
void advise_malformed_state(RemedyBuilder *builder);

/* order.c */
void advise_approval(RemedyBuilder *builder);
void advise_compartment(RemedyBuilder *builder);
void advise_soaking(RemedyBuilder *builder);
void advise_soak_failed(RemedyBuilder *builder);

/* rollout.c */
void advise_retry(RemedyBuilder *builder);
void advise_other_resource(RemedyBuilder *builder);
void advise_wait(RemedyBuilder *builder);

/* health.c */
void advise_unhealthy(RemedyBuilder *builder);
void advise_volumes(RemedyBuilder *builder);

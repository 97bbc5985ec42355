/* Advice for the waits that the MaintenancePolicy causes. */
#include "coordinator/cli/model/advice/advisers.h"

#define POLICY_REFERENCE "maintenancepolicy/" MAINTENANCE_NAME

void advise_edit_maintenance(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    advice_add_kubectl(builder, xstrdup("kubectl edit " POLICY_REFERENCE));
}

static void advice_add_policy_edit(RemedyBuilder *builder, const char *text) {
    advice_add(builder, ADVICE_FIX, text);
    advice_add_kubectl(builder, xstrdup("kubectl edit " POLICY_REFERENCE));
}

void advise_limit(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_kubectl(builder, xstrdup("kubectl get nodes"));
    advice_add_policy_edit(builder, "If more may be unavailable, raise the limit:");
}

void advise_calendar(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    advice_add_kubectl(builder,
                       command_new("kubectl annotate", WORDS(builder->reference, API_GROUP "/urgent=true")));
    advice_add_policy_edit(builder, "Or change the windows and freezes:");
}

/* Advice for the waits that the MaintenancePolicy causes. */
#include "coordinator/cli/model/advice/advisers.h"

#define POLICY_REFERENCE "maintenancepolicy/" MAINTENANCE_NAME

void advise_edit_maintenance(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    advice_add_kubectl(builder, xstrdup("kubectl edit " POLICY_REFERENCE));
}

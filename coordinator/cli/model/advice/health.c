/* Advice for a node that waits for its health, or for its volumes. */
#include "coordinator/cli/model/advice/advisers.h"

void advise_unhealthy(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_for_nodes(builder, "kubectl describe", WORDS(NULL));

    advice_add(builder, ADVICE_FIX, "If a package is the cause, correct it:");
    advice_add_edit(builder);

    advice_add(builder, ADVICE_INSTEAD,
               "Or accept the node as it is. It must still be Ready, and not quarantined:");
    advice_add_for_nodes(builder, "kubectl annotate --overwrite", WORDS(ANNOTATION_ACCEPT_HEALTH "=true"));
}

void advise_volumes(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_LOOK);
    advice_add_kubectl(builder, xstrdup("kubectl get volumeattachments"));
}

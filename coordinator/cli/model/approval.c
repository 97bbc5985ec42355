#include "coordinator/cli/model/approval.h"
#include "coordinator/status/message.h"

static bool compartment_waits_for_approval(const ResourceView *resource, const CompartmentView *compartment) {
    LIST_FOREACH(node, resource->nodes)
        if (node->compartment == compartment && node->cause == REASON_APPROVAL)
            return true;
    return false;
}

int approval_choose(const ResourceView *resource, const char *wanted, StringList *ret, Error *err) {
    _cleanup_(string_list_done) StringList chosen = {};
    Names all = {}, lacking = {};

    LIST_FOREACH(compartment, resource->compartments) {
        names_add(&all, compartment->name);
        if (!compartment->lacks_approval)
            continue;

        names_add(&lacking, compartment->name);
        if (wanted ? streq(wanted, compartment->name) : compartment_waits_for_approval(resource, compartment))
            string_list_add(&chosen, compartment->name);
    }

    _cleanup_free_ char *names = names_format(wanted ? &all : &lacking);
    if (wanted && !SORTED_FIND(resource->compartments, wanted))
        return error_set(err, -ENOENT, "%s has no compartment \"%s\"; it has: %s", resource->name, wanted,
                         names);

    /* One approval that was meant for the next step must not open every step after it. */
    if (!wanted && chosen.n == 0 && lacking.n > 1)
        return error_set(err, -EINVAL,
                         "no compartment waits for an approval yet; give --compartment with one of: %s",
                         names);
    if (!wanted && chosen.n == 0 && lacking.n == 1)
        string_list_add(&chosen, lacking.first[0]);

    *ret = TAKE_STRUCT(chosen);
    return 0;
}

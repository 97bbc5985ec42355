#include "coordinator/cli/model/ownership.h"
#include "common/util/text.h"

json_t *ownership_return_patch(const json_t *object) {
    _cleanup_json_ json_t *others = must(json_array());
    const json_t *ours = NULL, *entry;
    json_t *applied = NULL;
    size_t i, appliers = 0;

    json_array_foreach(json_at(object, "metadata.managedFields"), i, entry) {
        if (streq(json_string_at(entry, "manager"), UNDO_MANAGER)) {
            ours = entry;
            continue;
        }

        json_t *copy = must(json_deep_copy(entry));
        (void) json_array_append_new(others, copy);
        if (streq(json_string_at(copy, "operation"), "Apply") &&
            json_at(copy, "fieldsV1.f:spec.f:packages")) {
            applied = json_at(copy, "fieldsV1.f:spec");
            appliers++;
        }
    }
    if (!ours)
        return NULL;

    /* Of several, each could then conflict with the one that was chosen. A field with no owner is anyone's.
     */
    if (appliers == 1 && json_is_object(json_at(ours, "fieldsV1.f:spec")))
        json_merge_patch(applied, json_at(ours, "fieldsV1.f:spec"));
    return must(json_pack("{s{sO}}", "metadata", "managedFields", others));
}

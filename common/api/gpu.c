#include "common/api/gpu.h"
#include "common/api/quantity.h"

unsigned gpus_in_amount(const char *resource, int64_t count) {
    bool is_gpu = endswith(resource, "/gpu") || endswith(resource, "/gpu.shared") ||
                  startswith(resource, "nvidia.com/mig-");

    return is_gpu && count > 0 ? (unsigned) MIN(count, GPUS_MAX) : 0;
}

unsigned gpus_in_resources(const json_t *resources) {
    const json_t *quantity;
    const char *resource;
    unsigned gpus = 0;
    int64_t milli;

    json_object_foreach((json_t *) resources, resource, quantity)
        if (quantity_parse(strempty(json_string_value(quantity)), &milli) >= 0)
            gpus = MIN(gpus + gpus_in_amount(resource, milli / 1000), GPUS_MAX);
    return gpus;
}

#include "common/daemon/capability.h"
#include "common/util/log.h"
#include "coordinator/coordinator.h"

#define EXIT_USAGE 2

int main(int argc, char *argv[]) {
    _cleanup_(coordinator_options_done) CoordinatorOptions options = {};
    Error err;

    int r = coordinator_options_parse(argc, argv, &options, &err);
    if (r < 0)
        log_error("%s", err.message);
    if (r <= 0)
        return r < 0 ? EXIT_USAGE : EXIT_SUCCESS;

    r = capability_keep_only(0, &err);
    if (r >= 0)
        r = coordinator_run(&options, &err);
    if (r < 0)
        log_error("%s", err.message);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

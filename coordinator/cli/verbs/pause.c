#include "coordinator/cli/client/switch.h"
#include "coordinator/cli/verbs/verb.h"

static int pause_run(Cli *cli, Error *err) {
    static const Switch change = {
        .annotation = "pause",
        .on = true,
        .outcome = "paused",
        .effect = "running steps are stopped, and none starts",
    };

    return pause_switch(cli, &change, err);
}

const Verb verb_pause = {
    .name = "pause",
    .summary = "Stop a rollout's running steps; later resources wait",
    .arguments = { { "NAME", COMPLETE_RESOURCE, .optional = true } },
    .flags = FLAGS(&flag_all, &flag_confirm),
    .offline = true,
    .run = pause_run,
};

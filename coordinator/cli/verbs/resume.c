#include "coordinator/cli/client/switch.h"
#include "coordinator/cli/verbs/verb.h"

static int resume_run(Cli *cli, Error *err) {
    static const Switch change = {
        .annotation = "pause",
        .on = false,
        .outcome = "resumed",
        .effect = "stopped stages start again",
    };

    return pause_switch(cli, &change, err);
}

const Verb verb_resume = {
    .name = "resume",
    .summary = "Continue a paused rollout",
    .arguments = { { "NAME", COMPLETE_RESOURCE, .optional = true } },
    .flags = FLAGS(&flag_all, &flag_confirm),
    .offline = true,
    .run = resume_run,
};

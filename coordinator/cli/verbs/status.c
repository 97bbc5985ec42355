#include "coordinator/cli/client/fleet.h"
#include "coordinator/cli/model/eta.h"
#include "coordinator/cli/print/screen.h"
#include "coordinator/cli/verbs/verb.h"

static const Flag flag_watch = { "watch", 'w', .help = "Keep showing the status until interrupted" };
static const Flag flag_wait = {
    "wait", .help = "Like --watch, but exit 0 when the rollout completes and 1 when it stops"
};
static const Flag flag_timeout = {
    "timeout", 0, FLAG_DURATION, "DURATION", "With --wait or --watch: give up after this long, and exit 1",
};

static int status_refresh(Cli *cli, Fleet **fleet, Screen *screen, usec_t deadline, Error *err) {
    int r = fleet_refresh(cli, fleet, deadline, err);

    if (r == FLEET_WARNED)
        screen_keep_lines(screen);
    return r;
}

static int status_run(Cli *cli, Error *err) {
    const char *name = cli_argument(cli, 0);
    bool wait = flag_bool(&cli->line, &flag_wait), follow = wait || flag_bool(&cli->line, &flag_watch);
    usec_t timeout = flag_duration(&cli->line, &flag_timeout, 0) ?: USEC_INFINITY;
    usec_t deadline = usec_add(clock_now(CLOCK_MONOTONIC), timeout);
    _cleanup_(screen_done) Screen screen = screen_new(cli->format, follow);
    _cleanup_(fleet_freep) Fleet *fleet = NULL;

    if (!follow && flag_string(&cli->line, &flag_timeout))
        return error_set(err, -EINVAL, "--timeout needs --wait or --watch");

    int r = fleet_load(cli, &fleet, err);
    for (bool deletion_is_success = false; r >= 0; r = status_refresh(cli, &fleet, &screen, deadline, err)) {
        _cleanup_(fleet_view_done) FleetView view = {};
        const ResourceView *resource;

        r = fleet_view_resource(fleet, name, &view, &resource, err);
        if (r < 0 && deletion_is_success) {
            print_note("%s has been deleted.", name);
            return 0;
        }
        if (r < 0)
            return r;

        Ending ending = wait ? resource_ending(resource) : ENDING_NONE;
        bool late = clock_now(CLOCK_MONOTONIC) >= deadline;

        /* A resource can be deleted between two refreshes. With --wait, that is a success only if the
         * deletion was already under way. */
        deletion_is_success = !wait || resource->resource->metadata.deleted != 0;
        bool over = late || ending != ENDING_NONE;
        screen_show(&screen, resource, over || !follow);
        if (!follow || ending == ENDING_COMPLETE)
            return 0;
        if (ending == ENDING_STOPPED)
            return error_set(err, -ECANCELED, "%s has stopped on failed nodes", name);
        if (late)
            return error_set(err, -ETIMEDOUT, "gave up on %s after %s", name, duration_format(timeout).text);
    }
    return r;
}

const Verb verb_status = {
    .name = "status",
    .summary = "Show a rollout's progress, and estimate the time left",
    .description = "In a bar, # is complete, > in flight and ! failed.",
    .arguments = { { "NAME", COMPLETE_RESOURCE } },
    .flags = FLAGS(&flag_watch, &flag_wait, &flag_timeout),
    .run = status_run,
};

#include "coordinator/cli/client/targets.h"
#include "coordinator/cli/args/pattern.h"

void named_targets_done(NamedTargets *named) {
    free(named->targets.items);
    fleet_view_done(&named->view);
    fleet_free(named->fleet);
}

static bool pattern_matches_target(const Pattern *pattern, const NamedTargets *named) {
    LIST_FOREACH(target, named->targets)
        if (pattern_matches(pattern, (*target)->node->name))
            return true;
    return false;
}

int named_targets_load(Cli *cli, NamedTargets *named, Error *err) {
    _cleanup_(string_list_done) StringList texts = cli_arguments_from(cli, 1);
    _cleanup_(patterns_done) Patterns patterns = {};
    const char *name = cli_argument(cli, 0);

    int r = patterns_parse(&texts, &patterns, err);
    if (r < 0)
        return r;

    r = fleet_load(cli, &named->fleet, err);
    if (r < 0)
        return r;

    r = fleet_view_resource(named->fleet, name, &named->view, &named->resource, err);
    if (r < 0)
        return r;

    named->rollout = reconcile_find_rollout(named->view.reconcile, name);
    LIST_FOREACH(target, named->rollout->targets)
        if (target->seen.selected && patterns_match(&patterns, target->node->name))
            *LIST_ADD(&named->targets) = target;

    LIST_FOREACH(pattern, patterns)
        if (!pattern_matches_target(pattern, named))
            return error_set(err, -ENOENT, "%s selects no node \"%s\"", name, pattern->text);
    return 0;
}

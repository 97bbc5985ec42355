#include "coordinator/cli/model/survey.h"
#include "coordinator/cli/model/holdings.h"
#include "coordinator/housekeeping/checks.h"

void survey_done(Survey *survey) {
    LIST_FOREACH(node, survey->nodes) {
        free(node->name);
        check_result_list_done(&node->earlier);
        json_decref(node->rows);
    }
    free(survey->nodes.items);
    free(survey->id);
}

static bool package_is_asked(const Package *package) {
    return package->verify && !package->uninstall_apply;
}

static const char *rollout_describe_bar(const Rollout *rollout) {
    if (rollout->removing)
        return "is being deleted";
    if (rollout->paused)
        return rollout->all_paused ? "is paused with the whole cluster" : "is paused";
    return rollout->disabled ? "is disabled" : "has an invalid spec";
}

int rollout_check_verifiable(const Reconcile *reconcile, const Rollout *rollout, Error *err) {
    if (rollout_bars_checks(rollout))
        return error_set(err, -EBUSY, "%s %s, so no checks run", rollout->name,
                         rollout_describe_bar(rollout));
    if (cluster_has_other_owner(reconcile->cluster))
        return error_set(err, -EBUSY, "no checks run while the previous operator is installed: %s",
                         reconcile->cluster->predecessor);

    LIST_FOREACH(package, rollout->resource->revision.packages)
        if (package_is_asked(package))
            return 0;
    return error_set(
        err, -EINVAL,
        "no package that %s installs lets its checks run outside its stages; if a package's checks change nothing, add `verify: {}` to it in spec.packages",
        rollout->name);
}

/* Why the node would not run the checks, or NULL. */
static const char *target_describe_bar(const Target *target) {
    if (!target->seen.selected)
        return "it is no longer selected";
    if (target->node->ignored)
        return "it has the ignore label";
    if (!target->node->report)
        return "its agent has not reported";
    return target->node->report->protocol < AGENT_PROTOCOL ? "its agent is too old to run checks" : NULL;
}

static json_t *node_add_row(SurveyNode *node, const Rollout *rollout, const Package *package,
                            const CheckResult *result) {
    json_t *row = holding_new(rollout->name, node->name, package);

    holding_add_check(row, result);
    json_array_append_new(node->rows, row);
    return row;
}

void survey_node_give_up(SurveyNode *node, const Rollout *rollout, const char *reason) {
    node->rows = must(json_array());
    LIST_FOREACH(package, rollout->resource->revision.packages)
        if (package_is_asked(package))
            json_put(node_add_row(node, rollout, package, NULL), "checkMessage", json_text(reason));
}

const char *survey_add(Survey *survey, const Rollout *rollout, const Target *target) {
    const char *bar = target_describe_bar(target);
    SurveyNode *node = LIST_ADD(&survey->nodes);

    node->name = xstrdup(target->node->name);
    if (bar)
        survey_node_give_up(node, rollout, bar);
    else if (target->seen.report)
        codec_copy(&check_result_list_codec, &node->earlier, &target->seen.report->checks);
    return bar;
}

static const char *target_describe_skip(const Target *target, const Package *package) {
    if (target->seen.report->failures.n > 0)
        return "the node has failed, and `why` says how";
    if (target->seen.report->holds_place)
        return "the node is in the middle of this resource's work";
    if (!plan_is_installed(&target->seen.entries, package))
        return "the package has stages ahead on the node";
    return "the node has answered without running these checks; ask again";
}

static void node_take_answer(SurveyNode *node, const Rollout *rollout, const Target *target) {
    node->rows = must(json_array());
    LIST_FOREACH(package, rollout->resource->revision.packages) {
        const CheckResult *result = check_results_find(&target->seen.report->checks, package);
        const CheckResult *earlier = check_results_find(&node->earlier, package);

        if (!package_is_asked(package))
            continue;

        /* A check that was asked for always gets a new time. The node's state cannot tell whether one ran,
         * since a repair may have begun right after it. */
        if (result && (!earlier || earlier->time != result->time))
            node_add_row(node, rollout, package, result);
        else
            json_put(node_add_row(node, rollout, package, NULL), "checkMessage",
                     json_text(target_describe_skip(target, package)));
    }
}

static char *node_describe_silence(const NodeInfo *node, const Rollout *rollout) {
    const AssignmentSpec *spec = node_spec(node);
    const char *wait = node->report->wait.message;

    if (!node->idle && spec->grant)
        return xasprintf("no answer in time: it is at work on %s, and answers when it is idle%s%s",
                         spec->grant->resource, wait ? ": " : "", strempty(wait));
    if (!node->object->ready)
        return xstrdup("no answer in time: its Node is not Ready");
    if (!SORTED_FIND(spec->checks, rollout->name))
        return xstrdup("no answer in time: the coordinator has not passed the question on");
    return xasprintf("no answer in time: %s", wait ?: "its checks still run, or its agent does not");
}

static void node_collect(SurveyNode *node, const char *id, const Rollout *rollout, const Target *target,
                         bool last) {
    const ResourceReport *report = target->seen.report;
    const char *bar = target_describe_bar(target);

    if (bar) {
        survey_node_give_up(node, rollout, bar);
        return;
    }

    /* Any other ID was written after ours, so its checks began after we asked. */
    const char *asked = string_map_get(&node_spec(target->node)->checks_asked, rollout->name);
    if (!asked) {
        survey_node_give_up(
            node, rollout,
            "its NodeAssignment has lost the question: it was replaced, or the CRD or the coordinator is older than this plugin");
    } else if (report && (streq(report->checks_answered, id) || streq(report->checks_answered, asked))) {
        node_take_answer(node, rollout, target);
    } else if (last) {
        _cleanup_free_ char *reason = node_describe_silence(target->node, rollout);

        survey_node_give_up(node, rollout, reason);
    }
}

bool survey_collect(Survey *survey, const Reconcile *reconcile, const Rollout *rollout, bool last) {
    Error bar;
    bool barred = rollout_check_verifiable(reconcile, rollout, &bar) < 0, awaited = false;

    LIST_FOREACH(node, survey->nodes) {
        const NodeInfo *info = SORTED_FIND(reconcile->nodes, node->name);

        if (node->rows)
            continue;

        if (barred)
            survey_node_give_up(node, rollout, bar.message);
        else if (!info)
            survey_node_give_up(node, rollout, "its Node has been deleted");
        else
            node_collect(node, survey->id, rollout, rollout_target(reconcile, rollout, info), last);
        awaited |= !node->rows;
    }
    return awaited;
}

json_t *survey_rows(const Survey *survey) {
    json_t *rows = must(json_array());

    LIST_FOREACH(node, survey->nodes)
        json_array_extend(rows, node->rows);
    return rows;
}

CheckVerdict survey_verdict(const Survey *survey) {
    bool clean = true;
    const json_t *row;
    size_t i;

    LIST_FOREACH(node, survey->nodes) {
        /* An edit may have removed what the node was asked about. */
        clean &= json_array_size(node->rows) > 0;
        json_array_foreach(node->rows, i, row) {
            if (streq(json_string_at(row, "check"), check_verdict_describe(CHECK_FAILED)))
                return CHECK_FAILED;
            clean &= streq(json_string_at(row, "check"), check_verdict_describe(CHECK_PASSED));
        }
    }
    return clean ? CHECK_PASSED : CHECK_NONE;
}

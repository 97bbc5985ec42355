#include "coordinator/cli/model/forecast.h"
#include "common/plan/waiver.h"
#include "coordinator/cli/model/edit-effect.h"
#include "coordinator/cli/model/forecast-edits.h"
#include "coordinator/cli/model/played-cluster.h"
#include "coordinator/cli/model/visit-time.h"
#include "coordinator/core/admit.h"
#include "coordinator/rules.h"
#include "coordinator/status/explain.h"

/* Where a limit stays full, the nodes' windows could take turns to open for ever. */
#define IDLE_WAITS_MAX 100

static const Field group_fields[] = {
    FIELD(ForecastGroup, nodes, "nodes", codec_string_list, FIELD_ALWAYS),
    FIELD(ForecastGroup, plan, "steps", plan_codec, FIELD_ALWAYS),
    FIELD(ForecastGroup, reapplies, "reapplies", codec_string_list, 0),
    {},
};
static const Codec group_codec = CODEC_STRUCT(ForecastGroup, group_fields);
static const Codec groups_codec = CODEC_LIST(group_codec);

static const Field hold_fields[] = {
    FIELD(ForecastHold, nodes, "nodes", codec_string_list, FIELD_ALWAYS),
    FIELD(ForecastHold, reason, "reason", codec_string, 0),
    FIELD(ForecastHold, message, "message", codec_string, 0),
    {},
};
static const Codec hold_codec = CODEC_STRUCT(ForecastHold, hold_fields);
static const Codec holds_codec = CODEC_LIST(hold_codec);

static const Field miss_fields[] = {
    FIELD(ForecastMiss, package, "package", codec_string, 0),
    FIELD(ForecastMiss, reapply_on, "changes", codec_string_list, FIELD_ALWAYS),
    FIELD(ForecastMiss, nodes, "nodes", codec_string_list, FIELD_ALWAYS),
    {},
};
static const Codec miss_codec = CODEC_STRUCT(ForecastMiss, miss_fields);
static const Codec misses_codec = CODEC_LIST(miss_codec);

static const Codec batches_codec = CODEC_LIST(codec_string_list);
static const Field compartment_fields[] = {
    FIELD(ForecastCompartment, name, "name", codec_string, 0),
    FIELD(ForecastCompartment, nodes, "selected", codec_unsigned, FIELD_ALWAYS),
    FIELD(ForecastCompartment, ceiling, "ceiling", codec_unsigned, FIELD_ALWAYS),
    FIELD(ForecastCompartment, batches, "batches", batches_codec, FIELD_ALWAYS),
    {},
};
static const Codec compartment_codec = CODEC_STRUCT(ForecastCompartment, compartment_fields);
static const Codec compartments_codec = CODEC_LIST(compartment_codec);

static const Field forecast_fields[] = {
    FIELD(Forecast, kind, "kind", kind_codec, FIELD_ALWAYS),
    FIELD(Forecast, name, "name", codec_string, 0),
    FIELD(Forecast, selected, "selected", codec_unsigned, FIELD_ALWAYS),
    FIELD(Forecast, working, "working", codec_unsigned, FIELD_ALWAYS),
    FIELD(Forecast, drained, "drained", codec_unsigned, FIELD_ALWAYS),
    FIELD(Forecast, rebooted, "rebooted", codec_unsigned, FIELD_ALWAYS),
    FIELD(Forecast, most_down, "mostDown", codec_unsigned, FIELD_ALWAYS),
    FIELD(Forecast, most_control_plane_down, "mostControlPlaneDown", codec_unsigned, FIELD_ALWAYS),
    FIELD(Forecast, start, "start", codec_timestamp, 0),
    FIELD(Forecast, finish, "finish", codec_timestamp, 0),
    FIELD(Forecast, groups, "groups", groups_codec, FIELD_ALWAYS),
    FIELD(Forecast, compartments, "compartments", compartments_codec, FIELD_ALWAYS),
    FIELD(Forecast, holds, "held", holds_codec, FIELD_ALWAYS),
    FIELD(Forecast, misses, "noEffect", misses_codec, FIELD_ALWAYS),
    FIELD(Forecast, up_to_date, "upToDate", codec_string_list, FIELD_ALWAYS),
    FIELD(Forecast, notes, "notes", codec_string_list, FIELD_ALWAYS),
    {},
};
const Codec forecast_codec = CODEC_STRUCT(Forecast, forecast_fields);
const Codec forecast_list_codec = CODEC_LIST(forecast_codec);

/* What becomes of the nodes that start from the same entries. */
typedef struct Outcome {
    size_t group; /* SIZE_MAX if they have nothing to do. */
    EntryList end;
} Outcome;

/* The nodes that would be drained in one round of batches. */
typedef struct Drained {
    unsigned nodes;
    unsigned control_plane;
} Drained;

typedef struct NodeNotes {
    const char *last_work; /* The last resource that has had work there. */
    usec_t free_at;        /* When that work ends. */
    const char *set_aside; /* The resource whose work was under way, and has been put off until its turn. */
} NodeNotes;

/* The whole fleet, as it is played. */
typedef struct Playback {
    Cluster cluster;
    Reconcile result;
    const Workloads *workloads;
    Moment now;
    NodeNotes *notes; /* For each node. */
} Playback;

/* One rollout in that. */
typedef struct Play {
    Playback *fleet;
    size_t index; /* Of the rollout, which each reconcile makes again. */
    Forecast *forecast;
    unsigned *drained; /* For each compartment of the forecast. */
    VisitTime visit;
    bool has_waits; /* The drain of some node would only wait. */
    Drained round;
    Drained largest_round;
    LIST(Outcome) outcomes;
    json_t *outcome_index; /* By the entries at the start. */
} Play;

static void play_done(Play *play) {
    LIST_FOREACH(outcome, play->outcomes)
        entry_list_done(&outcome->end);
    free(play->outcomes.items);
    json_decref(play->outcome_index);
    free(play->drained);
}

static const Rollout *play_rollout(const Play *play) {
    return &play->fleet->result.rollouts.items[play->index];
}

static NodeNotes *node_notes(const Playback *fleet, const NodeInfo *node) {
    return &fleet->notes[node - fleet->result.nodes.items];
}

static size_t play_compartment(const Play *play, const Target *target) {
    const ForecastCompartment *found =
        must(SORTED_FIND(play->forecast->compartments, target->budget_owner->status.name));

    return (size_t) (found - play->forecast->compartments.items);
}

static StringList plan_describe_reapplies(const Plan *plan, const EntryList *entries,
                                          const Revision *revision) {
    StringList reapplies = {};

    LIST_FOREACH(step, *plan) {
        if (step->stage != STAGE_APPLY)
            continue;

        _cleanup_free_ char *why = edit_describe_reapply(entries, revision_find(revision, step->package));
        if (why)
            string_list_add_unique(&reapplies, why);
    }
    return reapplies;
}

static size_t group_ensure(Play *play, Plan *plan, const EntryList *entries) {
    _cleanup_(string_list_done) StringList reapplies =
        plan_describe_reapplies(plan, entries, &play_rollout(play)->resource->revision);
    Forecast *forecast = play->forecast;

    LIST_FOREACH(group, forecast->groups)
        if (codec_equal(&plan_codec, &group->plan, plan) &&
            codec_equal(&codec_string_list, &group->reapplies, &reapplies))
            return (size_t) (group - forecast->groups.items);

    *LIST_ADD(&forecast->groups) = (ForecastGroup){ TAKE_STRUCT(*plan), .reapplies = TAKE_STRUCT(reapplies) };
    return forecast->groups.n - 1;
}

/* Each node has its own times, and no plan depends on them. */
static char *entries_key(const EntryList *entries) {
    _cleanup_json_ json_t *json = codec_encode(&entry_list_codec, entries);
    json_t *entry;
    size_t i;

    json_array_foreach(json, i, entry)
        json_object_del(entry, "appliedAt");
    return json_canonical(json);
}

static const Outcome *outcome_ensure(Play *play, const EntryList *entries) {
    _cleanup_free_ char *key = entries_key(entries);
    const json_t *known = json_object_get(play->outcome_index, key);
    const Rollout *rollout = play_rollout(play);

    if (known)
        return &play->outcomes.items[json_integer_value(known)];

    json_object_set_new(play->outcome_index, key, json_integer((json_int_t) play->outcomes.n));
    Outcome *outcome = LIST_ADD(&play->outcomes);
    codec_copy(&entry_list_codec, &outcome->end, entries);

    _cleanup_(plan_done) Plan plan =
        plan_build(&outcome->end, &rollout->resource->revision, rollout->removing,
                   play->fleet->cluster.settings->reapply_on_reboot);
    outcome->group = plan.n > 0 ? group_ensure(play, &plan, entries) : SIZE_MAX;

    /* Otherwise the node would be admitted for ever. */
    assert(plan_status(&outcome->end, &rollout->resource->revision, rollout->removing) != PLAN_WORK);
    return outcome;
}

static void forecast_add_work(Play *play, const Target *target, ForecastGroup *group) {
    const char **last_work = &node_notes(play->fleet, target->node)->last_work;
    Forecast *forecast = play->forecast;

    string_list_add(&group->nodes, target->node->name);
    forecast->working++;
    forecast->rebooted += plan_reboots(&group->plan) > 0;
    if (plan_drains(&group->plan)) {
        forecast->drained++;
        play->drained[play_compartment(play, target)]++;
        play->round.nodes++;
        play->round.control_plane += target->node->control_plane;
    }

    if (*last_work) {
        _cleanup_free_ char *note =
            xasprintf("The resource %s has work on some of these nodes first. They join "
                      "a batch as they finish that, so the batches may turn out otherwise.",
                      *last_work);

        string_list_add_unique(&forecast->notes, note);
    }
    *last_work = forecast->name;

    Span visit = { play->fleet->now.wall, play->fleet->now.wall + play->visit.duration };
    forecast->start = forecast->start ?: usec_whole_seconds(visit.start);
    forecast->finish = usec_whole_seconds(visit.end);
    node_notes(play->fleet, target->node)->free_at = visit.end;

    /* A guess must not make the forecast call a window too short. */
    played_node_note_visit(&play->fleet->cluster, play_rollout(play), target->node,
                           play->visit.is_guess ? (Span){} : visit);
}

static void target_work(Play *play, const Target *target, StringList *batch) {
    const Outcome *outcome = target->seen.selected ? outcome_ensure(play, &target->seen.entries) : NULL;

    if (target->seen.selected && target->seen.plan == PLAN_WORK)
        string_list_add(batch, target->node->name);
    if (outcome && outcome->group != SIZE_MAX)
        forecast_add_work(play, target, &play->forecast->groups.items[outcome->group]);
    played_node_finish(&play->fleet->cluster, play_rollout(play), target, outcome ? &outcome->end : NULL);
}

static bool target_would_work(const Play *play, const Target *target) {
    if (target->state.phase != PHASE_ADMITTED && target->state.phase != PHASE_WORKING)
        return false;
    if (target->gate.effect == GATE_OPEN || target->gate.reason == REASON_BOOT_MISMATCH)
        return true;

    /* Only the ignore label stops work that is under way. */
    if (target->node->ignored)
        return false;
    if (streq(node_notes(play->fleet, target->node)->set_aside, play->forecast->name))
        return true;
    return target->seen.grant && !target_is_only_offered(target);
}

static bool target_would_settle(const Target *target) {
    if (target->state.phase != PHASE_SETTLING || !target->node->report)
        return false;
    return target->seen.report_is_current || !target->seen.selected;
}

/* Gives a node that holds a place its outcome. Returns false if it has none to come. */
static bool target_move_on(Play *play, const Target *target, StringList *batch) {
    Cluster *cluster = &play->fleet->cluster;
    const Rollout *rollout = play_rollout(play);

    if (target_would_work(play, target)) {
        target_work(play, target, batch);
        return true;
    }
    if (target_would_settle(target)) {
        played_node_finish(cluster, rollout, target, NULL);
        return true;
    }
    if (target->state.phase != PHASE_WORKING || !target->seen.grant || !target_is_blocked(target))
        return false;

    /* Its grant is withdrawn, or is told to stop. */
    if (target_is_only_offered(target))
        played_node_drop_place(cluster, rollout, target->node);
    played_node_rest(cluster, target->node);
    return true;
}

static void playback_reconcile(Playback *fleet) {
    (void) reconcile_run(&fleet->result, &fleet->cluster, fleet->now);
}

/* Stores the result, and uses every admission. */
static void playback_store(Playback *fleet) {
    LIST_FOREACH(rollout, fleet->result.rollouts) {
        LIST_FOREACH(target, rollout->targets)
            if (target->state.phase == PHASE_ADMITTED && target_is_eligible(target))
                played_node_hold_place(&fleet->cluster, rollout, target);
        played_cluster_store(&fleet->cluster, rollout);
    }
}

/* Such a place must be dropped, or each later reconcile would copy the assignment in order to drop it. */
static bool target_place_is_scored(const Target *target) {
    const Batch *batch = &target->budget_owner->status.batch;

    if (target->state.phase != PHASE_DONE || !target->seen.place)
        return false;
    return !target->budget_owner->pace.strategy || !batch->open || target->seen.place->batch != batch->id;
}

/* Plays one batch of each compartment. Returns whether anything happened. */
static bool play_round(Play *play) {
    Playback *fleet = play->fleet;
    _cleanup_free_ StringList *batches = xcalloc(play->forecast->compartments.n, sizeof(StringList));
    bool moved = false;

    play->round = (Drained){};

    /* A batch that is too large for one status is admitted in parts, and so are nodes that would only wait.
     */
    size_t part = play->has_waits ? 1 : ADMISSIONS_PENDING_MAX;
    for (playback_reconcile(fleet); play_rollout(play)->batches.state.admissions.n >= part;
         playback_reconcile(fleet))
        playback_store(fleet);

    const Rollout *rollout = play_rollout(play);
    LIST_FOREACH(target, rollout->targets) {
        if (target->state.counts_against_budget)
            moved |= target_move_on(play, target, &batches[play_compartment(play, target)]);
        else if (target_place_is_scored(target))
            played_node_drop_place(&fleet->cluster, rollout, target->node);
    }
    played_cluster_store(&fleet->cluster, rollout);
    play->largest_round.nodes = MAX(play->largest_round.nodes, play->round.nodes);
    play->largest_round.control_plane = MAX(play->largest_round.control_plane, play->round.control_plane);

    for (size_t i = 0; i < play->forecast->compartments.n; i++)
        if (batches[i].n > 0)
            *LIST_ADD(&play->forecast->compartments.items[i].batches) = batches[i];
    fleet->now.wall = MAX(fleet->now.wall, play->forecast->finish);
    return moved;
}

/* Gives the approvals that are waited for, or else goes on to the next end of a wait. Returns false if there
 * is neither. */
static bool play_wait(Play *play) {
    const Rollout *rollout = play_rollout(play);
    usec_t next = USEC_INFINITY;

    LIST_FOREACH(target, rollout->targets) {
        const char *compartment = target->compartment->status.name;

        if (target->gate.reason == REASON_APPROVAL) {
            played_cluster_approve(&play->fleet->cluster, rollout, compartment);
            string_list_addf(&play->forecast->notes,
                             "Compartment %s waits for an approval. This takes it to be given at once.",
                             compartment);
            return true;
        }
        if (target->gate.until > play->fleet->now.wall)
            next = MIN(next, target->gate.until);
    }

    if (next != USEC_INFINITY)
        play->fleet->now.wall = next;
    return next != USEC_INFINITY;
}

static void play_to_end(Play *play) {
    for (unsigned waits = 0; waits < IDLE_WAITS_MAX && rollout_may_start(play_rollout(play));) {
        if (play_round(play))
            waits = 0;
        else if (play_wait(play))
            waits++;
        else
            break;
    }
    playback_reconcile(play->fleet);
}

/* A resource follows the earlier ones that it shares a node or a limit with, or that all must wait for. */
static usec_t play_start_time(const Play *play, usec_t now) {
    const Playback *fleet = play->fleet;
    const Rollout *rollout = play_rollout(play);
    bool follows_all = fleet->cluster.maintenance.spec.limits.n > 0 && rollout->can_interrupt;
    usec_t start = now;

    for (const Rollout *earlier = fleet->result.rollouts.items; earlier < rollout; earlier++)
        follows_all |= earlier->resource->spec.sequencing == SEQUENCING_ALL;

    LIST_FOREACH(target, rollout->targets)
        if (follows_all || (target->seen.selected && target->seen.plan == PLAN_WORK))
            start = MAX(start, node_notes(fleet, target->node)->free_at);
    return start;
}

/* Ends a grant of another resource on the node. That resource keeps its place, and goes on in its own turn.
 */
static void node_set_aside_grant(Playback *fleet, NodeInfo *node) {
    LIST_FOREACH(other, fleet->result.rollouts) {
        const Target *target = rollout_target(&fleet->result, other, node);

        if (!target->seen.grant)
            continue;
        if (target->state.phase != PHASE_WORKING)
            return;

        if (!target_is_only_offered(target))
            node_notes(fleet, node)->set_aside = other->name;
        played_node_hold_place(&fleet->cluster, other, target);
        return;
    }
    played_node_rest(&fleet->cluster, node);
}

/* Looks past what would hold the node up only for a while. */
static void target_skip_delays(Playback *fleet, const Target *target) {
    NodeInfo *node = target->node;

    if (!node->report || target->seen.grant)
        return;
    if (phase_is_failed(target->state.phase))
        return;

    bool busy = !node->idle && node_spec(node)->grant;
    if (busy && (target_is_unfinished(target) || node->limits))
        node_set_aside_grant(fleet, node);
    else if (target->gate.reason == REASON_BOOT_MISMATCH)
        played_node_rest(&fleet->cluster, node);
}

/* Nobody knows when a job will end, so each is taken to be there until its node's turn. */
static void target_report_use(Play *play, const Target *target) {
    const Rollout *rollout = play_rollout(play);
    const Workloads *workloads = play->fleet->workloads;
    const PodArray *pods = workloads_find_pods(workloads, target->node->name);

    if (!target->seen.selected || !target->seen.drains)
        return;

    NodeUse use =
        workloads_use(workloads, pods ?: &(PodArray){}, rollout->name, &rollout->resource->revision);
    if (!pods && target->seen.use)
        codec_copy(&node_use_codec, &use, target->seen.use);

    /* Nobody knows when a long job will end, so no wait for one is played. */
    LIST_FOREACH(job, use.jobs)
        job->start = 0;
    play->has_waits |= node_use_occupancy(&use) >= OCCUPANCY_IN_USE;
    played_node_set_use(&play->fleet->cluster, target->node, use);
}

static void play_start(Play *play) {
    Playback *fleet = play->fleet;
    const Rollout *rollout = play_rollout(play);

    *play->forecast = (Forecast){ rollout->resource->kind, xstrdup(rollout->name), rollout->counts.selected };
    LIST_FOREACH(compartment, rollout->batches.compartments)
        *LIST_ADD(&play->forecast->compartments) =
            (ForecastCompartment){ xstrdup(compartment->status.name), compartment->pace.nodes,
                                   compartment->pace.ceiling };
    play->drained = xcalloc(rollout->batches.compartments.n, sizeof(unsigned));
    play->forecast->visit = play->visit.duration;

    LIST_FOREACH(target, rollout->targets) {
        target_skip_delays(fleet, target);
        target_report_use(play, target);
    }

    /* A later resource's visits will have ended by the time that this one needs their room. */
    for (const Rollout *other = rollout; other < fleet->result.rollouts.items + fleet->result.rollouts.n;
         other++)
        LIST_FOREACH(target, other->targets)
            if (target->node->limits && phase_is_moving(target->state.phase))
                played_node_take_room(&fleet->cluster, other, target,
                                      other == rollout && target->seen.drains);
    played_cluster_allow(&fleet->cluster, rollout);
}

static void hold_add(Forecast *forecast, const char *node, const char *reason, const char *message) {
    LIST_FOREACH(hold, forecast->holds)
        if (streq(hold->message, message)) {
            string_list_add(&hold->nodes, node);
            return;
        }

    ForecastHold *hold = LIST_ADD(&forecast->holds);
    *hold = (ForecastHold){ xstrdup(reason), xstrdup(message) };
    string_list_add(&hold->nodes, node);
}

static void forecast_add_hold(Forecast *forecast, const Reconcile *reconcile, const Rollout *rollout,
                              const Target *target) {
    if (phase_is_failed(target->state.phase)) {
        _cleanup_free_ char *failure = target_describe_failure(target);
        _cleanup_free_ char *text = xasprintf("has failed, and this does not make it try again: %s", failure);

        hold_add(forecast, target->node->name, "NodeFailed", text);
        return;
    }

    Explanation explanation = { rollout->gate.reason, rollout->gate.detail };
    if (rollout_may_start(rollout) || target_is_blocked(target))
        explanation = target_explain(reconcile, rollout, target);

    _cleanup_free_ char *text = explanation_text(&explanation);
    hold_add(forecast, target->node->name, explanation_name(&explanation), text);
}

/* Any nodes may come to share a batch, as some are passed over or turn up late. */
static void forecast_count_down(const Play *play) {
    bool default_budget = play_rollout(play)->default_budget;
    Forecast *forecast = play->forecast;

    LIST_FOREACH(compartment, forecast->compartments) {
        unsigned largest = 0;

        LIST_FOREACH(batch, compartment->batches)
            largest = MAX(largest, (unsigned) batch->n);
        forecast->most_down += MIN(largest, play->drained[compartment - forecast->compartments.items]);
    }

    /* A limit holds across compartments. */
    if (play->fleet->cluster.maintenance.spec.limits.n > 0)
        forecast->most_down = play->largest_round.nodes;
    forecast->most_control_plane_down = play->largest_round.control_plane;

    if (default_budget && forecast->working > 0)
        string_list_add(
            &forecast->notes,
            "With no interruptionBudget and no deploymentPolicy, one node goes first, batches double up "
            "to 10% of the nodes, and the first failure stops the rollout.");
}

static bool target_is_up_to_date(const Target *target) {
    if (!target->seen.selected)
        return false;
    if (target->state.complete)
        return true;
    return target->seen.report_is_current && target->seen.plan == PLAN_COMPLETE;
}

/* `is_new` says that no coordinator has seen the resource, so that its nodes keep their turns while they
 * answer. */
static void forecast_sum_up(const Play *play, bool is_new) {
    const Rollout *rollout = play_rollout(play);
    Forecast *forecast = play->forecast;
    unsigned assumed = 0;

    LIST_FOREACH(target, rollout->targets) {
        bool worked = node_notes(play->fleet, target->node)->last_work == forecast->name;

        assumed += worked && streq(target->node->report->agent_version, ASSUMED_AGENT);
        if (!worked && target_is_up_to_date(target))
            string_list_add(&forecast->up_to_date, target->node->name);
        else if (target_is_unfinished(target))
            forecast_add_hold(forecast, &play->fleet->result, rollout, target);
    }

    LIST_FOREACH(group, forecast->groups)
        string_list_sort(&group->nodes);

    if (play->has_waits)
        string_list_add(&forecast->notes,
                        "Nodes whose drains would wait go last. The finish does not include that wait.");
    if (forecast->working > 0)
        string_list_addf(&forecast->notes, "Each visit is taken to last %s, %s.",
                         duration_format(MAX(usec_whole_seconds(play->visit.duration), USEC_PER_SEC)).text,
                         play->visit.source);
    if (assumed > 0)
        string_list_addf(
            &forecast->notes,
            "%u of these nodes %s never been selected before, and %s taken to have an agent and none "
            "of the packages.%s",
            assumed, assumed == 1 ? "has" : "have", assumed == 1 ? "is" : "are",
            is_new ? "" : " Until its agent has answered, such a node may lose its turn to a later one.");
}

static void forecast_note_gates(Forecast *forecast, const Cluster *cluster, const Resource *resource) {
    const ClosedGates *closed = &resource->status.closed_gates;

    if (cluster->maintenance.spec.gates.n == 0 || forecast->working == 0)
        return;

    string_list_add(&forecast->notes, "The MaintenancePolicy's gates are asked before each batch and each "
                                      "cordon. This takes them to be open.");
    LIST_FOREACH(batch, closed->batches)
        string_list_addf(&forecast->notes, "GateClosed: compartment %s is waiting for the gate %s",
                         batch->key, batch->value);
    LIST_FOREACH(node, closed->nodes)
        string_list_addf(&forecast->notes, "GateClosed: %s is waiting for the gate %s", node->key,
                         node->value);
}

/* A node that is asking its checks has a place with no drain. If they fail, it waits for its turn again. */
static void playback_end_checks(Playback *fleet, const Cluster *original) {
    LIST_FOREACH(rollout, fleet->result.rollouts) {
        const Resource *resource =
            must(SORTED_FIND(original->resources[rollout->resource->kind], rollout->name));

        LIST_FOREACH(target, rollout->targets) {
            const Observation *seen = &target->seen;

            if (!seen->grant || !seen->grant->no_drain || !seen->drains)
                continue;
            if (!waiver_leaves_drain(&seen->entries, &resource->revision, &(CheckResultList){},
                                     rollout->removing))
                played_node_give_back(&fleet->cluster, rollout, target->node);
        }
    }
}

static void playback_done(Playback *fleet) {
    reconcile_done(&fleet->result);
    played_cluster_done(&fleet->cluster);
    free(fleet->notes);
}

StringList forecast_drained_nodes(const Forecast *forecast) {
    StringList nodes = {};

    LIST_FOREACH(group, forecast->groups)
        if (plan_drains(&group->plan))
            LIST_FOREACH(node, group->nodes)
                string_list_add(&nodes, *node);
    string_list_sort(&nodes);
    return nodes;
}

ForecastList fleet_forecast(const Cluster *cluster, const Workloads *workloads, Moment now, usec_t visit) {
    _cleanup_(playback_done) Playback fleet = {
        .cluster = played_cluster_new(cluster, now.monotonic),
        .result.rules = &coordinator_rules,
        .workloads = workloads,
        .now = now,
        .notes = xcalloc(cluster->nodes.n + 1, sizeof(NodeNotes)),
    };
    ForecastList forecasts = {};

    /* The coordinator takes the resources on, and the time for the agents' first reports passes. */
    playback_reconcile(&fleet);
    playback_store(&fleet);
    playback_reconcile(&fleet);
    playback_end_checks(&fleet, cluster);
    fleet.now.wall += FIRST_REPORTS_TIMEOUT;
    playback_reconcile(&fleet);

    /* Each resource is played to its end before the next, which then waits only for what is stuck. */
    for (size_t i = 0; i < fleet.result.rollouts.n; i++) {
        _cleanup_(play_done)
            Play play = { &fleet, i, LIST_ADD(&forecasts), .outcome_index = must(json_object()) };

        fleet.now.wall = play_start_time(&play, now.wall + FIRST_REPORTS_TIMEOUT);
        play.visit = visit_time_estimate(play_rollout(&play), visit);
        play_start(&play);

        const Resource *original =
            must(SORTED_FIND(cluster->resources[play.forecast->kind], play.forecast->name));
        forecast_note_edits(play.forecast, cluster, original, play_rollout(&play));
        play_to_end(&play);
        forecast_count_down(&play);
        forecast_sum_up(&play, !original->status.rollout.first_seen);
        forecast_note_gates(play.forecast, cluster, original);
    }
    return forecasts;
}

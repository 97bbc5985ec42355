#include "tests/bench/actor.h"
#include "agent/core/step.h"
#include "common/util/log.h"
#include "tests/bench/jobs.h"

/* No package of the benchmark names a Secret, so only its size counts. */
#define PUBLIC_KEY "CQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

struct Actor {
    const ActorGroup *group;
    char *name;
    Settings settings;

    AgentLoop loop; /* Its record exists only in memory, and outlasts a stop. */
    Host host;
    unsigned boots;
    char *boot_id;
    Timer step;

    KubeClient *client; /* NULL while the agent is stopped, like the context's link. */
    Context context;
    Timer wake;
    Timer deadline; /* The last decision's. */

    KubeRequest *node_write;
    bool booting; /* The agent starts once the Node has the new boot ID. */
};

static void actor_wake(void *userdata) {
    Actor *actor = userdata;

    timer_after(&actor->wake, 0);
}

void actor_start(Actor *actor) {
    _cleanup_free_ char *token = xasprintf("%s/token", actor->name);
    KubeConfig config = actor->group->cluster;

    if (actor->client)
        return;

    config.token = (KubeMaterial){ .file = token };
    config.multiplex = true;
    actor->client = kube_client_new(actor->group->event, &config, "nodewright-agent");
    actor->context.link = link_new(actor->client, actor->name, actor->name);
    link_start(actor->context.link, NULL, actor_wake, actor);
    actor_wake(actor);
}

void actor_stop(Actor *actor) {
    jobs_done(&actor->loop.jobs);
    actor->context.link = link_free(actor->context.link);
    actor->client = kube_client_free(actor->client);
    timer_at(&actor->wake, USEC_INFINITY);
    timer_at(&actor->deadline, USEC_INFINITY);
}

static void actor_write_node(Actor *actor);

static void actor_on_node_written(const KubeReply *reply, void *userdata) {
    Actor *actor = userdata;

    actor->node_write = kube_request_free(actor->node_write);
    if (reply->result < 0)
        log_warning("%s", reply->error.message);

    if (actor->booting && reply->result < 0)
        actor_write_node(actor);
    else if (TAKE_AND_SET(actor->booting, false))
        actor_start(actor);
}

static void actor_write_node(Actor *actor) {
    static const char *const types[] = { "MemoryPressure", "DiskPressure", "PIDPressure", "Ready" };
    TimeText now = timestamp_format(clock_now(CLOCK_REALTIME));
    json_t *conditions = must(json_array());

    ARRAY_FOREACH(type, types)
        json_array_append_new(conditions,
                              must(json_pack("{ss ss}", "type", *type, "lastHeartbeatTime", now.text)));

    _cleanup_json_ json_t *patch = must(
        json_pack("{s{so s{ss}}}", "status", "conditions", conditions, "nodeInfo", "bootID", actor->boot_id));
    const KubeCall call = {
        .verb = KUBE_PATCH_STRATEGIC,
        .resource = &kube_nodes,
        .name = actor->name,
        .subresource = "status",
        .body = patch,
        .metadata_only = true,
    };
    kube_request_free(actor->node_write);
    actor->node_write = kube_request_start(actor->group->kubelet, &call, actor_on_node_written, actor);
}

void actor_send_heartbeat(Actor *actor) {
    if (!actor->node_write)
        actor_write_node(actor);
}

/* The first ID is the one that nodebench/nodes.py registers. */
static void actor_take_boot_id(Actor *actor) {
    string_take(&actor->boot_id, xasprintf("00000000-0000-4000-8000-%012u", actor->boots++));
}

static void actor_reboot(Actor *actor) {
    actor_stop(actor);
    actor_take_boot_id(actor);
    actor->host.shutting_down = false;
    actor->booting = true;
    actor_write_node(actor);
}

void actor_end_step(Actor *actor) {
    timer_at(&actor->step, USEC_INFINITY);
    if (actor->host.shutting_down) {
        actor_reboot(actor);
        return;
    }

    LIST_FOREACH(unit, actor->host.units)
        if (TAKE_AND_SET(unit->running, false)) {
            unit->result->outcome = OUTCOME_SUCCEEDED;
            unit->result->duration = USEC_PER_MSEC;
            actor_wake(actor);
        }
}

static void actor_on_step(void *userdata) {
    actor_end_step(userdata);
}

static void actor_observe(void *userdata, Facts *facts) {
    const Actor *actor = userdata;

    facts->now = clock_now(CLOCK_MONOTONIC);
    facts->wall = clock_now(CLOCK_REALTIME);
    facts->limits = &actor->settings.limits;
    facts->machine_id = actor->name;
    facts->boot_id = actor->boot_id;
    facts->assignment = assignment_client_get(actor->context.link->assignment);
    facts->api_wait = *assignment_client_wait(actor->context.link->assignment);
    facts->public_key = PUBLIC_KEY;
}

static int actor_load(void *userdata, Record *ret, Error *err) {
    *ret = (Record){ .format = RECORD_FORMAT };
    return 0;
}

static int actor_save(void *userdata, const Record *record, const Decision *decision, Error *err) {
    const Actor *actor = userdata;

    LIST_FOREACH(event, decision->events)
        if (event->type == EVENT_GRANT_ACCEPTED)
            link_refresh_addresses(actor->context.link);
    return 0;
}

static void actor_start_attempt(void *userdata, const Progress *progress, const Task *task,
                                const Action *action) {
    Actor *actor = userdata;
    StageUnit *unit = host_ensure_unit(&actor->host, task->attempt->unit);

    unit->running = true;
    unit->result = NEW(JobResult);
    timer_after(&actor->step, actor->group->step_usec);
    actor_wake(actor);
}

static void actor_begin_shutdown(void *userdata, const Progress *progress, const Task *task) {
    Actor *actor = userdata;

    actor->host.shutting_down = true;
    actor_wake(actor);
}

/* A stage that is asked to stop or pause runs to its end, as a step may. */
static void actor_ignore_stop(void *userdata, const char *name) {
}

static void actor_forget_unit(void *userdata, const char *name) {
    Actor *actor = userdata;
    StageUnit *unit = host_ensure_unit(&actor->host, name);

    stage_unit_done(unit);
    LIST_REMOVE(&actor->host.units, unit);
}

static void actor_offer_report(void *userdata, const Report *report, bool urgent, bool alive) {
    Actor *actor = userdata;

    assignment_client_offer_report(actor->context.link->assignment, report, &(LogPageList){}, urgent, alive);

    /* A real shutdown lasts long enough for an urgent report, so the time starts once that is stored. */
    if (!actor->host.shutting_down || urgent)
        return;
    if (!timer_is_armed(&actor->step))
        timer_after(&actor->step, actor->group->step_usec);
}

static void actor_wait(void *userdata, const Record *record, const Facts *facts, const Decision *decision) {
    Actor *actor = userdata;

    timer_at(&actor->deadline, decision->wake_at);
}

static const StepOps actor_ops = {
    .observe = actor_observe,
    .load = actor_load,
    .save = actor_save,
    .start_attempt = actor_start_attempt,
    .reboot = actor_begin_shutdown,
    .stop_unit = actor_ignore_stop,
    .pause_unit = actor_ignore_stop,
    .forget_unit = actor_forget_unit,
    .report = actor_offer_report,
    .wait = actor_wait,
};

static void actor_on_wake(void *userdata) {
    Actor *actor = userdata;

    if (actor->client)
        agent_step(&actor->loop, &actor->host);
}

Actor *actor_new(const ActorGroup *group, const char *name) {
    Actor *actor = NEW(Actor);

    *actor = (Actor){
        .group = group,
        .name = xstrdup(name),
        .settings = group->settings,
        .loop = { &actor_ops, actor, { &bench_job_table, &actor->context } },
        .context = { .event = group->event,
                     .settings = &actor->settings,
                     .changed = actor_wake,
                     .userdata = actor },
    };
    actor->settings.node_name = actor->name;
    actor_take_boot_id(actor);
    timer_init(&actor->step, group->event, actor_on_step, actor);
    timer_init(&actor->wake, group->event, actor_on_wake, actor);
    timer_init(&actor->deadline, group->event, actor_on_wake, actor);
    return actor;
}

Actor *actor_free(Actor *actor) {
    if (!actor)
        return NULL;

    actor_stop(actor);
    kube_request_free(actor->node_write);
    timer_done(&actor->wake);
    timer_done(&actor->deadline);
    timer_done(&actor->step);
    host_done(&actor->host);
    agent_loop_done(&actor->loop);
    free(actor->boot_id);
    free(actor->name);
    free(actor);
    return NULL;
}

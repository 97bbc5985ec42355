#include <sys/inotify.h>
#include <systemd/sd-daemon.h>

#include "agent/cluster/token.h"
#include "agent/core/reporter.h"
#include "agent/core/step.h"
#include "agent/daemon/agent.h"
#include "agent/daemon/local-grant.h"
#include "agent/daemon/log-query.h"
#include "agent/daemon/messages.h"
#include "agent/host/folders.h"
#include "agent/host/identity.h"
#include "agent/host/monitor.h"
#include "agent/host/record-file.h"
#include "agent/image/store.h"
#include "agent/jobs/env.h"
#include "agent/jobs/table.h"
#include "agent/message-ids.h"
#include "common/api/reference.h"
#include "common/daemon/capability.h"
#include "common/util/file.h"

/* The agent needs these to prune files that steps have left under other owners. Steps get their privileges
 * from systemd, not from the agent. */
#define AGENT_CAPABILITIES (CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER))

/* A check has nothing to finish, and work may be waiting for it to end. */
#define CHECK_GRACE (5 * USEC_PER_SEC)

/* Long enough for another attempt at a report, whatever the pause before it. */
#define STOP_GRACE (REPORTER_RETRY_MAX_USEC + 5 * USEC_PER_SEC)

typedef struct Agent {
    Context context;
    char *boot_id;
    int lock;

    AgentLoop loop;
    char *machine_id; /* As of the last snapshot of the host. */
    LocalGrantList local;
    sd_event_source *local_watch;

    Monitor *monitor;
    TokenKeeper *token;                  /* NULL with no cluster. */
    AssignmentClient *assignment_client; /* The link's. NULL until there is a token. */
    bool connected;                      /* As systemd was last told. */
    LogResponder logs;
    Timer wake;
    Timer stop; /* Set while a stop waits for the last report. */
    StatusLine status;
} Agent;

static void agent_done(Agent *agent) {
    agent_loop_done(&agent->loop);
    log_responder_done(&agent->logs);
    link_free(agent->context.link);
    token_keeper_free(agent->token);
    unsealer_done(&agent->context.unsealer);
    monitor_free(agent->monitor);
    timer_done(&agent->wake);
    timer_done(&agent->stop);
    sd_event_source_disable_unref(agent->local_watch);
    sd_event_unref(agent->context.event);

    status_line_done(&agent->status);
    local_grants_done(&agent->local);
    free(agent->machine_id);
    free(agent->context.program);
    free(agent->boot_id);
    closep(&agent->lock);
}

static void agent_wake(void *userdata) {
    const Agent *agent = userdata;

    monitor_refresh(agent->monitor);
}

static void agent_start_attempt(void *userdata, const Progress *progress, const Task *task,
                                const Action *action) {
    const Agent *agent = userdata;
    const Package *package = revision_find(&progress->revision, task->package);
    Stage stage = task->attempt->stage;

    _cleanup_(job_done) Job job = {
        .identity = folder_identity(agent->context.settings, progress->name, task),
        .stage = stage,
        .attempt = task->retry.attempts,
        .node_order = agent->loop.record.grant->order,
        .runtime_units = xstrdup(agent->context.settings->runtime_units),
        .pass = xstrdup(task->pass),
        .resume = action->resume,
    };
    codec_copy(&revision_codec, &job.revision, &progress->revision);
    codec_copy(&interrupt_codec, &job.interrupt, &action->interrupt);
    if (!stage_is_interrupt(stage)) {
        job.tree = store_tree_path(IMAGE_STORE, task->digest);
        job.artifact = task->artifact ? reference_with_digest(task->reference, task->digest) : NULL;
        env_job_fill_stage(jobs_find(&agent->loop.jobs, JOB_ENV, task->package), &job);
    }

    _cleanup_free_ char *description = xasprintf("NodeWright %s: %s of %s %s", progress->name,
                                                 stage_to_string(stage), package->name, package->version);
    const UnitSpec unit = {
        .name = task->attempt->unit,
        .description = description,
        .program = agent->context.program,
        .verb = "stage",
        .timeout = action->timeout,
        .grace = package_grace_period(package),
        .resources = stage_is_interrupt(stage) ? NULL : &package->resources,
    };
    monitor_start_unit(agent->monitor, &unit, &job);
}

static void agent_start_check(void *userdata, const Check *check, const Action *action) {
    const Agent *agent = userdata;
    const Package *package = check_package(check);
    _cleanup_free_ char *reference = package_reference(package);

    _cleanup_(job_done) Job job = {
        .identity = folder_identity_of_check(agent->context.settings, check),
        .stage = check->stages.items[0],
        .attempt = 1,
        .node_order = check->order,
        .runtime_units = xstrdup(agent->context.settings->runtime_units),
        .tree = store_tree_path(IMAGE_STORE, check->digest),
        .artifact = check->artifact ? reference_with_digest(reference, check->digest) : NULL,
        .before_work = check->before_work,
        .keep_copy = check->keep_copy,
    };
    codec_copy(&revision_codec, &job.revision, check->revision);
    codec_copy(&stage_list_codec, &job.checks, &check->stages);
    env_job_fill_stage(jobs_find(&agent->loop.jobs, JOB_ENV, check->package), &job);

    _cleanup_free_ char *description =
        xasprintf("NodeWright %s: checks of %s %s", check->resource, package->name, package->version);
    const UnitSpec unit = {
        .name = check->unit,
        .description = description,
        .program = agent->context.program,
        .verb = "stage",
        .timeout = action->timeout,
        .grace = usec_min(package_grace_period(package), CHECK_GRACE),
        .resources = &package->resources,
    };
    monitor_start_unit(agent->monitor, &unit, &job);
}

static void agent_reboot(void *userdata, const Progress *progress, const Task *task) {
    const Agent *agent = userdata;
    const Settings *settings = agent->context.settings;

    folder_mark_reboot_pending(settings, progress->name, task, agent->boot_id);
    monitor_reboot(agent->monitor, settings->limits.ignore_inhibitors);
}

static void agent_stop_unit(void *userdata, const char *name) {
    monitor_stop_unit(((Agent *) userdata)->monitor, name);
}

static void agent_pause_unit(void *userdata, const char *name) {
    monitor_pause_unit(((Agent *) userdata)->monitor, name);
}

static void agent_forget_unit(void *userdata, const char *name) {
    monitor_forget_unit(((Agent *) userdata)->monitor, name);
}

static int agent_load(void *userdata, Record *ret, Error *err) {
    return record_load(RECORD_FILE, ret, err);
}

static void agent_on_event(const Agent *agent, const Record *record, const Event *event) {
    event_log(event, agent->boot_id);

    if (event->type == EVENT_REBOOT_PROVED) {
        const Task *task = progress_find_task(record_find(record, event->resource), event->package);

        folder_mark_reboot_complete(agent->context.settings, event->resource, task);
    }
    if (event->type == EVENT_GRANT_ACCEPTED && agent->assignment_client)
        link_refresh_addresses(agent->context.link);
}

static int agent_save(void *userdata, const Record *record, const Decision *decision, Error *err) {
    int r = record_save(RECORD_FILE, record, err);
    if (r < 0)
        return r;

    LIST_FOREACH(event, decision->events)
        agent_on_event(userdata, record, event);
    return 0;
}

static Wait agent_api_wait(const Agent *agent) {
    if (!agent->token)
        return (Wait){};

    /* The keeper has a wait for as long as it has no token, and the client exists from then on. */
    const Wait *wait = token_keeper_wait(agent->token);
    return wait->reason ? *wait : *assignment_client_wait(agent->assignment_client);
}

static void agent_observe(void *userdata, Facts *facts) {
    const Agent *agent = userdata;

    facts->now = clock_now(CLOCK_MONOTONIC);
    facts->wall = clock_now(CLOCK_REALTIME);
    facts->limits = &agent->context.settings->limits;
    facts->machine_id = agent->machine_id;
    facts->boot_id = agent->boot_id;
    facts->api_wait = agent_api_wait(agent);
    facts->local = agent->local;
    if (!agent->assignment_client)
        return;

    facts->assignment = assignment_client_get(agent->assignment_client);
    facts->unknown_field = assignment_client_unknown_field(agent->assignment_client);
    facts->public_key = agent->context.unsealer.key.public_key;
}

static void agent_offer_report(void *userdata, const Report *report, bool urgent, bool alive) {
    Agent *agent = userdata;
    AssignmentClient *client = agent->assignment_client;

    log_responder_update(&agent->logs, &assignment_client_get(client)->spec.log_queries,
                         assignment_client_pages(client));
    _cleanup_(log_page_list_done) LogPageList pages = log_responder_pages(&agent->logs);
    assignment_client_offer_report(client, report, &pages, urgent, alive);
}

static bool agent_is_connected(const Agent *agent) {
    if (!agent->assignment_client || agent_api_wait(agent).reason)
        return false;
    return assignment_client_is_connected(agent->assignment_client);
}

/* The DaemonSet's pod reads this from systemd, and is ready only while the agent is connected. */
static void agent_notify_connection(Agent *agent) {
    bool connected = agent_is_connected(agent);

    if (TAKE_AND_SET(agent->connected, connected) != connected)
        (void) sd_notifyf(false, "ERRNO=%d", connected ? 0 : ENOTCONN);
}

/* Whether an idle agent should exit, because it ran only for `apply FILE`. */
static bool agent_has_finished(const Agent *agent, const Record *record) {
    if (agent->token || !record)
        return false;
    if (jobs_find(&agent->loop.jobs, JOB_PRUNE, NULL))
        return false;
    return local_grants_have_ended(&agent->local, record);
}

/* Whether its work has ended, and the assignment does not say so yet. */
static bool agent_owes_report(const Agent *agent) {
    const Record *record = &agent->loop.record;
    const Assignment *assignment =
        agent->assignment_client ? assignment_client_get(agent->assignment_client) : NULL;

    if (!assignment || record->serial == 0 || record->grant || record_has_attempt(record, NULL))
        return false;
    return !assignment->status.finished || assignment->status.serial != record->serial;
}

static void agent_exit(void *userdata) {
    const Agent *agent = userdata;

    if (agent_owes_report(agent))
        log_warning("Stopping, although the cluster has not been told that the work has ended.");
    (void) sd_event_exit(agent->context.event, 0);
}

/* An agent is removed as soon as its work has ended. Without its last report, the node would keep its place.
 */
static int agent_on_stop(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Agent *agent = userdata;

    if (agent_owes_report(agent) && !timer_is_armed(&agent->stop))
        timer_after(&agent->stop, STOP_GRACE);
    else
        agent_exit(agent);
    return 0;
}

static void agent_wait(void *userdata, const Record *record, const Facts *facts, const Decision *decision) {
    Agent *agent = userdata;

    status_line_update(&agent->status, record, &decision->wait, &facts->api_wait);
    agent_notify_connection(agent);
    timer_at(&agent->wake, decision->wake_at);
    if (timer_is_armed(&agent->stop) && !agent_owes_report(agent))
        agent_exit(agent);

    if (agent->loop.record.grant || agent->loop.record.check || record_has_attempt(&agent->loop.record, NULL))
        return;

    monitor_rest(agent->monitor);
    if (agent_has_finished(agent, record))
        (void) sd_event_exit(agent->context.event, 1);
}

static const StepOps agent_ops = {
    .observe = agent_observe,
    .load = agent_load,
    .save = agent_save,
    .start_attempt = agent_start_attempt,
    .start_check = agent_start_check,
    .reboot = agent_reboot,
    .stop_unit = agent_stop_unit,
    .pause_unit = agent_pause_unit,
    .forget_unit = agent_forget_unit,
    .report = agent_offer_report,
    .wait = agent_wait,
};

static void agent_on_host(const Host *host, void *userdata) {
    Agent *agent = userdata;

    /* A step can change the machine ID. Reading it after each snapshot ensures that a decision which sees the
     * step's end also sees that change. */
    string_take(&agent->machine_id, identity_read_machine_id());
    agent_step(&agent->loop, host);
}

static void agent_prepare_assignment(Assignment *assignment, void *userdata) {
    Agent *agent = userdata;

    unsealer_update(&agent->context.unsealer, &assignment->spec);
    LIST_FOREACH(request, assignment->spec.requests)
        folder_read_inherited_markers(agent->context.settings, request);
}

static void agent_on_token(void *userdata) {
    Agent *agent = userdata;

    if (!agent->assignment_client && token_keeper_has_token(agent->token)) {
        link_start(agent->context.link, agent_prepare_assignment, agent_wake, agent);
        agent->assignment_client = agent->context.link->assignment;
    }
    agent_wake(agent);
}

static void agent_join_cluster(Agent *agent, const KubeConfig *cluster) {
    const Settings *settings = agent->context.settings;
    const TokenOptions options = {
        .namespace = settings->namespace,
        .node_name = settings->node_name,
        .path = TOKEN_FILE,
        .lifetime = settings->token_lifetime,
        .changed = agent_on_token,
        .userdata = agent,
    };

    agent->token = token_keeper_new(agent->context.event, cluster, &options);
    agent->context.link = link_new(token_keeper_client(agent->token), settings->node_name, STATE_DIRECTORY);
    agent_on_token(agent);
}

static void agent_load_local_grants(Agent *agent) {
    Error err;

    local_grants_done(&agent->local);
    int r = local_grants_load(&agent->local, &err);
    if (r < 0 && r != -ENOENT)
        log_message(LOG_ERR, MESSAGE_FILE_TROUBLE, "Ignoring the manifest of `apply`: %s", err.message);
    agent_wake(agent);
}

static int agent_on_state_file(sd_event_source *source, const struct inotify_event *event, void *userdata) {
    if (event->len == 0 || streq(event->name, strrchr(LOCAL_GRANT_FILE, '/') + 1))
        agent_load_local_grants(userdata);
    return 0;
}

static int agent_lock_host(Agent *agent, Error *err) {
    static const char *const folders[] = { STATE_DIRECTORY, (RESULTS_DIRECTORY), RUNTIME_DIRECTORY,
                                           (JOBS_DIRECTORY) };

    ARRAY_FOREACH(folder, folders) {
        int r = directory_make(*folder, 0700, err);
        if (r < 0)
            return r;
    }

    agent->lock = record_lock(LOCK_FILE, err);
    if (agent->lock < 0)
        return agent->lock;

    int r = identity_find_program(&agent->context.program, err);
    if (r >= 0)
        r = identity_read_boot_id(&agent->boot_id, err);
    return r < 0 ? r : capability_keep_only(AGENT_CAPABILITIES, err);
}

static int agent_serve(const Settings *settings, const KubeConfig *cluster, Error *err) {
    _cleanup_(agent_done) Agent agent = {
        .context = { .settings = settings,
                     .unsealer.path = KEY_FILE,
                     .changed = agent_wake,
                     .userdata = &agent },
        .loop = { &agent_ops, &agent, { cluster ? &job_table : &job_table_standalone, &agent.context } },
        .logs = { &agent.context, LOG_PAGE_LIFETIME },
        .lock = -1,
    };

    int r = agent_lock_host(&agent, err);
    if (r >= 0)
        r = loop_open_with_stop(agent_on_stop, &agent, &agent.context.event, err);
    if (r < 0)
        return r;

    sd_event *event = agent.context.event;
    timer_init(&agent.wake, event, agent_wake, &agent);
    timer_init(&agent.stop, event, agent_exit, &agent);
    agent.monitor = monitor_new(event, settings->runtime_units, agent_on_host, &agent);

    r = sd_event_add_inotify(event, &agent.local_watch, STATE_DIRECTORY, IN_MOVED_TO, agent_on_state_file,
                             &agent);
    if (r < 0)
        log_message(LOG_WARNING, MESSAGE_FILE_TROUBLE,
                    "`apply` will need a restart of the agent, which cannot watch %s: %s", STATE_DIRECTORY,
                    strerror(-r));
    agent_load_local_grants(&agent);

    if (cluster)
        agent_join_cluster(&agent, cluster);

    /* The agent is ready before the cluster answers, because the boot must not wait for that and some work
     * needs no cluster. */
    (void) sd_notifyf(false, "ERRNO=%d\nREADY=1", cluster ? ENOTCONN : 0);
    r = sd_event_loop(event);
    return r < 0 ? error_from(err, r, "running the event loop") : r;
}

int agent_run(const Settings *settings, Error *err) {
    _cleanup_(kube_config_done) KubeConfig cluster = {};

    if (!settings->node_name || !settings->kubeconfig)
        return error_set(err, -EINVAL, "NODE_NAME and KUBECONFIG must be set, usually in  " SETTINGS_FILE);

    int r = kube_config_from_file(settings->kubeconfig, NULL, &cluster, err);
    if (r < 0)
        return r;

    cluster.addresses_file = xstrdup(ADDRESSES_FILE);
    return agent_serve(settings, &cluster, err);
}

int agent_run_standalone(const Settings *settings, Error *err) {
    return agent_serve(settings, NULL, err);
}

#include "coordinator/coordinator.h"
#include "common/util/log.h"
#include "coordinator/edge/cache.h"
#include "coordinator/edge/election.h"
#include "coordinator/edge/outbox.h"

#define PROGRAM "nodewright-coordinator"
#define NAMESPACE_DEFAULT "nodewright"

typedef struct Coordinator {
    const CoordinatorOptions *options;
    const char *namespace;
    const char *identity;
    KubeClient *client;
    Election *election;

    /* Only while leading: a new leader must read everything afresh in any case. */
    Cache *cache;
    Outbox *outbox;

    Timer pass_timer;
    usec_t rest_until;
} Coordinator;

static void coordinator_on_change(void *userdata) {
    Coordinator *coordinator = userdata;

    timer_at(&coordinator->pass_timer, coordinator->rest_until);
}

static void coordinator_on_pass(void *userdata) {
    Coordinator *coordinator = userdata;
    Moment now = { clock_now(CLOCK_MONOTONIC), clock_now(CLOCK_REALTIME) };

    if (!coordinator->cache || !election_is_won(coordinator->election))
        return;

    FleetFacts *facts = cache_facts(coordinator->cache, now);
    if (!facts)
        return;
    string_set(&facts->write_error, outbox_error(coordinator->outbox));

    _cleanup_(agenda_done) Agenda agenda = fleet_decide(facts, now);
    usec_t retry = outbox_send(coordinator->outbox, &agenda, now);

    /* Resting as long as a pass took leaves a large fleet's events time to be read, many for each pass. */
    usec_t end = clock_now(CLOCK_MONOTONIC);
    coordinator->rest_until = end + (end - now.monotonic);
    timer_at(&coordinator->pass_timer, MAX(MIN(agenda.wake, retry), coordinator->rest_until));
}

static void coordinator_on_election(bool leading, void *userdata) {
    Coordinator *coordinator = userdata;

    coordinator->outbox = outbox_free(coordinator->outbox);
    coordinator->cache = cache_free(coordinator->cache);
    if (!leading)
        return;

    coordinator->cache = cache_new(coordinator->client, coordinator->namespace, &coordinator->options->fleet,
                                   coordinator_on_change, coordinator);
    coordinator->outbox = outbox_new(coordinator->client, coordinator->namespace, coordinator->identity,
                                     coordinator_on_change, coordinator);
}

/* Returns 1 if it may hold the Lease when it is told to end. */
static int coordinator_serve(Coordinator *coordinator, const KubeConfig *config, Error *err) {
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;

    int r = loop_open(&event, err);
    if (r < 0)
        return r;

    coordinator->client = kube_client_new(event, config, PROGRAM);
    timer_init(&coordinator->pass_timer, event, coordinator_on_pass, coordinator);
    coordinator->election = election_new(coordinator->client, coordinator->namespace, coordinator->identity,
                                         coordinator->options->lease_duration, &coordinator->options->fleet,
                                         coordinator_on_election, coordinator);

    r = sd_event_loop(event);
    bool claimed = election_is_claimed(coordinator->election);

    coordinator_on_election(false, coordinator);
    election_free(coordinator->election);
    timer_done(&coordinator->pass_timer);
    kube_client_free(coordinator->client);
    return r < 0 ? error_from(err, r, "running the event loop") : claimed;
}

int coordinator_run(const CoordinatorOptions *options, Error *err) {
    _cleanup_(kube_config_done) KubeConfig config = {};
    _cleanup_free_ char *identity = election_identity();

    int r = kube_config_load(options->kubeconfig, NULL, &config, err);
    if (r < 0)
        return error_prefix(err, r, "finding the API server");

    Coordinator coordinator = {
        .options = options,
        .namespace = options->namespace ? options->namespace
                     : config.namespace ? config.namespace
                                        : NAMESPACE_DEFAULT,
        .identity = identity,
    };
    log_info(PROGRAM " " VERSION " is %s, in namespace %s of %s.", identity, coordinator.namespace,
             config.server);

    r = coordinator_serve(&coordinator, &config, err);
    if (r > 0)
        election_resign(&config, PROGRAM, coordinator.namespace, identity);
    return MIN(r, 0);
}

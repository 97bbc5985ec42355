#include <malloc.h>

#include "common/util/log.h"
#include "coordinator/coordinator.h"
#include "coordinator/kube/control-loop.h"
#include "coordinator/kube/election.h"
#include "coordinator/kube/informers.h"
#include "coordinator/kube/writer.h"
#include "coordinator/metrics/render.h"
#include "coordinator/outbound/asker.h"
#include "coordinator/outbound/notifier.h"

#define PROGRAM "nodewright-coordinator"
#define NAMESPACE_DEFAULT "nodewright"
#define TRIM_DELAY (15 * USEC_PER_SEC)
#define OWN_MAPPING_LEAST (128 * 1024)

typedef struct Coordinator {
    const CoordinatorOptions *options;
    const char *namespace;
    const char *identity;
    KubeClient *client;
    HttpPool *outbound_pool; /* For gates and receivers. */
    Election *election;

    /* These exist only while it leads, since a new leader must list everything again in any case. */
    Reconciler *reconciler;
    Informers *informers;
    Writer *writer;
    Asker *asker;
    Notifier *notifier;

    Timer run_timer;
    usec_t run_at; /* Valid while that timer is set. */
    usec_t rest_until;
    Timer trim_timer;
} Coordinator;

/* Has the control loop run at that time, or sooner if that was already asked for. */
static void coordinator_schedule(Coordinator *coordinator, usec_t time) {
    time = MAX(time, coordinator->rest_until);

    /* Setting a timer that is already due would send it to the back of the event loop, where busy watches
     * could keep it. */
    if (timer_is_armed(&coordinator->run_timer) && coordinator->run_at <= time)
        return;

    coordinator->run_at = time;
    timer_at(&coordinator->run_timer, time);
}

static void coordinator_on_change(void *userdata) {
    coordinator_schedule(userdata, 0);
}

static bool coordinator_is_leading(const Coordinator *coordinator) {
    return coordinator->informers && election_is_won(coordinator->election);
}

static void coordinator_on_run(void *userdata) {
    Coordinator *coordinator = userdata;
    Moment now = { clock_now(CLOCK_MONOTONIC), clock_now(CLOCK_REALTIME) };

    if (!coordinator_is_leading(coordinator))
        return;

    Cluster *cluster = informers_sync(coordinator->informers, now);
    if (!cluster)
        return;

    usec_t wake =
        control_loop_run(coordinator->reconciler, writer_tracker(coordinator->writer), cluster, now);
    asker_run(coordinator->asker, cluster, now.monotonic);
    wake = usec_min(wake, notifier_run(coordinator->notifier, cluster, now.monotonic));

    /* The loop rests for as long as it ran. A large fleet's watch events are then read many at a time. */
    usec_t end = clock_now(CLOCK_MONOTONIC);
    coordinator->rest_until = end + (end - now.monotonic);
    coordinator_schedule(coordinator, wake);

    if (!timer_is_armed(&coordinator->trim_timer))
        timer_after(&coordinator->trim_timer, TRIM_DELAY);
}

/* The heap would otherwise stay as large as the busiest moment made it. */
static void coordinator_on_trim(void *userdata) {
    (void) malloc_trim(0);
}

static void coordinator_stop_leading(Coordinator *coordinator) {
    coordinator->notifier = notifier_free(coordinator->notifier);
    coordinator->asker = asker_free(coordinator->asker);
    coordinator->writer = writer_free(coordinator->writer);
    coordinator->informers = informers_free(coordinator->informers);
    coordinator->reconciler = reconciler_free(coordinator->reconciler);
}

static void coordinator_on_election(bool leading, void *userdata) {
    Coordinator *coordinator = userdata;

    coordinator_stop_leading(coordinator);
    if (!leading)
        return;

    coordinator->reconciler = reconciler_new();
    coordinator->informers =
        informers_new(coordinator->client, coordinator->namespace, &coordinator->options->fleet,
                      coordinator->reconciler, coordinator_on_change, coordinator);
    coordinator->writer = writer_new(coordinator->client, coordinator->namespace, coordinator->identity,
                                     coordinator_on_change, coordinator);

    sd_event *event = kube_client_event(coordinator->client);
    coordinator->asker = asker_new(coordinator->outbound_pool, event, coordinator->reconciler,
                                   coordinator_on_change, coordinator);
    coordinator->notifier = notifier_new(coordinator->outbound_pool, event, coordinator->reconciler,
                                         coordinator_on_change, coordinator);
}

/* A replica that has never reached the API server must not replace one that has. Once ready, it stays ready
 * through an outage. */
static bool coordinator_is_ready(void *userdata) {
    const Coordinator *coordinator = userdata;

    return election_is_joined(coordinator->election);
}

static char *coordinator_render(void *userdata) {
    const Coordinator *coordinator = userdata;
    Scrape scrape = { .legacy = coordinator->options->legacy_metrics };

    if (!coordinator_is_leading(coordinator))
        return metrics_render(&scrape);

    usec_t stale_since = informers_stale_since(coordinator->informers);
    usec_t now = clock_now(CLOCK_MONOTONIC);

    scrape.leading = true;
    scrape.synced = stale_since == USEC_INFINITY;
    scrape.cluster = informers_last_cluster(coordinator->informers);
    scrape.gates = asker_tallies(coordinator->asker);
    scrape.receivers = notifier_tallies(coordinator->notifier);
    scrape.durations = informers_durations(coordinator->informers);

    /* Time stands still while the cache is stale, so that no agent looks silent because we cannot hear it. */
    scrape.now = (Moment){ MIN(now, stale_since), clock_now(CLOCK_REALTIME) };
    return metrics_render(&scrape);
}

/* Runs until a signal ends the loop. Returns 1 if the Lease may still have our name in it. */
static int coordinator_serve(Coordinator *coordinator, const KubeConfig *config, Error *err) {
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    _cleanup_(kube_client_freep) KubeClient *client = NULL;
    _cleanup_(ports_freep) Ports *ports = NULL;
    const PortsSource source = { coordinator_is_ready, coordinator_render, coordinator };

    int r = loop_open(&event, err);
    if (r < 0)
        return r;

    coordinator->client = client = kube_client_new(event, config, PROGRAM);
    r = ports_new(client, &coordinator->options->addresses, &source, &ports, err);
    if (r < 0)
        return r;

    coordinator->outbound_pool = http_pool_new(event, 1);
    timer_init(&coordinator->run_timer, event, coordinator_on_run, coordinator);
    timer_init(&coordinator->trim_timer, event, coordinator_on_trim, NULL);
    coordinator->election = election_new(coordinator->client, coordinator->namespace, coordinator->identity,
                                         coordinator->options->lease_duration, &coordinator->options->fleet,
                                         coordinator_on_election, coordinator);

    r = sd_event_loop(event);
    bool claimed = election_is_claimed(coordinator->election);

    coordinator_stop_leading(coordinator);
    election_free(coordinator->election);
    http_pool_free(coordinator->outbound_pool);
    timer_done(&coordinator->run_timer);
    timer_done(&coordinator->trim_timer);
    return r < 0 ? error_from(err, r, "running the event loop") : claimed;
}

static const char *namespace_choose(const CoordinatorOptions *options, const KubeConfig *config) {
    if (options->namespace)
        return options->namespace;
    return config->namespace ? config->namespace : NAMESPACE_DEFAULT;
}

int coordinator_run(const CoordinatorOptions *options, Error *err) {
    _cleanup_(kube_config_done) KubeConfig config = {};
    _cleanup_free_ char *identity = election_identity();

    /* glibc would raise this as it goes. The fleet's lists would then leave a hole in the heap as they grow.
     */
    (void) mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_LEAST);

    int r = kube_config_load(options->kubeconfig, NULL, &config, err);
    if (r < 0)
        return error_prefix(err, r, "finding the API server");

    Coordinator coordinator = {
        .options = options,
        .namespace = namespace_choose(options, &config),
        .identity = identity,
    };
    log_info(PROGRAM " " VERSION " is %s, in namespace %s of %s.", identity, coordinator.namespace,
             config.server);

    r = coordinator_serve(&coordinator, &config, err);
    if (r > 0)
        election_resign(&config, PROGRAM, coordinator.namespace, identity);
    return MIN(r, 0);
}

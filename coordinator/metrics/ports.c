#include <microhttpd.h>

#include "common/util/text.h"
#include "coordinator/metrics/gate.h"
#include "coordinator/metrics/ports.h"
#include "coordinator/metrics/server.h"

#define PROBE_TIMEOUT_USEC (3 * USEC_PER_SEC)
#define SCRAPE_TIMEOUT_USEC (15 * USEC_PER_SEC)
#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct Ports {
    PortsSource source;
    Certificate certificate;
    Gate *gate;
    LIST(Server *) servers;

    char *page;
    usec_t page_expiry;
};

/* To answer at all is to be alive: the one loop turns. No restart would mend the API server. */
static void ports_on_probe(Visit *visit, const char *path, void *userdata) {
    const PortsSource *source = &((Ports *) userdata)->source;

    if (!streq(path, "/healthz") && !streq(path, "/readyz"))
        visit_say(visit, MHD_HTTP_NOT_FOUND, "This port has /healthz and /readyz.");
    else if (streq(path, "/readyz") && !source->is_ready(source->userdata))
        visit_say(visit, MHD_HTTP_SERVICE_UNAVAILABLE, "The Lease has not been read yet; the log says why.");
    else
        visit_say(visit, MHD_HTTP_OK, "ok");
}

/* A page serves for as long as it took to make, so a burst of scrapes cannot keep the loop from the Lease. */
static const char *ports_page(Ports *ports) {
    usec_t start = clock_now(CLOCK_MONOTONIC);

    if (start >= ports->page_expiry) {
        string_take(&ports->page, ports->source.render(ports->source.userdata));

        usec_t end = clock_now(CLOCK_MONOTONIC);
        ports->page_expiry = end + (end - start);
    }
    return ports->page;
}

static void ports_on_verdict(void *visitor, unsigned status, const char *refusal, void *userdata) {
    if (status == MHD_HTTP_OK)
        visit_answer(visitor, status, EXPOSITION_TYPE, xstrdup(ports_page(userdata)));
    else
        visit_say(visitor, status, refusal);
}

static void ports_on_plain_scrape(Visit *visit, const char *path, void *userdata) {
    ports_on_verdict(visit, streq(path, METRICS_PATH) ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                     "This port has " METRICS_PATH ".", userdata);
}

static void ports_on_scrape(Visit *visit, const char *path, void *userdata) {
    const Ports *ports = userdata;

    if (streq(path, METRICS_PATH))
        gate_ask(ports->gate, visit_bearer_token(visit), visit);
    else
        visit_say(visit, MHD_HTTP_NOT_FOUND, "This port has " METRICS_PATH ".");
}

int ports_new(KubeClient *client, const PortAddresses *addresses, const PortsSource *source, Ports **ret,
              Error *err) {
    _cleanup_(ports_freep) Ports *ports = NEW(Ports);
    const struct {
        const char *purpose;
        const ListenAddress *address;
        ServerOptions options;
    } offers[] = {
        { "probes", &addresses->probes, { NULL, PROBE_TIMEOUT_USEC, ports_on_probe, ports } },
        { "metrics",
          &addresses->metrics,
          { &ports->certificate, SCRAPE_TIMEOUT_USEC, ports_on_scrape, ports } },
        { "plain metrics",
          &addresses->plain_metrics,
          { NULL, SCRAPE_TIMEOUT_USEC, ports_on_plain_scrape, ports } },
    };

    ports->source = *source;
    ports->gate = gate_new(client, ports_on_verdict, ports);
    int r = certificate_make(&ports->certificate, err);
    if (r < 0)
        return r;

    ARRAY_FOREACH(offer, offers) {
        if (!offer->address->text)
            continue;

        r = listen_address_open(offer->address, err);
        if (r >= 0)
            r = server_new(kube_client_event(client), r, &offer->options, LIST_ADD(&ports->servers), err);
        if (r < 0)
            return error_prefix(err, r, "serving %s", offer->purpose);
    }

    *ret = TAKE_PTR(ports);
    return 0;
}

Ports *ports_free(Ports *ports) {
    if (!ports)
        return NULL;

    gate_free(ports->gate);
    LIST_FOREACH(server, ports->servers)
        server_free(*server);
    free(ports->servers.items);
    certificate_done(&ports->certificate);
    free(ports->page);
    free(ports);
    return NULL;
}

/* Connects the agent's real Reporter to the simulated API server, as agent/cluster/assignment-client.c
 * connects it to a real one. */
#include "tests/sim/world.h"

typedef struct ReportBody {
    Report report;
    char *version;
} ReportBody;

static const char *object_boot_id(const Object *object) {
    return object ? object->assignment.status.boot_id : NULL;
}

static const char *object_version(const Object *object) {
    return object ? object->assignment.resource_version : NULL;
}

static void client_store(AssignmentClient *client, const Object *object) {
    client->assignment = client->last_seen = object;
    client->wait = (Wait){};
}

static void client_on_object(const Object *object, void *userdata) {
    Machine *machine = userdata;
    AssignmentClient *client = &machine->agent.assignment_client;

    if (object->gone) {
        client->assignment = NULL;
        agent_wake(machine);
        return;
    }
    if (reporter_take_echo(&client->reporter, object_version(object), client->listing))
        return;
    if (client->listing && object == client->assignment)
        return;

    reporter_on_changed(&client->reporter, object_boot_id(client->assignment), object_boot_id(object), now());
    client_store(client, object);
    agent_wake(machine);
}

static void client_on_delivered(void *userdata) {
    Machine *machine = userdata;
    AssignmentClient *client = &machine->agent.assignment_client;

    if (!TAKE_AND_SET(client->listing, false))
        return;

    /* A list shows a deletion only by leaving the object out. */
    if (!store_get(COLLECTION_ASSIGNMENTS, machine->name))
        client->assignment = NULL;
    agent_wake(machine);
}

static void client_list(AssignmentClient *client) {
    client->listing = true;
    watch_close(&client->watch);
    watch_open(&client->watch);
}

static int report_store(Call *call, const Object *object) {
    const ReportBody *body = call->body;

    int r = store_check(object, body->version);
    if (r < 0)
        return r;

    Object *draft = store_borrow(object);
    draft->assignment.status = body->report;
    store_commit(draft, call->client->name);
    return 0;
}

static void client_on_written(Call *call) {
    Machine *machine = call->userdata;
    AssignmentClient *client = &machine->agent.assignment_client;
    const ReportReply reply = { call->result, object_version(call->object) };

    client->write = NULL;
    if (call->result >= 0)
        client->written_at = client->reporter.sent_at;

    ReplyAction action =
        reporter_on_reply(&client->reporter, &reply, object_version(client->assignment), now());
    if (action == REPLY_STORE)
        client_store(client, call->object);
    else if (action == REPLY_FAIL)
        client->wait = wait_borrow(REASON_API_UNREACHABLE, "the report has failed");
    else if (action == REPLY_RELIST) {
        reached("an agent lists its assignment after two conflicts");
        client_list(client);
    }
    agent_wake(machine);
}

static void report_body_done(void *userdata) {
    ReportBody *body = userdata;

    report_done(&body->report);
    free(body->version);
}

void assignment_client_offer_report(Machine *machine, const Report *report, bool urgent, bool alive) {
    AssignmentClient *client = &machine->agent.assignment_client;
    const LogPageList no_pages = {};
    const ReportOffer offer = {
        &client->assignment->assignment, &no_pages, report, &no_pages, urgent, alive
    };
    usec_t offer_at;

    bool writes = reporter_offer(&client->reporter, &offer, now(), &offer_at);
    alarm_set(&client->next_offer, time_until(offer_at), agent_wake, machine);
    if (!writes)
        return;

    ReportBody *body = keep(sizeof(ReportBody), report_body_done);
    codec_copy(&report_codec, &body->report, &client->reporter.report);
    body->version = xstrdup(client->reporter.version);
    client->write = call_start(&(Call){ &machine->agent.client, COLLECTION_ASSIGNMENTS, machine->name,
                                        report_store, body, client_on_written, machine });
}

/* As backoff_jitter(), but drawn from the seed. */
static usec_t draw_jitter(usec_t delay) {
    return delay - draw((unsigned) (delay / 2 + 1));
}

void assignment_client_open(Machine *machine) {
    AssignmentClient *client = &machine->agent.assignment_client;

    *client = (AssignmentClient){
        .watch = { &machine->agent.client, COLLECTION_ASSIGNMENTS, machine->name, client_on_object,
                   client_on_delivered, machine },
    };
    reporter_init(&client->reporter, draw_jitter, now());
    client_list(client);
}

void assignment_client_close(AssignmentClient *client) {
    watch_close(&client->watch);
    call_abandon(&client->write);
    alarm_cancel(&client->next_offer);
    reporter_done(&client->reporter);
}

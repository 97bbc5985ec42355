/* A gate and a receiver of notifications, the coordinator's requests to them, and the promises about both. A
 * run that has them has them from its start, so that each admission and each cordon can be judged. */
#include "tests/sim/strikes.h"

#define HOLDS "no batch is admitted and no node is cordoned past a closed or failing gate"
#define NOTIFIES "a notification is sent at least once"
#define RECEIVER "bus"
#define TIMEOUT SECONDS(20)
#define INTERVAL SECONDS(10)

/* A request in flight. It outlives a coordinator that stops. */
typedef struct Errand {
    Coordinator *coordinator;
    unsigned term;
    Question question;
    char *notice_id;
    const char *failure;
} Errand;

static void errand_done(void *userdata) {
    Errand *errand = userdata;

    question_done(&errand->question);
    free(errand->notice_id);
}

static Errand *errand_new(Coordinator *coordinator) {
    Errand *errand = keep(sizeof(Errand), errand_done);

    *errand = (Errand){ coordinator, coordinator->terms };

    /* So a coordinator that goes on asking never comes to rest. */
    world.last_activity = now();
    return errand;
}

static bool errand_is_void(const Errand *errand) {
    return !errand->coordinator->leading || errand->coordinator->terms != errand->term;
}

static usec_t draw_outage(void) {
    return now() + draw_time(2000, 300000);
}

void outbound_draw(void) {
    Outbound *outbound = &world.outbound;

    outbound->present = faults_include("the gate") || faults_include("the receiver") || one_in(6);
    if (outbound->present && one_in(3))
        outbound->closed_until = draw_outage();
}

void outbound_spell(json_t *spec) {
    if (!world.outbound.present)
        return;

    json_put(spec, "gates", json_pack("[{ss s{ss}}]", "name", "gate", "http", "url", "http://gate"));
    json_put(spec, "notifications",
             json_pack("[{ss ss ss}]", "name", RECEIVER, "format", "CloudEvents", "url", "http://bus"));
}

static const char *gate_decide(const Question *question) {
    const Outbound *outbound = &world.outbound;

    if (now() < outbound->failing_until)
        return "gate, which cannot be asked";
    if (now() < outbound->closed_until)
        return "gate, which answers 403";
    if (question->of_cordon && now() < outbound->refused_until[index_of(question->nodes.items[0])])
        return "gate, which answers 409";
    return NULL;
}

static void question_on_reply(void *userdata) {
    const Errand *errand = userdata;
    Cache *cache = &errand->coordinator->cache;

    if (errand_is_void(errand))
        return;

    answers_put(&cache->cluster.answers, errand->question.key, errand->failure, now() + INTERVAL);
    reconciler_note_answer(cache->reconciler, &errand->question);
    coordinator_wake(errand->coordinator);
}

static void question_ask(Coordinator *coordinator, const Question *question) {
    Errand *errand = errand_new(coordinator);
    unsigned resource = index_of(question->resource);

    codec_copy(&question_codec, &errand->question, question);
    answers_expect(&coordinator->cache.cluster.answers, question, now());
    errand->failure = gate_decide(question);
    trace(coordinator->client.name, "asks about %s: %s", question->key, errand->failure ?: "yes");

    LIST_FOREACH(node, question->nodes) {
        Consent *consent = &world.outbound.consents[index_of(*node)][resource];

        if (errand->failure)
            break;
        if (question->of_cordon)
            consent->to_cordon_until = now() + CLEARANCE_LIFETIME;
        else
            consent->to_admit_until = now() + ANSWER_LIFETIME;
    }

    bool slow = one_in(now() < world.outbound.failing_until ? 2 : 20);
    after(slow ? TIMEOUT : draw_time(world.latency_most, 500), question_on_reply, errand);
}

static void notice_on_reply(void *userdata) {
    const Errand *errand = userdata;
    Coordinator *coordinator = errand->coordinator;

    if (errand_is_void(errand))
        return;

    coordinator->notifying = false;
    deliveries_put(&coordinator->cache.cluster.deliveries, RECEIVER,
                   errand->failure ? NULL : errand->notice_id, errand->failure);
    reconciler_note_other(coordinator->cache.reconciler);
    coordinator_wake(coordinator);
}

static void notice_send(Coordinator *coordinator, const Notice *notice) {
    Errand *errand = errand_new(coordinator);

    coordinator->notifying = true;
    errand->notice_id = xstrdup(notice->id);
    if (now() < world.outbound.receiver_down_until)
        errand->failure = "the server did not answer in time";
    else
        string_list_add_unique(&world.outbound.received, notice->id);

    trace(coordinator->client.name, "sends %s: %s", notice_type_to_string(notice->type),
          errand->failure ?: "taken");
    after(errand->failure ? TIMEOUT : draw_time(world.latency_most, 500), notice_on_reply, errand);
}

void outbound_run(Coordinator *coordinator) {
    Cluster *cluster = &coordinator->cache.cluster;
    const Question *question;

    answers_forget_old(&cluster->answers, now());
    while ((question = reconciler_next_question(coordinator->cache.reconciler, now())))
        question_ask(coordinator, question);

    deliveries_tidy(cluster);
    DueNotice due = deliveries_find_due(cluster, RECEIVER);
    if (due.notice && !coordinator->notifying && !cluster->maintenance.fault)
        notice_send(coordinator, due.notice);
}

static bool status_lists(const Resource *resource, const Admission *admission) {
    const Admission *stored =
        resource ? SORTED_FIND(resource->status.rollout.admissions, admission->node) : NULL;

    return stored && codec_identical(&admission_codec, stored, admission);
}

static void admissions_check(const Write *write, const Cluster *cluster) {
    const Resource *skyhook = SORTED_FIND(cluster->resources[KIND_SKYHOOK], write->name);

    LIST_FOREACH(admission, write->status->rollout.admissions) {
        const CachedAssignment *cached = SORTED_FIND(cluster->assignments, admission->node);
        const Consent *consent = &world.outbound.consents[index_of(admission->node)][index_of(write->name)];

        /* The others only list nodes that hold a place. */
        if (!cached || admission->serial != cached->assignment.spec.serial ||
            !streq(admission->assignment_uid, cached->assignment.uid))
            continue;
        if (status_lists(write->resource, admission) || status_lists(skyhook, admission))
            continue;
        if (now() >= consent->to_admit_until)
            violation(HOLDS, "%s is admitted to %s with no recent yes", admission->node, write->name);
    }
}

static const Notice *outbox_find(const Outbox *outbox, const char *id) {
    LIST_FOREACH(notice, outbox->pending)
        if (streq(notice->id, id))
            return notice;
    return NULL;
}

static bool status_is_halted(const ResourceStatus *status) {
    return condition_find(&status->conditions, "RolloutStopped") ||
           condition_find(&status->conditions, "BudgetExhausted");
}

static void notices_check(const ResourceStatus *stored, const ResourceStatus *next, const Cluster *cluster) {
    bool announces_stop = false;

    LIST_FOREACH(notice, stored->outbox.pending) {
        if (outbox_find(&next->outbox, notice->id) || next->outbox.dropped > stored->outbox.dropped)
            continue;
        if (!string_list_contains(&world.outbound.received, notice->id))
            violation(NOTIFIES, "%s leaves the outbox unsent", notice_type_to_string(notice->type));
    }

    LIST_FOREACH(notice, next->outbox.pending)
        announces_stop |= notice->type == NOTICE_ROLLOUT_STOPPED && !outbox_find(&stored->outbox, notice->id);

    /* A policy that cannot be read puts the news off, and a first status may inherit a stop. */
    if (cluster->maintenance.fault || stored->outbox.stopped.n > 0 || !stored->rollout.first_seen)
        return;
    if (status_is_halted(next) && !announces_stop)
        violation(NOTIFIES, "a stop is stored with no notification");
}

/* A node that the coordinator sees cordoned for the resource, or down, needs no yes. */
static void clearance_note(const Write *write, const Cluster *cluster) {
    const Node *node = SORTED_FIND(cluster->nodes, write->name);
    const Grant *grant = write->spec->grant;
    usec_t granted = write->spec->content.clearance.granted;

    if (!granted || granted == write->assignment->spec.content.clearance.granted)
        return;
    if (node->ready && streq(node->boot_id, write->assignment->status.boot_id) &&
        !node_has_hold(node, grant->resource))
        return;

    world.outbound.consents[index_of(write->name)][index_of(grant->resource)].to_cordon_until =
        now() + CLEARANCE_LIFETIME;
}

void outbound_on_write(const Write *write, const Cluster *cluster) {
    if (!world.outbound.present)
        return;

    /* The outbox of a Skyhook that is replaced goes to the NodeWright. */
    if (write->status && !condition_find(&write->status->conditions, "Superseded")) {
        admissions_check(write, cluster);
        notices_check(&write->resource->status, write->status, cluster);
    }
    if (write->spec)
        clearance_note(write, cluster);
}

void outbound_on_decision(const Machine *machine, const Decision *decision) {
    const Grant *grant = machine->record.grant;

    if (!world.outbound.present || !grant)
        return;

    if (record_find(&machine->record, grant->resource)->content.clearance.refused)
        reached("the gate refuses a node at its cordon");
    if (decision->needs.drain != DRAIN_EVICT || world.clock_has_jumped)
        return;

    LIST_FOREACH(progress, machine->record.resources)
        if (progress->cordoned)
            return;
    if (now() > world.outbound.consents[index_of(machine->name)][index_of(grant->resource)].to_cordon_until)
        violation(HOLDS, "%s cordons for %s with no recent yes", machine->name, grant->resource);
}

void outbound_check_at_rest(void) {
    FOR_RESOURCES(r) {
        const Object *object = resource_in_force(r);

        if (object && object->resource.status.outbox.pending.n > 0)
            violation(NOTIFIES, "the outbox of %s is not empty", object->name);
    }
}

static bool close_gate(Machine *machine, unsigned resource) {
    world.outbound.closed_until = draw_outage();
    return world.outbound.present;
}

static bool break_gate(Machine *machine, unsigned resource) {
    world.outbound.failing_until = draw_outage();
    return world.outbound.present;
}

static bool refuse_node(Machine *machine, unsigned resource) {
    world.outbound.refused_until[index_of(machine->name)] = draw_outage();
    return world.outbound.present;
}

static bool break_receiver(Machine *machine, unsigned resource) {
    world.outbound.receiver_down_until = draw_outage();
    return world.outbound.present;
}

const Strike outbound_mishaps[] = {
    { "the gate closes for a while", close_gate },
    { "the gate fails or hangs for a while", break_gate },
    { "the gate refuses one node for a while", refuse_node },
    { "the receiver hangs for a while", break_receiver },
    {},
};

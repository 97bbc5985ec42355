#include "coordinator/outbound/asker.h"
#include "common/util/log.h"
#include "coordinator/outbound/gate-protocol.h"

typedef struct Round Round;

/* One question to one gate. It copies what it needs, since the policy may change before the reply. */
typedef struct GateCall {
    Round *round;
    const ExternalGate *gate; /* Valid only while the call starts. */
    char *name;
    bool is_prometheus;
    usec_t interval;
    OutboundCall *call; /* NULL once it has ended. */
    char *refusal;
} GateCall;

/* One question to all gates, at the same time. */
struct Round {
    Asker *asker;
    Question question;
    usec_t ask_again;
    size_t n_calls;
    GateCall calls[];
};

struct Asker {
    HttpPool *pool;
    sd_event *event;
    Reconciler *reconciler;
    void (*callback)(void *userdata);
    void *userdata;

    Cluster *cluster;
    LIST(Round *) rounds;
    Tallies tallies;
};

static void round_free(Round *round) {
    for (size_t i = 0; i < round->n_calls; i++) {
        outbound_call_free(round->calls[i].call);
        free(round->calls[i].name);
        free(round->calls[i].refusal);
    }
    question_done(&round->question);
    free(round);
}

static void round_finish_if_answered(Round *round) {
    const Question *question = &round->question;
    Asker *asker = round->asker;
    const char *refusal = NULL;

    for (size_t i = 0; i < round->n_calls; i++) {
        if (round->calls[i].call)
            return;
        refusal = refusal ?: round->calls[i].refusal;
    }

    log_debug("The gates of %s: %s.", question->key, refusal ?: "all are open");
    answers_put(&asker->cluster->answers, question->key, refusal, round->ask_again);
    reconciler_note_answer(asker->reconciler, question);

    LIST_FOREACH(item, asker->rounds)
        if (*item == round) {
            LIST_REMOVE(&asker->rounds, item);
            break;
        }
    round_free(round);
    asker->callback(asker->userdata);
}

static OutboundRequest gate_call_build(const Access *access, void *userdata) {
    const GateCall *call = userdata;

    return gate_request(call->gate, access->url, &call->round->question);
}

static void gate_call_on_reply(const OutboundReply *reply, const Access *access, void *userdata) {
    GateCall *call = userdata;
    Round *round = call->round;
    usec_t ask_again = clock_now(CLOCK_MONOTONIC) + MAX(call->interval, reply->retry_after);

    tallies_count(&round->asker->tallies, call->name,
                  gate_judge(call->name, call->is_prometheus, reply, access, &call->refusal));
    if (call->refusal)
        round->ask_again = MAX(round->ask_again, ask_again);

    call->call = outbound_call_free(call->call);
    round_finish_if_answered(round);
}

static void round_start(Asker *asker, const Question *question, usec_t now) {
    Cluster *cluster = asker->cluster;
    const ExternalGateList *gates = &cluster->maintenance.spec.gates;
    Round *round = xcalloc(1, sizeof(Round) + gates->n * sizeof(GateCall));

    round->asker = asker;
    codec_copy(&question_codec, &round->question, question);
    *LIST_ADD(&asker->rounds) = round;
    answers_expect(&cluster->answers, question, now);

    LIST_FOREACH(gate, *gates) {
        if (!gate_applies(gate, question))
            continue;

        GateCall *call = &round->calls[round->n_calls++];
        *call = (GateCall){ round, gate, xstrdup(gate->name), gate->prometheus, gate->interval };
        call->call =
            outbound_call_start(asker->pool, asker->event, external_gate_endpoint(gate), &cluster->values,
                                &(OutboundHandler){ gate_call_build, gate_call_on_reply, call });
        call->gate = NULL;
    }
    round_finish_if_answered(round);
}

void asker_run(Asker *asker, Cluster *cluster, usec_t now) {
    const Question *question;

    asker->cluster = cluster;
    answers_forget_old(&cluster->answers, now);
    while ((question = reconciler_next_question(asker->reconciler, now)))
        round_start(asker, question, now);
}

const Tallies *asker_tallies(const Asker *asker) {
    return &asker->tallies;
}

Asker *asker_new(HttpPool *pool, sd_event *event, Reconciler *reconciler, void (*callback)(void *userdata),
                 void *userdata) {
    Asker *asker = NEW(Asker);

    *asker = (Asker){ pool, event, reconciler, callback, userdata };
    return asker;
}

Asker *asker_free(Asker *asker) {
    if (!asker)
        return NULL;

    LIST_FOREACH(round, asker->rounds)
        round_free(*round);
    free(asker->rounds.items);
    tallies_done(&asker->tallies);
    free(asker);
    return NULL;
}

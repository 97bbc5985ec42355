#include "agent/cluster/values.h"
#include "tests/unit/kube/peer.h"

static void on_changed(void *userdata) {
}

static Values *start(Peer *peer, usec_t cache_delay_usec) {
    const ValuesOptions options = {
        .node_name = "n",
        .cache_directory = test_path("cache"),
        .changed = on_changed,
        .cache_delay_usec = cache_delay_usec,
    };

    return values_new(peer_client(peer), &options);
}

static void answer_node_and_service(Peer *peer) {
    peer_answer(peer_expect(peer, "GET /api/v1/nodes/n"), 200,
                "{'metadata':{'name':'n','labels':{'a':'b'}}}");
    peer_answer(peer_expect(peer, "GET /api/v1/namespaces/default/services/kubernetes"), 200,
                "{'spec':{'clusterIP':'10.0.0.1','ports':[{'port':443}]}}");
}

TEST(in_an_outage_the_values_that_were_last_read_are_used) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(values_freep) Values *first = start(peer, 1);

    answer_node_and_service(peer);
    RUN_UNTIL(peer, values_state(first)->ready);
    ck_assert(!values_state(first)->cached);

    _cleanup_(values_freep) Values *second = start(peer, 50 * USEC_PER_MSEC);
    const ValuesState *state = values_state(second);
    RUN_UNTIL(peer, state->ready);
    ck_assert(state->cached);
    ck_assert_str_eq(string_map_get(&state->values.node.labels, "a"), "b");
    ck_assert_uint_eq(state->values.service_port, 443);
}

#include "agent/cluster/values.h"
#include "tests/unit/kube/peer.h"

#define LIST_NODE "GET /api/v1/nodes?fieldSelector=metadata.name%3Dn&limit="
#define GET_SERVICE "GET /api/v1/namespaces/default/services/kubernetes"

static void on_changed(void *userdata) {
}

static Values *start(Link *link, usec_t cache_delay_usec) {
    return values_new(link, &(ValuesOptions){ on_changed, .cache_delay_usec = cache_delay_usec });
}

/* Returns a link that knows the Service. */
static Link *link_with_service(Peer *peer, const char *host) {
    Link *link = link_new(peer_client(peer), "n", test_path("."));
    AddressKeeper *keeper = link->addresses[ADDRESSES_OF_SERVICE];
    const char *address;

    address_keeper_start(keeper);
    peer_answer(peer_expect(peer, GET_SERVICE), 200, "{'spec':{'clusterIP':'%s','ports':[{'port':443}]}}",
                host);
    RUN_UNTIL(peer, address_keeper_get(keeper, false, &address, NULL) >= 0);
    peer_tolerate(peer, "GET /api/v1/nodes?fieldSelector=metadata.name%3Dn&watch=");
    return link;
}

static void answer_node(Peer *peer, const char *uid) {
    peer_answer(peer_expect(peer, LIST_NODE), 200,
                "{'metadata':{'resourceVersion':'1'},"
                "'items':[{'metadata':{'name':'n','uid':'%s','resourceVersion':'1','labels':{'a':'b'}}}]}",
                uid);
}

static const char *const hosts[] = { "10.0.0.1", "fd00::1" };

TEST_EACH(the_stages_of_a_visit_share_one_read_of_the_node_and_the_service, hosts) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(link_freep) Link *link = link_with_service(peer, hosts[_i]);

    for (unsigned stage = 0; stage < 2; stage++) {
        _cleanup_(values_freep) Values *values = start(link, 0);
        const ValuesState *state = values_state(values);

        address_keeper_refresh(link->addresses[ADDRESSES_OF_SERVICE]);
        if (stage == 0)
            answer_node(peer, "ours");
        RUN_UNTIL(peer, state->ready);
        ck_assert(!state->cached);
        ck_assert_str_eq(state->values.service_host, hosts[_i]);
        ck_assert_uint_eq(state->values.service_port, 443);
    }
    peer_expect_nothing(peer);
}

TEST(in_an_outage_the_values_that_were_last_read_are_used) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(link_freep) Link *link = link_with_service(peer, hosts[0]);
    _cleanup_(values_freep) Values *first = start(link, 1);

    answer_node(peer, "ours");
    RUN_UNTIL(peer, values_state(first)->ready);
    ck_assert(!values_state(first)->cached);

    mirror_expire(link->node);
    _cleanup_(values_freep) Values *second = start(link, 50 * USEC_PER_MSEC);
    const ValuesState *state = values_state(second);
    RUN_UNTIL(peer, state->ready);
    ck_assert(state->cached);
    ck_assert_str_eq(string_map_get(&state->values.node.labels, "a"), "b");
    ck_assert_uint_eq(state->values.service_port, 443);
}

TEST(a_service_that_cannot_be_read_is_named_and_asked_for_again) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(link_freep) Link *link = link_new(peer_client(peer), "n", test_path("."));
    _cleanup_(values_freep) Values *values = start(link, 0);
    const ValuesState *state = values_state(values);

    answer_node(peer, "ours");
    peer_answer(peer_expect(peer, GET_SERVICE), 403, "{'message':'not you'}");
    RUN_UNTIL(peer, endswith(state->wait.message, "not you"));
    peer_answer(peer_expect(peer, GET_SERVICE), 200,
                "{'spec':{'clusterIP':'10.0.0.1','ports':[{'port':443}]}}");
    RUN_UNTIL(peer, state->ready);
}

TEST_LOOP(a_saved_service_is_trusted_only_by_the_node_that_has_used_it, 2) {
    _cleanup_(peer_freep) Peer *peer = peer_new();
    _cleanup_(link_freep) Link *before = link_with_service(peer, hosts[0]);
    _cleanup_(values_freep) Values *first = start(before, 0);

    answer_node(peer, "ours");
    RUN_UNTIL(peer, values_state(first)->ready);

    _cleanup_(link_freep) Link *after = link_new(peer_client(peer), "n", test_path("."));
    _cleanup_(values_freep) Values *second = start(after, 0);
    answer_node(peer, _i ? "another" : "ours");
    if (_i)
        peer_answer(peer_expect(peer, GET_SERVICE), 200,
                    "{'spec':{'clusterIP':'fd00::1','ports':[{'port':443}]}}");
    RUN_UNTIL(peer, values_state(second)->ready);
    ck_assert_str_eq(values_state(second)->values.service_host, hosts[_i]);
}

#include "common/api/sealed-values.h"
#include "tests/unit/coordinator/world.h"

#define NAMES_A_SECRET                                                         \
    "'packages':{'tool':{'image':'r/tool','version':'1.0.0','env':["           \
    "{'name':'A','valueFrom':{'secretKeyRef':{'name':'s','key':'named'}}}]}}," \
    "'interruptionBudget':{'count':1}"

static KeyPair keys[2];

static void node_make_key(unsigned node) {
    key_pair_done(&keys[node]);
    keys[node] = key_pair_generate();
    world_patch(SHELF_ASSIGNMENTS, node_name(node), "{'status':{'publicKey':'%s'}}", keys[node].public_key);
}

static void start(void) {
    world_start(2);
    world_add(SHELF_SECRETS, "s", test_json("{'data':{'named':'b25l','other':'dHdv'}}"));
    world_add(SHELF_SECRETS, "unnamed", test_json("{'data':{'named':'dGhyZWU='}}"));
    world_add_resource(KIND_NODEWRIGHT, "r", NAMES_A_SECRET);
    world_settle();
    node_make_key(0);
    node_make_key(1);
    world_settle();
}

static const char *box_of(unsigned node) {
    return text_at(SHELF_ASSIGNMENTS, node_name(node), "spec.content.values.sealed");
}

/* As JSON. The text lasts until the next call. */
static const char *values_of(unsigned node) {
    _cleanup_(grant_values_done) GrantValues values = {};
    static char *text;
    Error err;

    assert_ok(grant_values_unseal(box_of(node), &keys[node], &values, &err));
    _cleanup_json_ json_t *json = codec_encode(&grant_values_codec, &values);
    string_take(&text, json_canonical(json));
    return text;
}

#define assert_values(node, json)                                        \
    do {                                                                 \
        _cleanup_free_ char *expected = json_canonical(test_json(json)); \
        ck_assert_str_eq(values_of(node), expected);                     \
    } while (0)

TEST(a_node_has_the_keys_that_its_work_names_and_only_while_it_is_at_work) {
    GrantValues values;

    start();
    assert_values(0, "{'secrets':{'s/named':'b25l'}}");
    ck_assert_int_eq(grant_values_unseal(box_of(0), &keys[1], &values, NULL), -EBADMSG);
    ck_assert_str_eq(box_of(1), "");

    node_succeed("n000");
    world_settle();
    ck_assert_str_eq(box_of(0), "");
    assert_values(1, "{'secrets':{'s/named':'b25l'}}");
}

TEST(the_coordinator_keeps_no_key_that_nothing_names) {
    start();
    ck_assert_uint_eq(world.cluster.values.found.n, 1);
}

TEST(values_are_sealed_again_when_they_or_the_key_change_and_not_otherwise) {
    start();
    const char *first = box_of(0);

    world_patch(SHELF_SECRETS, "unnamed", "{'data':{'named':'eA=='}}");
    world_wait(USEC_PER_MINUTE);
    ck_assert_str_eq(box_of(0), first);

    world_patch(SHELF_SECRETS, "s", "{'data':{'named':'bmV3'}}");
    world_settle();
    assert_values(0, "{'secrets':{'s/named':'bmV3'}}");

    node_make_key(0);
    world_settle();
    assert_values(0, "{'secrets':{'s/named':'bmV3'}}");

    world_patch(SHELF_ASSIGNMENTS, "n000", "{'spec':{'content':{'values':{'sealed':null}}}}");
    world_settle();
    assert_values(0, "{'secrets':{'s/named':'bmV3'}}");

    world_delete(SHELF_SECRETS, "s");
    world_settle();
    assert_values(0, "{}");
}

TEST(values_over_the_limit_are_replaced_by_the_reason) {
    start();
    world_patch(SHELF_SECRETS, "s", "{'data':{'named':'%0*d'}}", (int) GRANT_VALUES_SIZE_MAX, 0);
    world_settle();
    assert_contains(values_of(0), "over the limit of 524288");
    ck_assert_uint_lt(strlen(box_of(0)), 1024);
}

TEST(a_key_that_is_not_one_gets_no_values_and_causes_no_more_writes) {
    start();
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'publicKey':'nonsense'}}");
    world_settle();
    ck_assert_str_eq(box_of(0), "");
}

TEST(values_go_with_the_grant_even_if_the_report_is_unusable) {
    start();
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'spec':{'grant':null},'status':{'nodeUID':'another'}}");
    world_settle();
    ck_assert_str_eq(box_of(0), "");
}

TEST(the_role_that_let_every_agent_read_values_is_deleted) {
    world_start(0);
    world_add(SHELF_ROLES, VALUES_ROLE_NAME, test_json("{}"));
    world_settle();
    ck_assert_ptr_null(world_get(SHELF_ROLES, VALUES_ROLE_NAME));
}

TEST(a_deselected_node_gets_nothing_by_claiming_to_be_at_work_again) {
    start();
    node_succeed("n000");
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'nodeSelectors':{'matchLabels':{'gpu':'y'}}}}");
    world_settle();

    string_list_add(&world.absent_agents, "n000");
    world_patch(SHELF_ASSIGNMENTS, "n000", "{'status':{'finished':false}}");
    world_settle();
    ck_assert_str_eq(box_of(0), "");
}

TEST(a_node_that_is_deselected_at_work_can_finish_on_a_new_disk) {
    start();
    world_patch(SHELF_NODEWRIGHTS, "r", "{'spec':{'nodeSelectors':{'matchLabels':{'gpu':'y'}}}}");
    world_settle();
    node_make_key(0);
    world_settle();
    assert_values(0, "{'secrets':{'s/named':'b25l'}}");
}

TEST(the_coordinator_forgets_a_value_that_no_revision_names) {
    start();
    ck_assert_uint_eq(world.cluster.values.found.n, 1);
    world.cluster.revisions.items[0].value_paths.n = 0;
    (void) cluster_want_values(&world.cluster);
    world.cluster.revisions.items[0].value_paths.n = 1;
    ck_assert_uint_eq(world.cluster.values.found.n, 0);
}

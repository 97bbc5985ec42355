/* What gates and receivers are sent, what their replies mean, and that no secret is shown. */
#include "common/util/digest.h"
#include "coordinator/outbound/gate-protocol.h"
#include "coordinator/outbound/receiver-protocol.h"
#include "tests/unit/test.h"

#define TOKEN "s3cr3tT0ken/with+punctuation=="
#define VECTOR(samples) "{'status':'success','data':{'resultType':'vector','result':[" samples "]}"

static NamedValues values;

static void secret_set(const char *key, const char *value) {
    _cleanup_free_ char *path = xasprintf(VALUES_OF_SECRETS "s/%s", key);

    *SORTED_INSERT(&values.found, path) = (NamedValue){ xstrdup(path), base64_encode(value, strlen(value)) };
}

static const Endpoint with_credentials = { (char *) "http://a", .credentials.name = (char *) "s" };
static const Endpoint with_secret_url = { .url_secret.name = (char *) "s" };

static Access access_of(const Endpoint *endpoint) {
    Access access;
    Error err;

    assert_ok(access_resolve(endpoint, &values, &access, &err));
    return access;
}

TEST(a_secret_gives_a_token_or_a_password) {
    secret_set("username", "me");
    secret_set("password", "pw");
    _cleanup_(access_done) Access basic = access_of(&with_credentials);
    ck_assert_str_eq(basic.authorization, "Basic bWU6cHc=");

    secret_set("token", TOKEN "\n");
    _cleanup_(access_done) Access bearer = access_of(&with_credentials);
    ck_assert_str_eq(bearer.authorization, "Bearer " TOKEN);
}

static const struct {
    const Endpoint *endpoint;
    const char *key, *value, *error;
} bad_secrets[] = {
    { &with_credentials, "other", "hidden", "has no Secret s with the key token" },
    { &with_credentials, "token", "\n", "has no Secret s with the key token" },
    { &with_credentials, "token", "hidden\r\nX-Admin: yes", "must be one line" },
    { &with_secret_url, "token", "hidden", "has no Secret s with the key url" },
    { &with_secret_url, "url", "file:///hidden", "the key url of the Secret s: must begin with http" },
};

TEST_EACH(a_missing_or_bad_secret_is_an_error_that_does_not_quote_it, bad_secrets) {
    Access access;
    Error err;

    secret_set(bad_secrets[_i].key, bad_secrets[_i].value);
    ck_assert_int_lt(access_resolve(bad_secrets[_i].endpoint, &values, &access, &err), 0);
    assert_contains(err.message, bad_secrets[_i].error);
    ck_assert(!strstr(err.message, "hidden"));
}

static const char *const echoes[][2] = {
    { "bad token " TOKEN "\n", "bad token ***" },
    { "s3cr3tT0ken%2Fwith%2Bpunctuation%3D%3D", "***%2Fwith%2B***%3D%3D" },
    { "s3cr3tT0ken\\/with+punctuation==", "***" },
    { "  two\r\n\tlines \033[31m", "two lines \\x1b[31m" },
    { "cannot reach hooks.example:443", "cannot reach ***:443" },
    { "no route /T0/B0/key1", "no route ***" },
};

TEST_EACH(a_reply_is_shown_on_one_line_with_no_secret, echoes) {
    secret_set("token", TOKEN);
    secret_set("url", "https://hooks.example/T0/B0/key1");
    _cleanup_(access_done) Access access =
        access_of(&(Endpoint){ NULL, with_secret_url.url_secret, with_credentials.credentials });
    _cleanup_free_ char *quote = access_quote(&access, echoes[_i][0], strlen(echoes[_i][0]));

    ck_assert_str_eq(quote, echoes[_i][1]);
}

TEST(a_long_reply_is_cut_only_after_its_secrets_are_hidden) {
    secret_set("token", TOKEN);
    _cleanup_(access_done) Access access = access_of(&with_credentials);
    _cleanup_free_ char *text = xasprintf("%0295d" TOKEN "%01000d", 0, 0);
    _cleanup_free_ char *quote = access_quote(&access, text, strlen(text));

    ck_assert_str_eq(quote + 295, "***00...");
}

static const char *const addresses[][2] = {
    { "http://p:9090", "http://p:9090/api/v1/query?" },
    { "http://p/prometheus/", "http://p/prometheus/api/v1/query?" },
    { "http://p/api/v1/query?dedup=true#top", "http://p/api/v1/query?dedup=true&" },
};

TEST_EACH(a_query_stays_one_parameter, addresses) {
    const ExternalGate gate = { .prometheus = &(GateServer){ .query = (char *) "a{b=\"&c=%s #\"}+1" },
                                .timeout = USEC_PER_SEC };
    _cleanup_(outbound_request_done) OutboundRequest request = gate_request(&gate, addresses[_i][0], NULL);

    ck_assert_pstr_eq(startswith(request.url, addresses[_i][1]),
                      "timeout=1000ms&query=a%7Bb%3D%22%26c%3D%25s%20%23%22%7D%2B1");
}

TEST(a_gate_that_skips_new_nodes_is_asked_if_any_node_is_not_new) {
    const ExternalGate gate = { .skips_new_nodes = true };

    ck_assert(gate_applies(&gate, &(Question){ .nodes.n = 2, .new_nodes.n = 1 }));
    ck_assert(!gate_applies(&gate, &(Question){ .nodes.n = 2, .new_nodes.n = 2 }));
    ck_assert(gate_applies(&(ExternalGate){}, &(Question){ .nodes.n = 2, .new_nodes.n = 2 }));
}

static const struct {
    bool prometheus;
    unsigned status;
    const char *body;
    CallOutcome outcome;
    const char *refusal;
} gate_replies[] = {
    { false, 200, "no", OUTCOME_YES },
    { false, 204, "", OUTCOME_YES },
    { false, 302, "", OUTCOME_ERROR, "g, which answers 302, and no redirect is followed" },
    { false, 403, "no ticket\n", OUTCOME_NO, "g, which answers 403: no ticket" },
    { false, 500, "", OUTCOME_ERROR, "g, which answers 500" },
    { true, 200, VECTOR("") "}", OUTCOME_YES },
    { true, 200,
      VECTOR("{'metric':{'__name__':'up','job':'b'},'value':[1,'0']},{'metric':{},'value':[1,'NaN']}") "}",
      OUTCOME_NO, "g, whose query returns 2 samples: up{job=\"b\"}, {}" },
    { true, 200, VECTOR("") ",'warnings':['store down']}", OUTCOME_ERROR,
      "g, whose result may be incomplete: store down" },
    { true, 200, VECTOR("") ",'warnings':['PromQL info: metric might not be a counter']}", OUTCOME_YES },
    { true, 200, VECTOR("") ",'warnings':['PromQL info: a hint','store down']}", OUTCOME_ERROR,
      "g, whose result may be incomplete: store down" },
    { true, 200, "{'status':'success','data':{'resultType':'scalar','result':[1,'0']}}", OUTCOME_ERROR,
      "g, whose query returns no vector, and so is never empty; correct the query" },
    { true, 400, "{'status':'error','error':'parse error'}", OUTCOME_ERROR,
      "g, which answers 400: parse error" },
    { true, 503, VECTOR("") "}", OUTCOME_ERROR },
    { true, 204, "", OUTCOME_ERROR },
    { true, 200, "<html>Sign in</html>", OUTCOME_ERROR },
    { true, 200, "{'status':'success','data':{'resultType':'vector'}}", OUTCOME_ERROR },
    { true, 200, "{'status':'error','data':{'resultType':'vector','result':[]}}", OUTCOME_ERROR },
};

TEST_EACH(only_a_clear_yes_opens_a_gate, gate_replies) {
    __auto_type row = &gate_replies[_i];
    _cleanup_free_ char *body = xstrdup(row->body), *refusal = NULL;

    for (char *c = body; (c = strchr(c, '\''));)
        *c = '"';

    const OutboundReply reply = { NULL, row->status, body, strlen(body) };
    ck_assert_int_eq(gate_judge("g", row->prometheus, &reply, &(Access){}, &refusal), row->outcome);
    ck_assert(!refusal == (row->outcome == OUTCOME_YES));
    if (row->refusal)
        ck_assert_str_eq(refusal, row->refusal);
}

static json_t *slack_body(const char *message) {
    const Notice notice = { (char *) "id", NOTICE_NODE_FAILED, .message = (char *) message };
    _cleanup_(outbound_request_done) OutboundRequest request =
        receiver_request(RECEIVER_SLACK, "http://a", &(Resource){}, &notice);

    return must(json_loads(request.body, 0, NULL));
}

TEST(a_steps_output_stays_text_in_slack) {
    _cleanup_json_ json_t *body = slack_body("<!channel> <https://evil|*click*> & \"x\"");
    const char *text = "NodeFailed: &lt;!channel&gt; &lt;https://evil|*click*&gt; &amp; \"x\" (ID id)";
    const json_t *block = json_array_get(json_at(body, "blocks"), 0);

    ck_assert_str_eq(json_string_at(body, "text"), text);
    ck_assert(json_is_false(json_at(body, "mrkdwn")));
    ck_assert_str_eq(json_string_at(block, "text.type"), "plain_text");
    ck_assert_str_eq(json_string_at(block, "text.text"), text);
}

TEST(escaping_does_not_take_a_slack_message_past_its_limit) {
    char message[1001] = {};

    memset(message, '&', sizeof(message) - 1);
    _cleanup_json_ json_t *body = slack_body(message);
    ck_assert_uint_le(strlen(json_string_at(body, "text")), 3000);
    ck_assert(endswith(json_string_at(body, "text"), "&amp; (ID id)"));
}

static const struct {
    unsigned status;
    CallOutcome of_cloud_events, of_slack;
} receiver_replies[] = {
    { 200, OUTCOME_YES, OUTCOME_YES },     { 202, OUTCOME_YES, OUTCOME_YES },
    { 307, OUTCOME_ERROR, OUTCOME_ERROR }, { 400, OUTCOME_NO, OUTCOME_NO },
    { 403, OUTCOME_ERROR, OUTCOME_NO },    { 404, OUTCOME_ERROR, OUTCOME_NO },
    { 410, OUTCOME_NO, OUTCOME_NO },       { 429, OUTCOME_ERROR, OUTCOME_ERROR },
    { 503, OUTCOME_ERROR, OUTCOME_ERROR },
};

TEST_EACH(a_notice_is_sent_again_unless_the_answer_is_final, receiver_replies) {
    const OutboundReply reply = { .status = receiver_replies[_i].status, .body = "" };
    _cleanup_free_ char *first = NULL, *second = NULL;

    ck_assert_int_eq(receiver_judge(RECEIVER_CLOUD_EVENTS, &reply, &(Access){}, &first),
                     receiver_replies[_i].of_cloud_events);
    ck_assert_int_eq(receiver_judge(RECEIVER_SLACK, &reply, &(Access){}, &second),
                     receiver_replies[_i].of_slack);
}

#include "coordinator/outbound/gate-protocol.h"

#define QUERY_PATH "/api/v1/query"
#define SAMPLES_SHOWN 3

bool gate_applies(const ExternalGate *gate, const Question *question) {
    return !gate->skips_new_nodes || question->new_nodes.n < question->nodes.n;
}

static char *question_body(const ExternalGate *gate, const Question *question) {
    _cleanup_json_ json_t *body = must(json_pack(
        "{ss ss ss ss ss ss ss so so sb sb}", "gate", gate->name, "before",
        question->of_cordon ? "Cordon" : "Batch", "kind", kind_to_string(question->kind), "resource",
        question->resource, "uid", question->uid, "revision", question->revision, "compartment",
        question->compartment, "nodes", codec_encode(&codec_string_list, &question->nodes), "newNodes",
        codec_encode(&codec_string_list, &question->new_nodes), "urgent", question->urgent, "deleting",
        question->removing));

    return json_canonical(body);
}

/* The address may have a path and parameters of its own, as for Thanos or Mimir. */
static char *query_url(const char *address, const char *query, usec_t timeout) {
    size_t end = strcspn(address, "#"), length = strcspn(address, "?#");
    const char *parameters = address + MIN(length + 1, end);

    while (length > 0 && address[length - 1] == '/')
        length--;

    char *url = xstrndup(address, length);
    string_append(&url, "%s?", endswith(url, QUERY_PATH) ? "" : QUERY_PATH);
    if (parameters < address + end)
        string_append(&url, "%.*s&", (int) (address + end - parameters), parameters);
    string_append(&url, "timeout=%llums&query=", (unsigned long long) (timeout / USEC_PER_MSEC));
    http_append_escaped(&url, query);
    return url;
}

OutboundRequest gate_request(const ExternalGate *gate, const char *url, const Question *question) {
    if (gate->prometheus)
        return (OutboundRequest){ query_url(url, gate->prometheus->query, gate->timeout),
                                  .timeout = gate->timeout };
    return (OutboundRequest){ xstrdup(url), "application/json", question_body(gate, question),
                              gate->timeout };
}

static char *status_describe(const OutboundReply *reply, const Access *access, const char *text,
                             size_t size) {
    _cleanup_free_ char *quote = access_quote(access, text, size);

    return xasprintf("which answers %u%s%s", reply->status, isempty(quote) ? "" : ": ", quote);
}

static char *sample_describe(json_t *labels) {
    char *text = xasprintf("%s{", strempty(json_string_at(labels, "__name__")));
    const json_t *value;
    const char *name;

    json_object_foreach(labels, name, value)
        if (!streq(name, "__name__"))
            string_append(&text, "%s%s=\"%s\"", endswith(text, "{") ? "" : ",", name,
                          strempty(json_string_value(value)));
    string_append(&text, "}");
    return text;
}

/* Values and order are left out. They change from one query to the next, and each change costs a write. */
static char *samples_describe(const json_t *result, const Access *access) {
    _cleanup_(string_list_done) StringList samples = {};
    _cleanup_free_ char *text = NULL;
    const json_t *sample;
    size_t i;

    json_array_foreach(result, i, sample)
        *LIST_ADD(&samples) = sample_describe(json_object_get(sample, "metric"));
    string_list_sort(&samples);
    for (i = 0; i < samples.n && i < SAMPLES_SHOWN; i++)
        string_append(&text, "%s%s", i > 0 ? ", " : "", samples.items[i]);

    _cleanup_free_ char *quote = access_quote(access, text, strlen(strempty(text)));
    return xasprintf("whose query returns %zu sample%s: %s", samples.n, samples.n == 1 ? "" : "s", quote);
}

static CallOutcome prometheus_judge(const OutboundReply *reply, const Access *access, char **ret_text) {
    _cleanup_json_ json_t *json = NULL;

    (void) json_parse(reply->body, reply->size, &json, NULL);
    const char *error = json_string_at(json, "error"), *type = json_string_at(json, "data.resultType");
    const json_t *result = json_at(json, "data.result"), *warnings = json_at(json, "warnings");

    if (error || reply->status != 200) {
        *ret_text = status_describe(reply, access, error ?: reply->body, error ? strlen(error) : reply->size);
        return OUTCOME_ERROR;
    }
    if (!streq(json_string_at(json, "status"), "success") || !json_is_array(result)) {
        *ret_text = xstrdup("whose answer is not the result of a query; check its url");
        return OUTCOME_ERROR;
    }
    if (!streq(type, "vector") && !streq(type, "matrix")) {
        *ret_text = xstrdup("whose query returns no vector, and so is never empty; correct the query");
        return OUTCOME_ERROR;
    }
    if (json_array_size(result) > 0) {
        *ret_text = samples_describe(result, access);
        return OUTCOME_NO;
    }

    /* That is how a server says that some of its stores did not answer. */
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *warning = strempty(json_string_value(json_array_get(warnings, i)));

        /* Prometheus from before it had `infos` puts its hints about a query's style here too. */
        if (startswith(warning, "PromQL info:"))
            continue;

        _cleanup_free_ char *quote = access_quote(access, warning, strlen(warning));
        *ret_text = xasprintf("whose result may be incomplete: %s", quote);
        return OUTCOME_ERROR;
    }
    return OUTCOME_YES;
}

static CallOutcome reply_judge(bool is_prometheus, const OutboundReply *reply, const Access *access,
                               char **ret_text) {
    if (reply->error) {
        _cleanup_free_ char *quote = access_quote(access, reply->error, strlen(reply->error));

        *ret_text = xasprintf("which cannot be asked: %s", quote);
        return OUTCOME_ERROR;
    }
    if (outbound_reply_is_redirect(reply)) {
        *ret_text = xasprintf("which answers %u, and no redirect is followed", reply->status);
        return OUTCOME_ERROR;
    }
    if (is_prometheus)
        return prometheus_judge(reply, access, ret_text);
    if (outbound_reply_is_success(reply))
        return OUTCOME_YES;

    *ret_text = status_describe(reply, access, reply->body, reply->size);
    return reply->status >= 500 ? OUTCOME_ERROR : OUTCOME_NO;
}

CallOutcome gate_judge(const char *name, bool is_prometheus, const OutboundReply *reply, const Access *access,
                       char **ret_refusal) {
    _cleanup_free_ char *text = NULL, *shown = string_printable(name, strlen(name));
    CallOutcome outcome = reply_judge(is_prometheus, reply, access, &text);

    *ret_refusal = outcome == OUTCOME_YES ? NULL : xasprintf("%s, %s", shown, text);
    return outcome;
}

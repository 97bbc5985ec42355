#include "coordinator/outbound/receiver-protocol.h"
#include "common/util/buffer.h"

/* Slack refuses a section of more than 3,000 characters. This leaves room for the ID. */
#define SLACK_TEXT_MAX 2900

static char *slack_escape(const char *text) {
    Buffer escaped = {};

    buffer_append(&escaped, "", 0);
    for (const char *c = text; *c; c++) {
        const char *entity = *c == '&' ? "&amp;" : *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : NULL;
        bool continues_character = (*c & 0xc0) == 0x80;

        if (escaped.size >= SLACK_TEXT_MAX && !continues_character)
            break;
        buffer_append(&escaped, entity ?: c, entity ? strlen(entity) : 1);
    }
    return escaped.data;
}

/* A block of plain text has no markup, mentions or links. `text` is for alerts on phones, and for other
 * programs that take Slack's format. */
static json_t *slack_message(const Notice *notice) {
    _cleanup_free_ char *message = slack_escape(notice->message), *id = slack_escape(notice->id);
    _cleanup_free_ char *text = xasprintf("%s: %s (ID %s)", notice_type_to_string(notice->type), message, id);

    return must(json_pack("{so sb sb sb s[{ss s{ss so sb}}]}", "text", json_text(text), "mrkdwn", false,
                          "unfurl_links", false, "unfurl_media", false, "blocks", "type", "section", "text",
                          "type", "plain_text", "text", json_text(text), "emoji", false));
}

static json_t *cloud_event(const Resource *resource, const Notice *notice) {
    const KubeResource *collection = &resource_collections[resource->kind];
    const char *event = notice_type_to_string(notice->type), *name = resource->metadata.name;
    json_t *data = must(json_pack(
        "{ss ss ss ss* ss* ss* so ss}", "event", event, "kind", kind_to_string(resource->kind), "resource",
        name, "uid", resource->metadata.uid, "revision", notice->revision, "compartment", notice->compartment,
        "nodes", codec_encode(&codec_string_list, &notice->nodes), "message", notice->message));

    return must(json_pack("{ss ss so so ss ss ss so}", "specversion", "1.0", "id", notice->id, "source",
                          json_sprintf("/apis/%s/%s/%s", collection->api_version, collection->plural, name),
                          "type", json_sprintf("com.nvidia.nodewright.%s", event), "subject", name, "time",
                          timestamp_format(notice->time).text, "datacontenttype", "application/json", "data",
                          data));
}

OutboundRequest receiver_request(ReceiverFormat format, const char *url, const Resource *resource,
                                 const Notice *notice) {
    bool slack = format == RECEIVER_SLACK;
    _cleanup_json_ json_t *body = slack ? slack_message(notice) : cloud_event(resource, notice);

    return (OutboundRequest){ xstrdup(url), slack ? "application/json" : "application/cloudevents+json",
                              json_canonical(body), RECEIVER_TIMEOUT };
}

/* Sending the same again would only keep the later notices waiting. */
static bool status_is_final(ReceiverFormat format, unsigned status) {
    if (format == RECEIVER_SLACK && (status == 403 || status == 404))
        return true;
    return status == 400 || status == 410 || status == 413 || status == 415;
}

CallOutcome receiver_judge(ReceiverFormat format, const OutboundReply *reply, const Access *access,
                           char **ret_failure) {
    *ret_failure = NULL;
    if (outbound_reply_is_success(reply))
        return OUTCOME_YES;
    if (reply->error) {
        *ret_failure = access_quote(access, reply->error, strlen(reply->error));
        return OUTCOME_ERROR;
    }
    if (outbound_reply_is_redirect(reply)) {
        *ret_failure = xasprintf("it answers %u, and no redirect is followed", reply->status);
        return OUTCOME_ERROR;
    }

    _cleanup_free_ char *quote = access_quote(access, reply->body, reply->size);
    bool final = status_is_final(format, reply->status);
    const char *effect = receiver_is_gone(reply) ? ", so it is sent nothing more"
                         : final                 ? ", so a notification is lost"
                                                 : "";

    *ret_failure = xasprintf("it answers %u%s%s%s", reply->status, effect, isempty(quote) ? "" : ": ", quote);
    return final ? OUTCOME_NO : OUTCOME_ERROR;
}

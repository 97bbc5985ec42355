#include "agent/cluster/reply.h"

int cluster_reply_decode(const KubeReply *reply, const Codec *codec, void *value, Error *err) {
    codec_done(codec, value);
    if (reply->result < 0)
        return error_set(err, reply->result, "%s", reply->error.message);

    int r = codec_decode(codec, reply->body, value, err);
    return r < 0 ? error_prefix(err, r, "reading the API server's answer") : 0;
}

const char *cluster_failure_reason(int result) {
    /* An admission policy refuses with a 422 unless it says otherwise. */
    return result == -EACCES || result == -EINVAL ? WAIT_FORBIDDEN : WAIT_API_SERVER;
}

bool cluster_wait_update(Wait *wait, const char *reason, const char *message) {
    if (streq(wait->reason, reason) && streq(wait->message, message))
        return false;

    string_set(&wait->reason, reason);
    string_set(&wait->message, message);
    return true;
}

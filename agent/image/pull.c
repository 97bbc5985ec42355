/* Carries a pull's request to a child, and its result back. */
#include "agent/image/pull.h"
#include "agent/host/child.h"

static const char *const pull_fault_names[] = {
    [PULL_FAULT_NONE] = "none",
    [PULL_FAULT_TRANSIENT] = "passing",
    [PULL_FAULT_REFUSED] = "refused",
    [PULL_FAULT_INVALID] = "invalid",
    [PULL_FAULT_NO_VERDICT] = "noVerdict",
    [PULL_FAULT_BAD_PIN] = "badPin",
    [PULL_FAULT_UNSIGNED] = "unsigned",
};
const Codec pull_fault_codec = CODEC_ENUM(pull_fault_names);

static const Field pull_request_fields[] = {
    FIELD(PullRequest, reference, "reference", codec_string, FIELD_REQUIRED),
    FIELD(PullRequest, store, "store", codec_string, FIELD_REQUIRED),
    FIELD(PullRequest, docker_config, "dockerConfig", codec_string, 0),
    FIELD(PullRequest, namespace, "namespace", codec_string, 0),
    FIELD(PullRequest, host_root, "hostRoot", codec_string, 0),
    FIELD(PullRequest, digest, "digest", codec_string, 0),
    FIELD(PullRequest, fallback_digest, "fallbackDigest", codec_string, 0),
    FIELD(PullRequest, pinned_version, "pinnedVersion", codec_string, 0),
    FIELD(PullRequest, keys, "keys", codec_string_list, 0),
    FIELD(PullRequest, any_architecture, "anyArchitecture", codec_bool, 0),
    {},
};
static const Codec pull_request_codec = CODEC_STRUCT(PullRequest, pull_request_fields);

static const Field pull_result_fields[] = {
    FIELD(PullResult, fault, "fault", pull_fault_codec, FIELD_REQUIRED),
    FIELD(PullResult, digest, "digest", codec_string, 0),
    FIELD(PullResult, artifact, "artifact", codec_bool, 0),
    FIELD(PullResult, uninstall_barred, "uninstallBarred", codec_bool, 0),
    FIELD(PullResult, message, "message", codec_string, 0),
    FIELD(PullResult, retry_after, "retryAfter", codec_duration, 0),
    {},
};
const Codec pull_result_codec = CODEC_STRUCT(PullResult, pull_result_fields);

struct Pull {
    Child *child;
    char *reference;
    PullCallback *callback;
    void *userdata;
};

static void pull_on_reply(const json_t *reply, const Error *failure, void *userdata) {
    _cleanup_(pull_result_done) PullResult result = {};
    const Pull *pull = userdata;
    Error err;

    if (failure || codec_decode(&pull_result_codec, reply, &result, &err) < 0) {
        _cleanup_free_ char *text =
            xasprintf("pulling %s: %s", pull->reference, (failure ? failure : &err)->message);

        result.fault = PULL_FAULT_NO_VERDICT;
        result.message = string_printable(text, strlen(text));
    }
    pull->callback(&result, pull->userdata);
}

int pull_start(sd_event *event, const PullRequest *request, usec_t timeout, PullCallback *callback,
               void *userdata, Pull **ret, Error *err) {
    _cleanup_json_ json_t *json = codec_encode(&pull_request_codec, request);
    _cleanup_(pull_freep) Pull *pull = NEW(Pull);

    *pull = (Pull){ .reference = xstrdup(request->reference), .callback = callback, .userdata = userdata };
    int r = child_start(event, "pull", json, timeout, pull_on_reply, pull, &pull->child, err);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(pull);
    return 0;
}

Pull *pull_free(Pull *pull) {
    if (!pull)
        return NULL;

    (void) child_free(pull->child);
    free(pull->reference);
    free(pull);
    return NULL;
}

static int pull_work(const json_t *json, json_t **ret_reply, Error *err) {
    PullRequest request;

    int r = codec_decode(&pull_request_codec, json, &request, err);
    if (r < 0)
        return r;

    _cleanup_(pull_result_done) PullResult result = image_pull(&request);
    codec_done(&pull_request_codec, &request);
    *ret_reply = codec_encode(&pull_result_codec, &result);
    return 0;
}

int pull_main(void) {
    return child_main(pull_work);
}

/* What gates and receivers answer. */
#include "coordinator/outbound/gate-protocol.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "s3cr3tT0ken"

static CallOutcome judge(bool prometheus, unsigned status, const char *text, size_t size) {
    _cleanup_(access_done) Access access = {};
    _cleanup_free_ char *refusal = NULL;

    string_list_add(&access.secrets, SECRET);
    CallOutcome outcome =
        gate_judge("g", prometheus, &(OutboundReply){ NULL, status, text, size }, &access, &refusal);

    assert(!refusal == (outcome == OUTCOME_YES));
    if (refusal) {
        _cleanup_json_ json_t *valid = json_string(refusal);

        assert(valid && strlen(refusal) < 400 && !strstr(refusal, SECRET) && !strpbrk(refusal, "\r\n\033"));
    }
    return outcome;
}

FUZZ(gate_reply) {
    assert(judge(false, 403, text, size) == OUTCOME_NO);
    assert(judge(true, 503, text, size) == OUTCOME_ERROR);
}

FUZZ_JSON(query_result) {
    _cleanup_free_ char *text = must(json_dumps(json, JSON_ENCODE_ANY));
    const json_t *result = json_at(json, "data.result");

    if (judge(true, 200, text, strlen(text)) == OUTCOME_YES)
        assert(json_is_array(result) && json_array_size(result) == 0);
}

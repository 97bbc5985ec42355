#include "coordinator/answers.h"
#include "common/util/sorted.h"

/* An expired answer still shows whose turn it is to be asked. */
#define ANSWER_KEPT USEC_PER_MINUTE

static const Field question_fields[] = {
    FIELD(Question, key, "key", codec_string, 0),
    FIELD(Question, terms, "terms", codec_string, 0),
    FIELD(Question, resource, "resource", codec_string, 0),
    FIELD(Question, uid, "uid", codec_string, 0),
    FIELD(Question, revision, "revision", codec_string, 0),
    FIELD(Question, compartment, "compartment", codec_string, 0),
    FIELD(Question, nodes, "nodes", codec_string_list, 0),
    FIELD(Question, new_nodes, "newNodes", codec_string_list, 0),
    {},
};
const Codec question_codec = CODEC_STRUCT(Question, question_fields);

static void answer_done(Answer *answer) {
    question_done(&answer->question);
    free(answer->refusal);
}

void answers_done(Answers *answers) {
    LIST_FOREACH(answer, *answers)
        answer_done(answer);
    free(TAKE_STRUCT(*answers).items);
}

/* A large batch is admitted in parts, on one yes. */
static bool question_covers(const Question *asked, const Question *question) {
    LIST_FOREACH(node, question->nodes)
        if (!SORTED_FIND(asked->nodes, *node))
            return false;
    return asked->token == question->token;
}

const Answer *answers_find(const Answers *answers, const Question *question) {
    const Answer *answer = SORTED_FIND(*answers, question->key);

    if (!answer || answer->pending)
        return answer;
    if (!streq(answer->question.terms, question->terms))
        return NULL;

    /* A refusal holds for other nodes too, or each change in the fleet would have the gates asked again. */
    return answer->refusal || question_covers(&answer->question, question) ? answer : NULL;
}

size_t answers_count_pending(const Answers *answers) {
    size_t n = 0;

    LIST_FOREACH(answer, *answers)
        n += answer->pending;
    return n;
}

void answers_expect(Answers *answers, const Question *question, usec_t now) {
    Answer *answer = SORTED_FIND(*answers, question->key) ?: SORTED_INSERT(answers, question->key);

    assert(!answer->pending);
    answer_done(answer);
    *answer = (Answer){ .pending = true, .expires = now + ANSWER_LIFETIME };
    codec_copy(&question_codec, &answer->question, question);
}

void answers_put(Answers *answers, const char *key, const char *refusal, usec_t ask_again) {
    Answer *answer = must(SORTED_FIND(*answers, key));

    assert(answer->pending);
    answer->pending = false;
    answer->refusal = xstrdup(refusal);
    if (refusal)
        answer->expires = ask_again;
}

void answers_forget_old(Answers *answers, usec_t now) {
    for (size_t i = answers->n; i > 0; i--) {
        Answer *answer = &answers->items[i - 1];

        if (!answer->pending && answer->expires + ANSWER_KEPT <= now) {
            answer_done(answer);
            LIST_REMOVE(answers, answer);
        }
    }
}

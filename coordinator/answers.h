/* Questions to the MaintenancePolicy's gates, and the answers that the leader has had. A reconcile finds the
 * questions, the edge asks them, and a later reconcile reads the answers. */
#pragma once

#include "common/api/keys.h"
#include "common/util/clock.h"

/* How long after the question a yes may be acted on. */
#define ANSWER_LIFETIME (30 * USEC_PER_SEC)

#define QUESTIONS_IN_FLIGHT_MAX 16

/* It goes to all of the gates. */
typedef struct Question {
    char *key;   /* Stands for one resource, and one compartment or node. Each key has one answer. */
    char *terms; /* An answer is void under other terms, as after an edit of the policy or a Secret. */

    Kind kind;
    char *resource;
    char *uid;
    char *revision;
    char *compartment;
    bool removing;
    bool urgent;
    bool of_cordon;   /* It is about one node's cordon, and not about a batch. */
    usec_t token;     /* The node's ResourceReport.clearance_asked, or 0. */
    StringList nodes; /* Sorted, like the next. */
    StringList new_nodes;
} Question;

DECLARE_CODEC(question, Question)

typedef struct Answer {
    Question question;
    bool pending;
    char *refusal;  /* The gate's name, and what it has said. NULL for a yes. */
    usec_t expires; /* Monotonic. */
} Answer;

typedef LIST(Answer) Answers; /* By key. */

void answers_done(Answers *answers);

/* The answer that is on its way, or the one that settles the question until it expires. Otherwise NULL. */
const Answer *answers_find(const Answers *answers, const Question *question);

size_t answers_count_pending(const Answers *answers);

/* Notes that the question is being asked. */
void answers_expect(Answers *answers, const Question *question, usec_t now);

/* Stores the answer to such a question. A refusal holds until `ask_again`. */
void answers_put(Answers *answers, const char *key, const char *refusal, usec_t ask_again);

void answers_forget_old(Answers *answers, usec_t now);

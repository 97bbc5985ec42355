#include "agent/daemon/log-desk.h"
#include "agent/host/child.h"

/* For a search of a large journal on a busy disk, beyond the time that a query may ask to wait. */
#define READ_TIMEOUT (LOG_QUERY_WAIT + USEC_PER_MINUTE)

struct LogAnswer {
    const LogDesk *desk;
    Child *reader; /* NULL once the page is ready. */
    LogPage page;  /* Has its ID from the start. */
    Timer deadline;
};

static void desk_notify(const LogDesk *desk) {
    desk->context->changed(desk->context->userdata);
}

static void answer_free(LogAnswer *answer) {
    child_free(answer->reader);
    log_page_done(&answer->page);
    timer_done(&answer->deadline);
    free(answer);
}

static void answer_finish(LogAnswer *answer, const char *error) {
    if (error)
        answer->page.error = string_printable(error, strlen(error));

    answer->reader = child_free(answer->reader);
    timer_after(&answer->deadline, answer->desk->page_lifetime);
    desk_notify(answer->desk);
}

static void answer_on_read(const json_t *reply, const Error *failure, void *userdata) {
    LogAnswer *answer = userdata;
    LogPage page;
    Error err;

    if (reply && codec_decode(&log_page_codec, reply, &page, &err) < 0)
        failure = &err;
    else if (reply) {
        log_page_done(&answer->page);
        answer->page = page;
    }
    answer_finish(answer, failure ? failure->message : NULL);
}

static void answer_on_deadline(void *userdata) {
    LogAnswer *answer = userdata;
    char *id = TAKE_PTR(answer->page.id);

    log_page_done(&answer->page);
    answer->page = (LogPage){ .id = id, .expired = true };
    desk_notify(answer->desk);
}

static LogAnswer *answer_new(const LogDesk *desk, const LogQuery *query, const LogPage *published) {
    _cleanup_json_ json_t *request = codec_encode(&log_query_codec, query);
    LogAnswer *answer = NEW(LogAnswer);
    Error err;

    *answer = (LogAnswer){ .desk = desk, .page.id = xstrdup(query->id) };
    timer_init(&answer->deadline, desk->context->event, answer_on_deadline, answer);
    timer_after(&answer->deadline, published ? desk->page_lifetime : USEC_INFINITY);

    if (published)
        codec_copy(&log_page_codec, &answer->page, published);
    else if (child_start(desk->context->event, "journal", request, READ_TIMEOUT, answer_on_read, answer,
                         &answer->reader, &err) < 0)
        answer_finish(answer, err.message);
    return answer;
}

static bool desk_has_answer(const LogDesk *desk, const char *id) {
    LIST_FOREACH(answer, desk->answers)
        if (streq((*answer)->page.id, id))
            return true;
    return false;
}

void log_desk_update(LogDesk *desk, const LogQueryList *queries, const LogPageList *published) {
    for (size_t i = desk->answers.n; i > 0; i--) {
        LogAnswer **answer = &desk->answers.items[i - 1];

        if (!log_query_find(queries, (*answer)->page.id)) {
            answer_free(*answer);
            LIST_REMOVE(&desk->answers, answer);
        }
    }

    LIST_FOREACH(query, *queries)
        if (desk->answers.n < LOG_QUERIES_MAX && !desk_has_answer(desk, query->id))
            *LIST_ADD(&desk->answers) = answer_new(desk, query, log_page_find(published, query->id));
}

LogPageList log_desk_pages(const LogDesk *desk) {
    LogPageList pages = {};

    LIST_FOREACH(answer, desk->answers)
        if (!(*answer)->reader)
            codec_copy(&log_page_codec, LIST_ADD(&pages), &(*answer)->page);
    return pages;
}

void log_desk_done(LogDesk *desk) {
    LIST_FOREACH(answer, desk->answers)
        answer_free(*answer);
    free(desk->answers.items);
    *desk = (LogDesk){};
}

#include <signal.h>

#include "coordinator/cli/args/pattern.h"
#include "coordinator/cli/client/log-reader.h"
#include "coordinator/cli/verbs/verb.h"

#define TIMEOUT_USEC (15 * USEC_PER_SEC)
#define FOLLOW_INTERVAL USEC_PER_SEC

/* Each node that is followed costs the API server one read in every interval. */
#define FOLLOW_NODES_MAX 20

static const Flag flag_stage = {
    "stage",
    0,
    FLAG_STRING,
    "STAGE",
    "Show only this stage",
    CHOICES("apply", "upgrade", "config", "interrupt", "post-interrupt", "uninstall", "uninstall-interrupt"),
};
static const Flag flag_follow = { "follow", 'f', .help = "Keep showing new lines, across reboots" };
static const Flag flag_tail = {
    "tail", 0, FLAG_INTEGER, "LINES", "Show only the last lines of each node (default -1, all)",
};
static const Flag flag_timeout = {
    "timeout", 0, FLAG_DURATION, "DURATION", "How long to wait for a node's answer (default 15s)",
};

typedef struct Source {
    LogReader reader;
    usec_t last_answer; /* When the node's last page was printed. */
    bool warned;        /* The user has been told that the node does not answer. */
    bool ended;
} Source;

typedef struct Logs {
    Cli *cli;
    usec_t timeout;
    bool follow;
    LIST(Source) sources;
    const Source *shown; /* The source of the last line that was printed. */
    json_t *lines;       /* All lines, if they are printed as one document at the end. */
    bool failed;
} Logs;

static volatile sig_atomic_t stop_signal;

static void on_signal(int number) {
    stop_signal = number;
}

/* The first signal lets the verb withdraw its queries before it exits. A second one kills it at once. */
static void signals_catch(void) {
    static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = (int) SA_RESETHAND };
    struct sigaction former;

    ARRAY_FOREACH(number, numbers)
        if (sigaction(*number, NULL, &former) == 0 && former.sa_handler != SIG_IGN)
            (void) sigaction(*number, &action, NULL);
    (void) signal(SIGPIPE, SIG_IGN);
}

static bool logs_may_continue(void) {
    return !stop_signal && !ferror(stdout);
}

static void logs_done(Logs *logs) {
    LIST_FOREACH(source, logs->sources)
        log_reader_done(&source->reader);
    free(logs->sources.items);
    json_decref(logs->lines);
}

static void line_print_data(Logs *logs, const Source *source, const LogLine *line) {
    _cleanup_json_ json_t *json = codec_encode(&log_line_codec, line);

    json_put(json, "nodeName", json_text(source->reader.node));
    if (logs->lines) {
        json_array_append(logs->lines, json);
        return;
    }
    if (logs->cli->format == FORMAT_YAML)
        print_line("---");
    print_data(logs->cli->format, json);
}

static void line_print_text(const Logs *logs, const Source *source, const LogLine *line) {
    usec_t fraction = logs->cli->format == FORMAT_WIDE ? 0 : line->time % USEC_PER_SEC;

    if (logs->shown != source) {
        if (logs->shown)
            print_line("---");
        print_text(STYLE_BOLD, "==> Package: %s, Node: %s <==", source->reader.query.package,
                   source->reader.node);
        print_newline();
    }

    print_text(STYLE_DIM, "%s ", timestamp_format(line->time - fraction).text);
    if (line->attempt == 0)
        print_text(STYLE_DIM, "[agent] ");
    else if (line->stage == STAGE_NONE)
        print_text(STYLE_DIM, "[check] ");
    else
        print_text(STYLE_DIM, "[%s %u] ", stage_to_string(line->stage), line->attempt);
    print_line("%s", line->text);
}

/* Returns 1 if a page has arrived. *ret_more then tells whether the journal has more lines. */
static int source_poll(Logs *logs, Source *source, bool *ret_more, Error *err) {
    _cleanup_(log_page_done) LogPage page = {};

    int r = log_reader_poll(&source->reader, &page, err);
    if (r <= 0)
        return r;

    LIST_FOREACH(line, page.lines) {
        if (format_is_data(logs->cli->format))
            line_print_data(logs, source, line);
        else
            line_print_text(logs, source, line);
        logs->shown = source;
    }
    bool write_failed = fflush(stdout) != 0 || ferror(stdout);
    if (write_failed && errno == EPIPE)
        stop_signal = SIGPIPE;

    source->last_answer = clock_now(CLOCK_MONOTONIC);
    source->warned = false;
    *ret_more = page.more;
    return 1;
}

static int source_explain_silence(const Logs *logs, const Source *source, Error *err) {
    if (source->reader.over_limit)
        return error_set(err, -EBUSY, "%d others are reading its logs, which is the limit", LOG_QUERIES_MAX);
    return error_set(err, -ETIMEDOUT,
                     "no answer from its agent in %s; the node may be down, or its agent stopped or cut off",
                     duration_format(logs->timeout).text);
}

/* Prints all that the node's journal has so far. */
static int source_catch_up(Logs *logs, Source *source, Error *err) {
    unsigned polls = 0;

    source->last_answer = clock_now(CLOCK_MONOTONIC);
    for (bool more = true; more && logs_may_continue();) {
        int r = source_poll(logs, source, &more, err);
        if (r < 0 && !kube_result_is_transient(r))
            return r;

        if (r > 0)
            polls = 0;
        else if (clock_now(CLOCK_MONOTONIC) >= usec_add(source->last_answer, logs->timeout))
            return r < 0 ? r : source_explain_silence(logs, source, err);
        else
            sleep_for(backoff_delay(50 * USEC_PER_MSEC, FOLLOW_INTERVAL / 2, ++polls));
    }
    return 0;
}

/* A node that has answered before may be rebooting, so its silence is only a warning. */
static int source_follow(Logs *logs, Source *source, bool *more, Error *err) {
    int r = source_poll(logs, source, more, err);
    if (r < 0 && !kube_result_is_transient(r))
        return r;

    if (r > 0 || source->warned)
        return 0;
    if (clock_now(CLOCK_MONOTONIC) < usec_add(source->last_answer + LOG_QUERY_WAIT, logs->timeout))
        return 0;

    if (r == 0)
        (void) source_explain_silence(logs, source, err);
    print_note("%s: %s. Still waiting.", source->reader.node, err->message);
    source->warned = true;
    return 0;
}

/* `failure` may be NULL. */
static void source_end(Logs *logs, Source *source, const Error *failure) {
    Error err;

    if (failure)
        print_note("Error: %s: %s", source->reader.node, failure->message);
    logs->failed |= !!failure;

    /* If this fails, the page expires by itself. */
    if (log_reader_withdraw(&source->reader, &err) < 0 && logs->cli->verbose)
        print_note("Warning: %s: %s", source->reader.node, err.message);
    source->ended = true;
}

static void logs_follow(Logs *logs) {
    Error err;

    for (bool any = true; any && logs_may_continue();) {
        bool hurry = false;

        any = false;
        LIST_FOREACH(source, logs->sources) {
            bool more = false;

            if (!source->ended && source_follow(logs, source, &more, &err) < 0)
                source_end(logs, source, &err);
            any |= !source->ended;
            hurry |= more;
        }
        if (!hurry)
            sleep_for(FOLLOW_INTERVAL);
    }
}

static void logs_show(Logs *logs) {
    Error err;

    LIST_FOREACH(source, logs->sources) {
        int r = source_catch_up(logs, source, &err);
        if (r < 0 || !logs->follow)
            source_end(logs, source, r < 0 ? &err : NULL);
        source->reader.query.wait = true;
    }

    logs_follow(logs);
    LIST_FOREACH(source, logs->sources)
        if (!source->ended)
            source_end(logs, source, NULL);
}

static bool assignment_may_have_logs(const json_t *object, const LogQuery *query) {
    _cleanup_(assignment_done) Assignment assignment = {};

    if (codec_decode(&assignment_codec, object, &assignment, NULL) < 0)
        return false;

    const ResourceReport *report = report_find(&assignment.status, query->resource);
    if (!report)
        return false;

    /* A package has no entry until its first stage, but a node with a place may already have logged a pull.
     */
    return report->holds_place || entry_list_find(&report->entries, query->package, NULL);
}

static int logs_find_sources(Logs *logs, const LogQuery *query, Error *err) {
    _cleanup_(string_list_done) StringList names = flag_strings(&logs->cli->line, &flag_node);
    _cleanup_(patterns_done) Patterns patterns = {};
    _cleanup_json_ json_t *items = NULL;
    const json_t *item;
    size_t i;

    int r = patterns_parse(&names, &patterns, err);
    if (r < 0)
        return r;

    r = session_list(logs->cli->session, &(KubeCall){ .resource = &assignment_collection }, &items, NULL,
                     err);
    if (r < 0)
        return r;

    json_array_foreach(items, i, item) {
        const char *node = strempty(json_string_at(item, "metadata.name"));

        /* A node that the user names is always asked, since its journal keeps the lines after an uninstall.
         */
        if (patterns.n > 0 ? patterns_match(&patterns, node) : assignment_may_have_logs(item, query))
            LIST_ADD(&logs->sources)->reader = log_reader_new(logs->cli->session, node, query);
    }

    if (logs->follow && logs->sources.n > FOLLOW_NODES_MAX)
        return error_set(err, -E2BIG, "--follow takes up to %d nodes, not %zu; choose some with --node",
                         FOLLOW_NODES_MAX, logs->sources.n);
    return 0;
}

static int logs_run(Cli *cli, Error *err) {
    const char *stage = flag_string(&cli->line, &flag_stage);
    _cleanup_(log_query_done) LogQuery query = {
        .resource = xstrdup(flag_string(&cli->line, &flag_resource)),
        .package = xstrdup(cli_argument(cli, 0)),
        .stage = stage ? (Stage) stage_from_string(stage) : STAGE_NONE,
        .tail = flag_integer(&cli->line, &flag_tail, -1),
    };
    _cleanup_(logs_done) Logs logs = {
        .cli = cli,
        .timeout = flag_duration(&cli->line, &flag_timeout, TIMEOUT_USEC) ?: USEC_INFINITY,
        .follow = flag_bool(&cli->line, &flag_follow),
    };

    if (query.tail < -1)
        return error_set(err, -EINVAL, "--tail must be a number of lines, or -1 for all");
    int r = logs_find_sources(&logs, &query, err);
    if (r < 0)
        return r;

    if (logs.sources.n == 0) {
        _cleanup_json_ json_t *none = must(json_array());
        _cleanup_free_ char *sentence =
            flag_string(&cli->line, &flag_node)
                ? xstrdup("No node with a NodeAssignment matches --node.")
                : xasprintf("No node has package %s of %s.", query.package, query.resource);

        print_empty(cli->format, none, sentence);
        return 0;
    }
    if (cli->dry_run) {
        LIST_FOREACH(source, logs.sources)
            print_line("Would ask %s for its logs.", source->reader.node);
        return 0;
    }

    logs.lines = format_is_data(cli->format) && !logs.follow ? must(json_array()) : NULL;
    signals_catch();
    logs_show(&logs);
    (void) signal(SIGPIPE, SIG_DFL);
    if (stop_signal)
        (void) raise(stop_signal);

    if (logs.lines)
        print_data(cli->format, logs.lines);
    if (logs.failed)
        return EXIT_FAILURE;

    bool printed = logs.lines || logs.shown;
    if (!printed && query.tail != 0)
        print_note("The journal has nothing on package %s of %s.", query.package, query.resource);
    return EXIT_SUCCESS;
}

const Verb verb_package_logs = {
    .name = "package logs",
    .summary = "Show a package's logs from the nodes' journals, with its steps' output",
    .description = "Each node's agent sends its lines through its NodeAssignment, so this needs\n"
                   "neither SSH nor a pod, but the node must be up. Values of Secrets are masked.",
    .arguments = { { "PACKAGE", COMPLETE_PACKAGE } },
    .flags = FLAGS(&flag_resource, &flag_node, &flag_stage, &flag_follow, &flag_tail, &flag_timeout),
    .run = logs_run,
};

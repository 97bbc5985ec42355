/* How `kubectl nodewright package logs` reads a node's journal: a query in the assignment's spec, and a page
 * with the same ID in its status.
 *
 * A query is no Request and a page is no part of the Report. So reading logs touches neither the record nor
 * anything by which the coordinator judges a node. */
#pragma once

#include "common/api/entry.h"
#include "common/util/clock.h"

#define LOG_QUERIES_MAX 8
#define LOG_PAGE_BYTES_MAX ((size_t) 48 * 1024) /* As JSON. */

/* A longer line is cut. Even with each byte escaped, it fits on a page. */
#define LOG_LINE_BYTES_MAX ((size_t) 20 * 1024)

#define LOG_QUERY_WAIT (20 * USEC_PER_SEC)

/* After this long a page gives up its lines, in case its reader never withdraws the query. */
#define LOG_PAGE_LIFETIME USEC_PER_MINUTE

typedef struct LogQuery {
    char *id; /* New for each page. */
    char *resource;
    char *package;
    Stage stage;  /* STAGE_NONE for all. */
    char *cursor; /* Of the previous page. */
    int64_t tail; /* Without a cursor: start this many lines before the end, or with -1 at the beginning. */
    bool wait;    /* Hold an empty page back for up to LOG_QUERY_WAIT, in case lines come. */
} LogQuery;

typedef LIST(LogQuery) LogQueryList;

DECLARE_CODEC(log_query, LogQuery)
DECLARE_CODEC(log_query_list, LogQueryList)

typedef struct LogLine {
    usec_t time;
    Stage stage;
    unsigned attempt; /* 0 for what the agent says itself. */
    char *text;
} LogLine;

DECLARE_CODEC(log_line, LogLine)

typedef struct LogPage {
    char *id;
    LIST(LogLine) lines;
    char *cursor; /* Where the next page starts. NULL if that is the beginning. */
    bool more;    /* The page was full. */
    char *error;
    bool expired; /* Nothing is left but the ID, which keeps the query from being answered again. */
} LogPage;

typedef LIST(LogPage) LogPageList;

DECLARE_CODEC(log_page, LogPage)
DECLARE_CODEC(log_page_list, LogPageList)

LogQuery *log_query_find(const LogQueryList *queries, const char *id);
LogPage *log_page_find(const LogPageList *pages, const char *id);

/* Adds a copy of a printable line, or else marks the page as full and returns false. *size starts at 0. */
bool log_page_add(LogPage *page, size_t *size, const LogLine *line);

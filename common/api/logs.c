#include "common/api/logs.h"

static const Field log_query_fields[] = {
    FIELD(LogQuery, id, "id", codec_string, FIELD_REQUIRED),
    FIELD(LogQuery, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(LogQuery, package, "package", codec_string, FIELD_REQUIRED),
    FIELD(LogQuery, stage, "stage", stage_codec, 0),
    FIELD(LogQuery, cursor, "cursor", codec_string, 0),
    FIELD(LogQuery, tail, "tail", codec_int64, 0),
    FIELD(LogQuery, wait, "wait", codec_bool, 0),
    {},
};
const Codec log_query_codec = CODEC_STRUCT_WITH_DEFAULTS(LogQuery, log_query_fields, .tail = -1);
const Codec log_query_list_codec = CODEC_LIST(log_query_codec);

static const Field log_line_fields[] = {
    FIELD(LogLine, time, "time", codec_timestamp, 0),
    FIELD(LogLine, stage, "stage", stage_codec, 0),
    FIELD(LogLine, attempt, "attempt", codec_unsigned, 0),
    FIELD(LogLine, text, "text", codec_string, FIELD_REQUIRED),
    {},
};
const Codec log_line_codec = CODEC_STRUCT(LogLine, log_line_fields);
static const Codec log_lines_codec = CODEC_LIST(log_line_codec);

static const Field log_page_fields[] = {
    FIELD(LogPage, id, "id", codec_string, FIELD_REQUIRED),
    FIELD(LogPage, lines, "lines", log_lines_codec, 0),
    FIELD(LogPage, cursor, "cursor", codec_string, 0),
    FIELD(LogPage, more, "more", codec_bool, 0),
    FIELD(LogPage, error, "error", codec_string, 0),
    FIELD(LogPage, expired, "expired", codec_bool, 0),
    {},
};
const Codec log_page_codec = CODEC_STRUCT(LogPage, log_page_fields);
const Codec log_page_list_codec = CODEC_LIST(log_page_codec);

LogQuery *log_query_find(const LogQueryList *queries, const char *id) {
    LIST_FOREACH(query, *queries)
        if (streq(query->id, id))
            return query;
    return NULL;
}

LogPage *log_page_find(const LogPageList *pages, const char *id) {
    LIST_FOREACH(page, *pages)
        if (streq(page->id, id))
            return page;
    return NULL;
}

bool log_page_add(LogPage *page, size_t *size, const LogLine *line) {
    _cleanup_(log_line_done) LogLine copy = *line;

    copy.text = string_shorten(line->text, LOG_LINE_BYTES_MAX);
    _cleanup_json_ json_t *json = codec_encode(&log_line_codec, &copy);
    *size += json_dumpb(json, NULL, 0, JSON_COMPACT) + strlen(",");

    page->more = *size > LOG_PAGE_BYTES_MAX;
    if (!page->more)
        *LIST_ADD(&page->lines) = TAKE_STRUCT(copy);
    return !page->more;
}

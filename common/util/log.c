#include <stdio.h>

#include "common/util/codec.h"
#include "common/util/log.h"

static void log_to_stderr(int priority, const LogField *fields, const char *message) {
    (void) fprintf(stderr, "%s\n", message);
}

static LogWriter *log_writer = log_to_stderr;
static int log_level = LOG_INFO;

void log_set_writer(LogWriter *writer) {
    log_writer = writer;
}

int log_set_level(const char *name) {
    static const char *const names[] = {
        [LOG_ERR] = "error",
        [LOG_WARNING] = "warning",
        [LOG_INFO] = "info",
        [LOG_DEBUG] = "debug",
    };

    int level = codec_enum_from_string(&(const Codec) CODEC_ENUM(names), name);
    if (level < 0)
        return level;

    log_level = level;
    return 0;
}

void log_struct(int priority, const LogField *fields, const char *format, ...) {
    va_list arguments;

    if (priority > log_level)
        return;

    va_start(arguments, format);
    _cleanup_free_ char *raw = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *message = string_printable(raw, strlen(raw));
    log_writer(priority, fields, message);
}

#include <stdio.h>

#include "common/util/alloc.h"
#include "common/util/error.h"

void error_write(Error *err, const char *format, ...) {
    va_list arguments;

    if (!err)
        return;

    /* Through a copy, as an argument may be the old message. */
    va_start(arguments, format);
    _cleanup_free_ char *message = xvasprintf(format, arguments);
    va_end(arguments);
    (void) snprintf(err->message, sizeof(err->message), "%s", message);
}

void error_write_prefix(Error *err, const char *format, ...) {
    va_list arguments;

    if (!err)
        return;

    va_start(arguments, format);
    _cleanup_free_ char *prefix = xvasprintf(format, arguments);
    va_end(arguments);
    error_write(err, "%s: %s", prefix, err->message);
}

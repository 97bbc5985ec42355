#include <stdio.h>

#include "common/util/alloc.h"

void *must(void *pointer) {
    if (!pointer) {
        (void) fputs("Out of memory.\n", stderr);
        abort();
    }
    return pointer;
}

void *xcalloc(size_t n, size_t size) {
    return must(calloc(MAX(n, 1U), MAX(size, 1U)));
}

void *xreallocarray(void *pointer, size_t n, size_t size) {
    size_t total;

    return must(__builtin_mul_overflow(n, size, &total) ? NULL : realloc(pointer, MAX(total, 1U)));
}

char *xstrdup(const char *s) {
    return s ? must(strdup(s)) : NULL;
}

char *xstrndup(const char *s, size_t n) {
    return must(strndup(s, n));
}

char *xvasprintf(const char *format, va_list arguments) {
    char *s;

    return must(vasprintf(&s, format, arguments) < 0 ? NULL : s);
}

char *xasprintf(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    char *s = xvasprintf(format, arguments);
    va_end(arguments);
    return s;
}

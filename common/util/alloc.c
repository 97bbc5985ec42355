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

void *xmemdup(const void *data, size_t size) {
    return memcpy(must(malloc(MAX(size, 1U))), data, size);
}

char *xstrdup(const char *s) {
    return s ? xmemdup(s, strlen(s) + 1) : NULL;
}

char *xstrndup(const char *s, size_t n) {
    return must(strndup(s, n));
}

char *xvasprintf(const char *format, va_list arguments) {
    char text[512], *s;
    va_list copy;

    /* Most texts are short, and then this allocates once where vasprintf() does twice. */
    va_copy(copy, arguments);
    int n = vsnprintf(text, sizeof(text), format, copy);
    va_end(copy);
    if (n >= 0 && (size_t) n < sizeof(text))
        return xmemdup(text, (size_t) n + 1);

    return must(vasprintf(&s, format, arguments) < 0 ? NULL : s);
}

char *xasprintf(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    char *s = xvasprintf(format, arguments);
    va_end(arguments);
    return s;
}

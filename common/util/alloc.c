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

/* Writes the digits so that they end at `end`, and returns where they begin. */
static const char *digits_before(char *end, unsigned number) {
    do
        *--end = (char) ('0' + number % 10);
    while ((number /= 10) > 0);
    return end;
}

/* Returns NULL unless the format has only plain %s and %u, and its result is short. */
static char *strings_splice(const char *format, va_list arguments) {
    char text[512], digits[16];
    size_t n = 0;

    while (*format) {
        const char *part = format;
        size_t length;

        if (*format != '%') {
            format = strchrnul(format, '%');
            length = (size_t) (format - part);
        } else if (format[1] == 's' && (part = va_arg(arguments, const char *))) {
            format += 2;
            length = strlen(part);
        } else if (format[1] == 'u') {
            format += 2;
            part = digits_before(digits + sizeof(digits), va_arg(arguments, unsigned));
            length = (size_t) (digits + sizeof(digits) - part);
        } else
            return NULL;

        if (length >= sizeof(text) - n)
            return NULL;
        memcpy(text + n, part, length);
        n += length;
    }
    text[n] = '\0';
    return xmemdup(text, n + 1);
}

char *xvasprintf(const char *format, va_list arguments) {
    va_list copy;

    /* Most formats only join a few strings, which takes less time than stdio needs to set up a stream. */
    va_copy(copy, arguments);
    char *s = strings_splice(format, copy);
    va_end(copy);
    if (s)
        return s;

    return must(vasprintf(&s, format, arguments) < 0 ? NULL : s);
}

char *xasprintf(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    char *s = xvasprintf(format, arguments);
    va_end(arguments);
    return s;
}

/* Allocation that cannot fail. Running out of memory ends the process: its restart resumes from recorded
 * state, which is safer than a half-handled error path. */
#pragma once

#include <stdarg.h>

#include "common/util/macro.h"

/* Returns `pointer`, or ends the process if it is NULL. For what libraries allocate. */
void *must(void *pointer) __attribute__((returns_nonnull));

void *xcalloc(size_t n, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *pointer, size_t n, size_t size) __attribute__((returns_nonnull));
#define NEW(type) ((type *) xcalloc(1, sizeof(type)))
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));

/* The copy of NULL is NULL. */
char *xstrdup(const char *s);
char *xstrndup(const char *s, size_t n) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) _printf_(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) _printf_(1, 0) __attribute__((returns_nonnull));

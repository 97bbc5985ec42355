/* The few language extensions that every file uses: scope-bound cleanup and visible hand-over. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)
#define _printf_(text, first) __attribute__((format(printf, text, first)))
#define _sentinel_ __attribute__((sentinel))
#define _unused_ __attribute__((unused))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAY_FOREACH(item, array) \
    for (__auto_type item = &(array)[0]; (item) < (array) + ELEMENTSOF(array); (item)++)

#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CMP(a, b) (((a) > (b)) - ((a) < (b)))

/* Yields a variable's value and leaves it empty, so that its cleanup does nothing. */
#define TAKE_AND_SET(variable, ...)               \
    ({                                            \
        __typeof__(variable) _taken = (variable); \
        (variable) = __VA_ARGS__;                 \
        _taken;                                   \
    })
#define TAKE_PTR(pointer) TAKE_AND_SET(pointer, NULL)
#define TAKE_FD(fd) TAKE_AND_SET(fd, -1)
#define TAKE_STRUCT(value) TAKE_AND_SET(value, (__typeof__(value)){ 0 })

/* Defines `<function>p`, for `_cleanup_()` on a pointer. */
#define DEFINE_CLEANUP(type, function)                          \
    static inline void function##p(__typeof__(type) *pointer) { \
        if (*pointer)                                           \
            (void) function(*pointer);                          \
    }

static inline void freep(void *pointer) {
    free(*(void **) pointer);
}

static inline void closep(const int *fd) {
    if (*fd >= 0)
        (void) close(*fd);
}

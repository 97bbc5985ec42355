#include "common/util/sorted.h"

static const char *name_at(const void *items, size_t size, size_t i) {
    return *(const char *const *) ((const char *) items + i * size);
}

static size_t lower_bound(const void *items, size_t n, size_t size, const char *name) {
    size_t low = 0;

    while (low < n) {
        size_t middle = low + (n - low) / 2;

        if (strcmp(name_at(items, size, middle), name) < 0)
            low = middle + 1;
        else
            n = middle;
    }
    return low;
}

void *sorted_find(const void *items, size_t n, size_t size, const char *name) {
    size_t i = name ? lower_bound(items, n, size, name) : n;

    return i < n && streq(name_at(items, size, i), name) ? (char *) items + i * size : NULL;
}

void *sorted_seek(const void *items, size_t n, size_t size, size_t *cursor, const char *name) {
    for (; *cursor < n; ++*cursor) {
        const char *other = name_at(items, size, *cursor);
        int order = other == name ? 0 : strcmp(other, name);

        if (order >= 0)
            return order == 0 ? (char *) items + (*cursor)++ * size : NULL;
    }
    return NULL;
}

void *sorted_open_gap(void *items, size_t n, size_t size, const char *name) {
    return list_open_gap(items, n, size, lower_bound(items, n, size, name));
}

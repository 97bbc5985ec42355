/* Strings, and lists and maps of them. Containers own copies of what they are given. */
#pragma once

#include "common/util/list.h"

/* NULL equals only NULL. */
static inline bool streq(const char *a, const char *b) {
    return a && b ? *a == *b && strcmp(a, b) == 0 : a == b;
}

static inline bool isempty(const char *s) {
    return !s || !*s;
}

static inline const char *strempty(const char *s) {
    return s ? s : "";
}

/* Returns what follows the prefix, or NULL if `s` does not start with it. */
const char *startswith(const char *s, const char *prefix);
bool endswith(const char *s, const char *suffix);

/* Frees *s and stores a copy of `value`, which may be NULL or point into *s. */
void string_set(char **s, const char *value);

/* Frees *s and stores `value` itself. */
void string_take(char **s, char *value);

/* Appends to *s, which may be NULL. */
void string_append(char **s, const char *format, ...) _printf_(2, 3);

/* Copies users' text so that it is safe to show: control characters, those that reorder text, and invalid
 * UTF-8 become `\xNN`. */
char *string_printable(const char *s, size_t size);

/* Copies UTF-8 text. Text of more than `size` bytes is cut between two characters, and "..." is added. */
char *string_shorten(const char *s, size_t size);

/* Parses a whole string as a decimal number, or returns -EINVAL or -ERANGE. */
int string_to_int64(const char *s, int64_t *ret);

/* Orders items that are, or begin with, a `char *`. For LIST_SORT(). */
int string_compare_first(const void *a, const void *b);

typedef LIST(char *) StringList;

void string_list_done(StringList *list);
void string_list_add(StringList *list, const char *s);
void string_list_addf(StringList *list, const char *format, ...) _printf_(2, 3);
void string_list_add_unique(StringList *list, const char *s);
bool string_list_remove(StringList *list, const char *s);
bool string_list_contains(const StringList *list, const char *s);
void string_list_sort(StringList *list);
void string_list_sort_unique(StringList *list);
char *string_list_join(const StringList *list, const char *separator);

typedef struct StringPair {
    char *key;
    char *value;
} StringPair;

/* For a handful of pairs: look-ups are linear. Decoding and string_map_set() keep the keys in order. */
typedef LIST(StringPair) StringMap;

void string_map_done(StringMap *map);
const char *string_map_get(const StringMap *map, const char *key);

/* A NULL value removes the key. */
void string_map_set(StringMap *map, const char *key, const char *value);

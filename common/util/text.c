#include <inttypes.h>

#include "common/util/sorted.h"
#include "common/util/text.h"

const char *startswith(const char *s, const char *prefix) {
    size_t n = strlen(prefix);

    return n == 0 || (*s == *prefix && strncmp(s, prefix, n) == 0) ? s + n : NULL;
}

bool endswith(const char *s, const char *suffix) {
    size_t length = strlen(s), n = strlen(suffix);

    return length >= n && streq(s + length - n, suffix);
}

void string_take(char **s, char *value) {
    free(*s);
    *s = value;
}

void string_set(char **s, const char *value) {
    string_take(s, xstrdup(value));
}

void string_append(char **s, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *tail = xvasprintf(format, arguments);
    va_end(arguments);

    size_t length = strlen(strempty(*s)), size = strlen(tail) + 1;
    *s = xreallocarray(*s, length + size, 1);
    memcpy(*s + length, tail, size);
}

/* Whether the code point ends a line, or changes the direction of the text after it. */
static bool point_moves_text(uint32_t point) {
    static const uint32_t ranges[][2] = {
        { 0x61c, 0x61c }, { 0x200e, 0x200f }, { 0x2028, 0x202e }, { 0x2066, 0x2069 }
    };

    ARRAY_FOREACH(range, ranges)
        if (point >= (*range)[0] && point <= (*range)[1])
            return true;
    return false;
}

/* The length of the printable character at `s`, or 0 if there is none. */
static size_t printable_length(const unsigned char *s, size_t size) {
    static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 }; /* Above the C1 controls. */

    if (*s < 0x80)
        return *s >= ' ' && *s != 0x7f;

    size_t n = *s >= 0xf8 ? 0 : *s >= 0xf0 ? 4 : *s >= 0xe0 ? 3 : *s >= 0xc0 ? 2 : 0;
    if (n == 0 || n > size)
        return 0;

    uint32_t point = *s & (0x7fU >> n);
    for (size_t i = 1; i < n; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (s[i] & 0x3fU);
    }

    if (point < least[n] || point > 0x10ffff)
        return 0;

    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return surrogate || point_moves_text(point) ? 0 : n;
}

char *string_printable(const char *s, size_t size) {
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = (const unsigned char *) s;
    char *result = xcalloc(size + 1, 4), *out = result;

    for (size_t i = 0; i < size;) {
        size_t n = printable_length(bytes + i, size - i);

        if (n > 0) {
            memcpy(out, bytes + i, n);
            out += n;
            i += n;
            continue;
        }

        *out++ = '\\';
        *out++ = 'x';
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i++] & 0xf];
    }
    return xreallocarray(result, (size_t) (out - result) + 1, 1);
}

char *string_shorten(const char *s, size_t size) {
    size_t length = strnlen(s, size);

    while (length > 0 && ((unsigned char) s[length] & 0xc0) == 0x80)
        length--;
    return xasprintf("%.*s%s", (int) length, s, s[length] ? "..." : "");
}

int string_to_int64(const char *s, int64_t *ret) {
    char *end;

    if (isempty(s) || !strchr("-0123456789", *s))
        return -EINVAL;

    errno = 0;
    intmax_t value = strtoimax(s, &end, 10);
    if (*end)
        return -EINVAL;
    if (errno == ERANGE)
        return -ERANGE;

    *ret = value;
    return 0;
}

int string_compare_first(const void *a, const void *b) {
    return strcmp(*(char *const *) a, *(char *const *) b);
}

void string_list_done(StringList *list) {
    LIST_FOREACH(s, *list)
        free(*s);
    free(list->items);
    *list = (StringList){};
}

void string_list_add(StringList *list, const char *s) {
    char *copy = xstrdup(s);

    *LIST_ADD(list) = copy;
}

void string_list_addf(StringList *list, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    char *s = xvasprintf(format, arguments);
    va_end(arguments);
    *LIST_ADD(list) = s;
}

void string_list_add_unique(StringList *list, const char *s) {
    if (!string_list_contains(list, s))
        string_list_add(list, s);
}

static char **string_list_find(const StringList *list, const char *s) {
    LIST_FOREACH(item, *list)
        if (streq(*item, s))
            return item;
    return NULL;
}

bool string_list_remove(StringList *list, const char *s) {
    char **item = string_list_find(list, s);

    if (!item)
        return false;

    free(*item);
    LIST_REMOVE(list, item);
    return true;
}

bool string_list_contains(const StringList *list, const char *s) {
    return string_list_find(list, s);
}

void string_list_sort(StringList *list) {
    LIST_SORT(list, string_compare_first);
}

void string_list_sort_unique(StringList *list) {
    size_t kept = 0;

    string_list_sort(list);
    LIST_FOREACH(item, *list)
        if (kept > 0 && streq(list->items[kept - 1], *item))
            free(*item);
        else
            list->items[kept++] = *item;
    list->n = kept;
}

char *string_list_join(const StringList *list, const char *separator) {
    size_t size = 1;

    LIST_FOREACH(s, *list)
        size += strlen(*s) + strlen(separator);

    char *joined = xcalloc(size, 1), *end = joined;
    LIST_FOREACH(s, *list)
        end = stpcpy(s == list->items ? end : stpcpy(end, separator), *s);
    return joined;
}

void string_map_done(StringMap *map) {
    LIST_FOREACH(pair, *map) {
        free(pair->key);
        free(pair->value);
    }
    free(map->items);
    *map = (StringMap){};
}

static StringPair *string_map_find(const StringMap *map, const char *key) {
    LIST_FOREACH(pair, *map)
        if (streq(pair->key, key))
            return pair;
    return NULL;
}

const char *string_map_get(const StringMap *map, const char *key) {
    const StringPair *pair = string_map_find(map, key);

    return pair ? pair->value : NULL;
}

void string_map_set(StringMap *map, const char *key, const char *value) {
    StringPair *pair = string_map_find(map, key);

    if (pair && value)
        string_set(&pair->value, value);
    else if (value)
        *SORTED_INSERT(map, key) = (StringPair){ xstrdup(key), xstrdup(value) };
    else if (pair) {
        free(pair->key);
        free(pair->value);
        LIST_REMOVE(map, pair);
    }
}

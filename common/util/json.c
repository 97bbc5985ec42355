#include "common/util/json.h"
#include "common/util/buffer.h"
#include "common/util/file.h"
#include "common/util/text.h"

int json_parse(const char *text, size_t size, json_t **ret, Error *err) {
    static const char mark[] = "\xef\xbb\xbf";
    json_error_t error;

    size_t skip = size >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    json_t *json =
        json_loadb(size > 0 ? text + skip : "", size - skip, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (!json)
        return error_set(err, -EBADMSG, "line %d, column %d: %s", error.line, error.column, error.text);

    *ret = json;
    return 0;
}

int json_parse_file(const char *path, size_t size_max, json_t **ret, Error *err) {
    _cleanup_free_ char *text = NULL;
    size_t size;

    int r = file_read(path, size_max, &text, &size, err);
    if (r < 0)
        return r;

    r = json_parse(text, size, ret, err);
    return r < 0 ? error_prefix(err, r, "%s", path) : 0;
}

int json_write_file(const char *path, const json_t *json, Error *err) {
    _cleanup_free_ char *text = json_canonical(json);

    return file_replace(path, text, strlen(text), 0600, err);
}

char *json_canonical(const json_t *json) {
    return must(json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY));
}

char *json_printable(const json_t *json) {
    _cleanup_free_ char *text = must(
        json_dumps(json, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    Buffer result = {};

    /* DEL is the one control character that JSON leaves unescaped. */
    for (const char *c = text; *c; c++)
        if (*c == '\x7f')
            buffer_append(&result, "\\u007F", strlen("\\u007F"));
        else
            buffer_append(&result, c, 1);
    buffer_append(&result, "\n", 1);
    return result.data;
}

json_t *json_text(const char *s) {
    json_t *json = json_string(s);
    if (json)
        return json;

    _cleanup_free_ char *escaped = string_printable(s, strlen(s));
    return must(json_string(escaped));
}

/* Ubuntu 22.04 has jansson 2.13, which lacks this function. */
#if JANSSON_VERSION_HEX < 0x020e00
static json_t *json_object_getn(const json_t *object, const char *key, size_t length) {
    _cleanup_free_ char *whole = xstrndup(key, length);

    return json_object_get(object, whole);
}
#endif

json_t *json_at(const json_t *json, const char *path) {
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1)
        json = json_object_getn(json, path, (size_t) (dot - path));

    return json_object_get(json, path);
}

const char *json_string_at(const json_t *json, const char *path) {
    return json_string_value(json_at(json, path));
}

void json_put(json_t *object, const char *path, json_t *value) {
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        size_t length = (size_t) (dot - path);

        if (!json_is_object(json_object_getn(object, path, length))) {
            _cleanup_free_ char *key = xstrndup(path, length);

            json_object_set_new(object, key, must(json_object()));
        }
        object = json_object_getn(object, path, length);
    }
    json_object_set_new(object, path, must(value));
}

json_t *json_merge_diff(const json_t *from, const json_t *to) {
    json_t *patch = must(json_object()), *value;
    const char *key;

    json_object_foreach((json_t *) from, key, value)
        if (!json_object_get(to, key))
            json_object_set_new(patch, key, json_null());

    json_object_foreach((json_t *) to, key, value) {
        const json_t *old = json_object_get(from, key);

        if (json_is_object(old) && json_is_object(value) && !json_equal(old, value))
            json_object_set_new(patch, key, json_merge_diff(old, value));
        else if (!json_equal(old, value))
            json_object_set(patch, key, value);
    }
    return patch;
}

void json_merge_patch(json_t *object, const json_t *patch) {
    const char *key;
    json_t *value;

    json_object_foreach((json_t *) patch, key, value) {
        if (json_is_null(value)) {
            json_object_del(object, key);
        } else if (json_is_object(value)) {
            if (!json_is_object(json_object_get(object, key)))
                json_object_set_new(object, key, must(json_object()));
            json_merge_patch(json_object_get(object, key), value);
        } else {
            json_object_set_new(object, key, must(json_deep_copy(value)));
        }
    }
}

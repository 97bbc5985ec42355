#include <math.h>
#include <yaml.h>

#include "common/util/buffer.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/yaml.h"

#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct Reader {
    yaml_parser_t parser;
    const char *text;
    bool unique_keys;
    json_t *anchors; /* Of the present document. */
    size_t alias_values;
    size_t alias_bytes;
} Reader;

static void reader_done(Reader *reader) {
    yaml_parser_delete(&reader->parser);
    json_decref(reader->anchors);
}

static int error_at(Error *err, int r, yaml_mark_t mark) {
    return error_prefix(err, r, "line %zu, column %zu", mark.line + 1, mark.column + 1);
}

/* libyaml gives only an offset for bytes that are not text. */
static yaml_mark_t mark_of_offset(const char *text, size_t offset) {
    yaml_mark_t mark = {};

    for (size_t i = 0; i < offset; i++)
        if (text[i] == '\n')
            mark = (yaml_mark_t){ .line = mark.line + 1 };
        else if (((unsigned char) text[i] & 0xc0) != 0x80)
            mark.column++;
    return mark;
}

static int reader_next(Reader *reader, yaml_event_t *ret, Error *err) {
    yaml_parser_t *parser = &reader->parser;

    if (yaml_parser_parse(parser, ret))
        return 0;

    error_write(err, "%s%s%s", parser->problem ?: "out of memory", parser->context ? " " : "",
                strempty(parser->context));
    return error_at(err, -EBADMSG,
                    parser->error == YAML_READER_ERROR ? mark_of_offset(reader->text, parser->problem_offset)
                                                       : parser->problem_mark);
}

static bool is_one_of(const char *s, const char *words) {
    _cleanup_free_ char *word = xasprintf(" %s ", s);

    return !strchr(s, ' ') && strstr(words, word);
}

static json_t *integer_from_text(const char *s) {
    bool negative = *s == '-';
    int base = 10;

    s += *s == '-' || *s == '+';
    if (s[0] == '0' && s[1]) {
        base = strchr("xX", s[1]) ? 16 : strchr("bB", s[1]) ? 2 : 8;
        s += strchr("xXbBoO", s[1]) ? 2 : 1;
    }
    if (!*s || s[strspn(s, DIGITS "abcdefABCDEF")])
        return NULL;

    char *end;
    errno = 0;
    long long value = strtoll(s, &end, base);
    return errno == 0 && !*end ? must(json_integer(negative ? -value : value)) : NULL;
}

/* A whole number is an integer once Kubernetes has turned it into JSON, however it was written. */
static json_t *real_from_text(const char *s) {
    if (s[strspn(s, DIGITS "+-.eE")])
        return NULL;

    char *end;
    double value = strtod(s, &end);
    if (end == s || *end || !isfinite(value))
        return NULL;
    if (value >= -0x1p63 && value < 0x1p63 && value == (double) (json_int_t) value)
        return must(json_integer((json_int_t) value));
    return must(json_real(value));
}

static json_t *number_from_text(const char *s) {
    _cleanup_free_ char *digits = xstrdup(s);
    char *end = digits;

    if (!strchr(DIGITS "+-.", s[0]))
        return NULL;

    for (; *s; s++)
        if (*s != '_')
            *end++ = *s;
    *end = '\0';
    return integer_from_text(digits) ?: real_from_text(digits);
}

static int scalar_resolve(const char *s, json_t **ret, Error *err) {
    if (is_one_of(s, " .nan .NaN .NAN .inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF "))
        return error_set(err, -EBADMSG, "%s is not a number that JSON can hold; put it in quotes", s);

    if (!*s || is_one_of(s, " ~ null Null NULL "))
        *ret = json_null();
    else if (is_one_of(s, " y Y yes Yes YES true True TRUE on On ON "))
        *ret = json_true();
    else if (is_one_of(s, " n N no No NO false False FALSE off Off OFF "))
        *ret = json_false();
    else
        *ret = number_from_text(s) ?: json_text(s);
    return 0;
}

static int scalar_decode_binary(const char *text, json_t **ret, Error *err) {
    _cleanup_free_ char *data = NULL;
    size_t size = 0;

    json_t *json = base64_decode(text, &data, &size) >= 0 ? json_stringn(data, size) : NULL;
    if (!json)
        return error_set(err, -EBADMSG, "a !!binary value must be UTF-8 text in base64");

    *ret = json;
    return 0;
}

static int scalar_read(const yaml_event_t *event, json_t **ret, Error *err) {
    const char *text = (const char *) event->data.scalar.value, *tag = (const char *) event->data.scalar.tag;
    const char *type = tag ? startswith(tag, "tag:yaml.org,2002:") : NULL;

    if (streq(type, "binary"))
        return scalar_decode_binary(text, ret, err);
    if (type ? is_one_of(type, " null bool int float ")
             : !tag && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        return scalar_resolve(text, ret, err);

    *ret = must(json_stringn_nocheck(text, event->data.scalar.length));
    return 0;
}

/* Counts what a copy of `json` at that depth adds. */
static int reader_count_alias(Reader *reader, json_t *json, unsigned depth, Error *err) {
    const char *key;
    json_t *child;
    size_t i;
    int r = 0;

    reader->alias_bytes += json_string_length(json);
    if (++reader->alias_values > YAML_ALIAS_VALUES_MAX || reader->alias_bytes > YAML_ALIAS_BYTES_MAX)
        return error_set(err, -EBADMSG, "aliases expand to more than %d values or %zu bytes",
                         YAML_ALIAS_VALUES_MAX, YAML_ALIAS_BYTES_MAX);
    if (depth > YAML_DEPTH_MAX)
        return error_set(err, -EBADMSG, "nested more than %d deep", YAML_DEPTH_MAX);

    json_array_foreach(json, i, child)
        if (r >= 0)
            r = reader_count_alias(reader, child, depth + 1, err);

    json_object_foreach(json, key, child) {
        reader->alias_bytes += strlen(key);
        if (r >= 0)
            r = reader_count_alias(reader, child, depth + 1, err);
    }
    return r;
}

static int reader_expand(Reader *reader, const char *anchor, unsigned depth, json_t **ret, Error *err) {
    json_t *json = json_object_get(reader->anchors, anchor);
    if (!json)
        return error_set(err, -EBADMSG, "the anchor \"%s\" is not defined, or contains itself", anchor);

    int r = reader_count_alias(reader, json, depth, err);
    if (r >= 0)
        *ret = must(json_deep_copy(json));
    return r;
}

static int reader_value(Reader *reader, const yaml_event_t *event, unsigned depth, json_t **ret, Error *err);

/* Returns 1 with the next value of a collection, or 0 at its end. */
static int reader_member(Reader *reader, unsigned depth, json_t **ret, Error *err) {
    _cleanup_(yaml_event_delete) yaml_event_t event = {};

    int r = reader_next(reader, &event, err);
    if (r < 0 || event.type == YAML_SEQUENCE_END_EVENT)
        return r;

    r = reader_value(reader, &event, depth, ret, err);
    return r < 0 ? r : 1;
}

static int reader_sequence(Reader *reader, unsigned depth, json_t *array, Error *err) {
    for (;;) {
        json_t *item = NULL;

        int r = reader_member(reader, depth + 1, &item, err);
        if (r <= 0)
            return r;
        json_array_append_new(array, item);
    }
}

/* Of several mappings the first wins. Unlike the YAML standard, Kubernetes lets them replace the keys that
 * stand before the `<<`. */
static int mapping_merge(json_t *object, json_t *from, Error *err) {
    for (size_t i = json_is_array(from) ? json_array_size(from) : 1; i > 0; i--)
        if (json_object_update(object, json_is_array(from) ? json_array_get(from, i - 1) : from) < 0)
            return error_set(err, -EBADMSG, "<< takes a mapping or a list of mappings");
    return 0;
}

static int mapping_set(json_t *object, const json_t *key, json_t *value, Error *err) {
    if (json_is_string(key)) {
        if (strlen(json_string_value(key)) != json_string_length(key))
            return error_set(err, -EBADMSG, "a key must not hold a NUL");

        json_object_set_nocheck(object, json_string_value(key), value);
        return 0;
    }
    if (!json_is_number(key) && !json_is_boolean(key))
        return error_set(err, -EBADMSG, "a key must be a string, a number or a boolean");

    _cleanup_free_ char *text = must(json_dumps(key, JSON_ENCODE_ANY | JSON_REAL_PRECISION(7)));
    json_object_set(object, text, value);
    return 0;
}

/* `written` has the keys so far, without those that a merge has brought, which may be overridden. */
static int mapping_check_new(json_t *written, const json_t *key, Error *err) {
    size_t before = json_object_size(written);

    int r = mapping_set(written, key, json_null(), err);
    if (r < 0 || json_object_size(written) > before)
        return r;

    _cleanup_free_ char *text = json_canonical(key);
    return error_set(err, -EBADMSG, "the key %.300s is written twice; remove one", text);
}

static int reader_mapping(Reader *reader, unsigned depth, json_t *object, Error *err) {
    _cleanup_json_ json_t *written = reader->unique_keys ? must(json_object()) : NULL;

    for (;;) {
        _cleanup_(yaml_event_delete) yaml_event_t event = {};
        _cleanup_json_ json_t *key = NULL, *value = NULL;

        int r = reader_next(reader, &event, err);
        if (r < 0 || event.type == YAML_MAPPING_END_EVENT)
            return r;

        r = reader_value(reader, &event, depth + 1, &key, err);
        if (r >= 0)
            r = reader_member(reader, depth + 1, &value, err);
        if (r < 0)
            return r;

        bool merge = event.type == YAML_SCALAR_EVENT && event.data.scalar.plain_implicit &&
                     streq(json_string_value(key), "<<");
        r = merge ? mapping_merge(object, value, err) : mapping_set(object, key, value, err);
        if (r >= 0 && written && !merge)
            r = mapping_check_new(written, key, err);
        if (r < 0)
            return error_at(err, r, event.start_mark);
    }
}

static int reader_value(Reader *reader, const yaml_event_t *event, unsigned depth, json_t **ret, Error *err) {
    _cleanup_json_ json_t *json = NULL;
    const yaml_char_t *anchor = NULL;
    int r;

    if (depth > YAML_DEPTH_MAX)
        return error_at(err, error_set(err, -EBADMSG, "nested more than %d deep", YAML_DEPTH_MAX),
                        event->start_mark);

    if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        json = must(json_array());
        r = reader_sequence(reader, depth, json, err);
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        anchor = event->data.mapping_start.anchor;
        json = must(json_object());
        r = reader_mapping(reader, depth, json, err);
    } else {
        if (event->type == YAML_ALIAS_EVENT)
            r = reader_expand(reader, (const char *) event->data.alias.anchor, depth, &json, err);
        else {
            anchor = event->data.scalar.anchor;
            r = scalar_read(event, &json, err);
        }
        if (r < 0)
            return error_at(err, r, event->start_mark);
    }
    if (r < 0)
        return r;

    if (anchor)
        json_object_set(reader->anchors, (const char *) anchor, json);
    *ret = TAKE_PTR(json);
    return 0;
}

static int reader_stream(Reader *reader, json_t *documents, Error *err) {
    for (;;) {
        _cleanup_(yaml_event_delete) yaml_event_t event = {};
        _cleanup_json_ json_t *document = NULL;

        int r = reader_next(reader, &event, err);
        if (r < 0 || event.type == YAML_STREAM_END_EVENT)
            return r;
        if (event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        json_object_clear(reader->anchors);
        r = reader_member(reader, 1, &document, err);
        if (r < 0)
            return r;
        if (!json_is_null(document))
            json_array_append(documents, document);
    }
}

static size_t white_space_skip(const char *text, size_t size, size_t offset) {
    while (offset < size && text[offset] && strchr(" \t\r\n", text[offset]))
        offset++;
    return offset;
}

/* Reads JSON objects that follow one another, as jq writes them. Returns 0 for a text that is to be read as
 * YAML: only a second value that opens with a brace shows that it cannot be. */
static int parse_json_stream(const char *text, size_t size, bool unique_keys, json_t *documents, Error *err) {
    size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL;
    size_t offset =
        size >= strlen(BYTE_ORDER_MARK) && memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0
            ? strlen(BYTE_ORDER_MARK)
            : 0;

    if (unique_keys)
        flags |= JSON_REJECT_DUPLICATES;
    while ((offset = white_space_skip(text, size, offset)) < size) {
        bool first = json_array_size(documents) == 0, is_object = text[offset] == '{';
        json_error_t error;

        if (first && !is_object)
            return 0;

        _cleanup_json_ json_t *document = json_loadb(text + offset, size - offset, flags, &error);
        offset += (size_t) error.position;
        if (!document && (first || !is_object))
            return 0;
        if (!document)
            return error_at(err, error_set(err, -EBADMSG, "%s", error.text),
                            mark_of_offset(text, offset - 1));
        if (!json_is_null(document))
            json_array_append(documents, document);
    }
    return 1;
}

static int parse_yaml_stream(const char *text, size_t size, bool unique_keys, json_t *documents, Error *err) {
    _cleanup_(reader_done)
        Reader reader = { .text = text, .unique_keys = unique_keys, .anchors = must(json_object()) };

    (void) must(yaml_parser_initialize(&reader.parser) ? &reader : NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *) strempty(text), size);
    return reader_stream(&reader, documents, err);
}

static int parse(const char *text, size_t size, bool unique_keys, json_t **ret, Error *err) {
    if (size > YAML_SIZE_MAX)
        return error_set(err, -EFBIG, "larger than %zu bytes", YAML_SIZE_MAX);

    /* JSON comes first, since libyaml refuses a little of it, such as surrogate pairs. */
    _cleanup_json_ json_t *documents = must(json_array());
    int r = parse_json_stream(text, size, unique_keys, documents, err);
    if (r == 0) {
        json_array_clear(documents);
        r = parse_yaml_stream(text, size, unique_keys, documents, err);
    }
    if (r < 0)
        return r;

    *ret = TAKE_PTR(documents);
    return 0;
}

static int parse_file(const char *path, bool unique_keys, json_t **ret, Error *err) {
    _cleanup_free_ char *text = NULL;
    size_t size;

    int r = file_read(path, YAML_SIZE_MAX, &text, &size, err);
    if (r < 0)
        return r;

    r = parse(text, size, unique_keys, ret, err);
    return r < 0 ? error_prefix(err, r, "%s", path) : 0;
}

int yaml_parse(const char *text, size_t size, json_t **ret, Error *err) {
    return parse(text, size, false, ret, err);
}

int yaml_parse_file(const char *path, json_t **ret, Error *err) {
    return parse_file(path, false, ret, err);
}

int yaml_parse_manifest(const char *text, size_t size, json_t **ret, Error *err) {
    return parse(text, size, true, ret, err);
}

int yaml_parse_manifest_file(const char *path, json_t **ret, Error *err) {
    return parse_file(path, true, ret, err);
}

static int emitter_on_output(void *userdata, unsigned char *data, size_t size) {
    buffer_append(userdata, data, size);
    return 1;
}

/* With events that are well formed, libyaml fails only when it runs out of memory. */
#define EMIT(emitter, kind, ...)                                                                             \
    do {                                                                                                     \
        yaml_event_t _event;                                                                                 \
        if (!yaml_##kind##_event_initialize(&_event, ##__VA_ARGS__) || !yaml_emitter_emit(emitter, &_event)) \
            abort();                                                                                         \
    } while (false)

/* Other readers also take "1:30" for a number, and "2024-01-01" for a date. */
static bool string_needs_quotes(const char *s, size_t size) {
    _cleanup_json_ json_t *plain = NULL;

    if (strlen(s) != size || strchr(s, '\n') || is_one_of(s, " << = "))
        return true;
    if (strspn(s, DIGITS) > 0 && strpbrk(s, ":-"))
        return true;
    return scalar_resolve(s, &plain, &(Error){}) < 0 || !json_is_string(plain);
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, size_t size, bool quoted) {
    EMIT(emitter, scalar, NULL, NULL, (yaml_char_t *) text, (int) size, 1, 1,
         quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

static void emit_value(yaml_emitter_t *emitter, const json_t *json);

static void emit_object(yaml_emitter_t *emitter, const json_t *json) {
    _cleanup_(string_list_done) StringList keys = {};
    const json_t *value;
    const char *name;

    json_object_foreach((json_t *) json, name, value)
        string_list_add(&keys, name);
    string_list_sort(&keys);

    EMIT(emitter, mapping_start, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    LIST_FOREACH(key, keys) {
        emit_scalar(emitter, *key, strlen(*key), string_needs_quotes(*key, strlen(*key)));
        emit_value(emitter, json_object_get(json, *key));
    }
    EMIT(emitter, mapping_end);
}

static void emit_array(yaml_emitter_t *emitter, const json_t *json) {
    EMIT(emitter, sequence_start, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
    for (size_t i = 0; i < json_array_size(json); i++)
        emit_value(emitter, json_array_get(json, i));
    EMIT(emitter, sequence_end);
}

static void emit_value(yaml_emitter_t *emitter, const json_t *json) {
    const char *s = json_string_value(json);

    if (json_is_object(json))
        emit_object(emitter, json);
    else if (json_is_array(json))
        emit_array(emitter, json);
    else if (s)
        emit_scalar(emitter, s, json_string_length(json), string_needs_quotes(s, json_string_length(json)));
    else {
        _cleanup_free_ char *text = must(json_dumps(json, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));

        emit_scalar(emitter, text, strlen(text), false);
    }
}

char *yaml_format(const json_t *json) {
    _cleanup_(yaml_emitter_delete) yaml_emitter_t emitter;
    Buffer text = {};

    if (!yaml_emitter_initialize(&emitter))
        abort();
    yaml_emitter_set_output(&emitter, emitter_on_output, &text);
    yaml_emitter_set_width(&emitter, -1);

    EMIT(&emitter, stream_start, YAML_UTF8_ENCODING);
    EMIT(&emitter, document_start, NULL, NULL, NULL, 1);
    emit_value(&emitter, json);
    EMIT(&emitter, document_end, 1);
    EMIT(&emitter, stream_end);
    return text.data;
}

/* The codecs that hold other values: structs, lists, maps and optional values. */
#include "common/util/codec.h"

const char codec_key_name[] = "(key)";

typedef LIST(char) AnyList;

static void *member(const void *value, const Field *field) {
    assert(field->size == field->codec->size);
    return (char *) value + field->offset;
}

static void *list_item(const Codec *codec, const AnyList *list, size_t i) {
    return list->items + i * codec->item->size;
}

static void *list_add_item(const Codec *codec, AnyList *list) {
    list->items = list_grow(list->items, list->n, codec->item->size);
    return list_item(codec, list, list->n++);
}

static bool codec_holds_list(const Codec *codec) {
    return codec->operations == &codec_list_operations || codec->operations == &codec_map_operations;
}

static int decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    return codec->operations->decode(codec, json, value, err);
}

static void own(const Codec *codec, void *value) {
    if (codec->operations->own)
        codec->operations->own(codec, value);
}

static void release(const Codec *codec, void *value) {
    if (codec->operations->done)
        codec->operations->done(codec, value);
}

void codec_init(const Codec *codec, void *value) {
    if (codec->initial)
        memcpy(value, codec->initial, codec->size);
    else
        memset(value, 0, codec->size);

    for (const Field *field = codec->fields; field && field->name; field++)
        if (field->codec->fields)
            codec_init(field->codec, member(value, field));
}

int codec_decode(const Codec *codec, const json_t *json, void *ret, Error *err) {
    _cleanup_free_ void *value = xcalloc(1, codec->size);

    codec_init(codec, value);
    int r = decode(codec, json, value, err);
    if (r < 0) {
        codec_done(codec, value);
        return r;
    }

    memcpy(ret, value, codec->size);
    return 0;
}

json_t *codec_encode(const Codec *codec, const void *value) {
    return must(codec->operations->encode(codec, value));
}

void codec_done(const Codec *codec, void *value) {
    release(codec, value);
    memset(value, 0, codec->size);
}

void codec_copy(const Codec *codec, void *to, const void *from) {
    /* Copied before *to is released, as *from may be a part of it. */
    _cleanup_free_ void *copy = xmemdup(from, codec->size);

    own(codec, copy);
    release(codec, to);
    memcpy(to, copy, codec->size);
}

static bool lists_match(const Codec *codec, const AnyList *a, const AnyList *b,
                        bool (*match)(const Codec *codec, const void *a, const void *b)) {
    for (size_t i = 0; a->n == b->n && i < a->n; i++)
        if (!match(codec->item, list_item(codec, a, i), list_item(codec, b, i)))
            return false;
    return a->n == b->n;
}

/* With a constant size, the comparison needs no call. */
static bool bytes_match(const void *a, const void *b, size_t size) {
    return size == 8 ? memcmp(a, b, 8) == 0 : size == 4 ? memcmp(a, b, 4) == 0 : memcmp(a, b, size) == 0;
}

static inline bool identical(const Codec *codec, const void *a, const void *b) {
    if (codec == &codec_string || codec == &codec_text)
        return streq(*(char *const *) a, *(char *const *) b);
    if (codec == &codec_bool)
        return *(const bool *) a == *(const bool *) b;
    return codec->fields || codec->item ? codec_identical(codec, a, b) : bytes_match(a, b, codec->size);
}

bool codec_identical(const Codec *codec, const void *a, const void *b) {
    if (codec->fields) {
        for (const Field *field = codec->fields; field->name; field++)
            if (!identical(field->codec, member(a, field), member(b, field)))
                return false;
        return true;
    }
    if (!codec->item)
        return identical(codec, a, b);
    if (codec_holds_list(codec))
        return lists_match(codec, a, b, codec_identical);

    const void *first = *(void *const *) a, *second = *(void *const *) b;
    return first && second ? codec_identical(codec->item, first, second) : first == second;
}

static bool keys_match(const Codec *codec, const void *a, const void *b) {
    return streq(*(char *const *) a, *(char *const *) b);
}

bool codec_equal(const Codec *codec, const void *a, const void *b) {
    if (codec_identical(codec, a, b))
        return true;

    if (codec->operations == &codec_list_operations)
        return lists_match(codec, a, b, codec_equal);

    /* Maps with their keys in different orders can still be equal, which the encoding below finds out. */
    if (codec->operations == &codec_map_operations && lists_match(codec, a, b, keys_match))
        return lists_match(codec, a, b, codec_equal);

    /* If one member differs, there is no need to encode the rest. */
    for (const Field *field = codec->fields; field && field->name; field++)
        if (field->name != codec_key_name && !codec_equal(field->codec, member(a, field), member(b, field)))
            return false;

    _cleanup_json_ json_t *first = codec_encode(codec, a), *second = codec_encode(codec, b);
    return json_equal(first, second);
}

/* What goes between a value's name and the message of its failed decoding. If the JSON has the shape that the
 * codec expects, the fault is in a member, whose name or index starts the message. */
static const char *path_separator(const Codec *codec, const json_t *json) {
    if (codec->operations == &codec_optional_operations)
        return path_separator(codec->item, json);
    if (codec->fields && codec_fields_are_bare_value(codec->fields))
        return path_separator(codec->fields[1].codec, json);

    if (codec->operations == &codec_list_operations)
        return json_is_array(json) ? "" : ": ";
    if (codec->fields || codec->operations == &codec_map_operations)
        return json_is_object(json) ? "." : ": ";
    return ": ";
}

/* Puts a path component before the message, so that "b: wrong" becomes "a.b: wrong". */
static int error_within(Error *err, int r, const char *name, const Codec *inner, const json_t *json) {
    if (!err)
        return r;
    return error_set(err, r, "%s%s%s", name, path_separator(inner, json), err->message);
}

static int struct_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    if (codec_fields_are_bare_value(codec->fields))
        return decode(codec->fields[1].codec, json, member(value, &codec->fields[1]), err);
    if (!json_is_object(json))
        return error_set(err, -EBADMSG, "expected an object");

    for (const Field *field = codec->fields; field->name; field++) {
        const json_t *found = field->name == codec_key_name ? NULL : json_at(json, field->name);

        if (!found || json_is_null(found)) {
            if (field->flags & FIELD_REQUIRED)
                return error_set(err, -EBADMSG, "%s: required", field->name);
            continue;
        }

        int r = decode(field->codec, found, member(value, field), err);
        if (r < 0)
            return error_within(err, r, field->name, field->codec, found);
    }
    return 0;
}

static bool is_initial(const Codec *codec, const void *value, const void *initial) {
    if (codec->fields) {
        for (const Field *field = codec->fields; field->name; field++)
            if (!is_initial(field->codec, member(value, field), member(initial, field)))
                return false;
        return true;
    }
    if (codec_holds_list(codec))
        return ((const AnyList *) value)->n == 0;
    return memcmp(value, initial, codec->size) == 0;
}

static json_t *struct_encode(const Codec *codec, const void *value) {
    if (codec_fields_are_bare_value(codec->fields))
        return codec_encode(codec->fields[1].codec, member(value, &codec->fields[1]));

    _cleanup_free_ void *initial = xcalloc(1, codec->size);
    json_t *object = must(json_object());

    codec_init(codec, initial);
    for (const Field *field = codec->fields; field->name; field++) {
        if (field->name == codec_key_name)
            continue;
        if (field->flags || !is_initial(field->codec, member(value, field), member(initial, field)))
            json_put(object, field->name, codec_encode(field->codec, member(value, field)));
    }
    return object;
}

static void struct_own(const Codec *codec, void *value) {
    for (const Field *field = codec->fields; field->name; field++)
        own(field->codec, member(value, field));
}

static void struct_done(const Codec *codec, void *value) {
    for (const Field *field = codec->fields; field->name; field++)
        release(field->codec, member(value, field));
}

const CodecOperations codec_struct_operations = { struct_decode, struct_encode, struct_own, struct_done };

static int list_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    if (!json_is_array(json))
        return error_set(err, -EBADMSG, "expected a list");

    for (size_t i = 0; i < json_array_size(json); i++) {
        int r = codec_decode(codec->item, json_array_get(json, i), list_add_item(codec, value), err);
        if (r < 0) {
            _cleanup_free_ char *index = xasprintf("[%zu]", i);
            return error_within(err, r, index, codec->item, json_array_get(json, i));
        }
    }
    return 0;
}

static json_t *list_encode(const Codec *codec, const void *value) {
    const AnyList *list = value;
    json_t *array = must(json_array());

    for (size_t i = 0; i < list->n; i++)
        json_array_append_new(array, codec_encode(codec->item, list_item(codec, list, i)));
    return array;
}

static void list_own(const Codec *codec, void *value) {
    AnyList *list = value;

    list->items = list_duplicate(list->items, list->n, codec->item->size);
    for (size_t i = 0; i < list->n; i++)
        own(codec->item, list_item(codec, list, i));
}

static void list_done(const Codec *codec, void *value) {
    AnyList *list = value;

    for (size_t i = 0; i < list->n; i++)
        release(codec->item, list_item(codec, list, i));
    free(list->items);
}

const CodecOperations codec_list_operations = { list_decode, list_encode, list_own, list_done };

static int map_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    AnyList *list = value;
    const char *key;
    json_t *found;

    if (!json_is_object(json))
        return error_set(err, -EBADMSG, "expected an object");

    json_object_foreach((json_t *) json, key, found) {
        if (json_is_null(found))
            continue;

        char **item = list_add_item(codec, list);
        int r = codec_decode(codec->item, found, item, err);
        if (r < 0)
            return error_within(err, r, key, codec->item, found);
        string_set(item, key);
    }

    list_sort(list->items, list->n, codec->item->size, string_compare_first);
    return 0;
}

static json_t *map_encode(const Codec *codec, const void *value) {
    const AnyList *list = value;
    json_t *object = must(json_object());

    for (size_t i = 0; i < list->n; i++) {
        char *const *item = list_item(codec, list, i);
        json_object_set_new(object, *item, codec_encode(codec->item, item));
    }
    return object;
}

const CodecOperations codec_map_operations = { map_decode, map_encode, list_own, list_done };

static int optional_decode(const Codec *codec, const json_t *json, void *value, Error *err) {
    void **pointer = value;

    *pointer = xcalloc(1, codec->item->size);
    return codec_decode(codec->item, json, *pointer, err);
}

static json_t *optional_encode(const Codec *codec, const void *value) {
    void *const *pointer = value;

    return *pointer ? codec_encode(codec->item, *pointer) : json_null();
}

static void optional_own(const Codec *codec, void *value) {
    void **pointer = value;
    const void *borrowed = *pointer;

    if (!borrowed)
        return;

    *pointer = xmemdup(borrowed, codec->item->size);
    own(codec->item, *pointer);
}

static void optional_done(const Codec *codec, void *value) {
    void **pointer = value;

    if (*pointer)
        release(codec->item, *pointer);
    free(*pointer);
}

const CodecOperations codec_optional_operations = { optional_decode, optional_encode, optional_own,
                                                    optional_done };

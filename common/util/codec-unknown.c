/* Finds the keys that a codec does not know, for readers that must not skip any. */
#include "common/util/codec.h"

static char *find_unknown(const Codec *codec, const json_t *json, const char *path);

static char *path_join(const char *path, const char *key) {
    return xasprintf("%s%s%.100s", path, *path ? "." : "", key);
}

/* A field's name may be a path. `prefix` is the part of it that has been followed, with its dot. */
static char *fields_find_unknown(const Field *fields, const json_t *object, const char *prefix,
                                 const char *path) {
    const json_t *value;
    const char *key;

    json_object_foreach((json_t *) object, key, value) {
        _cleanup_free_ char *name = xasprintf("%s%s", prefix, key), *deeper = xasprintf("%s.", name);
        _cleanup_free_ char *here = path_join(path, key);
        const Field *field = fields;

        while (field->name && !streq(field->name, name) && !startswith(field->name, deeper))
            field++;
        if (!field->name || strchr(key, '.'))
            return TAKE_PTR(here);

        char *unknown = streq(field->name, name) ? find_unknown(field->codec, value, here)
                                                 : fields_find_unknown(fields, value, deeper, here);
        if (unknown)
            return unknown;
    }
    return NULL;
}

static char *items_find_unknown(const Codec *item, const json_t *json, const char *path) {
    const json_t *value;
    const char *key;
    size_t i;

    json_array_foreach(json, i, value) {
        _cleanup_free_ char *here = xasprintf("%s[%zu]", path, i);
        char *unknown = find_unknown(item, value, here);

        if (unknown)
            return unknown;
    }
    json_object_foreach((json_t *) json, key, value) {
        _cleanup_free_ char *here = path_join(path, key);
        char *unknown = find_unknown(item, value, here);

        if (unknown)
            return unknown;
    }
    return NULL;
}

static char *find_unknown(const Codec *codec, const json_t *json, const char *path) {
    if (codec->operations == &codec_optional_operations)
        return find_unknown(codec->item, json, path);
    if (codec->item)
        return items_find_unknown(codec->item, json, path);
    if (!codec->fields)
        return NULL;
    if (codec_fields_are_bare_value(codec->fields))
        return find_unknown(codec->fields[1].codec, json, path);
    return fields_find_unknown(codec->fields, json, "", path);
}

char *codec_find_unknown(const Codec *codec, const json_t *json) {
    return find_unknown(codec, json, "");
}

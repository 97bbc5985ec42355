/* One table for each struct describes its JSON form. From that table come its decoder, its encoder,
 * its deep copy and its destructor, so they cannot drift apart, and the rest of the code sees only
 * structs.
 *
 *     static const Field interrupt_fields[] = {
 *         FIELD(Interrupt, type, "type", interrupt_type_codec, FIELD_REQUIRED),
 *         FIELD(Interrupt, services, "services", codec_string_list, 0),
 *         {},
 *     };
 *     const Codec interrupt_codec = CODEC_STRUCT(Interrupt, interrupt_fields);
 *
 * Unknown keys are skipped, and null is the same as absent. An absent member keeps its initial value, which
 * is zero unless the codec has a template, and a member at its initial value is not encoded. */
#pragma once

#include "common/util/json.h"
#include "common/util/text.h"

typedef struct Codec Codec;

typedef enum FieldFlags {
    FIELD_REQUIRED = 1 << 0, /* Must be present, and is always encoded. */
    FIELD_ALWAYS = 1 << 1,   /* May be absent, and is always encoded. */
} FieldFlags;

typedef struct Field {
    const char *name; /* A key, or a path such as "metadata.name". */
    const Codec *codec;
    size_t offset;
    size_t size;
    unsigned flags;
} Field;

#define FIELD(type, member, name, codec, flags) \
    { (name), &(codec), offsetof(type, member), sizeof(__typeof__(((type *) 0)->member)), (flags) }

typedef struct CodecOperations {
    /* `value` starts at its initial value. After a failure it must still be safe to pass to done(). */
    int (*decode)(const Codec *codec, const json_t *json, void *value, Error *err);
    json_t *(*encode)(const Codec *codec, const void *value);

    /* Both are NULL for a value that owns no memory. own() replaces the pointers in a shallow copy. */
    void (*own)(const Codec *codec, void *value);
    void (*done)(const Codec *codec, void *value);
} CodecOperations;

struct Codec {
    const CodecOperations *operations;
    size_t size;

    const Field *fields;      /* Of a struct, ended by {}. */
    const void *initial;      /* Of a struct: a template with its defaults, holding no pointers. */
    const Codec *item;        /* Of a list, map or optional value. */
    const char *const *names; /* Of an enum; NULL for a value that has no name. */
    size_t n_names;
};

extern const CodecOperations codec_struct_operations, codec_list_operations, codec_map_operations,
    codec_optional_operations, codec_enum_operations;

#define CODEC_STRUCT(type, table) \
    { &codec_struct_operations, sizeof(type), .fields = (table) }
#define CODEC_STRUCT_WITH_DEFAULTS(type, table, ...)                                          \
    {                                                                                         \
        &codec_struct_operations, sizeof(type), .fields = (table), .initial = &(const type) { \
            __VA_ARGS__                                                                       \
        }                                                                                     \
    }

/* A JSON array as a LIST(). */
#define CODEC_LIST(codec) \
    { &codec_list_operations, sizeof(StringList), .item = &(codec) }

/* A JSON object as a LIST() of structs, sorted by key. The struct's first member is a `char *` that receives
 * the key, and its first field is FIELD_KEY. The other fields are read from the value. If the only other
 * field has an empty name, it is the value itself. */
#define CODEC_MAP(codec) \
    { &codec_map_operations, sizeof(StringList), .item = &(codec) }
#define FIELD_KEY(type, member) FIELD(type, member, codec_key_name, codec_string, 0)
extern const char codec_key_name[];

static inline bool codec_fields_are_bare_value(const Field *fields) {
    return fields[0].name == codec_key_name && streq(fields[1].name, "");
}

/* A pointer that is NULL when the value is absent. */
#define CODEC_OPTIONAL(codec) \
    { &codec_optional_operations, sizeof(void *), .item = &(codec) }

#define CODEC_ENUM(table) \
    { &codec_enum_operations, sizeof(int), .names = (table), .n_names = ELEMENTSOF(table) }

extern const Codec codec_bool;        /* bool */
extern const Codec codec_int;         /* int */
extern const Codec codec_unsigned;    /* unsigned */
extern const Codec codec_int64;       /* int64_t, within 2^53 of zero */
extern const Codec codec_string;      /* char *, with no NUL inside */
extern const Codec codec_string_list; /* StringList */
extern const Codec codec_string_map;  /* StringMap */
extern const Codec codec_text;        /* char * that others write freely; a NUL inside becomes `\x00` */
extern const Codec codec_text_map;    /* StringMap of those */
extern const Codec codec_duration;    /* usec_t, written as "1h30m" */
extern const Codec codec_timestamp;   /* usec_t since the epoch, written as in RFC 3339 */
extern const Codec codec_json;        /* json_t *, kept as it is */

/* Fails with -EBADMSG, naming the field. *ret is written, not released, and only on success. */
int codec_decode(const Codec *codec, const json_t *json, void *ret, Error *err);
json_t *codec_encode(const Codec *codec, const void *value);

/* The path of the first key in `json` that decoding skips, such as "packages.a.verify", or NULL. The caller
 * frees it. */
char *codec_find_unknown(const Codec *codec, const json_t *json);

/* Sets a value that holds nothing yet to its defaults. */
void codec_init(const Codec *codec, void *value);

/* Releases what a value owns, and zeroes it. */
void codec_done(const Codec *codec, void *value);

/* Releases *to, which may be zeroed, and makes it a deep copy of *from. */
void codec_copy(const Codec *codec, void *to, const void *from);

/* Whether the two encode to equal JSON. */
bool codec_equal(const Codec *codec, const void *a, const void *b);

/* A stricter and faster comparison: every member is the same, and maps are in the same order. */
bool codec_identical(const Codec *codec, const void *a, const void *b);

/* Declares `<name>_codec`, and `<name>_done()` for `_cleanup_()`. */
#define DECLARE_CODEC(name, type)                             \
    extern const Codec name##_codec;                          \
    static inline void name##_done(__typeof__(type) *value) { \
        codec_done(&name##_codec, value);                     \
    }

const char *codec_enum_to_string(const Codec *codec, int value);
int codec_enum_from_string(const Codec *codec, const char *s);

/* Declares `<name>_codec`, `<name>_to_string()` and `<name>_from_string()`, which may return -EINVAL. */
#define DECLARE_ENUM(name, type)                                 \
    extern const Codec name##_codec;                             \
    static inline const char *name##_to_string(type value) {     \
        return codec_enum_to_string(&name##_codec, (int) value); \
    }                                                            \
    static inline int name##_from_string(const char *s) {        \
        return codec_enum_from_string(&name##_codec, s);         \
    }

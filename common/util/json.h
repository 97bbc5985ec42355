/* Small conveniences over jansson. For whole structs, see codec.h. */
#pragma once

#include <jansson.h>

#include "common/util/error.h"

#define _cleanup_json_ _cleanup_(json_decrefp)

/* Parses JSON, with or without a byte order mark. Fails with -EBADMSG, naming the line and column. */
int json_parse(const char *text, size_t size, json_t **ret, Error *err);

/* As json_parse(), for a file, which fails as file_read() does. */
int json_parse_file(const char *path, size_t size_max, json_t **ret, Error *err);

/* Writes json_canonical() as file_replace() does, for the owner alone. */
int json_write_file(const char *path, const json_t *json, Error *err);

/* Compact, with sorted keys: equal values give equal text. The caller frees it. */
char *json_canonical(const json_t *json);

/* For a terminal: indented by two spaces, in printable ASCII, with a line end. The caller frees it. */
char *json_printable(const json_t *json);

/* A JSON string of any text; text that is not UTF-8 is escaped rather than lost. */
json_t *json_text(const char *s);

/* Follows a path such as "metadata.name". Returns a borrowed value, or NULL if there is none. */
json_t *json_at(const json_t *json, const char *path);
const char *json_string_at(const json_t *json, const char *path);

/* Stores `value` at such a path, making the objects on the way, and takes over the reference. */
void json_put(json_t *object, const char *path, json_t *value);

/* The JSON merge patch (RFC 7386) that turns one object into another. Empty if they are equal. */
json_t *json_merge_diff(const json_t *from, const json_t *to);

/* Applies such a patch to an object. */
void json_merge_patch(json_t *object, const json_t *patch);

/* Checks a value against an OpenAPI schema, as the API server checks an object against its CRD with strict
 * field validation. It knows the keywords that our CRDs use, and a test fails if they use another. */
#pragma once

#include "common/util/json.h"
#include "common/util/text.h"

/* The search ends once it has found this many. */
#define SCHEMA_FAULTS_MAX 1000

/* `path` names the value in messages. Adds each fault, naming its field. */
void schema_check(const json_t *schema, const json_t *value, const char *path, StringList *faults);

/* The same for a part that the server drops unread, such as `status`: only an unknown field is a fault. */
void schema_check_names(const json_t *schema, const json_t *value, const char *path, StringList *faults);

/* Whether the text matches a schema's `pattern`, which must be valid. */
bool schema_pattern_matches(const char *pattern, const char *text);

/* Parses what the API server sends. It stores some JSON that our parser refuses, and one such object must not
 * cost us the list or the watch that it is in. */
#pragma once

#include "common/util/json.h"

#define ANSWER_DEPTH_MAX 100

/* A NUL in a key becomes the text `\x00`. In a document too deep to parse, what lies below ANSWER_DEPTH_MAX
 * becomes null. `managedFields` and a Node's `images` are left out before they cost any time or memory,
 * except for the `managedFields` that say who has cordoned a Node. Fails with -EBADMSG, quoting nothing,
 * since the text may be a Secret's. */
int answer_parse(const char *text, size_t size, json_t **ret, Error *err);

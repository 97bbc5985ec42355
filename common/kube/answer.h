/* Parses what the API server sends. The server stores some JSON that jansson refuses, and one such object
 * must not break the whole list or watch that it is in. */
#pragma once

#include "common/util/json.h"

#define ANSWER_DEPTH_MAX 100

/* The field manager of the plugin's `undo`, which stays on an object only for a moment. */
#define UNDO_MANAGER "nodewright-undo"

/* A NUL in a key becomes the text `\x00`. In a document too deep to parse, what lies below ANSWER_DEPTH_MAX
 * becomes null.
 *
 * `managedFields` are left out before they cost time or memory, unless they say who has cordoned a Node or
 * name UNDO_MANAGER. With
 * `of_nodes`, for an answer that holds only Nodes, so is `status.images`.
 *
 * Fails with -EBADMSG. The message quotes nothing, since the text may be a Secret's. */
int answer_parse(const char *text, size_t size, bool of_nodes, json_t **ret, Error *err);

/* TOML 1.0, which container runtimes are configured in, read into JSON values. Tables keep their order.
 * Numbers and dates become null: no setting that concerns us is one. */
#pragma once

#include "common/util/json.h"

#define TOML_SIZE_MAX ((size_t) 1024 * 1024)
#define TOML_DEPTH_MAX 32

/* Fails with -EBADMSG, naming the line but quoting nothing, since the text may hold passwords. */
int toml_parse(const char *text, json_t **ret, Error *err);

/* A file that does not exist reads as an empty table. */
int toml_parse_file(const char *path, json_t **ret, Error *err);

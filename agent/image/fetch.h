/* Gets the parts of one image, each from the first source that has it, and verifies every digest. */
#pragma once

#include "agent/image/hash.h"
#include "agent/image/manifest.h"
#include "agent/image/runtime-config.h"
#include "common/api/reference.h"
#include "common/util/clock.h"

typedef struct Fetcher Fetcher;

/* Borrows `runtime`, and `docker_config`, which may be NULL. */
int fetcher_new(const Reference *reference, const RuntimeConfig *runtime, const char *docker_config,
                Fetcher **ret, Error *err);
Fetcher *fetcher_free(Fetcher *fetcher);
DEFINE_CLEANUP(Fetcher *, fetcher_free)

/* The longest wait that a source has asked for, or 0. */
usec_t fetcher_retry_after(const Fetcher *fetcher);

/* Finds the digest that a tag stands for. The deadline is on CLOCK_MONOTONIC. */
int fetch_tag(Fetcher *fetcher, const char *tag, usec_t deadline, HashText *ret, Error *err);

/* Gets a manifest or an index. */
int fetch_document(Fetcher *fetcher, const char *digest, json_t **ret, Error *err);

/* Makes a file, opened with O_APPEND, hold the blob. What it holds already is not fetched again if it is
 * valid. After a failure it may hold a part, for the next try. */
int fetch_blob(Fetcher *fetcher, const Descriptor *blob, int fd, Error *err);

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

/* Finds the digest that a tag stands for. */
int fetch_tag(Fetcher *fetcher, const char *tag, HashText *ret, Error *err);

/* Gets a manifest or an index. */
int fetch_document(Fetcher *fetcher, const char *digest, json_t **ret, Error *err);

/* Gets a blob of up to MANIFEST_SIZE_MAX bytes. The caller frees it. */
int fetch_small_blob(Fetcher *fetcher, const char *digest, char **ret, size_t *ret_size, Error *err);

size_t fetcher_count_sources(const Fetcher *fetcher);

/* Asks one source for a document that refers to the image, such as "referrers/DIGEST". No digest vouches for
 * it. *ret is NULL if that source has none. */
int fetch_attachment(Fetcher *fetcher, size_t source, const char *kind, const char *name, json_t **ret,
                     Error *err);

/* Makes a file, opened with O_APPEND, hold the blob. What it holds already is not fetched again if it is
 * valid. After a failure it may hold a part, for the next try. */
int fetch_blob(Fetcher *fetcher, const Descriptor *blob, int fd, Error *err);

/* The names of images, by Docker's rules. */
#pragma once

#include "common/util/error.h"

#define DOCKER_HUB "docker.io"
#define DOCKER_HUB_HOST "registry-1.docker.io"

typedef struct Reference {
    char *registry;   /* A host, with its port if it has one. */
    char *repository; /* "library/debian" */
    char *tag;        /* Exactly one of these two is set. */
    char *digest;
} Reference;

/* Completes short names, and takes "latest" for a missing tag. A digest wins over a tag beside it. Fails with
 * -EBADMSG. */
int reference_parse(const char *text, Reference *ret, Error *err);
void reference_done(Reference *reference);

/* The full name, with the tag or digest. The caller frees it. */
char *reference_format(const Reference *reference);

/* The full name of `image`, with `digest` in place of its own tag or digest. NULL if `image` is no name. */
char *reference_with_digest(const char *image, const char *digest);

/* The hex digits of a well-formed "sha256:..." digest, or NULL for anything else. */
const char *image_digest_hex(const char *digest);

/* Where an image may be fetched from, and how to trust those places, by the configuration that the host's
 * container runtime follows. */
#pragma once

#include "agent/image/runtime-config.h"
#include "common/api/reference.h"
#include "common/util/codec.h"

#define DOCKER_CERTS_FOLDER "/etc/docker/certs.d"

typedef struct Source {
    char *host;     /* With its port, if it has one. */
    char *api_path; /* Usually "/v2". */
    char *repository;
    char *upstream;       /* Of containerd's mirrors, which may serve several: the registry that is meant. */
    char *image_registry; /* The one in the image's name. */
    StringMap rewrites;   /* From regular expressions to replacements. `repository` is their result. */

    bool plain;        /* HTTP instead of HTTPS. */
    bool may_be_plain; /* Fall back to HTTP if HTTPS cannot connect. */
    bool skip_verify;
    StringList ca_files; /* Trusted besides the system's. */
    char *certificate_file;
    char *key_file;
    StringList headers; /* "Name: value" */

    bool no_resolve; /* Not trusted to say which digest a tag means. */
    bool no_pull;
} Source;

typedef LIST(Source) SourceList;
DECLARE_CODEC(source_list, SourceList)

/* Lists the sources in the order to try them: mirrors first. Fails with IMAGE_INVALID if the registry is
 * blocked, and with IMAGE_REFUSED if a file is broken. */
int sources_find(const RuntimeConfig *runtime, const Reference *reference, SourceList *ret, Error *err);

/* Adds what the configuration has settings for: hosts, perhaps with a path or a star. "*" is any registry. */
void sources_list_registries(const RuntimeConfig *runtime, StringList *registries);

/* Applies one of a source's rewrites. Fails with -EINVAL if we cannot follow it. The caller frees *ret. */
int rewrite_apply(const StringPair *rewrite, const char *repository, char **ret, Error *err);

/* The rest is for the readers of that configuration. */

/* Adds the registry that the reference names, as it is reached when nothing is configured. */
Source *source_add(SourceList *sources, const Reference *reference);

/* Takes the CAs (*.crt) and the client certificate (*.cert, *.key) of a folder, if there is one. */
void source_read_certificates(Source *source, const char *folder);

/* Adds the registries that have a folder in this one. */
void certs_folder_list_registries(const char *folder, StringList *registries);

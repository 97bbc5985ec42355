/* Where an image may be fetched from, and how to trust those places, by the configuration that the host's
 * container runtime follows. `root` is the folder that stands for the host's "/": "" for the host itself. */
#pragma once

#include "agent/image/reference.h"
#include "common/util/codec.h"

typedef struct Source {
    char *host;     /* With its port, if it has one. */
    char *api_path; /* Usually "/v2". */
    char *repository;
    char *upstream; /* Of containerd's mirrors, which may serve several: the registry that is meant. */

    bool plain;        /* HTTP instead of HTTPS. */
    bool may_be_plain; /* HTTP, if HTTPS turns out not to be spoken. */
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
int sources_find(const char *root, const Reference *reference, SourceList *ret, Error *err);

/* The rest is for the readers of that configuration. */

/* Adds the registry that the reference names, as it is reached when nothing is configured. */
Source *source_add(SourceList *sources, const Reference *reference);

/* Takes the CAs (*.crt) and the client certificate (*.cert, *.key) of a folder, if there is one. */
void source_read_certificates(Source *source, const char *folder);

/* Adds what matches a glob(7) pattern below `root`, sorted. */
void paths_add_matching(StringList *paths, const char *root, const char *pattern);

/* An OCI image layout: the folder with oci-layout, index.json and blobs/ that build tools write. */
#pragma once

#include "agent/image/manifest.h"

/* Of index.json and all the indexes below it. */
#define LAYOUT_ENTRIES_MAX 1024

typedef enum LayoutOutcome {
    LAYOUT_UNPACKED,
    LAYOUT_SKIPPED, /* No node would take it for a package: an attestation or a signature, for example. */
    LAYOUT_FAILED,
} LayoutOutcome;

typedef struct LayoutEntry {
    LayoutOutcome outcome;
    char *name;   /* Its tag, or else its digest, and its platform if an index gives one. */
    char *detail; /* The path of its tree, what it is instead of a package, or why it failed. */
} LayoutEntry;

typedef LIST(LayoutEntry) LayoutEntryList;

void layout_entry_list_done(LayoutEntryList *entries);

/* Unpacks each image, of every architecture, and each artifact into the store. One that is listed several
 * times has one entry. A broken one does not stop the others, so this fails only for the layout as a whole.
 * Names and messages may hold any text. */
int layout_unpack(const char *folder, const char *store, LayoutEntryList *ret, Error *err);

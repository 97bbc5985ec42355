/* Hides secret values in a stream, plain or as a shell quotes them, wherever its pieces happen to be cut. */
#pragma once

#include "common/util/text.h"

#define MASK_TEXT "***"

/* The lines of a secret are also hidden one by one, since scripts reflow them, unless they are shorter than
 * this: a lone brace would give nothing away, and hiding it everywhere would. */
#define MASK_LINE_LENGTH_MIN 4

typedef void MaskSink(const char *data, size_t size, void *userdata);

typedef struct Mask {
    StringList patterns;
    bool starts[256]; /* The bytes with which a pattern can begin, in any quoting. */
    MaskSink *sink;
    void *userdata;

    char *held; /* The end of the stream so far, while it could be the start of a secret. */
    size_t n_held;
    size_t n_covered; /* How much of that is part of a secret already found. */
} Mask;

void mask_init(Mask *mask, const StringList *secrets, MaskSink *sink, void *userdata);
void mask_done(Mask *mask);

void mask_feed(Mask *mask, const char *data, size_t size);

/* Ends the stream, and passes on what was held back. */
void mask_flush(Mask *mask);

/* Turns a step's output into what may leave the node: printable lines, with secrets masked. */
#pragma once

#include "common/util/mask.h"

/* A longer line is passed on in pieces. */
#define TRANSCRIPT_LINE_MAX 4096

#define TRANSCRIPT_TAIL_LINES 20
#define TRANSCRIPT_TAIL_LINE_MAX 256

typedef void TranscriptSink(const char *line, void *userdata);

/* Must stay where it was initialised. */
typedef struct Transcript {
    Mask mask;
    TranscriptSink *sink;
    void *userdata;
    char line[TRANSCRIPT_LINE_MAX];
    size_t length;
    StringList tail; /* The last lines, shortened. */
} Transcript;

void transcript_init(Transcript *transcript, const StringList *secrets, TranscriptSink *sink, void *userdata);
void transcript_done(Transcript *transcript);

void transcript_feed(Transcript *transcript, const char *data, size_t size);

/* Ends the output, and with it an unfinished line. */
void transcript_flush(Transcript *transcript);

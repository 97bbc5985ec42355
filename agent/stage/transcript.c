#include "agent/stage/transcript.h"

static bool continues_character(char c) {
    return ((unsigned char) c & 0xc0) == 0x80;
}

static void remember(Transcript *transcript, const char *line) {
    StringList *tail = &transcript->tail;

    *LIST_ADD(tail) = string_shorten(line, TRANSCRIPT_TAIL_LINE_MAX);
    if (tail->n > TRANSCRIPT_TAIL_LINES) {
        free(tail->items[0]);
        LIST_REMOVE(tail, tail->items);
    }
}

static void end_line(Transcript *transcript) {
    if (transcript->length == 0)
        return;

    _cleanup_free_ char *line = string_printable(transcript->line, transcript->length);
    transcript->length = 0;
    transcript->sink(line, transcript->userdata);
    remember(transcript, line);
}

static void on_masked(const char *data, size_t size, void *userdata) {
    Transcript *transcript = userdata;

    for (const char *c = data; c < data + size; c++) {
        /* A progress bar ends its lines with a bare CR. */
        bool ends = *c == '\n' || *c == '\r';

        /* A character starts only where the longest would fit, so that none is cut in two. */
        if (ends || transcript->length + (continues_character(*c) ? 1 : 4) > TRANSCRIPT_LINE_MAX)
            end_line(transcript);
        if (!ends)
            transcript->line[transcript->length++] = (char) (*c == '\t' ? ' ' : *c);
    }
}

void transcript_init(Transcript *transcript, const StringList *secrets, TranscriptSink *sink,
                     void *userdata) {
    *transcript = (Transcript){ .sink = sink, .userdata = userdata };
    mask_init(&transcript->mask, secrets, on_masked, transcript);
}

void transcript_done(Transcript *transcript) {
    mask_done(&transcript->mask);
    string_list_done(&transcript->tail);
}

void transcript_feed(Transcript *transcript, const char *data, size_t size) {
    mask_feed(&transcript->mask, data, size);
}

void transcript_flush(Transcript *transcript) {
    mask_flush(&transcript->mask);
    end_line(transcript);
}

#include <ctype.h>

#include "common/util/mask.h"

/* The ways in which shells write a value, as under `set -x` or in `export -p`. The quotes around the whole
 * word are left out, since the value may be only a part of it. */
typedef enum Quoting {
    QUOTING_NONE,
    QUOTING_SINGLE_BASH, /* 'it'\''s' */
    QUOTING_SINGLE_ASH,  /* 'it'"'"'s', in dash and BusyBox */
    QUOTING_BACKSLASH,   /* "a \$b", and a\ \$b in bash's [[ ]] and printf %q */
    QUOTING_ANSI_C,      /* $'a\tb\303\251' */
    _QUOTING_MAX,
} Quoting;

/* How one byte of a value is written. */
typedef struct Spelling {
    char text[sizeof("\\377")];
} Spelling;

static Spelling spell_ansi_c_escape(unsigned char c) {
    static const char controls[] = "\a\b\033\f\n\r\t\v\\'", letters[] = "abEfnrtv\\'";
    const char *control = strchr(controls, c);

    if (control)
        return (Spelling){ { '\\', letters[control - controls] } };
    return (
        Spelling){ { '\\', (char) ('0' + (c >> 6)), (char) ('0' + (c >> 3 & 7)), (char) ('0' + (c & 7)) } };
}

/* Which bytes a shell escapes depends on its version and its locale. So any byte may be escaped, and
 * `escaped` says whether the output has a backslash in this one's place. */
static Spelling spell(Quoting quoting, const char *value, size_t i, bool escaped) {
    bool is_quote = value[i] == '\'';

    if (quoting == QUOTING_SINGLE_BASH && is_quote)
        return (Spelling){ "'\\''" };
    if (quoting == QUOTING_SINGLE_ASH && i > 0 && is_quote != (value[i - 1] == '\''))
        return is_quote ? (Spelling){ "'\"'" } : (Spelling){ { '"', '\'', value[i] } };
    if (quoting == QUOTING_BACKSLASH && escaped)
        return (Spelling){ { '\\', value[i] } };
    if (quoting == QUOTING_ANSI_C && escaped)
        return spell_ansi_c_escape((unsigned char) value[i]);
    return (Spelling){ { value[i] } };
}

static void add_trimmed(Mask *mask, const char *s, size_t length, size_t length_min) {
    for (; length > 0 && isspace((unsigned char) *s); length--)
        s++;
    while (length > 0 && isspace((unsigned char) s[length - 1]))
        length--;
    if (length < length_min)
        return;

    _cleanup_free_ char *pattern = xstrndup(s, length);
    string_list_add_unique(&mask->patterns, pattern);
    mask->starts[(unsigned char) *s] = true;
    mask->starts['\\'] = true;
}

void mask_init(Mask *mask, const StringList *secrets, MaskSink *sink, void *userdata) {
    *mask = (Mask){ .sink = sink, .userdata = userdata };

    LIST_FOREACH(secret, *secrets) {
        add_trimmed(mask, *secret, strlen(*secret), 1);
        for (const char *line = *secret; *line; line += strspn(line, "\r\n")) {
            size_t length = strcspn(line, "\r\n");

            add_trimmed(mask, line, length, MASK_LINE_LENGTH_MIN);
            line += length;
        }
    }
}

void mask_done(Mask *mask) {
    string_list_done(&mask->patterns);
    free(mask->held);
    *mask = (Mask){};
}

/* The length of the pattern as quoted at `data`, 0 if it is not there, or -EAGAIN if the data ends too soon
 * to tell. */
static ssize_t match_quoted(const char *pattern, Quoting quoting, const char *data, size_t size) {
    size_t length = 0;

    for (size_t i = 0; pattern[i]; i++) {
        const Spelling spelling = spell(quoting, pattern, i, length < size && data[length] == '\\');

        for (const char *c = spelling.text; *c; c++, length++) {
            if (length == size)
                return -EAGAIN;
            if (data[length] != *c)
                return 0;
        }
    }
    return (ssize_t) length;
}

/* The length of the longest secret that starts at `data`, or -EAGAIN if that depends on what is yet to
 * come. */
static ssize_t match(const Mask *mask, const char *data, size_t size, bool ended) {
    ssize_t longest = 0;

    if (!mask->starts[(unsigned char) *data])
        return 0;

    LIST_FOREACH(pattern, mask->patterns) {
        if (*data != **pattern && *data != '\\')
            continue;

        for (Quoting quoting = 0; quoting < _QUOTING_MAX; quoting++) {
            ssize_t length = match_quoted(*pattern, quoting, data, size);
            if (length < 0 && !ended)
                return length;

            longest = MAX(longest, length);
        }
    }
    return longest;
}

/* Looks for a secret at every byte, inside another too, so that secrets that overlap leave nothing
 * showing. */
static void release(Mask *mask, bool ended) {
    size_t i, clear = mask->n_covered; /* Where the text that is neither passed on nor hidden begins. */

    for (i = 0; i < mask->n_held; i++) {
        ssize_t length = match(mask, mask->held + i, mask->n_held - i, ended);
        if (length < 0)
            break;
        if (length == 0)
            continue;

        if (i >= clear) {
            mask->sink(mask->held + clear, i - clear, mask->userdata);
            mask->sink(MASK_TEXT, strlen(MASK_TEXT), mask->userdata);
        }
        clear = MAX(clear, i + (size_t) length);
    }
    if (i > clear)
        mask->sink(mask->held + clear, i - clear, mask->userdata);

    mask->n_covered = clear > i ? clear - i : 0;
    mask->n_held -= i;
    memmove(mask->held, mask->held + i, mask->n_held);
}

void mask_feed(Mask *mask, const char *data, size_t size) {
    mask->held = xreallocarray(mask->held, mask->n_held + size + 1, 1);
    memcpy(mask->held + mask->n_held, data, size);
    mask->n_held += size;
    release(mask, false);
}

void mask_flush(Mask *mask) {
    if (mask->n_held > 0)
        release(mask, true);
}

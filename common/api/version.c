#include "common/api/version.h"
#include "common/util/text.h"

#define DIGITS "0123456789"
#define IDENTIFIER DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-"

/* Numbers stay text, since they may be of any length. */
typedef struct Span {
    const char *start;
    size_t length;
} Span;

typedef struct Version {
    Span numbers[3];
    size_t n_numbers;
    const char *prerelease; /* At its "-", or NULL. */
} Version;

static Span span_of(const char *s, const char *characters) {
    return (Span){ s, strspn(s, characters) };
}

static bool span_is_number(Span span) {
    return span.length > 0 && strspn(span.start, DIGITS) >= span.length;
}

static bool span_is_padded(Span span) {
    return span_is_number(span) && span.length > 1 && span.start[0] == '0';
}

static int span_compare(Span a, Span b) {
    if (span_is_number(a) != span_is_number(b))
        return span_is_number(a) ? -1 : 1;
    if (span_is_number(a) && a.length != b.length)
        return CMP(a.length, b.length);

    int order = strncmp(a.start, b.start, MIN(a.length, b.length));
    return order != 0 ? order : CMP(a.length, b.length);
}

/* Skips a sign and the dotted identifiers after it. Returns NULL if they are malformed. */
static const char *identifiers_skip(const char *s, bool may_be_padded) {
    do {
        Span span = span_of(s + 1, IDENTIFIER);
        if (span.length == 0 || (!may_be_padded && span_is_padded(span)))
            return NULL;
        s += span.length + 1;
    } while (*s == '.');
    return s;
}

static bool version_parse(const char *s, Version *version) {
    *version = (Version){ .numbers = { { "0", 1 }, { "0", 1 }, { "0", 1 } } };

    for (s += *s == 'v';; s++) {
        Span number = span_of(s, DIGITS);
        if (number.length == 0 || span_is_padded(number))
            return false;

        version->numbers[version->n_numbers++] = number;
        s += number.length;
        if (version->n_numbers == 3 || *s != '.')
            break;
    }
    if (version->n_numbers < 3)
        return !*s;

    if (*s == '-') {
        version->prerelease = s;
        s = identifiers_skip(s, false);
    }
    if (s && *s == '+')
        s = identifiers_skip(s, true);
    return s && !*s;
}

bool version_is_valid(const char *version) {
    return version_parse(version, &(Version){});
}

bool version_is_strict(const char *version) {
    Version parsed;

    return *version != 'v' && version_parse(version, &parsed) && parsed.n_numbers == 3;
}

static int prerelease_compare(const char *a, const char *b) {
    if (!a || !b)
        return CMP(!a, !b);

    do {
        Span first = span_of(a + 1, IDENTIFIER), second = span_of(b + 1, IDENTIFIER);

        int order = span_compare(first, second);
        if (order != 0)
            return order;

        a += first.length + 1;
        b += second.length + 1;
    } while (*a == '.' && *b == '.');
    return CMP(*a == '.', *b == '.');
}

int version_compare(const char *a, const char *b) {
    Version first, second;
    bool first_valid = version_parse(a, &first), second_valid = version_parse(b, &second);

    if (!first_valid || !second_valid)
        return CMP(first_valid, second_valid);

    for (size_t i = 0; i < ELEMENTSOF(first.numbers); i++) {
        int order = span_compare(first.numbers[i], second.numbers[i]);
        if (order != 0)
            return order;
    }
    return prerelease_compare(first.prerelease, second.prerelease);
}

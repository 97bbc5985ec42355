#include <ctype.h>

#include "agent/image/challenge.h"

#define SEPARATORS " \t,"

void challenge_done(Challenge *challenge) {
    string_map_done(&challenge->parameters);
    *challenge = (Challenge){};
}

static char *word_take(const char **at) {
    size_t length = strcspn(*at, SEPARATORS "=");
    char *word = xstrndup(*at, length);

    for (char *c = word; *c; c++)
        *c = (char) tolower((unsigned char) *c);
    *at += length + strspn(*at + length, " \t");
    return word;
}

static char *value_take(const char **at) {
    const char *in = *at + strspn(*at, " \t");

    if (*in != '"') {
        *at = in + strcspn(in, SEPARATORS);
        return xstrndup(in, (size_t) (*at - in));
    }

    char *value = xcalloc(strlen(in), 1), *out = value;
    for (in++; *in && *in != '"'; in++) {
        if (in[0] == '\\' && in[1])
            in++;
        *out++ = *in;
    }
    *at = *in ? in + 1 : in;
    return value;
}

Challenge challenge_parse(const char *header) {
    Challenge best = {};
    bool in_best = false;

    for (const char *at = header; *(at += strspn(at, SEPARATORS));) {
        _cleanup_free_ char *word = word_take(&at);

        if (*at == '=') {
            at++;
            _cleanup_free_ char *value = value_take(&at);
            if (in_best)
                string_map_set(&best.parameters, word, value);
            continue;
        }

        ChallengeScheme scheme = streq(word, "bearer")  ? CHALLENGE_BEARER
                                 : streq(word, "basic") ? CHALLENGE_BASIC
                                                        : CHALLENGE_NONE;
        in_best = scheme > best.scheme;
        if (in_best) {
            challenge_done(&best);
            best.scheme = scheme;
        }
    }
    return best;
}

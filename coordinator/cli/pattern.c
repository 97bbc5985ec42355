#include "coordinator/cli/pattern.h"

static const struct {
    const char *go;
    const char *posix;
    const char *in_brackets;
} spellings[] = {
    { "\\d", "[0-9]", "0-9" },
    { "\\D", "[^0-9]" },
    { "\\w", "[0-9A-Za-z_]", "0-9A-Za-z_" },
    { "\\W", "[^0-9A-Za-z_]" },
    { "\\.", "\\.", "." },
    { "\\-", "-", "[.-.]" },
    { "(?:", "(" },
};

void patterns_done(Patterns *patterns) {
    LIST_FOREACH(pattern, *patterns) {
        if (pattern->regex)
            regfree(pattern->regex);
        free(pattern->regex);
        free(pattern->text);
    }
    free(TAKE_STRUCT(*patterns).items);
}

/* Appends the POSIX spelling of what `s` begins with, and returns the rest. Returns NULL for an escape that
 * POSIX would silently take for something else. */
static const char *translate_next(const char *s, bool *in_brackets, char **result) {
    ARRAY_FOREACH(spelling, spellings) {
        const char *posix = *in_brackets ? spelling->in_brackets : spelling->posix;

        if (posix && startswith(s, spelling->go)) {
            string_append(result, "%s", posix);
            return s + strlen(spelling->go);
        }
    }
    if (*s == '\\' && (*in_brackets || !s[1] || !strchr("*+?^${}[]|()\\", s[1])))
        return NULL;

    const char *class_end = *in_brackets && startswith(s, "[:") ? strstr(s, ":]") : NULL;
    size_t length = class_end ? (size_t) (class_end + 2 - s) : *s == '\\' ? 2 : 1;
    if (length == 1 && (*s == '[' || *s == ']'))
        *in_brackets = *s == '[';

    string_append(result, "%.*s", (int) length, s);
    return s + length;
}

static int pattern_compile(Pattern *pattern, Error *err) {
    _cleanup_free_ regex_t *regex = NEW(regex_t);
    _cleanup_free_ char *posix = NULL;
    bool in_brackets = false;
    char reason[128];

    for (const char *s = pattern->text; *s;) {
        const char *rest = translate_next(s, &in_brackets, &posix);

        if (!rest)
            return error_set(err, -EINVAL, "the escape %.2s is not supported", s);
        s = rest;
    }

    int code = regcomp(regex, strempty(posix), REG_EXTENDED);
    if (code != 0) {
        (void) regerror(code, regex, reason, sizeof(reason));
        return error_set(err, -EINVAL, "%s", reason);
    }

    pattern->regex = TAKE_PTR(regex);
    return 0;
}

int patterns_parse(const StringList *texts, Patterns *ret, Error *err) {
    _cleanup_(patterns_done) Patterns patterns = {};

    LIST_FOREACH(text, *texts) {
        Pattern *pattern = LIST_ADD(&patterns);

        pattern->text = xstrdup(*text);
        int r = strpbrk(*text, ".*+?^${}[]|()\\") ? pattern_compile(pattern, err) : 0;
        if (r < 0)
            return error_prefix(err, r, "the node pattern \"%s\" is not valid", *text);
    }

    *ret = TAKE_STRUCT(patterns);
    return 0;
}

/* POSIX finds the longest match at the first position, so a whole match is found if there is one. */
bool pattern_matches(const Pattern *pattern, const char *name) {
    regmatch_t match;

    if (!pattern->regex)
        return streq(pattern->text, name);
    return regexec(pattern->regex, name, 1, &match, 0) == 0 && match.rm_so == 0 && name[match.rm_eo] == '\0';
}

bool patterns_match(const Patterns *patterns, const char *name) {
    LIST_FOREACH(pattern, *patterns)
        if (pattern_matches(pattern, name))
            return true;
    return patterns->n == 0;
}

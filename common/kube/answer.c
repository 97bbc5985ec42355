#include "common/kube/answer.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

#define ESCAPED_NUL "\\u0000"

/* The length of the string, the escape or the single byte that `s` starts with. */
static size_t piece_length(const char *s, bool in_string) {
    size_t n = 1;

    if (in_string)
        return *s == '\\' && s[1] ? 2 : 1;
    if (*s != '"')
        return 1;

    while (s[n] && s[n] != '"')
        n += piece_length(s + n, true);
    return n + (s[n] == '"');
}

static void key_mend(Buffer *mended, const char *s, const char *end) {
    for (size_t n; s < end; s += n) {
        bool is_nul = startswith(s, ESCAPED_NUL);

        n = is_nul ? strlen(ESCAPED_NUL) : piece_length(s, true);
        buffer_append(mended, is_nul ? "\\\\x00" : s, is_nul ? strlen("\\\\x00") : n);
    }
}

static Buffer mend(const char *s) {
    Buffer mended = {};
    size_t depth = 0;

    for (size_t n; *s; s += n) {
        n = piece_length(s, false);
        if (strchr("{[", *s) && depth++ == ANSWER_DEPTH_MAX)
            buffer_append(&mended, "null", strlen("null"));

        if (depth <= ANSWER_DEPTH_MAX && *s == '"' && s[n + strspn(s + n, " \t\r\n")] == ':')
            key_mend(&mended, s, s + n);
        else if (depth <= ANSWER_DEPTH_MAX)
            buffer_append(&mended, s, n);

        if (strchr("}]", *s) && depth > 0)
            depth--;
    }
    return mended;
}

/* Cuts out each member that `opening` begins, from its comma to the end of its list, unless it holds
 * `wanted`. The opening cannot match within a string, where quotes are escaped. */
static void members_cut(char *s, const char *opening, const char *wanted) {
    char *out = s;

    for (char *found; (found = strstr(s, opening));) {
        char *end = found + strlen(opening);

        for (int depth = 1; *end && depth > 0; end += piece_length(end, false))
            depth += (*end == '[') - (*end == ']');

        bool stays = wanted && memmem(found, (size_t) (end - found), wanted, strlen(wanted));
        size_t kept = (size_t) ((stays ? end : found) - s);
        out = (char *) memmove(out, s, kept) + kept;
        s = end;
    }
    memmove(out, s, strlen(s) + 1);
}

int answer_parse(const char *text, size_t size, json_t **ret, Error *err) {
    _cleanup_free_ char *copy = xstrndup(strempty(text), size);

    if (strlen(copy) == size) {
        /* Two thirds of a Node. No map that users fill holds lists of objects, so nothing else matches. */
        members_cut(copy, ",\"managedFields\":[{", "\"f:unschedulable\"");
        members_cut(copy, ",\"images\":[{", NULL);
        if (json_parse(copy, strlen(copy), ret, NULL) >= 0)
            return 0;

        _cleanup_(buffer_done) Buffer mended = mend(copy);
        if (json_parse(mended.data, mended.size, ret, NULL) >= 0)
            return 0;
    }
    return error_set(err, -EBADMSG, "the answer is not valid JSON");
}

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

static void key_sanitize(Buffer *sanitized, const char *s, const char *end) {
    for (size_t n; s < end; s += n) {
        bool is_nul = startswith(s, ESCAPED_NUL);

        n = is_nul ? strlen(ESCAPED_NUL) : piece_length(s, true);
        buffer_append(sanitized, is_nul ? "\\\\x00" : s, is_nul ? strlen("\\\\x00") : n);
    }
}

/* Rewrites the two things that jansson refuses: a NUL in a key, and nesting that is too deep. */
static Buffer text_sanitize(const char *s) {
    Buffer sanitized = {};
    size_t depth = 0;

    for (size_t n; *s; s += n) {
        n = piece_length(s, false);
        if (strchr("{[", *s) && depth++ == ANSWER_DEPTH_MAX)
            buffer_append(&sanitized, "null", strlen("null"));

        bool is_key = *s == '"' && s[n + strspn(s + n, " \t\r\n")] == ':';
        if (depth <= ANSWER_DEPTH_MAX && is_key)
            key_sanitize(&sanitized, s, s + n);
        else if (depth <= ANSWER_DEPTH_MAX)
            buffer_append(&sanitized, s, n);

        if (strchr("}]", *s) && depth > 0)
            depth--;
    }
    return sanitized;
}

/* Cuts out each member that `opening` begins, from its comma to the end of its list, unless it holds
 * one of `wanted`. The opening cannot match within a string, where quotes are escaped. */
static void members_cut(char *s, const char *opening, const char *const *wanted) {
    char *out = s;

    for (char *found; (found = strstr(s, opening));) {
        char *end = found + strlen(opening);

        for (int depth = 1; *end && depth > 0; end += piece_length(end, false))
            depth += (*end == '[') - (*end == ']');

        bool stays = false;
        for (const char *const *text = wanted; text && *text; text++)
            stays = stays || memmem(found, (size_t) (end - found), *text, strlen(*text));

        size_t kept = (size_t) ((stays ? end : found) - s);
        out = (char *) memmove(out, s, kept) + kept;
        s = end;
    }
    memmove(out, s, strlen(s) + 1);
}

int answer_parse(const char *text, size_t size, bool of_nodes, json_t **ret, Error *err) {
    _cleanup_free_ char *copy = xstrndup(strempty(text), size);

    if (strlen(copy) != size)
        return error_set(err, -EBADMSG, "the answer is not valid JSON");

    /* These two are two thirds of a Node. The values of labels and annotations are strings, so no key that a
     * user has chosen can match. */
    members_cut(copy, ",\"managedFields\":[{",
                (const char *const[]){ "\"f:unschedulable\"", "\"" UNDO_MANAGER "\"", NULL });
    if (of_nodes)
        members_cut(copy, ",\"images\":[{", NULL);
    if (json_parse(copy, strlen(copy), ret, NULL) >= 0)
        return 0;

    _cleanup_(buffer_done) Buffer sanitized = text_sanitize(copy);
    if (json_parse(sanitized.data, sanitized.size, ret, NULL) < 0)
        return error_set(err, -EBADMSG, "the answer is not valid JSON");
    return 0;
}

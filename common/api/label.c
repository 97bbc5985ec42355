#include "common/api/label.h"
#include "common/util/text.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define DNS_NAME_MAX 253
#define WORD_MAX 63
#define WORD_HINT "up to 63 letters, digits, \"-\", \"_\" and \".\", with a letter or digit first and last"

static bool word_is_valid(const char *word) {
    size_t n = strspn(word, LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_.");

    if (n == 0 || n > WORD_MAX || word[n])
        return false;
    return !strchr("-_.", word[0]) && !strchr("-_.", word[n - 1]);
}

bool dns_name_is_valid(const char *name) {
    if (strlen(name) > DNS_NAME_MAX)
        return false;

    for (const char *part = name;; part++) {
        size_t n = strspn(part, LOWER_AND_DIGITS "-");

        if (n == 0 || part[0] == '-' || part[n - 1] == '-')
            return false;
        part += n;
        if (*part != '.')
            return !*part;
    }
}

static bool key_is_valid(const char *key) {
    const char *slash = strchr(key, '/');

    if (!slash)
        return word_is_valid(key);

    _cleanup_free_ char *prefix = xstrndup(key, (size_t) (slash - key));
    return dns_name_is_valid(prefix) && word_is_valid(slash + 1);
}

int label_validate(const char *path, const char *key, const char *value, Error *err) {
    if (!key_is_valid(key))
        return error_set(
            err, -EBADMSG,
            "%s: \"%.300s\" is not a valid key; use an optional DNS name and \"/\", then " WORD_HINT, path,
            key);
    if (!isempty(value) && !word_is_valid(value))
        return error_set(err, -EBADMSG, "%s: a value for \"%s\" is not a label value; use " WORD_HINT, path,
                         key);
    return 0;
}

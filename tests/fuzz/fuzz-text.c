/* The small notations, and the two formats that become JSON. */

#include <ctype.h>

#include "agent/image/toml.h"
#include "common/api/node.h"
#include "common/api/package.h"
#include "common/api/quantity.h"
#include "common/api/version.h"
#include "common/util/digest.h"
#include "common/util/yaml.h"
#include "tests/fuzz/fuzz.h"

static void check_json(const json_t *json) {
    _cleanup_free_ char *text = json_canonical(json);
    _cleanup_json_ json_t *again = NULL;

    assert(json_parse(text, strlen(text), &again, NULL) >= 0 && json_equal(json, again));
}

FUZZ(yaml) {
    _cleanup_json_ json_t *documents = NULL;
    Error err;

    if (yaml_parse(text, size, &documents, &err) >= 0)
        check_json(documents);
}

FUZZ(toml) {
    _cleanup_json_ json_t *table = NULL;
    Error err;

    if (toml_parse(text, &table, &err) >= 0)
        check_json(table);
}

FUZZ(quantity) {
    int64_t milli;

    if (quantity_parse(text, &milli) < 0)
        return;
    assert(milli >= 0);
    fuzz_check_value(&quantity_codec, &milli);
}

FUZZ(time) {
    usec_t usec;

    if (duration_parse(text, &usec) >= 0)
        fuzz_check_value(&codec_duration, &usec);
    if (timestamp_parse(text, &usec) >= 0)
        fuzz_check_value(&codec_timestamp, &usec);
}

FUZZ(version) {
    _cleanup_(string_list_done) StringList versions = fuzz_split(text, 3);
    const char *a = versions.items[0], *b = versions.items[1], *c = versions.items[2];

    assert(!version_is_strict(a) || version_is_valid(a));
    assert(version_compare(a, a) == 0);
    assert(CMP(version_compare(a, b), 0) == CMP(0, version_compare(b, a)));
    assert(version_compare(a, b) > 0 || version_compare(b, c) > 0 || version_compare(a, c) <= 0);
}

FUZZ(glob) {
    _cleanup_(string_list_done) StringList parts = fuzz_split(text, 2);
    const char *pattern = parts.items[0], *key = parts.items[1];
    bool matches = config_pattern_matches(pattern, key);

    assert(strchr(pattern, '*') || matches == streq(pattern, key));
    assert(config_pattern_matches("*", key));
}

FUZZ(taint) {
    _cleanup_(taint_done) Taint taint = {};
    Error err;

    if (taint_parse(text, &taint, &err) < 0)
        return;

    _cleanup_free_ char *again =
        xasprintf("%s%s%s:%s", taint.key, taint.value ? "=" : "", strempty(taint.value), taint.effect);
    assert(streq(again, text));
}

FUZZ(base64) {
    _cleanup_free_ char *encoded = base64_encode(text, size), *decoded = NULL, *any = NULL;
    size_t decoded_size;

    assert(base64_decode(encoded, &decoded, &decoded_size) >= 0);
    assert(decoded_size == size && memcmp(decoded, text, size) == 0);
    assert(base64_decode(text, &any, &decoded_size) < 0 || (decoded_size <= size && !any[decoded_size]));
}

FUZZ(printable) {
    _cleanup_free_ char *shown = string_printable(text, size);
    _cleanup_json_ json_t *utf8 = json_string(shown);

    assert(utf8);
    for (const char *c = shown; *c; c++)
        assert(!iscntrl((unsigned char) *c) || *c == '\t');
}

#include "agent/image/toml.h"
#include "agent/image/fault.h"
#include "common/util/file.h"

#define QUOTED(number) #number
#define NESTED_PAST(limit) "nested deeper than the limit of " QUOTED(limit)
#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define BLANK " \t"
#define WHITE BLANK "\r\n"

/* Functions return false or NULL once they have set `fault`. */
typedef struct Parser {
    const char *at;
    const char *fault;
    unsigned depth;
} Parser;

static bool parser_fail(Parser *parser, const char *fault) {
    parser->fault = fault;
    return false;
}

static bool parser_take(Parser *parser, const char *token) {
    const char *rest = startswith(parser->at, token);

    if (rest)
        parser->at = rest;
    return rest;
}

/* Skips these characters, and comments. */
static void parser_skip(Parser *parser, const char *characters) {
    for (parser->at += strspn(parser->at, characters); *parser->at == '#';) {
        parser->at += strcspn(parser->at, "\n");
        parser->at += strspn(parser->at, characters);
    }
}

static bool parse_code_point(Parser *parser, size_t digits, char **out) {
    if (strspn(parser->at, "0123456789abcdefABCDEF") < digits)
        return parser_fail(parser, "bad escape");

    _cleanup_free_ char *hex = xstrndup(parser->at, digits);
    unsigned long code = strtoul(hex, NULL, 16);
    if (code == 0 || code > 0x10ffff)
        return parser_fail(parser, "bad escape");
    parser->at += digits;

    /* UTF-8 */
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char) (more == 0 ? code : (0xff80U >> more) | (code >> (6 * more)));
    while (more-- > 0)
        *(*out)++ = (char) (0x80 | ((code >> (6 * more)) & 0x3f));
    return true;
}

static bool parse_escape(Parser *parser, bool multiline, char **out) {
    static const char letters[] = "btnfr\"\\", meanings[] = "\b\t\n\f\r\"\\";
    const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;

    if (letter) {
        parser->at++;
        *(*out)++ = meanings[letter - letters];
        return true;
    }
    if (parser_take(parser, "u"))
        return parse_code_point(parser, 4, out);
    if (parser_take(parser, "U"))
        return parse_code_point(parser, 8, out);
    if (!multiline || parser->at[strspn(parser->at, BLANK "\r")] != '\n')
        return parser_fail(parser, "bad escape");

    parser->at += strspn(parser->at, WHITE);
    return true;
}

/* An upper bound on the size of the string that starts here, found without reading the rest of the file. */
static size_t string_size_max(const char *at, const char *closing, bool escapes) {
    const char *end = at;

    while (*end && !startswith(end, closing))
        end += escapes && end[0] == '\\' && end[1] ? 2 : 1;
    return (size_t) (end - at) + 2;
}

static json_t *parse_string(Parser *parser) {
    const char quote = *parser->at, triple[] = { quote, quote, quote, '\0' };
    bool multiline = startswith(parser->at, triple), escapes = quote == '"';
    const char *closing = multiline ? triple : triple + 2;

    parser->at += strlen(closing);
    if (multiline && !parser_take(parser, "\n"))
        (void) parser_take(parser, "\r\n");

    _cleanup_free_ char *text = xcalloc(string_size_max(parser->at, closing, escapes) + 1, 1);
    char *out = text;
    while (!parser->fault && !parser_take(parser, closing))
        if (!*parser->at || (*parser->at == '\n' && !multiline))
            (void) parser_fail(parser, "a string does not end");
        else if (escapes && parser_take(parser, "\\"))
            (void) parse_escape(parser, multiline, &out);
        else
            *out++ = *parser->at++;
    if (parser->fault)
        return NULL;

    /* Of up to five quotes in a row, the last three close the string. */
    for (int i = 0; multiline && i < 2 && *parser->at == quote; i++)
        *out++ = *parser->at++;

    json_t *string = json_string(text);
    if (!string)
        (void) parser_fail(parser, "a string is not UTF-8");
    return string;
}

static char *parse_simple_key(Parser *parser) {
    if (*parser->at == '"' || *parser->at == '\'') {
        _cleanup_json_ json_t *string = parse_string(parser);
        return xstrdup(json_string_value(string));
    }

    size_t length = strspn(parser->at, BARE_KEY);
    if (length == 0) {
        (void) parser_fail(parser, "expected a key");
        return NULL;
    }
    parser->at += length;
    return xstrndup(parser->at - length, length);
}

/* The table that `key` names, made if it is missing. An array of tables stands for its last one. */
static json_t *table_enter(Parser *parser, json_t *table, const char *key) {
    if (!json_object_get(table, key))
        json_object_set_new(table, key, must(json_object()));

    json_t *inner = json_object_get(table, key);
    if (json_is_array(inner))
        inner = json_array_get(inner, json_array_size(inner) - 1);
    return json_is_object(inner) || parser_fail(parser, "a key is defined twice") ? inner : NULL;
}

/* Reads a dotted key. Returns its last part, and moves *table down to the table that holds it. */
static char *parse_key(Parser *parser, json_t **table) {
    for (; *table; parser->depth++) {
        if (parser->depth >= TOML_DEPTH_MAX) {
            (void) parser_fail(parser, NESTED_PAST(TOML_DEPTH_MAX));
            return NULL;
        }

        parser_skip(parser, BLANK);
        _cleanup_free_ char *key = parse_simple_key(parser);
        parser_skip(parser, BLANK);
        if (!key || !parser_take(parser, "."))
            return TAKE_PTR(key);
        *table = table_enter(parser, *table, key);
    }
    return NULL;
}

static json_t *parse_value(Parser *parser);

static bool parse_assignment(Parser *parser, json_t *table) {
    unsigned depth = parser->depth;

    _cleanup_free_ char *key = parse_key(parser, &table);
    if (!key)
        return false;
    if (json_object_get(table, key))
        return parser_fail(parser, "a key is defined twice");
    if (!parser_take(parser, "="))
        return parser_fail(parser, "expected \"=\"");

    parser_skip(parser, BLANK);
    json_t *value = parse_value(parser);
    parser->depth = depth;
    return value && json_object_set_new(table, key, value) == 0;
}

/* Fills an array or an inline table. */
static bool parse_items(Parser *parser, json_t *container, const char *closing) {
    if (++parser->depth >= TOML_DEPTH_MAX)
        return parser_fail(parser, NESTED_PAST(TOML_DEPTH_MAX));

    for (parser_skip(parser, WHITE); !parser_take(parser, closing); parser_skip(parser, WHITE)) {
        if (json_is_array(container) ? json_array_append_new(container, parse_value(parser)) < 0
                                     : !parse_assignment(parser, container))
            return false;

        parser_skip(parser, WHITE);
        if (!parser_take(parser, ",") && *parser->at != *closing)
            return parser_fail(parser, "expected a comma or a closing bracket");
    }

    parser->depth--;
    return true;
}

static json_t *parse_value(Parser *parser) {
    if (*parser->at == '"' || *parser->at == '\'')
        return parse_string(parser);
    if (parser_take(parser, "true"))
        return json_true();
    if (parser_take(parser, "false"))
        return json_false();
    if (parser_take(parser, "inf") || parser_take(parser, "nan"))
        return json_null();

    if (*parser->at && strchr("+-0123456789", *parser->at)) {
        parser->at += strspn(parser->at, BARE_KEY "+.: ");
        return json_null();
    }

    bool is_array = parser_take(parser, "[");
    if (!is_array && !parser_take(parser, "{")) {
        (void) parser_fail(parser, "expected a value");
        return NULL;
    }

    _cleanup_json_ json_t *container = must(is_array ? json_array() : json_object());
    return parse_items(parser, container, is_array ? "]" : "}") ? TAKE_PTR(container) : NULL;
}

/* Reads what follows the first bracket of [table] or [[table]], and moves *table down to that table. */
static bool parse_header(Parser *parser, json_t **table) {
    bool is_array = parser_take(parser, "[");

    parser->depth = 0;
    _cleanup_free_ char *key = parse_key(parser, table);
    if (!key)
        return false;
    if (!parser_take(parser, is_array ? "]]" : "]"))
        return parser_fail(parser, "expected a closing bracket");

    if (is_array && !json_object_get(*table, key))
        json_object_set_new(*table, key, must(json_array()));
    if (is_array != json_is_array(json_object_get(*table, key)))
        return parser_fail(parser, "a key is defined twice");
    if (is_array)
        json_array_append_new(json_object_get(*table, key), must(json_object()));

    *table = table_enter(parser, *table, key);
    return *table;
}

static bool parse_document(Parser *parser, json_t *root) {
    json_t *table = root;

    (void) parser_take(parser, "\xef\xbb\xbf");
    for (parser_skip(parser, WHITE); *parser->at; parser_skip(parser, WHITE)) {
        bool is_header = parser_take(parser, "[");

        if (is_header)
            table = root;
        if (is_header ? !parse_header(parser, &table) : !parse_assignment(parser, table))
            return false;

        parser_skip(parser, BLANK "\r");
        if (*parser->at && *parser->at != '\n')
            return parser_fail(parser, "expected the end of the line");
    }
    return true;
}

int toml_parse(const char *text, json_t **ret, Error *err) {
    _cleanup_json_ json_t *root = must(json_object());
    Parser parser = { .at = text };

    if (!parse_document(&parser, root)) {
        unsigned line = 1;

        for (const char *c = text; c < parser.at; c++)
            line += *c == '\n';
        return error_set(err, -EBADMSG, "line %u: %s", line, parser.fault);
    }

    *ret = TAKE_PTR(root);
    return 0;
}

int toml_parse_file(const char *path, json_t **ret, Error *err) {
    _cleanup_free_ char *text = NULL;

    int r = file_read(path, TOML_SIZE_MAX, &text, NULL, err);
    if (r < 0 && !config_is_absent(r))
        return r;

    r = toml_parse(strempty(text), ret, err);
    return r < 0 ? error_prefix(err, r, "%s", path) : 0;
}

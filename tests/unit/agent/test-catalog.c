#include <glob.h>

#include "common/util/file.h"
#include "tests/unit/test.h"

#define ID_LENGTH 32

static char *read_text(const char *path) {
    char *text;
    Error err;

    assert_ok(file_read(path, (size_t) 1024 * 1024, &text, NULL, &err));
    return text;
}

/* Adds the string literals that look like an ID, on lines that speak of a MESSAGE. */
static void find_ids(const char *path, StringList *ids) {
    _cleanup_free_ char *text = read_text(path);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        for (const char *s = strstr(line, "MESSAGE"); s && (s = strchr(s, '"')); s++)
            if (strspn(s + 1, "0123456789abcdef") == ID_LENGTH)
                string_list_addf(ids, "%.*s", ID_LENGTH, s + 1);
}

TEST(each_message_id_is_in_the_catalog_and_the_manual) {
    _cleanup_free_ char *catalog = read_text("units/nodewright.catalog"),
                        *manual = read_text("docs/agent.md");
    _cleanup_(string_list_done) StringList ids = {};
    _cleanup_(globfree) glob_t sources = {};
    size_t entries = 0;

    ck_assert_int_eq(glob("{agent,common,coordinator}/{,*/}*.[ch]", GLOB_BRACE, NULL, &sources), 0);
    for (size_t i = 0; i < sources.gl_pathc; i++)
        find_ids(sources.gl_pathv[i], &ids);

    LIST_FOREACH(id, ids) {
        _cleanup_free_ char *head = xasprintf("\n\n-- %s\nSubject: ", *id);

        ck_assert_msg(strstr(catalog, head), "the catalog lacks %s", *id);
        ck_assert_msg(strstr(manual, *id), "docs/agent.md lacks %s", *id);
    }

    for (const char *s = catalog; (s = strstr(s, "\n-- ")); s++)
        entries++;
    ck_assert_uint_eq(entries, ids.n);
}

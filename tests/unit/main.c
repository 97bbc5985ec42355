#include <stdio.h>

#include "common/util/file.h"
#include "tests/unit/test.h"

#define TEST_TIMEOUT_SEC 60

static SRunner *runner;
static StringList kept_strings;
static json_t *kept_json;
static char scratch[] = "/tmp/nodewright-unit-XXXXXX";

static void test_begin(void) {
    kept_json = must(json_array());
}

static void test_end(void) {
    json_decref(kept_json);
    string_list_done(&kept_strings);
}

void test_register(const TTest *test, int runs) {
    static StringList names;
    static const char *file;
    static TCase *tests;

    /* A file's constructors run one after another. */
    if (!streq(file, test->file)) {
        file = test->file;

        const char *name = strrchr(file, '/') + strlen("/test-");
        string_list_addf(&names, "%.*s", (int) (strlen(name) - strlen(".c")), name);

        Suite *suite = suite_create(names.items[names.n - 1]);
        tests = tcase_create(names.items[names.n - 1]);
        tcase_set_timeout(tests, TEST_TIMEOUT_SEC);
        tcase_add_checked_fixture(tests, test_begin, test_end);
        suite_add_tcase(suite, tests);

        if (runner)
            srunner_add_suite(runner, suite);
        else
            runner = srunner_create(suite);
    }
    tcase_add_loop_test(tests, test, 0, runs);
}

json_t *test_json(const char *format, ...) {
    va_list arguments;
    json_t *json = NULL;
    Error err;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    assert_ok(json_parse(text, strlen(text), &json, &err));
    json_array_append_new(kept_json, json);
    return json;
}

const char *test_path(const char *name) {
    _cleanup_free_ char *folder = xasprintf("%s/%d", scratch, getpid());
    Error err;

    assert_ok(directory_make(folder, 0755, &err));
    string_list_addf(&kept_strings, "%s/%s", folder, name);
    return kept_strings.items[kept_strings.n - 1];
}

int main(void) {
    if (!mkdtemp(scratch)) {
        perror(scratch);
        return EXIT_FAILURE;
    }

    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;

    srunner_free(runner);
    (void) tree_remove(scratch, NULL);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

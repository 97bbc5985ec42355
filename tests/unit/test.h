/* Unit tests register themselves. Each file is a Check suite, named after it: test-clock.c is "clock". */
#pragma once

#include <check.h>

#include "common/util/json.h"
#include "common/util/text.h"

/* Runs `n` times, with `_i` counting from 0. */
#define TEST_LOOP(name, n)                                             \
    static void name(int _i);                                          \
    __attribute__((constructor)) static void name##_register(void) {   \
        static const TTest test = { #name, name, __FILE__, __LINE__ }; \
        test_register(&test, (int) (n));                               \
    }                                                                  \
    static void name(int _i)

#define TEST(name) TEST_LOOP(name, 1)

/* Runs once for each row of an array. */
#define TEST_EACH(name, rows) TEST_LOOP(name, ELEMENTSOF(rows))

void test_register(const TTest *test, int runs);

/* Asserts that a call with a trailing `&err` succeeds, showing its message otherwise. */
#define assert_ok(call) ck_assert_msg((call) >= 0, "%s failed: %s", #call, err.message)

#define assert_contains(text, part) \
    ck_assert_msg(strstr(strempty(text), (part)), "\"%s\" lacks \"%s\"", strempty(text), (part))

/* Parses JSON in which ' stands for ". The value lives until the test ends. */
json_t *test_json(const char *format, ...) _printf_(1, 2);

/* A path in a folder that is the test's own and is removed after it. The string lives until the test ends. */
const char *test_path(const char *name);

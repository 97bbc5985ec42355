/* Files in the test's own folder, by names relative to it. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "common/util/file.h"
#include "tests/unit/test.h"

static inline void put_file(const char *name, const char *text, mode_t mode) {
    Error err;

    assert_ok(file_replace(test_path(name), text, strlen(text), mode, &err));
}

static inline void put_link(const char *name, const char *target) {
    ck_assert_int_eq(symlink(target, test_path(name)), 0);
}

static inline bool has_file(const char *name) {
    struct stat status;

    return lstat(test_path(name), &status) == 0;
}

static inline void assert_file(const char *name, const char *text) {
    _cleanup_free_ char *found = NULL;
    Error err;

    assert_ok(file_read(test_path(name), SIZE_MAX, &found, NULL, &err));
    ck_assert_str_eq(found, text);
}

static inline struct stat status_of(const char *name) {
    struct stat status;

    ck_assert_int_eq(lstat(test_path(name), &status), 0);
    return status;
}

static inline mode_t mode_of(const char *name) {
    return status_of(name).st_mode & ALLPERMS;
}

#define assert_mode(name, mode) ck_assert_uint_eq(mode_of(name), mode)

static inline void assert_joined(const StringList *list, const char *expected) {
    _cleanup_free_ char *joined = string_list_join(list, "|");

    ck_assert_str_eq(joined, expected);
}

/* `expected` has a "|" between the names. */
static inline void assert_folder(const char *name, const char *expected) {
    _cleanup_(string_list_done) StringList names = {};
    Error err;

    assert_ok(directory_list(test_path(name), &names, &err));
    assert_joined(&names, expected);
}

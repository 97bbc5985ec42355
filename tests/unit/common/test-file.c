#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/util/file.h"
#include "tests/unit/test.h"

TEST(a_write_that_fails_leaves_the_old_file_whole) {
    static const char large[1 << 20];
    _cleanup_(string_list_done) StringList names = {};
    _cleanup_free_ char *text = NULL;
    const char *path = test_path("a/b/record");
    Error err;

    assert_ok(file_replace(path, "old", 3, 0600, &err));

    ck_assert(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ sizeof(large) / 2, sizeof(large) / 2 }), 0);
    ck_assert_int_eq(file_replace(path, large, sizeof(large), 0600, &err), -EFBIG);
    assert_contains(err.message, path);

    assert_ok(file_read(path, 3, &text, NULL, &err));
    ck_assert_str_eq(text, "old");
    assert_ok(directory_list(test_path("a/b"), &names, &err));
    ck_assert_uint_eq(names.n, 1);
}

TEST(a_file_over_the_limit_is_refused) {
    char *text;
    Error err;

    assert_ok(file_replace(test_path("f"), "four", 4, 0600, &err));
    ck_assert_int_eq(file_read(test_path("f"), 3, &text, NULL, &err), -EFBIG);
    assert_contains(err.message, "limit of 3 bytes");
}

TEST(removing_a_tree_follows_no_link) {
    Error err;

    assert_ok(file_replace(test_path("kept/file"), "", 0, 0600, &err));
    assert_ok(file_replace(test_path("tree/deep/file"), "", 0, 0600, &err));
    ck_assert_int_eq(symlink(test_path("kept"), test_path("tree/link")), 0);

    assert_ok(tree_remove(test_path("tree"), &err));
    ck_assert_int_eq(access(test_path("tree"), F_OK), -1);
    ck_assert_int_eq(access(test_path("kept/file"), F_OK), 0);
}

TEST(what_cannot_fit_on_the_disk_is_known_beforehand) {
    _cleanup_close_ int fd = open(test_path(""), O_RDONLY | O_CLOEXEC);
    Error err;

    assert_ok(fd_check_room(fd, 1, &err));
    ck_assert_int_eq(fd_check_room(fd, UINT64_C(1) << 60, &err), -ENOSPC);
    ck_assert_str_eq(err.message, "it needs 1099511627776 MiB: No space left on device");
}

#include <archive.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "agent/host/child.h"
#include "agent/image/fault.h"
#include "agent/image/fetch.h"
#include "agent/image/pull.h"
#include "agent/image/store.h"
#include "common/util/file.h"
#include "tests/unit/image/scratch.h"
#include "tests/unit/test.h"

#define STORE test_path("store")
#define DIGEST(name) hash_of(name, strlen(name)).text

/* Each image has a base layer in common, and one of its own. */
static int image_add(const char *name, const char *entries, Error *err) {
    _cleanup_(manifest_done) Manifest manifest = { .config.digest = xstrdup(DIGEST("config")) };
    _cleanup_close_ int lock = store_enter(STORE, err);

    scratch_add_layer(&manifest, "bin/sh=base", ARCHIVE_FILTER_NONE);
    scratch_add_layer(&manifest, entries, ARCHIVE_FILTER_NONE);
    return lock < 0 ? lock : store_add_tree(STORE, DIGEST(name), &manifest, NULL, err);
}

static size_t count(const char *folder) {
    _cleanup_(string_list_done) StringList names = {};
    Error err;

    assert_ok(directory_list(test_path(folder), &names, &err));
    return names.n;
}

TEST(a_tree_appears_whole_or_not_at_all) {
    _cleanup_free_ char *tree = store_tree_path(STORE, DIGEST("a"));
    _cleanup_free_ char *file = xasprintf("%s/config.json", tree);
    Error err;

    ck_assert_int_lt(image_add("a", "skyhook-package/config.json=1; ../x=1", &err), 0);
    ck_assert(!store_has_tree(STORE, DIGEST("a")));
    ck_assert_uint_eq(count("store/work"), 0);

    assert_ok(image_add("a", "skyhook-package/config.json=1", &err));
    ck_assert(store_has_tree(STORE, DIGEST("a")));
    ck_assert_int_eq(access(file, R_OK), 0);
    ck_assert(!store_has_tree(STORE, "sha256:../trees"));
}

TEST(what_a_killed_pull_left_is_not_taken_over) {
    _cleanup_free_ char *stale = xasprintf("%s/work/%s/merged/skyhook-package/stale", STORE, &DIGEST("a")[7]);
    _cleanup_free_ char *tree = xasprintf("store/trees/%s/skyhook-package", &DIGEST("a")[7]);
    Error err;

    assert_ok(file_replace(stale, "", 0, 0600, &err));
    assert_ok(image_add("a", "skyhook-package/a=1", &err));
    ck_assert_uint_eq(count(tree), 1);
}

TEST(pruning_keeps_the_listed_trees_and_their_layers) {
    _cleanup_(string_list_done) StringList keep = {};
    Error err;

    assert_ok(image_add("a", "skyhook-package/a=1", &err));
    assert_ok(image_add("b", "0555 skyhook-package/; skyhook-package/b=1", &err));
    assert_ok(file_replace(test_path("store/work/left/over"), "", 0, 0600, &err));
    ck_assert_uint_eq(count("store/blobs"), 3);

    string_list_add(&keep, DIGEST("a"));
    assert_ok(store_prune(STORE, &keep, USEC_INFINITY, &err));
    ck_assert(store_has_tree(STORE, DIGEST("a")));
    ck_assert(!store_has_tree(STORE, DIGEST("b")));
    ck_assert_uint_eq(count("store/blobs"), 2);

    assert_ok(store_prune(STORE, &(StringList){}, USEC_INFINITY, &err));
    ck_assert_uint_eq(count("store/blobs") + count("store/trees") + count("store/work"), 0);
}

TEST(pruning_waits_for_a_pull_and_spares_what_it_used) {
    int status;
    Error err;

    assert_ok(image_add("a", "skyhook-package/a=1", &err));
    assert_ok(image_add("b", "skyhook-package/b=1", &err));
    const char *store = STORE;
    usec_t listed = clock_now(CLOCK_REALTIME) + 1;
    _cleanup_close_ int lock = store_enter(store, &err);

    pid_t pruner = child_fork(&err);
    if (pruner == 0)
        _exit(store_prune(store, &(StringList){}, listed, NULL) < 0);

    /* The kernel lists those who wait for a lock. */
    _cleanup_free_ char *waiter = xasprintf("-> FLOCK  ADVISORY  WRITE %d ", pruner), *locks = NULL;
    while (!strstr(strempty(locks), waiter)) {
        ck_assert_int_eq(waitpid(pruner, &status, WNOHANG), 0);
        string_set(&locks, NULL);
        assert_ok(file_read("/proc/locks", 1 << 24, &locks, NULL, &err));
    }

    ck_assert(store_use_tree(store, DIGEST("a")));
    ck_assert_int_eq(flock(lock, LOCK_UN), 0);
    ck_assert_int_eq(waitpid(pruner, &status, 0), pruner);
    ck_assert_int_eq(status, 0);
    ck_assert(store_has_tree(store, DIGEST("a")));
    ck_assert(!store_has_tree(store, DIGEST("b")));
}

/* A registry that takes connections and never answers. */
static int silent_registry(unsigned *ret_port) {
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_eq(bind(fd, (struct sockaddr *) &address, size), 0);
    ck_assert_int_eq(listen(fd, 4), 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *) &address, &size), 0);
    *ret_port = ntohs(address.sin_port);
    return fd;
}

TEST(a_digest_whose_tree_is_there_needs_no_registry) {
    unsigned port;
    _cleanup_close_ int registry = silent_registry(&port);
    _cleanup_free_ char *reference = xasprintf("127.0.0.1:%u/a@%s", port, DIGEST("a"));
    HashText digest = hash_of("a", 1);
    Error err;

    ck_assert_int_ge(registry, 0);
    assert_ok(image_add("a", "skyhook-package/a=1", &err));
    _cleanup_(pull_result_done) PullResult result =
        image_pull(&(PullRequest){ reference, STORE, .host_root = scratch_root() });
    ck_assert_pstr_eq(result.message, NULL);
    ck_assert_pstr_eq(result.digest, digest.text);
}

TEST(a_stored_blob_is_reused_and_survives_a_manifest_that_misstates_its_size) {
    _cleanup_(reference_done) Reference reference = {};
    _cleanup_(fetcher_freep) Fetcher *fetcher = NULL;
    _cleanup_free_ char *text = NULL;
    HashText digest = hash_of("layer", 5);
    unsigned port;
    Error err;

    _cleanup_close_ int registry = silent_registry(&port);
    _cleanup_free_ char *image = xasprintf("127.0.0.1:%u/a:1", port);
    ck_assert_int_ge(registry, 0);
    assert_ok(reference_parse(image, &reference, &err));
    assert_ok(fetcher_new(&reference, scratch_runtime(), NULL, &fetcher, &err));
    assert_ok(file_replace(test_path("blob"), "layer", 5, 0600, &err));

    for (int64_t size = 4; size <= 6; size++) {
        _cleanup_close_ int fd = open(test_path("blob"), O_RDWR | O_APPEND | O_CLOEXEC);

        ck_assert_int_eq(fetch_blob(fetcher, &(Descriptor){ digest.text, size }, fd, &err),
                         size == 5 ? 0 : IMAGE_INVALID);
    }
    assert_ok(file_read_line(test_path("blob"), &text, &err));
    ck_assert_str_eq(text, "layer");
}

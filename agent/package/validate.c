#include <stdio.h>
#include <sys/stat.h>

#include "agent/image/pull.h"
#include "agent/image/store.h"
#include "agent/package/check.h"
#include "agent/package/validate.h"
#include "common/util/file.h"
#include "common/util/log.h"

static bool path_is_directory(const char *path) {
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int tree_validate(const char *tree, const char *shown) {
    _cleanup_(findings_done) Findings findings = {};

    package_check(tree, NULL, &findings);
    LIST_FOREACH(warning, findings.warnings)
        log_warning("warning: %s", *warning);
    LIST_FOREACH(fault, findings.faults)
        log_error("fault: %s", *fault);
    if (findings.faults.n > 0)
        return EXIT_FAILURE;

    _cleanup_free_ char *name = string_printable(shown, strlen(shown));
    return printf("%s is a valid package.\n", name) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int image_validate(const char *reference) {
    /* Not /tmp, which may be too small for an image. */
    _cleanup_free_ char *store =
        xasprintf("%s/nodewright-XXXXXX", isempty(getenv("TMPDIR")) ? "/var/tmp" : getenv("TMPDIR"));
    int status = EXIT_FAILURE;
    Error err;

    if (!mkdtemp(store)) {
        log_error("Making %s: %s", store, strerror(errno));
        return status;
    }

    _cleanup_(pull_result_done) PullResult result =
        image_pull(&(PullRequest){ .reference = reference, .store = store });
    if (result.fault == PULL_FAULT_NONE) {
        _cleanup_free_ char *tree = store_tree_path(store, result.digest);
        status = tree_validate(tree, reference);
    } else
        log_error("%s", result.message);

    if (tree_remove(store, &err) < 0)
        log_warning("%s", err.message);
    return status;
}

int validate_main(const char *dir_or_image) {
    _cleanup_free_ char *inner = xasprintf("%s/skyhook-package", dir_or_image);

    if (path_is_directory(dir_or_image))
        return tree_validate(path_is_directory(inner) ? inner : dir_or_image, dir_or_image);

    /* A mistyped folder must not turn into a pull from a public registry. */
    if (!strpbrk(dir_or_image, ":@") || strchr("./", *dir_or_image)) {
        log_error("%s is neither a folder nor an image with a tag or digest.", dir_or_image);
        return EXIT_FAILURE;
    }
    return image_validate(dir_or_image);
}

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/image/layout.h"
#include "agent/image/store.h"
#include "agent/package/check.h"
#include "agent/package/fit.h"
#include "agent/package/review.h"
#include "agent/package/temporary-store.h"
#include "agent/package/validate.h"
#include "agent/settings.h"
#include "common/util/log.h"
#include "common/util/yaml.h"

#define TAR_MAGIC "ustar"
#define TAR_MAGIC_OFFSET 257
#define GZIP_MAGIC "\x1f\x8b"

_printf_(1, 2) static void say(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);

    _cleanup_free_ char *line = string_printable(text, strlen(text));
    (void) puts(line);
}

/* `where` may be NULL. Returns whether there is a fault. */
static bool findings_show(const Findings *findings, const char *where) {
    LIST_FOREACH(warning, findings->warnings)
        say("warning: %s%s%s", strempty(where), where ? ": " : "", *warning);
    LIST_FOREACH(fault, findings->faults)
        say("fault: %s%s%s", strempty(where), where ? ": " : "", *fault);

    /* The next pull may take long. */
    (void) fflush(stdout);
    return findings->faults.n > 0;
}

static int verdict_show(const char *target, const char *noun, bool faulty) {
    say("%s is %s valid %s.", target, faulty ? "not a" : "a", noun);
    return fflush(stdout) != 0 || ferror(stdout) || faulty ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int tree_validate(const char *tree, const char *target) {
    _cleanup_(findings_done) Findings findings = {};

    package_check(tree, &findings);
    return verdict_show(target, "package", findings_show(&findings, NULL));
}

static PullResult reference_pull(const char *reference, const char *store, bool any_architecture) {
    return image_pull(&(PullRequest){
        .reference = reference,
        .store = store,
        .namespace = settings_namespace(),
        .any_architecture = any_architecture,
    });
}

static int image_validate(const char *reference, const char *store) {
    _cleanup_(pull_result_done) PullResult result = reference_pull(reference, store, false);

    if (result.fault != PULL_FAULT_NONE) {
        log_error("%s", result.message);
        return EXIT_FAILURE;
    }

    _cleanup_free_ char *tree = store_tree_path(store, result.digest);
    return tree_validate(tree, reference);
}

/* Returns whether it has a fault. */
static bool layout_entry_show(const LayoutEntry *entry) {
    _cleanup_(findings_done) Findings findings = {};

    if (entry->outcome == LAYOUT_SKIPPED)
        say("skipped: %s %s", entry->name, entry->detail);
    else if (entry->outcome == LAYOUT_FAILED)
        findings_fault(&findings, "%s", entry->detail);
    else
        package_check(entry->detail, &findings);

    bool faulty = findings_show(&findings, entry->name);
    if (entry->outcome == LAYOUT_UNPACKED && !faulty)
        say("valid: %s", entry->name);
    return faulty;
}

static int layout_validate(const char *folder, const char *store) {
    _cleanup_(layout_entry_list_done) LayoutEntryList entries = {};
    bool found = false, faulty = false;
    Error err;

    if (layout_unpack(folder, store, &entries, &err) < 0) {
        log_error("Cannot check the OCI layout %s: %s", folder, err.message);
        return EXIT_FAILURE;
    }

    LIST_FOREACH(entry, entries) {
        found |= entry->outcome != LAYOUT_SKIPPED;
        faulty |= layout_entry_show(entry);
    }
    if (!found)
        say("fault: index.json lists no Linux image and no package artifact");
    return verdict_show(folder, "layout of packages", faulty || !found);
}

/* An image is pulled once, however many packages name it, so a registry that is down is not waited for
 * again. */
typedef struct Pulled {
    char *reference;
    PullResult result;
    bool foreign; /* It is only for other architectures than this host's. */
} Pulled;

typedef LIST(Pulled) PulledList;

static void pulled_list_done(PulledList *list) {
    LIST_FOREACH(pulled, *list) {
        free(pulled->reference);
        pull_result_done(&pulled->result);
    }
    free(list->items);
}

static const Pulled *package_pull(const Package *package, const char *store, PulledList *list) {
    _cleanup_free_ char *reference = package_reference(package);

    LIST_FOREACH(pulled, *list)
        if (streq(pulled->reference, reference))
            return pulled;

    Pulled *pulled = LIST_ADD(list);
    pulled->reference = TAKE_PTR(reference);
    pulled->result = reference_pull(pulled->reference, store, false);
    if (pulled->result.fault != PULL_FAULT_INVALID)
        return pulled;

    /* The cluster's nodes may have another architecture than the author's machine. */
    _cleanup_(pull_result_done) PullResult other = reference_pull(pulled->reference, store, true);
    pulled->foreign = other.fault == PULL_FAULT_NONE;
    if (pulled->foreign) {
        pull_result_done(&pulled->result);
        pulled->result = TAKE_STRUCT(other);
    }
    return pulled;
}

/* Returns false if the image is out of this host's reach, which says nothing about the package. */
static bool use_check(const PackageUse *use, const Pulled *pulled, const char *store, Findings *findings) {
    if (pulled->result.fault == PULL_FAULT_INVALID)
        findings_fault(findings, "%s", pulled->result.message);
    if (pulled->result.fault != PULL_FAULT_NONE)
        return pulled->result.fault == PULL_FAULT_INVALID;

    if (pulled->foreign)
        findings_warn(findings, "%s is not for %s, so it runs only on nodes of another architecture",
                      pulled->reference, image_architecture());

    _cleanup_free_ char *tree = store_tree_path(store, pulled->result.digest);
    package_check_fit(tree, &pulled->result, &use->package, findings);
    return true;
}

static int manifest_validate(const char *path, const char *store) {
    _cleanup_(findings_done) Findings findings = {};
    _cleanup_(pulled_list_done) PulledList images = {};
    _cleanup_json_ json_t *documents = NULL;
    size_t n_unchecked = 0;
    Error err;

    if (yaml_parse_manifest_file(path, &documents, &err) < 0) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }

    _cleanup_(package_use_list_done) PackageUseList uses = manifest_review(documents, &findings);
    bool faulty = findings_show(&findings, NULL);

    LIST_FOREACH(use, uses) {
        _cleanup_(findings_done) Findings of_package = {};
        const Pulled *pulled = package_pull(&use->package, store, &images);

        if (!use_check(use, pulled, store, &of_package)) {
            say("unchecked: %s: %s", use->where, pulled->result.message);
            n_unchecked++;
        }
        faulty |= findings_show(&of_package, use->where);
    }
    if (faulty || n_unchecked == 0)
        return verdict_show(path, "manifest", faulty);

    say("%s is not known to be valid: %zu of %zu packages could not be pulled.", path, n_unchecked, uses.n);
    (void) fflush(stdout);
    return EXIT_FAILURE;
}

static bool folder_has(const char *folder, const char *name) {
    _cleanup_free_ char *path = xasprintf("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

static int folder_validate(const char *folder) {
    _cleanup_free_ char *inner = xasprintf("%s/skyhook-package", folder);

    if (folder_has(inner, "."))
        return tree_validate(inner, folder);

    /* A package may ship files of any name. */
    if (folder_has(folder, "config.json"))
        return tree_validate(folder, folder);
    if (folder_has(folder, "oci-layout") || folder_has(folder, "index.json"))
        return temporary_store_run(layout_validate, folder);
    return tree_validate(folder, folder);
}

/* Build tools write a layout as an archive unless they are told otherwise. */
static bool file_is_archive(const char *path) {
    char start[TAR_MAGIC_OFFSET + sizeof(TAR_MAGIC)] = "";

    _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || pread(fd, start, sizeof(start), 0) < 0)
        return false;

    /* A manifest may have the same letters in that place, but no NUL before them. */
    return startswith(start, GZIP_MAGIC) ||
           (memchr(start, '\0', TAR_MAGIC_OFFSET) && startswith(start + TAR_MAGIC_OFFSET, TAR_MAGIC));
}

int validate_main(const char *target) {
    struct stat status;

    if (stat(target, &status) < 0) {
        /* A mistyped path must not turn into a pull from a public registry. */
        if (strpbrk(target, ":@") && !strchr("./", *target))
            return temporary_store_run(image_validate, target);

        log_error("%s is not an image with a tag or digest, and cannot be opened: %s", target,
                  strerror(errno));
        return EXIT_FAILURE;
    }

    if (S_ISDIR(status.st_mode))
        return folder_validate(target);
    if (S_ISREG(status.st_mode) && file_is_archive(target)) {
        log_error("%s is an archive. Unpack it, and validate the folder.", target);
        return EXIT_FAILURE;
    }
    return temporary_store_run(manifest_validate, target);
}

/* What libFuzzer calls. FUZZ_TARGET in the environment picks the target. */

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "common/util/file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

static Target *targets;
static const Target *chosen;

void target_register(Target *target) {
    target->next = TAKE_AND_SET(targets, target);
}

/* A fault in the unpacker must not be able to harm the machine that looks for it. */
static int confine(Error *err) {
    _cleanup_free_ char *here = must(getcwd(NULL, 0));
    struct mount_attr lock = { .attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE };
    struct mount_attr unlock = { .attr_clr = MOUNT_ATTR_RDONLY };

    int r = directory_make(FUZZ_ROOT, 0700, err);
    if (r < 0)
        return r;
    if (unshare(CLONE_NEWNS) < 0 || mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &lock, sizeof(lock)) < 0 ||
        mount(here, here, NULL, MS_BIND, NULL) < 0 ||
        mount_setattr(AT_FDCWD, here, 0, &unlock, sizeof(unlock)) < 0 || chdir(here) < 0 ||
        mount("tmpfs", FUZZ_ROOT, "tmpfs", MS_NODEV | MS_NOEXEC, "size=16m") < 0)
        return error_errno(err, "making the machine's files read-only");
    return 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *name = getenv("FUZZ_TARGET");
    Error err;

    for (const Target *target = targets; target; target = target->next)
        if (!name)
            (void) puts(target->name);
        else if (streq(target->name, name))
            chosen = target;
    if (!name)
        exit(EXIT_SUCCESS);

    if ((chosen ? confine(&err) : error_set(&err, -ENOENT, "there is no such target")) < 0) {
        (void) fprintf(stderr, "%s: %s\n", name, err.message);
        exit(EXIT_FAILURE);
    }

    /* The input alone decides what a parser does. */
    (void) clearenv();
    json_object_seed(1);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = memcpy(xcalloc(size + 1, 1), data, size);
    _cleanup_json_ json_t *json = NULL;

    if (chosen->of_text)
        chosen->of_text(text, size);
    else if (json_parse(text, size, &json, NULL) >= 0)
        chosen->of_json(json);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed) {
    _cleanup_json_ json_t *json = NULL;

    if (!chosen->of_json || json_parse((const char *) data, size, &json, NULL) < 0)
        return LLVMFuzzerMutate(data, size, size_max);

    _cleanup_json_ json_t *changed = json_mutate(json, seed);
    _cleanup_free_ char *text = json_canonical(changed);
    if (strlen(text) <= size_max)
        memcpy(data, text, size = strlen(text));
    return size;
}

StringList fuzz_split(const char *text, size_t n) {
    StringList parts = {};

    while (parts.n < n) {
        size_t length = strcspn(text, parts.n + 1 < n ? "\n" : "");

        *LIST_ADD(&parts) = xstrndup(text, length);
        text += length + (text[length] != '\0');
    }
    return parts;
}

void fuzz_put_file(const char *path, const char *text, size_t size) {
    _cleanup_free_ char *whole = xasprintf(FUZZ_ROOT "/%s", path);

    assert(file_replace(whole, text, size, 0700, NULL) >= 0);
}

void fuzz_check_value(const Codec *codec, const void *value) {
    _cleanup_free_ void *again = xcalloc(1, codec->size), *copy = xcalloc(1, codec->size);
    _cleanup_json_ json_t *written = codec_encode(codec, value);
    Error err;

    if (codec_decode(codec, written, again, &err) < 0) {
        (void) fprintf(stderr, "What was written cannot be read: %s\n", err.message);
        abort();
    }
    codec_copy(codec, copy, again);
    codec_done(codec, again);

    _cleanup_json_ json_t *rewritten = codec_encode(codec, copy);
    assert(json_equal(written, rewritten));
    codec_done(codec, copy);
}

/* Fuzz targets: one for each parser, all in one program. A target states what must hold of any input with
 * assert(); the sanitizers watch the rest. Its first inputs are the files in seeds/<name>.
 *
 * Nothing can be written but the current folder, so a target whose parser reads files puts them in
 * FUZZ_ROOT, which is a small tmpfs. */
#pragma once

#include "common/util/codec.h"

#define FUZZ_ROOT "root"

typedef struct Target {
    const char *name;
    void (*of_text)(const char *text, size_t size);
    void (*of_json)(const json_t *json);
    struct Target *next;
} Target;

void target_register(Target *target);

#define FUZZ_TARGET(id, member, ...)                               \
    static void fuzz_##id(__VA_ARGS__);                            \
    __attribute__((constructor)) static void register_##id(void) { \
        static Target target = { #id, .member = fuzz_##id };       \
        target_register(&target);                                  \
    }                                                              \
    static void fuzz_##id(__VA_ARGS__)

/* Takes any bytes, with a NUL after them. */
#define FUZZ(name) FUZZ_TARGET(name, of_text, const char *text, size_t size)

/* Takes valid JSON, which is mutated value by value: random bytes would seldom get past the syntax. */
#define FUZZ_JSON(name) FUZZ_TARGET(name, of_json, const json_t *json)

/* Returns a changed copy. The same seed makes the same change. */
json_t *json_mutate(const json_t *json, unsigned seed);

/* For a target of several arguments. Yields `n` strings: the first lines, and then all the rest. */
StringList fuzz_split(const char *text, size_t n);

/* Writes a file below FUZZ_ROOT, with its folders. */
void fuzz_put_file(const char *path, const char *text, size_t size);

/* What was decoded once can be copied, and written and read again, with no change. */
void fuzz_check_value(const Codec *codec, const void *value);

/* What users type at the plugin, and what it prints for other programs to read. */

#include "common/manifest/admission.h"
#include "common/util/file.h"
#include "common/util/yaml.h"
#include "coordinator/cli/args/flags.h"
#include "coordinator/cli/args/pattern.h"
#include "coordinator/cli/client/credential.h"
#include "coordinator/cli/model/manifest.h"
#include "coordinator/cli/print/output.h"
#include "tests/fuzz/fuzz.h"

#define WORDS_MAX 8

/* One word on each line. */
FUZZ(flags) {
    const Flag yes = { "yes", 'y', FLAG_BOOL }, tail = { "tail", 0, FLAG_INTEGER };
    const Flag timeout = { "timeout", 't', FLAG_DURATION };
    const Flag output = { "output", 'o', FLAG_STRING, .choices = CHOICES("json", "yaml") };
    const Flag node = { "node", 'n', FLAG_STRING, .former_name = "host" };
    _cleanup_(string_list_done) StringList words = fuzz_split(text, 1 + size % WORDS_MAX);
    _cleanup_(command_line_done) CommandLine line = {};
    _cleanup_(flag_set_done) FlagSet flags = {};
    Error err;

    flag_set_add(&flags, FLAGS(&yes, &tail, &timeout, &output, &node));
    (void) LIST_ADD(&words);
    if (command_line_parse(&flags, (const char *const *) words.items, &line, &err) < 0)
        return;

    assert(!line.unfinished && line.arguments.n < words.n);
    assert(!flag_string(&line, &tail) || flag_integer(&line, &tail, 0) == flag_integer(&line, &tail, 1));
    assert(!flag_string(&line, &timeout) || flag_duration(&line, &timeout, USEC_INFINITY) != USEC_INFINITY);
}

FUZZ(node_pattern) {
    _cleanup_(string_list_done) StringList texts = fuzz_split(text, 2);
    _cleanup_free_ char *name = texts.items[--texts.n];
    _cleanup_(patterns_done) Patterns patterns = {};
    Error err;

    /* libc's compiler takes exponential time over nested repeats, and is not the subject here. */
    size_t repeats = 0;
    for (const char *c = text; *c; c++)
        repeats += *c == '{' ? 4 : strchr("+*?", *c) != NULL;
    if (repeats > 6 || patterns_parse(&texts, &patterns, &err) < 0)
        return;

    bool matches = patterns_match(&patterns, name);
    assert(patterns.items[0].regex || matches == streq(texts.items[0], name));
}

FUZZ_JSON(exec_credential) {
    KubeExec exec = { .api_version = (char[]){ "client.authentication.k8s.io/v1" },
                      .command = (char[]){ "login" } };
    _cleanup_(kube_config_done) KubeConfig config = { .exec = &exec };
    _cleanup_free_ char *text = json_canonical(json);
    usec_t expiry;
    Error err;

    if (credential_accept(&config, text, &expiry, &err) >= 0)
        assert(!config.certificate.data == !config.key.data && (config.token.data || config.key.data));
    config.exec = NULL;
}

/* If no field was set in another way, the patched spec is the file's, whatever was applied before. */
static void check_patch(const ManifestObject *manifest, const json_t *last) {
    _cleanup_json_ json_t *live = must(json_deep_copy(last)), *fresh = must(json_object());
    _cleanup_free_ char *text = json_canonical(last);

    json_put(live, "metadata.annotations", json_pack("{ss}", LAST_APPLIED, text));
    _cleanup_json_ json_t *patch = manifest_patch(manifest, live);
    assert(!json_at(patch, "status") && !json_at(patch, "metadata.namespace"));

    json_merge_patch(live, patch);
    json_merge_patch(fresh, manifest->object);
    assert(json_equal(json_at(live, "spec"), json_at(fresh, "spec")));
}

/* A file's documents. The first one also stands for what was last applied. */
FUZZ_JSON(plugin_manifest) {
    _cleanup_(manifests_done) ManifestObjectList manifests = {};
    Error err;

    if (manifests_read(&manifests, json, &err) < 0)
        return;

    LIST_FOREACH(manifest, manifests) {
        /* The name goes into a URL's path. */
        assert(file_name_is_valid(manifest->name) && !strpbrk(manifest->name, " ?#%"));
        check_patch(manifest, json_array_get(json, 0));

        if (admission_check(manifest, &err) < 0)
            continue;
        json_put(manifest->object, "spec.packages.tool.interupt", json_object());
        assert(admission_check(manifest, &err) < 0);
    }
}

FUZZ_JSON(output) {
    _cleanup_json_ json_t *object = must(json_pack("{sO}", "items", json));
    const Format formats[] = { FORMAT_JSON, FORMAT_YAML };

    ARRAY_FOREACH(format, formats) {
        _cleanup_free_ char *text = data_format(*format, object);
        _cleanup_json_ json_t *read = NULL;

        assert((*format == FORMAT_JSON ? json_parse : yaml_parse)(text, strlen(text), &read, NULL) >= 0);
        assert(json_equal(object, *format == FORMAT_JSON ? read : json_array_get(read, 0)));
        assert(!strpbrk(text, "\033\r"));
    }
}

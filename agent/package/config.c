#include <sys/stat.h>

#include "agent/package/config.h"
#include "agent/package/file.h"
#include "common/api/version.h"
#include "common/util/file.h"

#define STEP_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

static const char *const step_mode_names[_MODE_MAX] = {
    [MODE_APPLY] = "apply",
    [MODE_APPLY_CHECK] = "apply-check",
    [MODE_CONFIG] = "config",
    [MODE_CONFIG_CHECK] = "config-check",
    [MODE_UPGRADE] = "upgrade",
    [MODE_UPGRADE_CHECK] = "upgrade-check",
    [MODE_POST_INTERRUPT] = "post-interrupt",
    [MODE_POST_INTERRUPT_CHECK] = "post-interrupt-check",
    [MODE_UNINSTALL] = "uninstall",
    [MODE_UNINSTALL_CHECK] = "uninstall-check",
    [MODE_INTERRUPT] = "interrupt",
};
const Codec step_mode_codec = CODEC_ENUM(step_mode_names);

static const Codec return_codes_codec = CODEC_LIST(codec_int);

static const Field step_fields[] = {
    FIELD(PackageStep, name, "name", codec_string, FIELD_REQUIRED),
    FIELD(PackageStep, path, "path", codec_string, FIELD_REQUIRED),
    FIELD(PackageStep, arguments, "arguments", codec_string_list, FIELD_REQUIRED),
    FIELD(PackageStep, return_codes, "returncodes", return_codes_codec, FIELD_REQUIRED),
    FIELD(PackageStep, on_host, "on_host", codec_bool, FIELD_REQUIRED),
    FIELD(PackageStep, always_runs, "idempotence", codec_bool, FIELD_REQUIRED),
    FIELD(PackageStep, upgrade_step, "upgrade_step", codec_bool, FIELD_REQUIRED),
    FIELD(PackageStep, env, "env", codec_string_map, 0),
    FIELD(PackageStep, requires_interrupt, "requires_interrupt", codec_bool, 0),
    {},
};
const Codec package_step_codec = CODEC_STRUCT(PackageStep, step_fields);
static const Codec step_list_codec = CODEC_LIST(package_step_codec);

static const Field config_fields[] = {
    FIELD(PackageConfig, schema_version, "schema_version", codec_string, FIELD_REQUIRED),
    FIELD(PackageConfig, name, "package_name", codec_string, FIELD_REQUIRED),
    FIELD(PackageConfig, version, "package_version", codec_string, FIELD_REQUIRED),
    FIELD(PackageConfig, expected_config_files, "expected_config_files", codec_string_list, FIELD_REQUIRED),
    {},
};
static const Codec config_codec = CODEC_STRUCT(PackageConfig, config_fields);

void package_config_done(PackageConfig *config) {
    ARRAY_FOREACH(steps, config->modes)
        codec_done(&step_list_codec, steps);
    codec_done(&config_codec, config);
}

/* Decodes each field by itself, where codec_decode() would stop at the first fault. */
static void decode_fields(const Field *fields, const json_t *json, void *value, const char *where,
                          Findings *findings) {
    for (const Field *field = fields; field->name; field++) {
        const Field alone[] = { *field, {} };
        const Codec codec = { &codec_struct_operations, .fields = alone };
        Error err;

        if (codec.operations->decode(&codec, json, value, &err) < 0) {
            findings_fault(findings, "config.json: %s%s", where, err.message);
            codec_done(field->codec, (char *) value + field->offset);
        }
    }
}

static bool path_stays_inside(const char *path) {
    int depth = 0;

    if (*path == '/')
        return false;

    for (size_t n; *path && depth >= 0; path += n + strspn(path + n, "/")) {
        n = strcspn(path, "/");
        if (n == 2 && startswith(path, ".."))
            depth--;
        else if (n != 1 || *path != '.')
            depth++;
    }
    return depth > 0;
}

static bool step_find_file(const PackageStep *step, const char *tree, const char *where, Findings *findings) {
    Error err;

    if (!path_stays_inside(step->path)) {
        findings_fault(findings, "config.json: %spath: \"%s\" must be a relative path inside skyhook_dir",
                       where, step->path);
        return false;
    }

    _cleanup_free_ char *name = xasprintf("skyhook_dir/%s", step->path);
    _cleanup_close_ int fd = package_file_open(tree, name, &err);
    if (fd < 0)
        findings_fault(findings, "config.json: %spath: %s %s", where, name, err.message);
    return fd >= 0;
}

/* A file that many steps name is reported once, for the first of them. */
static void step_locate(PackageStep *step, const char *tree, const char *where, StringList *unusable,
                        Findings *findings) {
    const char *path = startswith(step->path, "./") ?: step->path;

    if (!string_list_contains(unusable, path) && step_find_file(step, tree, where, findings))
        return;

    string_list_add_unique(unusable, path);
    string_set(&step->path, NULL);
}

static void step_check(const PackageStep *step, const json_t *json, StepMode mode, const char *where,
                       Findings *findings) {
    const json_t *codes = json_object_get(json, "returncodes");

    if (step->name && (!*step->name || step->name[strspn(step->name, STEP_NAME_CHARACTERS)]))
        findings_fault(findings, "config.json: %sname: \"%s\" must be made of letters, digits, _ . and -",
                       where, step->name);
    if (json_is_array(codes) && json_array_size(codes) == 0)
        findings_fault(findings, "config.json: %sreturncodes: needs at least one exit code", where);
    if (mode != MODE_INTERRUPT && json_is_false(json_object_get(json, "on_host")))
        findings_fault(
            findings,
            "config.json: %son_host: false is not supported: steps run on the host, and there is no "
            "container to run this one in",
            where);
    if (step->upgrade_step && step_mode_work(mode) != MODE_UPGRADE)
        findings_fault(findings, "config.json: %supgrade_step: allowed only in upgrade and upgrade-check",
                       where);
    if (step->upgrade_step && step->arguments.n > 0)
        findings_fault(findings, "config.json: %sarguments: must be empty in an upgrade_step", where);

    LIST_FOREACH(variable, step->env)
        if (!*variable->key || strchr(variable->key, '='))
            findings_fault(findings, "config.json: %senv: \"%s\" cannot name a variable", where,
                           variable->key);
}

static void load_steps(const char *tree, const json_t *json, StepMode mode, PackageStepList *steps,
                       StringList *unusable, Findings *findings) {
    if (!json_is_array(json) && !json_is_null(json))
        findings_fault(findings, "config.json: modes.%s: expected a list", step_mode_to_string(mode));

    if (json_array_size(json) > PACKAGE_STEPS_MAX)
        findings_fault(findings, "config.json: modes.%s: %zu steps are over the limit of %u",
                       step_mode_to_string(mode), json_array_size(json), PACKAGE_STEPS_MAX);

    for (size_t i = 0; i < MIN(json_array_size(json), PACKAGE_STEPS_MAX); i++) {
        _cleanup_free_ char *where = xasprintf("modes.%s[%zu]", step_mode_to_string(mode), i);
        const json_t *item = json_array_get(json, i);
        PackageStep *step = LIST_ADD(steps);

        if (!json_is_object(item)) {
            findings_fault(findings, "config.json: %s: expected an object", where);
            continue;
        }

        string_append(&where, ".");
        decode_fields(step_fields, item, step, where, findings);
        step_check(step, item, mode, where, findings);
        if (step->path)
            step_locate(step, tree, where, unusable, findings);
    }
}

static void check_pairs(const PackageConfig *config, Findings *findings) {
    bool works = false;

    for (StepMode mode = 0; mode < MODE_INTERRUPT; mode++) {
        if (step_mode_is_check(mode) || config->modes[mode].n == 0)
            continue;

        works = true;
        if (config->modes[step_mode_check(mode)].n == 0)
            findings_fault(findings, "config.json: modes.%s: needs a step, because %s has one",
                           step_mode_to_string(step_mode_check(mode)), step_mode_to_string(mode));
    }
    if (!works)
        findings_fault(findings,
                       "config.json: modes: needs a step in apply, config, upgrade, post-interrupt or "
                       "uninstall");
}

static void load_modes(const char *tree, json_t *modes, PackageConfig *config, Findings *findings) {
    _cleanup_(string_list_done) StringList unusable = {};
    const char *key;
    json_t *steps;

    if (!json_is_object(modes)) {
        findings_fault(findings, "config.json: modes: %s", modes ? "expected an object" : "required");
        return;
    }

    json_object_foreach(modes, key, steps) {
        _cleanup_json_ json_t *name = json_text(key);
        StepMode mode;
        Error err;

        if (codec_decode(&step_mode_codec, name, &mode, &err) < 0)
            findings_fault(findings, "config.json: modes.%s: unknown mode; %s", key, err.message);
        else
            load_steps(tree, steps, mode, &config->modes[mode], &unusable, findings);
    }
    check_pairs(config, findings);
}

static void check_header(const PackageConfig *config, Findings *findings) {
    if (config->schema_version && !streq(config->schema_version, "v1"))
        findings_fault(findings, "config.json: schema_version: \"%s\" is unknown; expected \"v1\"",
                       config->schema_version);
    if (config->name && !file_name_is_valid(config->name))
        findings_fault(findings, "config.json: package_name: \"%s\" cannot name a folder", config->name);
    if (config->version && !version_is_strict(config->version))
        findings_fault(findings,
                       "config.json: package_version: \"%s\" must be a version such as 1.2.3, with no v",
                       config->version);

    LIST_FOREACH(name, config->expected_config_files)
        if (!path_stays_inside(*name))
            findings_fault(findings,
                           "config.json: expected_config_files: \"%s\" must be a name inside configmaps",
                           *name);
}

static int read_json(const char *tree, json_t **ret, Error *err) {
    _cleanup_free_ char *text = NULL;
    size_t size;

    _cleanup_close_ int fd = package_file_open(tree, "config.json", err);
    if (fd < 0)
        return fd;

    int r = fd_read_all(fd, "config.json", PACKAGE_CONFIG_SIZE_MAX, &text, &size, NULL);
    if (r == -EFBIG)
        return error_set(err, r, "is over the limit of %zu bytes", PACKAGE_CONFIG_SIZE_MAX);
    if (r < 0)
        return error_from(err, r, "cannot be read");
    if (startswith(text, "\xff\xfe") || startswith(text, "\xfe\xff"))
        return error_set(err, -EBADMSG, "is UTF-16; save it as UTF-8");

    r = json_parse(text, size, ret, err);
    return r < 0 ? error_prefix(err, r, "is not valid JSON") : 0;
}

void package_config_load(const char *tree, PackageConfig *ret, Findings *findings) {
    _cleanup_json_ json_t *json = NULL;
    Error err;

    *ret = (PackageConfig){};
    if (read_json(tree, &json, &err) < 0) {
        findings_fault(findings, "config.json %s", err.message);
        return;
    }
    if (!json_is_object(json)) {
        findings_fault(findings, "config.json must hold an object");
        return;
    }

    decode_fields(config_fields, json, ret, "", findings);
    check_header(ret, findings);
    load_modes(tree, json_object_get(json, "modes"), ret, findings);
}

void package_config_expect_files(const PackageConfig *config, const char *tree, const StringMap *config_map,
                                 Findings *findings) {
    LIST_FOREACH(name, config->expected_config_files) {
        _cleanup_free_ char *path = xasprintf("%s/configmaps/%s", tree, *name);
        struct stat status;

        if (string_map_get(config_map, *name))
            continue;
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
            findings_fault(
                findings,
                "config.json: expected_config_files: configmaps/%s is missing; add that key to the "
                "package's configMap",
                *name);
    }
}

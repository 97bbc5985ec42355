#include "common/plan/inputs.h"
#include "common/util/digest.h"

/* The text has a part for each Change, and one more for the script in the configMap that only `apply` runs.
 */
#define PART_APPLY_SCRIPT _CHANGE_MAX
#define PARTS ((size_t) PART_APPLY_SCRIPT + 1)
#define PART_LENGTH ((size_t) 8)
#define ALL_PARTS (CHANGE_BIT(PARTS) - 1)

char *changes_describe(Changes changes) {
    static const char *const fields[_CHANGE_MAX] = {
        [CHANGE_VERSION] = "version",
        [CHANGE_ENV] = "env",
        [CHANGE_CONFIG_MAP] = "configMap",
        [CHANGE_IMAGE] = "image",
    };
    char *text = xstrdup("");

    for (Change change = 0; change < _CHANGE_MAX; change++) {
        bool last = changes >> change == 1;

        if (changes & CHANGE_BIT(change))
            string_append(&text, "%s%s", !*text ? "" : last ? " and " : ", ", fields[change]);
    }
    return text;
}

Changes package_reapplies_on(const Package *package) {
    Changes changes = 0;

    LIST_FOREACH(change, package->reapply_on)
        changes |= CHANGE_BIT(*change);
    return changes;
}

bool config_key_is_apply_script(const char *key) {
    return streq(key, "apply.sh");
}

/* Stored entries are compared with these digests, so what they cover must never change. */
static Digest part_digest(const Package *package, size_t part) {
    _cleanup_free_ char *text = NULL;
    Package only;

    codec_init(&package_codec, &only);
    switch (part) {
    case CHANGE_VERSION:
        return digest_of_string(package->version);
    case CHANGE_ENV: {
        only.env = package->env;
        _cleanup_json_ json_t *json = codec_encode(&package_codec, &only);

        return package->env.n > 0 ? digest_of_json(json_object_get(json, "env")) : digest_of_string("");
    }
    case CHANGE_CONFIG_MAP:
        return digest_of_value(&codec_string_map, &package->config_map);
    case CHANGE_IMAGE:
        text = xasprintf("%s@%s", package->image, strempty(package->container_sha));
        return digest_of_string(text);
    default:
        LIST_FOREACH(file, package->config_map)
            if (config_key_is_apply_script(file->key))
                return digest_of_string(file->value);
        return digest_of_string("");
    }
}

char *package_inputs(const Package *package) {
    char *inputs = xcalloc(PARTS * PART_LENGTH + 1, 1);

    for (size_t part = 0; part < PARTS; part++)
        memcpy(inputs + part * PART_LENGTH, part_digest(package, part).text, PART_LENGTH);
    return inputs;
}

static bool entry_has_inputs(const Entry *entry) {
    return entry->inputs && strlen(entry->inputs) == PARTS * PART_LENGTH;
}

Changes entry_changes(const Entry *entry, const Package *package) {
    Changes changes = 0;

    if (!entry_has_inputs(entry))
        return 0;

    for (size_t part = 0; part < PARTS; part++)
        if (memcmp(entry->inputs + part * PART_LENGTH, part_digest(package, part).text, PART_LENGTH) != 0)
            changes |= CHANGE_BIT(part == PART_APPLY_SCRIPT ? CHANGE_CONFIG_MAP : part);
    return changes;
}

Changes entries_changes(const EntryList *entries, const Package *package) {
    const Entry *entry = entry_list_find(entries, package->name, package->version);

    if (!entry || stage_is_uninstall(entry->stage))
        return 0;

    /* In a package that has only checks, nothing else reads `env`, and they get the present one. */
    bool only_checks = entry->stepless.apply && entry->stepless.config && entry->stepless.post_interrupt;
    return entry_changes(entry, package) & ~(only_checks ? CHANGE_BIT(CHANGE_ENV) : 0);
}

static unsigned stage_parts(const Entry *entry) {
    if (entry->stage != STAGE_UPGRADE && entry->stage != STAGE_CONFIG)
        return 0;

    /* There is nothing that a new node would run and this one does not. */
    if (entry->stepless.apply)
        return ALL_PARTS;
    if (entry->stage == STAGE_CONFIG)
        return entry->stepless.config ? 0 : CHANGE_BIT(CHANGE_CONFIG_MAP);
    return entry->stepless.upgrade ? 0 : ALL_PARTS & ~CHANGE_BIT(PART_APPLY_SCRIPT);
}

void entry_level(Entry *entry, const Package *package) {
    unsigned parts = stage_parts(entry) & ~package_reapplies_on(package);

    if (!entry_has_inputs(entry))
        return;

    for (size_t part = 0; part < PARTS; part++)
        if (parts & CHANGE_BIT(part))
            memcpy(entry->inputs + part * PART_LENGTH, part_digest(package, part).text, PART_LENGTH);
}

void entry_assume_inputs(Entry *entry, const Package *package) {
    if (entry->inputs || !package || !streq(entry->version, package->version))
        return;

    entry->inputs = package_inputs(package);
    entry->inputs_assumed = true;
}

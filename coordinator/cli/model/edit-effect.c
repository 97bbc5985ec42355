#include "coordinator/cli/model/edit-effect.h"
#include "common/plan/plan.h"

/* The agent goes by the name in config.json, which is not in the cluster. An image is named after that. */
static bool image_runs_scripts(const char *image) {
    const char *slash = strrchr(image, '/'), *name = slash ? slash + 1 : image;

    return streq(name, "shellscript") || streq(name, "shell");
}

static bool entry_ran_from(const Entry *entry, const Package *package) {
    /* An older agent's entry may have been given a digest, but has no revision and no `stepless`. */
    if (!entry->digest || !entry->revision)
        return false;
    if (!streq(entry->version, package->version) || !streq(entry->image, package->image))
        return false;
    return streq(strempty(entry->container_sha), strempty(package->container_sha));
}

Stepless cluster_find_stepless(const Cluster *cluster, const Package *package) {
    const StringMap *files = &package->config_map;

    if (image_runs_scripts(package->image))
        return (Stepless){ .apply = !string_map_get(files, "apply.sh"),
                           .upgrade = !string_map_get(files, "upgrade.sh"),
                           .config = !string_map_get(files, "config.sh"),
                           .post_interrupt = !string_map_get(files, "post_interrupt.sh") };

    LIST_FOREACH(cached, cluster->assignments)
        LIST_FOREACH(report, cached->assignment.status.resources)
            LIST_FOREACH(entry, report->entries)
                if (entry_ran_from(entry, package))
                    return entry->stepless;
    return (Stepless){};
}

static EntryList entries_of_package(const EntryList *entries, const Package *package) {
    EntryList own = {};

    LIST_FOREACH(entry, *entries)
        if (streq(entry->name, package->name))
            codec_copy(&entry_codec, LIST_ADD(&own), entry);
    return own;
}

static bool stage_takes_inputs(Stage stage) {
    return stage_precedes_config(stage) || stage == STAGE_CONFIG;
}

EditEffect edit_effect_find(const EntryList *entries, const Package *package, Stepless stepless) {
    _cleanup_(entry_list_done) EntryList ahead = entries_of_package(entries, package);
    EditEffect effect = {};

    if (ahead.n == 0 || package->uninstall_apply)
        return effect;

    for (Stage stage; stage_takes_inputs(stage = plan_next_stage(&ahead, package, false));) {
        Entry *entry = plan_begin(&ahead, package, stage);

        entry->stepless = stepless;
        entry_level(entry, package);
        plan_finish(&ahead, entry, NULL);
        if (stage != STAGE_CONFIG)
            effect.empty_upgrade = stage == STAGE_UPGRADE && stepless.upgrade;
    }
    effect.missed = entries_changes(&ahead, package);
    return effect;
}

char *edit_describe_reapply(const EntryList *entries, const Package *package) {
    _cleanup_(entry_list_done) EntryList ahead = entries_of_package(entries, package);

    if (plan_next_stage(&ahead, package, false) == STAGE_UPGRADE)
        plan_finish(&ahead, plan_begin(&ahead, package, STAGE_UPGRADE), NULL);

    const Entry *entry = entry_list_find(&ahead, package->name, package->version);
    if (!entry || plan_next_stage(&ahead, package, false) != STAGE_APPLY ||
        !plan_ignores_flags(&ahead, package))
        return NULL;
    if (plan_is_repair(&ahead, package))
        return xasprintf("%s has drifted, so it is repaired unless its checks pass by then.", package->name);
    if (entry->reapply_asked)
        return xasprintf("%s is applied again, as `reapply` has asked.", package->name);

    Changes changes =
        entry_changes(entry, package) | (entry->stage == STAGE_UPGRADE ? CHANGE_BIT(CHANGE_VERSION) : 0);
    _cleanup_free_ char *fields = changes_describe(changes & package_reapplies_on(package));
    return xasprintf("%s is applied again, since reapplyOn covers its new %s.", package->name, fields);
}

#include "coordinator/cli/client/batch-reset.h"
#include "coordinator/cli/client/state-editor.h"
#include "coordinator/cli/verbs/verb.h"

static const Flag flag_skip_batches = { "skip-batch-reset",
                                        .help = "Keep the batch state and the node order" };
static const Flag flag_package = {
    "package",
    0,
    FLAG_STRING,
    "NAME[:VERSION]",
    "Forget only this package, and keep the batch state",
    .completion = COMPLETE_PACKAGE,
};

static bool nodes_have_other_version(const StateEditor *editor, const char *package, const char *version) {
    LIST_FOREACH(edit, editor->edits)
        LIST_FOREACH(entry, edit->entries)
            if (streq(entry->name, package) && !streq(entry->version, version))
                return true;
    return false;
}

/* Whether the reset leaves no node with any version of the package `name`. */
static bool reset_forgets_all_of(const StateEditor *editor, const char *name, const char *package,
                                 const char *version) {
    if (!package)
        return true;
    if (!streq(name, package))
        return false;
    return !version || !nodes_have_other_version(editor, package, version);
}

static void patch_clear_updates(json_t *patch, const StateEditor *editor, const char *package,
                                const char *version) {
    _cleanup_json_ json_t *updates = must(json_object());

    LIST_FOREACH(update, editor->resource.status.config_updates)
        if (reset_forgets_all_of(editor, update->package, package, version))
            json_object_set_new(updates, update->package, json_null());
    if (json_object_size(updates) > 0)
        json_put(patch, "status.configUpdates", TAKE_PTR(updates));
}

static usec_t state_edit_work_start(const StateEdit *edit) {
    const ResourceReport *report =
        edit->assignment ? report_find(&edit->assignment->status, edit->name) : NULL;

    return report ? report->work_start : 0;
}

static int state_edit_compare_start(const void *a, const void *b) {
    return CMP(state_edit_work_start(a), state_edit_work_start(b));
}

/* The canaries went first, and must be the first to forget. Otherwise the others would start again at once.
 */
static void state_editor_order_as_rolled_out(StateEditor *editor) {
    LIST_FOREACH(compartment, editor->resource.status.compartments)
        if (compartment->soak.passed) {
            LIST_SORT(&editor->edits, state_edit_compare_start);
            return;
        }
}

static int reset_write(Cli *cli, const StateEditor *editor, const char *package, const char *version,
                       bool batches, Error *err) {
    _cleanup_json_ json_t *patch = must(json_object());

    /* The nodes are written first, or the new batch would retry the stages that are about to be forgotten. */
    int written = state_editor_write(cli, editor, err);
    if (written >= 0)
        patch_clear_updates(patch, editor, package, version);
    if (batches) {
        batches_add_reset(patch, &editor->resource);
        json_put(patch, "status.nodePriority", json_null());
        json_put(patch, "status.nodeOrderOffset", json_integer(0));
    }

    int r = resource_patch_status(cli->session, &editor->resource, patch, err);
    if (r >= 0 && batches)
        print_line("The batch state of %s is reset.", editor->resource.metadata.name);
    return r < 0 ? r : written;
}

static int reset_run(Cli *cli, Error *err) {
    _cleanup_free_ char *package = xstrdup(flag_string(&cli->line, &flag_package));
    const StateEditorScope scope = { cli_argument(cli, 0), .may_be_deleted = !package };
    _cleanup_(state_editor_done) StateEditor editor = {};
    char *version = package ? strchr(package, ':') : NULL;

    if (version)
        *version++ = '\0';
    if (streq(package, "") || streq(version, ""))
        return error_set(err, -EINVAL, "--package takes NAME or NAME:VERSION");

    int r = state_editor_load(cli, &scope, &editor, err);
    if (r < 0)
        return r;

    state_editor_forget(&editor, package, version);
    if (state_editor_print(cli, &editor) == 0) {
        print_line("No nodes found with state for %s.", flag_string(&cli->line, &flag_package) ?: scope.name);
        return 0;
    }

    bool keep_batches = package || flag_bool(&cli->line, &flag_skip_batches);
    bool batches = !keep_batches && state_editor_has_resource(&editor);
    if (state_editor_has_resource(&editor))
        print_line(FORGET_WARNING "%s", batches ? " The batches start again from the first." : "");

    state_editor_order_as_rolled_out(&editor);
    return cli_confirm(cli) ? reset_write(cli, &editor, package, version, batches, err) : 0;
}

const Verb verb_reset = {
    .name = "reset",
    .summary = "Make every node forget its progress and start over",
    .description =
        FORGET_WARNING "\nIt also works after the resource has been deleted. It uncordons no node.",
    .arguments = { { "NAME", COMPLETE_RESOURCE } },
    .flags = FLAGS(&flag_package, &flag_skip_batches, &flag_confirm),
    .run = reset_run,
};

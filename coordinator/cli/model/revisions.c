#include <inttypes.h>

#include "coordinator/cli/model/manifest.h"
#include "coordinator/cli/model/revisions.h"

static const Field past_revision_fields[] = {
    FIELD(PastRevision, name, "metadata.name", codec_string, FIELD_REQUIRED),
    FIELD(PastRevision, created, "metadata.creationTimestamp", codec_timestamp, 0),
    FIELD(PastRevision, number, "revision", codec_int64, 0),
    FIELD(PastRevision, revision, "data.spec", revision_codec, FIELD_REQUIRED),
    {},
};
static const Codec past_revision_codec = CODEC_STRUCT(PastRevision, past_revision_fields);
const Codec history_codec = CODEC_LIST(past_revision_codec);

static int past_revision_compare(const void *a, const void *b) {
    const PastRevision *first = a, *second = b;

    return first->number != second->number ? CMP(first->number, second->number)
                                           : CMP(first->created, second->created);
}

/* Adds a row for each number that the history's last revision has had before. */
static void history_add_former_numbers(History *history, const json_t *object) {
    size_t last = history->n - 1;
    const json_t *value;
    const char *key;

    json_object_foreach(json_at(object, "metadata.annotations"), key, value) {
        int64_t number;

        if (!startswith(key, ANNOTATION_FORMER_NUMBER) || history->n - last > FORMER_NUMBERS_MAX)
            continue;
        if (string_to_int64(strempty(json_string_value(value)), &number) < 0)
            continue;
        if (number <= 0 || number >= history->items[last].number)
            continue;

        PastRevision *past = LIST_ADD(history);
        codec_copy(&past_revision_codec, past, &history->items[last]);
        past->number = number;
        past->current = history->items[last].current;
        past->former = true;
    }
}

int history_decode(const json_t *objects, const Resource *resource, History *ret, Error *err) {
    _cleanup_(history_done) History history = {};
    const json_t *object;
    size_t i;

    json_array_foreach(objects, i, object) {
        const json_t *owner = json_array_get(json_at(object, "metadata.ownerReferences"), 0);
        if (!streq(json_string_at(owner, "uid"), resource->metadata.uid))
            continue;

        PastRevision *past = LIST_ADD(&history);
        int r = codec_decode(&past_revision_codec, object, past, err);
        if (r < 0)
            return error_prefix(err, r, "ControllerRevision %s",
                                strempty(json_string_at(object, "metadata.name")));
        past->current = streq(past->name, resource->revision_name);
        history_add_former_numbers(&history, object);
    }

    LIST_SORT(&history, past_revision_compare);
    *ret = TAKE_STRUCT(history);
    return 0;
}

int history_find(const History *history, int64_t number, const PastRevision **ret, Error *err) {
    _cleanup_free_ char *numbers = NULL;
    const PastRevision *found = NULL;

    LIST_FOREACH(past, *history) {
        if (number == 0 ? !past->current : past->number == number)
            found = past;
        string_append(&numbers, "%s%" PRId64, numbers ? ", " : "", past->number);
    }

    if (!found && number == 0)
        return error_set(err, -ENOENT, "there is no earlier revision to go back to");
    if (!found)
        return error_set(err, -ENOENT, "there is no revision %" PRId64 "; those kept are: %s", number,
                         numbers ? numbers : "none");
    *ret = found;
    return 0;
}

/* These fields get a more exact description than their name. */
static bool field_has_own_phrase(const char *key) {
    return streq(key, "version") || streq(key, "uninstall") || streq(key, "configMap");
}

static void package_note_changes(StringList *changes, const Package *from, const Package *to) {
    _cleanup_json_ json_t *old = codec_encode(&package_codec, from), *new = codec_encode(&package_codec, to);
    _cleanup_(string_list_done) StringList fields = {};
    const char *key;
    json_t *value;

    if (!streq(from->version, to->version))
        string_list_addf(&fields, "%s -> %s", from->version, to->version);
    if (from->uninstall_apply != to->uninstall_apply)
        string_list_add(&fields, to->uninstall_apply ? "to be uninstalled" : "to be installed");
    if (from->uninstall_enabled != to->uninstall_enabled)
        string_list_add(&fields, "uninstall.enabled");

    LIST_FOREACH(file, to->config_map)
        if (!streq(string_map_get(&from->config_map, file->key), file->value))
            string_list_addf(&fields, "configMap.%s", file->key);
    LIST_FOREACH(file, from->config_map)
        if (!string_map_get(&to->config_map, file->key))
            string_list_addf(&fields, "configMap.%s", file->key);

    _cleanup_json_ json_t *diff = json_merge_diff(old, new);
    json_object_foreach(diff, key, value)
        if (!field_has_own_phrase(key))
            string_list_add(&fields, key);

    _cleanup_free_ char *text = string_list_join(&fields, ", ");
    if (fields.n > 0)
        string_list_addf(changes, "%s: %s", to->name, text);
}

StringList revision_changes(const Revision *from, const Revision *to) {
    _cleanup_json_ json_t *old = codec_encode(&revision_codec, from),
                          *new = codec_encode(&revision_codec, to);
    _cleanup_json_ json_t *diff = json_merge_diff(old, new);
    StringList changes = {};
    const char *key;
    json_t *value;

    LIST_FOREACH(package, to->packages) {
        const Package *former = revision_find(from, package->name);

        if (former)
            package_note_changes(&changes, former, package);
        else
            string_list_addf(&changes, "%s: added", package->name);
    }
    LIST_FOREACH(package, from->packages)
        if (!revision_find(to, package->name))
            string_list_addf(&changes, "%s: removed", package->name);

    json_object_foreach(diff, key, value)
        if (!streq(key, "packages"))
            string_list_add(&changes, key);
    return changes;
}

/* Returns the patch that turns `spec` into the target. A spec that does not decode is compared as raw JSON.
 */
static json_t *spec_patch(const json_t *spec, const Revision *target) {
    _cleanup_json_ json_t *wanted = codec_encode(&revision_codec, target), *present = NULL;
    _cleanup_(revision_done) Revision revision = {};

    if (spec && codec_decode(&revision_codec, spec, &revision, NULL) >= 0) {
        present = codec_encode(&revision_codec, &revision);
        return json_merge_diff(present, wanted);
    }

    present = must(json_object());
    for (const Field *field = revision_codec.fields; field->name; field++)
        if (json_object_get(spec, field->name))
            json_object_set(present, field->name, json_object_get(spec, field->name));
    return json_merge_diff(present, wanted);
}

json_t *undo_patch(const json_t *live, const Revision *target) {
    _cleanup_json_ json_t *last = object_last_applied(live);
    json_t *patch = must(json_pack("{so}", "spec", spec_patch(json_object_get(live, "spec"), target)));

    /* `kubectl apply` removes only fields that are in its last-applied annotation. So the restored fields go
     * there too, or applying a file that lacks them would leave them in the spec. */
    if (json_is_object(json_object_get(last, "spec"))) {
        _cleanup_json_ json_t *change = spec_patch(json_object_get(last, "spec"), target);

        json_merge_patch(json_object_get(last, "spec"), change);
        _cleanup_free_ char *text = json_canonical(last);
        json_put(patch, "metadata.annotations", must(json_pack("{ss+}", LAST_APPLIED, text, "\n")));
    }
    return patch;
}

void forecast_note_leftovers(Forecast *forecast, const Resource *before, const Resource *after) {
    const StringList *installed = before->status.installed_packages;

    if (!installed)
        return;

    LIST_FOREACH(package, before->revision.packages) {
        _cleanup_free_ char *key = xasprintf("%s|%s", package->name, package->version);

        if (string_list_contains(installed, key) && !revision_find(&after->revision, package->name))
            string_list_addf(&forecast->notes,
                             "%s leaves the spec, but nothing uninstalls it from the nodes.", package->name);
    }
}

#include <inttypes.h>

#include "coordinator/cli/client/resource-history.h"
#include "coordinator/cli/verbs/verb.h"

static const Flag flag_revision = { "revision", 0, FLAG_INTEGER, "N", "Show this revision in full" };

static StringList past_changes(const History *history, const PastRevision *past) {
    return past > history->items ? revision_changes(&past[-1].revision, &past->revision) : (StringList){};
}

static char *past_packages(const PastRevision *past) {
    char *text = NULL;

    LIST_FOREACH(package, past->revision.packages)
        string_append(&text, "%s%s:%s", text ? "," : "", package->name, package->version);
    return text;
}

static json_t *past_to_json(const History *history, const PastRevision *past) {
    _cleanup_(string_list_done) StringList changes = past_changes(history, past);

    return must(json_pack(
        "{sI ss ss sb so so}", "revision", (json_int_t) past->number, "name", past->name, "created",
        timestamp_format(past->created).text, "current", past->current && !past->former, "changes",
        codec_encode(&codec_string_list, &changes), "spec", codec_encode(&revision_codec, &past->revision)));
}

static void table_add_age(Table *table, usec_t age) {
    static const struct {
        usec_t length;
        char letter;
    } units[] = {
        { 24 * USEC_PER_HOUR, 'd' }, { USEC_PER_HOUR, 'h' }, { USEC_PER_MINUTE, 'm' }, { USEC_PER_SEC, 's' }
    };
    size_t i = 0;

    while (i + 1 < ELEMENTSOF(units) && age < 2 * units[i].length)
        i++;
    table_addf(table, "%" PRIu64 "%c", age / units[i].length, units[i].letter);
}

static void history_print_table(const History *history, bool wide) {
    _cleanup_(table_done) Table table =
        table_new(wide ? "REVISION AGE NAME PACKAGES CHANGES" : "REVISION AGE PACKAGES CHANGES");
    usec_t now = clock_now(CLOCK_REALTIME);

    LIST_FOREACH(past, *history) {
        _cleanup_(string_list_done) StringList changes = past_changes(history, past);
        _cleanup_free_ char *packages = past_packages(past), *text = string_list_join(&changes, "; ");

        table_addf(&table, "%" PRId64 "%s", past->number, past->current && !past->former ? " (current)" : "");
        table_add_age(&table, now - MIN(now, past->created));
        if (wide)
            table_add(&table, past->name);
        table_add(&table, packages);
        table_add(&table, text);
    }
    print_table(&table);
}

static void history_print_data(const ResourceHistory *stored, Format format) {
    _cleanup_json_ json_t *json = must(json_pack("{ss ss s[]}", "kind", kind_to_string(stored->resource.kind),
                                                 "name", stored->resource.metadata.name, "revisions"));

    LIST_FOREACH(past, stored->history)
        json_array_append_new(json_object_get(json, "revisions"), past_to_json(&stored->history, past));
    print_data(format, json);
}

static int history_print_one(const History *history, int64_t number, Format format, Error *err) {
    const PastRevision *past;

    int r = history_find(history, number, &past, err);
    if (r < 0)
        return r;

    _cleanup_json_ json_t *json = past_to_json(history, past);
    print_data(format == FORMAT_JSON ? FORMAT_JSON : FORMAT_YAML, json);
    return 0;
}

static int history_run(Cli *cli, Error *err) {
    _cleanup_(resource_history_done) ResourceHistory stored = {};
    int64_t number = flag_integer(&cli->line, &flag_revision, 0);

    int r = resource_history_load(cli, cli_argument(cli, 0), &stored, err);
    if (r < 0)
        return r;
    if (number != 0)
        return history_print_one(&stored.history, number, cli->format, err);

    if (format_is_data(cli->format))
        history_print_data(&stored, cli->format);
    else
        history_print_table(&stored.history, cli->format == FORMAT_WIDE);
    return 0;
}

const Verb verb_history = {
    .name = "history",
    .summary = "List a resource's revisions, and what each changed",
    .description = "A revision is the packages, serial, drainConfig and podNonInterruptLabels of the\n"
                   "spec. The ten most recently used revisions are kept.",
    .arguments = { { "NAME", COMPLETE_RESOURCE } },
    .flags = FLAGS(&flag_revision),
    .run = history_run,
};

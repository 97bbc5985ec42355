#include "coordinator/cli/route.h"
#include "coordinator/cli/args/connection.h"

static const char *const format_names[] = {
    [FORMAT_TABLE] = "table", [FORMAT_WIDE] = "wide", [FORMAT_JSON] = "json",
    [FORMAT_YAML] = "yaml",   [FORMAT_CSV] = "csv",   NULL,
};

static const Flag flag_output = { "output", 'o', FLAG_STRING, "FORMAT", "The output format", format_names };
static const Flag flag_dry_run = { "dry-run", .help = "Show what would be written, and write nothing" };
static const Flag flag_verbose = { "verbose", 'v', .help = "Also warn about what is skipped" };
const Flag flag_help = { "help", 'h', .help = "Show help" };
const Flag flag_version = { "version", .help = "Show the plugin's version" };

const Flag *const general_flags[] = {
    &flag_output, &flag_dry_run, &flag_verbose, &flag_namespace, &flag_help, &flag_version, NULL,
};

void route_done(Route *route) {
    free(route->group);
}

FlagSet verb_flag_set(const Verb *verb) {
    FlagSet set = {};

    flag_set_add(&set, verb ? verb->flags : NULL);
    flag_set_add(&set, general_flags);
    flag_set_add_connection(&set);
    return set;
}

const char *verb_name_in(const Verb *verb, const char *group) {
    const char *rest = startswith(verb->name, group);

    return rest && *rest == ' ' ? rest + 1 : NULL;
}

/* Counts the words of the verb's name that the line's arguments begin with. */
static size_t verb_count_words(const Verb *verb, const CommandLine *line) {
    if (line->arguments.n == 0)
        return 0;

    const char *first =
        streq(line->arguments.items[0], "dp") ? "deployment-policy" : line->arguments.items[0];
    const char *second = verb_name_in(verb, first);
    if (!second)
        return streq(verb->name, first) && !strchr(first, ' ') ? 1 : 0;
    if (line->arguments.n == 1)
        return 1;
    return streq(second, line->arguments.items[1]) ? 2 : 1;
}

/* Whether a word is a flag's value or a part of the verb's name depends on the verb's flags. So the line is
 * parsed once for each verb. */
static Route route_find(const char *const *words) {
    Route route = {};

    for (const Verb *const *verb = all_verbs; *verb && !route.verb; verb++) {
        _cleanup_(flag_set_done) FlagSet flags = verb_flag_set(*verb);
        _cleanup_(command_line_done) CommandLine line = {};
        size_t first_length = strcspn((*verb)->name, " ");

        (void) command_line_parse(&flags, words, &line, &(Error){});
        size_t n = verb_count_words(*verb, &line);
        if (n == ((*verb)->name[first_length] ? 2 : 1)) {
            route.verb = *verb;
            string_set(&route.group, NULL);
        } else if (n > 0)
            string_take(&route.group, xstrndup((*verb)->name, first_length));
    }
    return route;
}

int route_parse(const char *const *words, Route *route, Cli *cli, Error *err) {
    *route = route_find(words);

    _cleanup_(flag_set_done) FlagSet flags = verb_flag_set(route->verb);
    int r = command_line_parse(&flags, words, &cli->line, err);

    size_t n = route->verb ? verb_count_words(route->verb, &cli->line) : route->group != NULL;
    for (; n > 0 && cli->line.arguments.n > 0; n--)
        LIST_REMOVE(&cli->line.arguments, cli->line.arguments.items);

    for (Format format = 0; format_names[format]; format++)
        if (streq(format_names[format], flag_string(&cli->line, &flag_output)))
            cli->format = format;
    cli->dry_run = flag_bool(&cli->line, &flag_dry_run);
    cli->verbose = flag_bool(&cli->line, &flag_verbose);
    return r;
}

const Argument *verb_argument(const Verb *verb, size_t index) {
    for (size_t i = 0; i < VERB_ARGUMENTS_MAX && verb->arguments[i].name; i++)
        if (i == index || verb->arguments[i].repeated)
            return &verb->arguments[i];
    return NULL;
}

static int verb_check_arguments(const Verb *verb, const CommandLine *line, Error *err) {
    size_t n = line->arguments.n;

    for (size_t i = 0; i < n; i++) {
        const Argument *argument = verb_argument(verb, i);

        if (!argument)
            return error_set(err, -EINVAL, "\"%s\" is one argument too many", line->arguments.items[i]);
        if (isempty(line->arguments.items[i]))
            return error_set(err, -EINVAL, "%s is empty", argument->name);
    }
    if (n >= VERB_ARGUMENTS_MAX)
        return 0;

    const Argument *next = &verb->arguments[n];
    if (next->name && !next->optional)
        return error_set(err, -EINVAL, "%s is missing", next->name);
    return 0;
}

int verb_check(const Verb *verb, const CommandLine *line, Error *err) {
    int r = verb_check_arguments(verb, line, err);
    if (r < 0)
        return r;

    if (!verb->prints_csv && streq(flag_string(line, &flag_output), format_names[FORMAT_CSV]))
        return error_set(err, -EINVAL, "only `report` prints CSV");

    /* An unset shell variable must not turn "these nodes" into "all nodes". */
    for (const Flag *const *flag = verb->flags; flag && *flag; flag++) {
        LIST_FOREACH(setting, line->settings)
            if (setting->flag == *flag && isempty(setting->value))
                return error_set(err, -EINVAL, "--%s is empty", (*flag)->name);
        if ((*flag)->required && !flag_string(line, *flag))
            return error_set(err, -EINVAL, "--%s is required", (*flag)->name);
    }
    return 0;
}

/* kubectl-nodewright: the plugin that kubectl runs for `kubectl nodewright`. */
#include "coordinator/cli/client/operator.h"
#include "coordinator/cli/complete.h"
#include "coordinator/cli/help.h"

static int usage_error(const Route *route, Error *err) {
    const char *name = route->verb ? route->verb->name : route->group;
    const Error cause = *err;

    return error_set(err, -EINVAL, "%s; see `" PROGRAM "%s%s --help`", cause.message, name ? " " : "",
                     strempty(name));
}

static int verb_run(const Verb *verb, Cli *cli, Error *err) {
    LIST_FOREACH(setting, cli->line.settings)
        if (setting->by_former_name)
            print_note("Warning: --%s is deprecated; use --%s.", setting->flag->former_name,
                       setting->flag->name);

    if (!verb->offline) {
        int r = cli_connect(cli, err);
        if (r < 0)
            return r;

        r = operator_check_installed(cli->session, err);
        if (r < 0)
            return r;
    }
    return verb->run(cli, err);
}

static int run(const char *const *words, int *error_status, Error *err) {
    _cleanup_(route_done) Route route = {};
    _cleanup_(cli_done) Cli cli = {};
    bool help = streq(words[0], "help");

    int r = route_parse(words + help, &route, &cli, err);
    if (route.verb && route.verb->error_status)
        *error_status = route.verb->error_status;
    if (!route.verb && cli.line.arguments.n > 0)
        r = error_set(err, -EINVAL, "unknown verb \"%s\"", cli_argument(&cli, 0));
    if (r < 0)
        return usage_error(&route, err);

    if (flag_bool(&cli.line, &flag_version)) {
        print_line("kubectl-nodewright " VERSION);
        return 0;
    }
    help = help || flag_bool(&cli.line, &flag_help);
    if (help || !route.verb) {
        help_print(&route);
        return 0;
    }

    if (verb_check(route.verb, &cli.line, err) < 0)
        return usage_error(&route, err);
    return verb_run(route.verb, &cli, err);
}

int main(int argc, char *argv[]) {
    Error err;

    if (argc < 1)
        return EXIT_FAILURE;

    const char *const *words = (const char *const *) argv + 1;
    const char *slash = strrchr(argv[0], '/');
    int r = 0, error_status = EXIT_FAILURE;

    /* For completion, kubectl runs a program of this name. It is installed as a link to the plugin. */
    if (streq(slash ? slash + 1 : argv[0], "kubectl_complete-nodewright"))
        complete_print(words);
    else if (streq(words[0], "__complete"))
        complete_print(words + 1);
    else
        r = run(words, &error_status, &err);

    if (r >= 0) {
        if (fflush(stdout) == 0 && !ferror(stdout))
            return r;
        (void) error_errno(&err, "writing the output");
    }

    print_note("Error: %s", err.message);
    return error_status;
}

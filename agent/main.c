#include <stdio.h>
#include <sysexits.h>

#include "agent/apply/apply.h"
#include "agent/daemon/agent.h"
#include "agent/doctor/doctor.h"
#include "agent/host/journal-page.h"
#include "agent/host/lifetime.h"
#include "agent/host/links.h"
#include "agent/image/pull.h"
#include "agent/install/bundle.h"
#include "agent/install/install.h"
#include "agent/jobs/fitness.h"
#include "agent/jobs/prune.h"
#include "agent/package/validate.h"
#include "agent/stage/runner.h"
#include "agent/stage/trial.h"
#include "agent/status.h"
#include "common/daemon/journal.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: nodewright-agent COMMAND\n"
    "\n"
    "Runs NodeWright packages on this host.\n"
    "\n"
    "Commands:\n"
    "  run                  Serve the cluster, as nodewright-agent.service does\n"
    "  status [--json]      Show what has run on this host, and what is still to do\n"
    "  doctor               Check this host, its connection to the API server, and its registries\n"
    "  validate TARGET      List every fault in a package's folder, an image, an OCI layout or a manifest\n"
    "  apply [--yes] FILE   Take this host through a NodeWright manifest, with no cluster\n"
    "  install              In the DaemonSet's pod: keep the agent installed on the host\n"
    "  ready                In the DaemonSet's pod: succeed if it is, or else say why not\n"
    "\n"
    "Options:\n"
    "      --yes            Let `apply` reboot a node of a cluster without asking\n"
    "  -h, --help           Show this help\n"
    "      --version        Show the version\n";

static int verb_help(const char *unused) {
    return fputs(usage, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int verb_version(const char *unused) {
    return puts("nodewright-agent " VERSION) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int exit_status(int r, const Error *err) {
    if (r < 0)
        log_error("%s", err->message);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int verb_run(const char *unused) {
    Settings settings;
    Error err;

    int r = settings_load(&settings, &err);
    if (r >= 0)
        r = agent_run(&settings, &err);
    if (r >= 0)
        lifetime_return_if_stopped_by_step();
    return exit_status(r, &err);
}

static int verb_status(const char *unused) {
    Error err;

    return exit_status(status_show(false, &err), &err);
}

static int verb_status_json(const char *unused) {
    Error err;

    return exit_status(status_show(true, &err), &err);
}

static int verb_doctor(const char *unused) {
    return doctor_main();
}

static int apply_status(const char *path, bool agreed) {
    Error err;

    int r = apply_file(path, agreed, &err);
    int status = exit_status(r, &err);
    return r == -EINPROGRESS ? EX_TEMPFAIL : status;
}

static int verb_apply(const char *path) {
    return apply_status(path, false);
}

static int verb_apply_agreed(const char *path) {
    return apply_status(path, true);
}

static int verb_install(const char *unused) {
    Error err;

    return exit_status(install_run(&err), &err);
}

static int verb_ready(const char *unused) {
    Error err;

    return exit_status(install_check_ready(&err), &err);
}

static int verb_resume(const char *unused) {
    Error err;

    return exit_status(apply_resume(&err), &err);
}

static int verb_link(const char *unused) {
    Settings settings;
    Error err;

    /* The agent starts next, and reports invalid settings itself. */
    if (settings_load(&settings, NULL) < 0)
        return EXIT_SUCCESS;
    return exit_status(links_make(&settings, &err), &err);
}

static int verb_fitness(const char *unused) {
    return fitness_main();
}

static int verb_pull(const char *unused) {
    return pull_main();
}

static int verb_prune(const char *unused) {
    return prune_main();
}

static int verb_journal(const char *unused) {
    return journal_page_main();
}

static const struct {
    const char *name;
    const char *argument;
    int (*run)(const char *argument);
    const char *option; /* It may come before or after the argument. */
    int (*run_with_option)(const char *argument);
} verbs[] = {
    { "run", NULL, verb_run },
    { "status", NULL, verb_status, "--json", verb_status_json },
    { "doctor", NULL, verb_doctor },
    { "validate", "TARGET", validate_main },
    { "apply", "FILE", verb_apply, "--yes", verb_apply_agreed },
    { "install", NULL, verb_install },
    { "ready", NULL, verb_ready },
    { "-h", NULL, verb_help },
    { "--help", NULL, verb_help },
    { "--version", NULL, verb_version },

    /* The agent runs these itself. */
    { "resume", NULL, verb_resume },
    { "stage", "JOB", stage_main },
    { "trial", "FILE", trial_main },
    { "examine", "FILE", examine_main },
    { "link", NULL, verb_link },
    { "fitness", NULL, verb_fitness },
    { "pull", NULL, verb_pull },
    { "prune", NULL, verb_prune },
    { "journal", NULL, verb_journal },
};

int main(int argc, char *argv[]) {
    bundle_isolate();
    journal_use_if_connected();

    if (argc < 2) {
        (void) fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (argc > 2 && (streq(argv[2], "--help") || streq(argv[2], "-h")))
        return verb_help(NULL);

    ARRAY_FOREACH(verb, verbs) {
        if (!streq(verb->name, argv[1]))
            continue;

        bool option_first = argc > 2 && streq(argv[2], verb->option);
        bool has_option = option_first || (argc > 3 && streq(argv[3], verb->option));
        if (argc == 2 + has_option + !!verb->argument)
            return (has_option ? verb->run_with_option : verb->run)(argv[2 + option_first]);

        if (verb->option)
            log_error("Usage: nodewright-agent %s [%s]%s%s", verb->name, verb->option,
                      verb->argument ? " " : "", strempty(verb->argument));
        else
            log_error("Usage: nodewright-agent %s %s", verb->name, strempty(verb->argument));
        return EXIT_USAGE;
    }

    log_error("There is no command \"%s\". See nodewright-agent --help.", argv[1]);
    return EXIT_USAGE;
}

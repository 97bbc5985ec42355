#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/host/child.h"
#include "agent/package/temporary-store.h"
#include "common/util/file.h"
#include "common/util/log.h"

/* Returns the child's exit status, or 128 + n once signal n has ended it and the helpers that it started. */
static int await_child(pid_t pid, const sigset_t *signals) {
    int number, status;

    do
        number = sigwaitinfo(signals, NULL);
    while (number < 0 || (number == SIGCHLD && waitpid(pid, &status, WNOHANG) != pid));

    if (number == SIGCHLD && WIFEXITED(status))
        return WEXITSTATUS(status);
    if (number == SIGCHLD)
        number = WTERMSIG(status);
    else
        (void) kill(pid, SIGKILL);

    while (wait(NULL) > 0)
        ;
    return 128 + number;
}

int temporary_store_run(StoreWork *work, const char *target) {
    static const int held[] = { SIGCHLD, SIGHUP, SIGINT, SIGTERM };
    sigset_t signals;
    Error err;

    (void) sigemptyset(&signals);
    ARRAY_FOREACH(number, held)
        (void) sigaddset(&signals, *number);
    (void) signal(SIGCHLD, SIG_DFL);
    (void) sigprocmask(SIG_BLOCK, &signals, NULL);
    (void) prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* The default is /var/tmp, because /tmp may be too small for an image. */
    _cleanup_free_ char *store =
        xasprintf("%s/nodewright-XXXXXX", isempty(getenv("TMPDIR")) ? "/var/tmp" : getenv("TMPDIR"));
    if (!mkdtemp(store)) {
        log_error("Cannot create %s: %s", store, strerror(errno));
        return EXIT_FAILURE;
    }

    pid_t pid = child_fork(&err);
    if (pid == 0)
        _exit(work(target, store));
    if (pid < 0)
        log_error("%s", err.message);

    int status = pid < 0 ? EXIT_FAILURE : await_child(pid, &signals);
    if (tree_remove(store, &err) < 0)
        log_warning("%s", err.message);
    return status;
}

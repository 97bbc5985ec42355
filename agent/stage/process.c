#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "agent/stage/process.h"
#include "common/util/file.h"

/* Where the child keeps the pipe that carries the reason if it cannot start. */
#define REPORT_FD 3

#define OOM_SCORE_FILE "/proc/self/oom_score_adj"

/* With -1000 the kernel could never kill the runner, even as the last process in the cgroup. */
#define OOM_SCORE_LAST "-999"

static sigset_t signal_set(int number) {
    sigset_t set;

    (void) sigemptyset(&set);
    (void) sigaddset(&set, number);
    return set;
}

void process_hold_signals(void) {
    sigset_t held = signal_set(SIGTERM);

    (void) sigaddset(&held, SIGCHLD);
    (void) sigprocmask(SIG_BLOCK, &held, NULL);
    (void) signal(SIGCHLD, SIG_DFL);
}

/* SIGTERM is never consumed, so it stays pending. */
bool process_stop_requested(void) {
    sigset_t pending;

    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

static void reset_signals(void) {
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        (void) signal(number, SIG_DFL);
    (void) sigemptyset(&none);
    (void) sigprocmask(SIG_SETMASK, &none, NULL);
}

static int apply_limits(const ProcessLimits *limits) {
    for (int resource = 0; limits->set && resource < RLIMIT_NLIMITS; resource++) {
        struct rlimit wanted = limits->values[resource], own;

        if (setrlimit(resource, &wanted) == 0)
            continue;

        if (errno != EPERM || getrlimit(resource, &own) < 0)
            return -1;

        /* The kernel's ceiling can be lower now than when the runtime got its limit, so use the highest
         * allowed. */
        if (setrlimit(resource, &(struct rlimit){ MIN(wanted.rlim_cur, own.rlim_max), own.rlim_max }) < 0)
            return -1;
    }
    return 0;
}

/* Returns false, with errno set, on failure. *report follows the descriptor as it moves. */
static bool child_set_up(const Process *process, int output, int *report) {
    if (dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0)
        return false;
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
        return false;
    if (dup2(*report, REPORT_FD) < 0)
        return false;

    *report = REPORT_FD;
    closefrom(REPORT_FD + 1);
    reset_signals();
    (void) umask(022);

    if (fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC) < 0)
        return false;
    if (setpgid(0, 0) < 0 || chdir(process->directory) < 0)
        return false;
    return apply_limits(&process->limits) >= 0;
}

__attribute__((noreturn)) static void child_exec(const Process *process, int output, int report) {
    StringList argv = {}, env = {};

    LIST_FOREACH(argument, *process->argv)
        string_list_add(&argv, *argument);
    LIST_FOREACH(variable, *process->env)
        string_list_addf(&env, "%s=%s", variable->key, variable->value);
    string_list_add(&argv, NULL);
    string_list_add(&env, NULL);

    if (child_set_up(process, output, &report))
        (void) execve(process->path, argv.items, env.items);

    int reason = errno_negative();
    _exit(write(report, &reason, sizeof(reason)) < 0 ? 126 : 127);
}

/* Returns the reading end of the program's output. */
static int start(const Process *process, pid_t *ret_pid) {
    int output[2], report[2], reason;

    if (pipe2(output, O_CLOEXEC) < 0)
        return errno_negative();
    _cleanup_close_ int output_read = output[0], output_write = output[1];

    if (pipe2(report, O_CLOEXEC) < 0)
        return errno_negative();
    _cleanup_close_ int report_read = report[0], report_write = report[1];

    pid_t pid = fork();
    if (pid < 0)
        return errno_negative();
    if (pid == 0)
        child_exec(process, output_write, report_write);

    (void) close(TAKE_FD(report_write));
    if (read(report_read, &reason, sizeof(reason)) == sizeof(reason)) {
        (void) waitpid(pid, NULL, 0);
        return reason < 0 ? reason : -EIO;
    }

    *ret_pid = pid;
    return TAKE_FD(output_read);
}

typedef struct Output {
    int fd;
    pid_t group;
    size_t bytes;
    size_t lines;
} Output;

static bool output_is_flooded(const Process *process, const Output *output) {
    if (!process->must_be_quiet)
        return false;
    return output->bytes > (size_t) PROCESS_QUIET_MIB_MAX << 20 || output->lines > PROCESS_QUIET_LINES_MAX;
}

/* Returns false at the end of the output. */
static bool pass_output(const Process *process, Output *output) {
    char chunk[16 * 1024];

    ssize_t n = output_is_flooded(process, output) ? 0 : read(output->fd, chunk, sizeof(chunk));
    if (n <= 0)
        return false;

    process->on_output(chunk, (size_t) n, process->userdata);
    output->bytes += (size_t) n;
    for (ssize_t i = 0; i < n; i++)
        output->lines += chunk[i] == '\n';
    if (!output_is_flooded(process, output))
        return true;

    (void) kill(-output->group, SIGKILL);
    return false;
}

static int follow(const Process *process, pid_t pid, Output *output, int exits, int stops, int *ret_status) {
    struct pollfd watched[] = { { output->fd, POLLIN }, { stops, POLLIN }, { exits, POLLIN } };
    struct signalfd_siginfo info;
    pid_t ended;

    while ((ended = waitpid(pid, ret_status, WNOHANG)) == 0) {
        if (poll(watched, ELEMENTSOF(watched), -1) < 0)
            return errno_negative();

        if (watched[0].revents && !pass_output(process, output))
            watched[0].fd = -1;
        if (watched[1].revents) {
            process->on_stop(process->userdata);
            watched[1].fd = -1;
        }
        if (watched[2].revents && read(exits, &info, sizeof(info)) < 0)
            return errno_negative();
    }
    return ended < 0 ? errno_negative() : 0;
}

/* Returns false if something still holds the output open when its time is up. */
static bool drain(const Process *process, Output *output) {
    usec_t deadline = clock_now(CLOCK_MONOTONIC) + PROCESS_LINGER_USEC;

    for (;;) {
        struct pollfd watched = { output->fd, POLLIN };
        usec_t now = clock_now(CLOCK_MONOTONIC);
        bool late = now >= deadline;

        (void) poll(&watched, 1, late ? 0 : (int) ((deadline - now) / USEC_PER_MSEC) + 1);

        /* If no writer is left, the delay was ours, so the rest is still read. */
        if (late && !(watched.revents & POLLHUP))
            return false;
        if (watched.revents && !pass_output(process, output))
            return true;
    }
}

static void oom_score_set(const char *score) {
    _cleanup_close_ int fd = open(OOM_SCORE_FILE, O_WRONLY | O_CLOEXEC);

    if (fd >= 0)
        (void) fd_write_all(fd, score, strlen(score));
}

int process_run(const Process *process, ProcessEnd *ret, Error *err) {
    sigset_t child = signal_set(SIGCHLD), stop = signal_set(SIGTERM);
    pid_t pid = 0;
    int status = 0;

    _cleanup_close_ int exits = signalfd(-1, &child, SFD_CLOEXEC), stops = signalfd(-1, &stop, SFD_CLOEXEC);
    if (exits < 0 || stops < 0)
        return error_errno(err, "could not be watched");

    _cleanup_close_ int pipe_end = start(process, &pid);
    if (pipe_end < 0)
        return error_from(err, pipe_end, "could not be started");

    Output output = { pipe_end, pid };

    /* At the memory limit the kernel kills the largest process. Among small ones that would be us, and nobody
     * would be left to say why. The next program must not inherit the score. */
    _cleanup_free_ char *score = NULL;
    if (file_read_line(OOM_SCORE_FILE, &score, NULL) >= 0)
        oom_score_set(OOM_SCORE_LAST);
    int r = follow(process, pid, &output, exits, stops, &status);
    if (score)
        oom_score_set(score);
    if (r < 0)
        return error_from(err, r, "could not be watched");

    *ret = (ProcessEnd){
        .code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .output_held = !drain(process, &output),
    };
    ret->flooded = output_is_flooded(process, &output);
    return 0;
}

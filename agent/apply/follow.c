#include <stdio.h>
#include <sys/wait.h>
#include <systemd/sd-journal.h>

#include "agent/apply/follow.h"
#include "agent/host/child.h"
#include "common/util/text.h"

#define FOLLOW_INTERVAL (100 * USEC_PER_MSEC)

static int journal_open_at_end(sd_journal **ret) {
    _cleanup_(sd_journal_closep) sd_journal *journal = NULL;

    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (r >= 0)
        r = sd_journal_add_match(journal, "SYSLOG_IDENTIFIER=nodewright-agent", 0);
    if (r >= 0)
        r = sd_journal_add_match(journal, "SYSLOG_IDENTIFIER=nodewright-stage", 0);
    if (r >= 0)
        r = sd_journal_seek_realtime_usec(journal, clock_now(CLOCK_REALTIME));
    if (r < 0)
        return r;

    *ret = TAKE_PTR(journal);
    return 0;
}

static void journal_print_new(sd_journal *journal) {
    const size_t skip = strlen("MESSAGE=");
    const void *data;
    size_t size;

    while (sd_journal_next(journal) > 0) {
        bool output = sd_journal_get_data(journal, "NODEWRIGHT_STEP", &data, &size) >= 0;

        if (sd_journal_get_data(journal, "MESSAGE", &data, &size) >= 0) {
            _cleanup_free_ char *text = string_printable((const char *) data + skip, size - skip);
            (void) printf("%s%s\n", output ? "  | " : "", text);
        }
    }
    (void) fflush(stdout);
}

int journal_follow_during(const char *const argv[], Error *err) {
    _cleanup_(sd_journal_closep) sd_journal *journal = NULL;

    int r = journal_open_at_end(&journal);
    if (r < 0)
        return error_from(err, r, "opening the journal");

    pid_t pid = child_fork(err);
    if (pid < 0)
        return pid;
    if (pid == 0) {
        (void) execvp(argv[0], (char *const *) argv);
        perror(argv[0]);
        _exit(EXIT_FAILURE);
    }

    /* Once more after its end, for the last words. */
    for (bool ended = false; !ended;) {
        ended = waitpid(pid, NULL, WNOHANG) != 0;
        (void) sd_journal_wait(journal, FOLLOW_INTERVAL);
        journal_print_new(journal);
    }
    return 0;
}

/* Preloaded into a lab node's agent, this holds it after each write of its record until tripwire.py says what
 * is to become of it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define RECORD "/var/lib/nodewright/record.json"

static void await_verdict(void) {
    const struct sockaddr_un address = { AF_UNIX, "/var/lib/lab/tripwire" };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char verdict = 0;

    if (connect(fd, (const struct sockaddr *) &address, sizeof(address)) == 0 && read(fd, &verdict, 1) == 1 &&
        verdict == 'k')
        (void) raise(SIGKILL);
    (void) close(fd);
}

int rename(const char *old, const char *new) {
    int r = renameat(AT_FDCWD, old, AT_FDCWD, new);

    if (r == 0 && strcmp(new, RECORD) == 0)
        await_verdict();
    return r;
}

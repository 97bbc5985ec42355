#define SD_JOURNAL_SUPPRESS_LOCATION

#include <inttypes.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "common/daemon/journal.h"
#include "common/util/text.h"

void journal_write(int priority, const LogField *fields, const char *message) {
    _cleanup_(string_list_done) StringList lines = {};

    string_list_addf(&lines, "MESSAGE=%s", message);
    string_list_addf(&lines, "PRIORITY=%d", priority);
    for (const LogField *field = fields; field && field->name; field++)
        if (field->value)
            string_list_addf(&lines, "%s=%s", field->name, field->value);

    _cleanup_free_ struct iovec *vector = xcalloc(lines.n, sizeof(struct iovec));
    for (size_t i = 0; i < lines.n; i++)
        vector[i] = (struct iovec){ lines.items[i], strlen(lines.items[i]) };
    (void) sd_journal_sendv(vector, (int) lines.n);
}

void journal_use_if_connected(void) {
    struct stat status;

    if (fstat(STDERR_FILENO, &status) < 0)
        return;

    _cleanup_free_ char *ours = xasprintf("%ju:%ju", (uintmax_t) status.st_dev, (uintmax_t) status.st_ino);
    if (streq(getenv("JOURNAL_STREAM"), ours))
        log_set_writer(journal_write);
}

/* Sends log messages, with their fields, to the journal. */
#pragma once

#include "common/util/log.h"

/* Makes the journal the log's writer if stderr already leads there, as it does in a systemd service. */
void journal_use_if_connected(void);

/* Writes one entry as it is, whatever the log's level and writer. */
void journal_write(int priority, const LogField *fields, const char *message);

/* What is wrong with a package, as printable sentences that begin with the file and the field. */
#pragma once

#include "common/util/text.h"

/* Of each kind. One more sentence says that the rest are left out. */
#define FINDINGS_MAX 200

typedef struct Findings {
    StringList faults;
    StringList warnings;
} Findings;

void findings_done(Findings *findings);
void findings_fault(Findings *findings, const char *format, ...) _printf_(2, 3);
void findings_warn(Findings *findings, const char *format, ...) _printf_(2, 3);

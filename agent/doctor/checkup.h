/* What `doctor` has found, in the order in which it is shown. */
#pragma once

#include "common/util/codec.h"

typedef enum CheckupResult {
    CHECKUP_OK,      /* Also for what is only worth knowing. */
    CHECKUP_WARNING, /* Packages can run, but something may go wrong later. */
    CHECKUP_FAULT,   /* Makes `doctor` exit with 1. */
} CheckupResult;

typedef struct CheckupItem {
    CheckupResult result;
    char *section; /* The heading, such as "Host". */
    char *message; /* One line. It has been made printable. */
} CheckupItem;

typedef LIST(CheckupItem) Checkup;

DECLARE_CODEC(checkup, Checkup)

void checkup_add(Checkup *checkup, const char *section, CheckupResult result, const char *format, ...)
    _printf_(4, 5);

unsigned checkup_count(const Checkup *checkup, CheckupResult result);

/* With a last line that sums it up. The caller frees it. */
char *checkup_to_text(const Checkup *checkup);

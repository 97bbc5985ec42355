#include "agent/package/findings.h"

void findings_done(Findings *findings) {
    string_list_done(&findings->faults);
    string_list_done(&findings->warnings);
}

_printf_(2, 0) static void add(StringList *list, const char *format, va_list arguments) {
    if (list->n == FINDINGS_MAX)
        string_list_addf(list, "more than %d findings: the rest are left out", FINDINGS_MAX);
    if (list->n > FINDINGS_MAX)
        return;

    _cleanup_free_ char *text = xvasprintf(format, arguments);
    _cleanup_free_ char *sentence = string_printable(text, strlen(text));
    string_list_add_unique(list, sentence);
}

void findings_fault(Findings *findings, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    add(&findings->faults, format, arguments);
    va_end(arguments);
}

void findings_warn(Findings *findings, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    add(&findings->warnings, format, arguments);
    va_end(arguments);
}

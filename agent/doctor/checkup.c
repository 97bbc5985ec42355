#include "agent/doctor/checkup.h"

static const char *const result_names[] = {
    [CHECKUP_OK] = "ok",
    [CHECKUP_WARNING] = "warning",
    [CHECKUP_FAULT] = "FAULT",
};
static const Codec result_codec = CODEC_ENUM(result_names);

static const Field item_fields[] = {
    FIELD(CheckupItem, result, "result", result_codec, FIELD_REQUIRED),
    FIELD(CheckupItem, section, "section", codec_string, FIELD_REQUIRED),
    FIELD(CheckupItem, message, "message", codec_string, FIELD_REQUIRED),
    {},
};
static const Codec item_codec = CODEC_STRUCT(CheckupItem, item_fields);
const Codec checkup_codec = CODEC_LIST(item_codec);

void checkup_add(Checkup *checkup, const char *section, CheckupResult result, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *raw = xvasprintf(format, arguments);
    va_end(arguments);

    *LIST_ADD(checkup) = (CheckupItem){
        .result = result,
        .section = string_printable(section, strlen(section)),
        .message = string_printable(raw, strlen(raw)),
    };
}

unsigned checkup_count(const Checkup *checkup, CheckupResult result) {
    unsigned count = 0;

    LIST_FOREACH(check, *checkup)
        count += check->result == result;
    return count;
}

char *checkup_to_text(const Checkup *checkup) {
    unsigned faults = checkup_count(checkup, CHECKUP_FAULT),
             warnings = checkup_count(checkup, CHECKUP_WARNING);
    const char *section = NULL;
    char *text = NULL;

    LIST_FOREACH(check, *checkup) {
        if (!streq(section, check->section))
            string_append(&text, "%s%s\n", section ? "\n" : "", check->section);
        section = check->section;
        string_append(&text, "  %-8s %s\n", result_names[check->result], check->message);
    }

    string_append(&text, "\n%u fault%s, %u warning%s.\n", faults, faults == 1 ? "" : "s", warnings,
                  warnings == 1 ? "" : "s");
    return text;
}

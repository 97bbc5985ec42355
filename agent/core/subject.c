#include "agent/core/subject.h"

static Subject check_subject(const Record *record, const Check *check, const char *package) {
    Subject subject = { check->resource, check->uid, check->revision_name };

    if (!package)
        return subject;

    subject.package = check_package(check);
    subject.task = progress_find_task(record_find(record, check->resource), package);
    subject.digest = check->digest;
    subject.keys = &check->keys;
    subject.stage = STAGE_CONFIG;
    return subject;
}

static Subject grant_subject(const Record *record, const Grant *grant, const char *package) {
    const Progress *progress = record_find(record, grant->resource);
    Subject subject = { grant->resource, grant->uid, grant->revision };

    if (!package)
        return subject;

    subject.package = revision_find(&progress->revision, package);
    subject.task = progress_find_task(progress, package);
    subject.digest = task_wanted_digest(progress, subject.task);
    subject.keys = &content_find_image(&progress->content, package)->keys;
    subject.stage = subject.task->retry.stage;
    return subject;
}

Subject record_subject(const Record *record, const char *package) {
    return record->check ? check_subject(record, record->check, package)
                         : grant_subject(record, must(record->grant), package);
}

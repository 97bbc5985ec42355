/* Decides which image a package runs from. All nodes must run the same, so a node that has had to resolve a
 * tag reports the digest, and waits until the coordinator has pinned that or another node's. */
#include "agent/core/decider.h"
#include "common/plan/waiver.h"

/* A node that is in the middle of its work must finish even if the coordinator is down. */
#define PIN_WAIT_MAX USEC_PER_MINUTE

bool progress_store_content(Progress *progress, const Content *content) {
    Content next = *content;

    next.values_source = next.sealed_values = NULL;
    if (codec_identical(&content_codec, &next, &progress->content))
        return false;

    LIST_FOREACH(task, progress->tasks) {
        const ImageContent *before = content_find_image(&progress->content, task->package);

        /* What the tag stood for in another round must not be pinned in this one. */
        if (next.round != progress->content.round)
            task->resolved = task->image_checked = false;
        if (!codec_identical(&image_content_codec, before, content_find_image(&next, task->package)))
            task->image_checked = false;
    }
    codec_copy(&content_codec, &progress->content, &next);
    return true;
}

/* Without this, an author would take a failure of the old image for one of the fix. */
static void image_announce_stand_in(Decider *decider, Progress *progress, const Task *task,
                                    const Input *image) {
    const Event *event =
        decider_event(decider, EVENT_TAG_UNRESOLVED, progress, task->package, STAGE_NONE,
                      "Cannot resolve %s, so the image that it last stood for is used, %s: %.300s",
                      task->reference, image->digest, image->unresolved);

    progress_add_event(progress, decider->facts->wall, NODE_EVENT_TAG_UNRESOLVED, event->message);
}

static bool entry_awaits_image(const Entry *entry, const Package *package) {
    return streq(entry->name, package->name) && streq(entry->version, package->version) &&
           !entry->interrupted;
}

static void task_store_image(Decider *decider, Progress *progress, Task *task, const Package *package,
                             const Input *image) {
    const char *pin = content_find_image(&progress->content, task->package)->digest;
    _cleanup_free_ char *reference = package_reference(package);
    bool same = streq(task->digest, image->digest) && streq(task->reference, reference);
    bool announced = task->image_checked || task->image_in_use || task->resolved;

    if (!same || !announced)
        decider_event(decider, EVENT_IMAGE_READY, progress, task->package, STAGE_NONE,
                      "Using the image %s, with digest %s.", reference, image->digest);

    if (image->unresolved && !announced)
        image_announce_stand_in(decider, progress, task, image);

    /* The checks that passed were those of another image. */
    LIST_FOREACH(entry, progress->entries)
        if (entry_awaits_image(entry, package) && !streq(entry->digest, image->digest))
            entry_withdraw_waiver(entry);

    string_set(&task->reference, reference);
    string_set(&task->digest, image->digest);
    task->artifact = image->artifact;
    task->image_in_use &= same;

    if (streq(pin, image->digest) || !isempty(package->container_sha))
        task->resolved = false;
    else if (!task->image_in_use)
        task->resolved = true;
}

static bool task_needs_pin(const Progress *progress, const Task *task) {
    if (!task->resolved || task->image_checked || task->image_in_use)
        return false;

    /* A grant with no content is from `apply FILE`, or from a coordinator that pins nothing. */
    return progress->content.revision;
}

static bool gate_pin(Decider *decider, Progress *progress, Task *task) {
    const Facts *facts = decider->facts;

    if (!task_needs_pin(progress, task))
        return true;

    /* A node that has not begun loses nothing by waiting. */
    bool has_begun = progress->cordoned || !progress->untouched;
    if (has_begun && task->pin_wait_start == 0)
        task->pin_wait_start = facts->now;

    usec_t deadline = has_begun ? task->pin_wait_start + PIN_WAIT_MAX : USEC_INFINITY;
    if (facts->now < deadline) {
        decider_wait(decider, REASON_PIN, "waiting for the coordinator to pin %s, which is %s here",
                     task->reference, task->digest);
        decider_wake_at(decider, deadline);
        return false;
    }

    const Event *event = decider_event(
        decider, EVENT_RAN_UNPINNED, progress, task->package, STAGE_NONE,
        "The coordinator has not pinned %s within %s. The node is in the middle of its work, and goes on with %s.",
        task->reference, duration_format(PIN_WAIT_MAX).text, task->digest);
    progress_add_event(progress, facts->wall, NODE_EVENT_RAN_UNPINNED, event->message);
    return true;
}

bool gate_image(Decider *decider, Progress *progress, Task *task, const Package *package) {
    const Input *image = &inputs_find(decider->facts, task->package)->image;

    string_list_add_unique(&decider->decision->needs.images, task->package);
    if (image->state == INPUT_PENDING) {
        _cleanup_free_ char *reference = package_reference(package);

        decider_wait(decider, REASON_PULLING, "pulling %s", reference);
    }
    if (!input_is_ready(decider, progress, task, image, REASON_PULL_FAILED))
        return false;

    const char *wanted = task_wanted_digest(progress, task);
    assert(!wanted || streq(wanted, image->digest));

    task_store_image(decider, progress, task, package, image);
    if (!gate_pin(decider, progress, task))
        return false;

    task->image_checked = true;
    task->pin_wait_start = 0;
    return true;
}

/* A dependency can set up a mirror, credentials or a policy. It cannot fix an image, its pin or its
 * signature. */
static bool dependency_may_cure(const Wait *wait) {
    return !wait_is(wait, REASON_INVALID_PACKAGE) && !wait_is(wait, REASON_PIN_UNUSABLE) &&
           !wait_is(wait, REASON_UNSIGNED);
}

bool gate_image_defers(const Decider *decider, Task *task) {
    const Input *image = &inputs_find(decider->facts, task->package)->image;

    if (image->state == INPUT_FAILING || image->state == INPUT_INVALID)
        task->deferred |= dependency_may_cure(&image->wait);
    return task->deferred;
}

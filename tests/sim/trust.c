/* The promises about content: which image a stage runs from, who gets a Secret, and what an old agent is
 * given.
 */
#include "common/plan/plan.h"
#include "tests/sim/world.h"

#define ONE_CONTENT "one revision has one content"
#define OWN_SECRETS "a Secret reaches only the nodes whose work names it"

static bool revision_names_values(const char *revision) {
    LIST_FOREACH(package, manifest_of(revision)->revision.packages)
        if (package_names_values(package))
            return true;
    return false;
}

static bool checks_name_values(const AssignmentSpec *spec) {
    LIST_FOREACH(request, spec->checks)
        LIST_FOREACH(package, manifest_of(request->revision)->revision.packages)
            if (package->verify && package_names_values(package))
                return true;
    return false;
}

static void pins_check_change(const Resource *former, const Resource *resource) {
    const RolloutState *before = &former->status.rollout, *after = &resource->status.rollout;
    unsigned *retries = &world.retries[index_of(resource->metadata.name)];

    if (world.restoring || !streq(before->revision, after->revision))
        return;

    if (after->image_round != before->image_round) {
        reached("a retry resolves the tags again");

        /* A backup may hold a reset that has been carried out. */
        if (*retries == 0 && !world.was_restored)
            violation(ONE_CONTENT, "%s drops its pins, though nobody has retried it",
                      resource->metadata.name);
        *retries -= *retries > 0;
        return;
    }

    LIST_FOREACH(pin, before->images) {
        const ImagePin *next = rollout_state_find_pin(after, pin->package);

        if (pin->round == before->image_round && !(next && streq(next->digest, pin->digest)))
            violation(ONE_CONTENT, "%s changes the pin of %s", resource->metadata.name, pin->package);
    }
}

static void assignment_check_change(const Assignment *former, const Assignment *assignment) {
    const AssignmentSpec *spec = &assignment->spec;
    const Grant *grant = spec->grant;

    if (spec->content.sealed_values && spec->content.values_for_checks) {
        if (!checks_name_values(spec))
            violation(OWN_SECRETS, "%s has values that its checks do not name", assignment->name);
    } else if (spec->content.sealed_values) {
        if (!grant || !streq(grant->revision, spec->content.revision))
            violation(OWN_SECRETS, "%s has values that are not for its grant", assignment->name);
        else if (!revision_names_values(grant->revision))
            violation(OWN_SECRETS, "%s has values that %s does not name", assignment->name, grant->revision);
    }

    bool is_new = grant && spec->serial != former->spec.serial && !grant->deselected && !world.restoring;
    if (!is_new || !grant->revision || assignment->status.protocol >= AGENT_PROTOCOL)
        return;

    reached("an old agent is granted work");
    if (grant->mode == GRANT_RUN || grant->mode == GRANT_REMOVE)
        if (revision_names_values(grant->revision) ||
            revision_can_interrupt(&manifest_of(grant->revision)->revision))
            violation("an old agent gets only work that it can do", "%s is granted %s", assignment->name,
                      grant->revision);
}

void trust_on_stored(const Object *former, const Object *object) {
    if (!former || object->gone)
        return;

    if (object->collection < COLLECTION_POLICIES)
        pins_check_change(&former->resource, &object->resource);
    else if (object->collection == COLLECTION_ASSIGNMENTS)
        assignment_check_change(&former->assignment, &object->assignment);
}

static bool digest_was_pinned(const Grant *grant, const char *package, const char *digest) {
    LIST_FOREACH(object, *store_history((Collection) grant->kind)) {
        const RolloutState *state = &(*object)->resource.status.rollout;
        const ImagePin *pin = rollout_state_find_pin(state, package);

        if (pin && streq(state->revision, grant->revision) && streq(pin->digest, digest))
            return true;
    }
    return false;
}

static void stage_check_image(Machine *machine, const Grant *grant, const Task *task) {
    Ledger *ledger = &machine->ledgers[index_of(grant->resource)];
    ImageUse *use = &ledger->images[index_of(task->package)];
    bool excused = use->unpinned || machine->had_old_agent;

    /* What a boot makes a node apply again is part of the same work. */
    bool same = (use->running || world.limits.reapply_on_reboot) && use->push == digest_push(task->digest);

    if (use->running && !same && !use->loose)
        violation(ONE_CONTENT, "%s changes the image of %s in the middle of its work", machine->name,
                  task->package);
    if (!same && !excused && !digest_was_pinned(grant, task->package, task->digest))
        violation(ONE_CONTENT, "%s runs an image of %s that is not pinned", machine->name, task->package);

    if (digest_push(task->digest) != world.repositories[index_of(task->package)].pushes)
        reached("a stage runs from an image that its tag has left");
    use->running = true;
    use->loose = false;
    use->push = digest_push(task->digest);
}

static bool task_is_at_rest(const Progress *progress, const Task *task) {
    const Package *package = task ? revision_find(&progress->revision, task->package) : NULL;

    if (!package)
        return true;
    return !progress->holds_place && plan_next_stage(&progress->entries, package, false) == STAGE_NONE;
}

static bool edit_frees_image(const Progress *old, const Progress *progress, const Task *task) {
    const Package *before = revision_find(&old->revision, task->package);
    const Package *after = revision_find(&progress->revision, task->package);

    if (streq(old->revision_name, progress->revision_name))
        return false;
    if (!before || !after || !codec_equal(&package_codec, before, after))
        return true;

    Stage next = plan_next_stage(&old->entries, before, false);
    return next == STAGE_NONE || stage_is_uninstall(next);
}

static bool edit_meets_failures(const Progress *old, const Progress *progress, const Task *task) {
    const Task *old_task = progress_find_task(old, task->package);

    return !streq(old->revision_name, progress->revision_name) && old_task && old_task->retry.failures > 0;
}

/* A package's work may change its image after a failure, a request, a retry or an edit of that package. */
static void images_follow(Machine *machine, const Record *former, const Progress *progress) {
    const Progress *old = record_find(former, progress->name);
    bool resumed_after_retry = old && !former->grant && old->content.round != progress->content.round &&
                               streq(old->content.revision, progress->content.revision);

    FOR_PACKAGES(p) {
        ImageUse *use = &machine->ledgers[index_of(progress->name)].images[p];
        const Task *task = progress_find_task(progress, package_names[p]);

        if (!old || task_is_at_rest(progress, task) || resumed_after_retry ||
            edit_frees_image(old, progress, task))
            *use = (ImageUse){};
        else if (task->retry.failure || !progress->holds_place || edit_meets_failures(old, progress, task))
            use->loose = true;
    }
}

void trust_on_save(Machine *machine, const Record *former, const Decision *decision) {
    const Record *record = &machine->record;

    LIST_FOREACH(progress, record->resources)
        images_follow(machine, former, progress);
    if (!record->grant)
        return;

    const Progress *progress = record_find(record, record->grant->resource);
    Ledger *ledger = &machine->ledgers[index_of(progress->name)];

    LIST_FOREACH(event, decision->events) {
        if (event->type != EVENT_RAN_UNPINNED)
            continue;

        reached("a node in the middle of its work goes on without a pin");
        ledger->images[index_of(event->package)].unpinned = true;
        if (!progress->cordoned && progress->untouched)
            violation(ONE_CONTENT, "%s begins its work without a pin", machine->name);
    }

    if (decision->action.type != ACTION_START_ATTEMPT)
        return;

    const Task *task = progress_find_task(progress, decision->action.package);
    if (!stage_is_interrupt(task->attempt->stage))
        stage_check_image(machine, record->grant, task);
}

void trust_check_at_rest(const Machine *machine) {
    const Object *object = store_get(COLLECTION_ASSIGNMENTS, machine->name);
    const AssignmentSpec *spec = object ? &object->assignment.spec : &(AssignmentSpec){};

    if (spec->content.sealed_values && spec->places.n == 0 && !checks_name_values(spec))
        violation(OWN_SECRETS, "%s keeps its values after its work", machine->name);
}

/* Takes the grant's packages through their stages. At the end it uncordons the node and gives up its
 * place. */
#include "agent/core/decider.h"
#include "common/plan/waiver.h"

typedef struct Work {
    Decider *decider;
    Progress *progress;
    const Revision *revision;
    bool removing;
    Leave leave;

    bool refused;        /* A stage or the interrupt is due, and needs a drain that there is no leave for. */
    bool reboots;        /* Some package has a reboot ahead. */
    bool images_ready;   /* Every image that will be needed has been pulled and validated. */
    bool images_pending; /* Some image is still being pulled. */
    bool images_awaited; /* One of those depends on nothing that another package could do. */
    bool busy;           /* A stage is running or about to, so the interrupt and the uncordon must wait. */
    bool awaits_checks;  /* Some package's checks are next, so no interrupt may begin. */
    bool checking;       /* They are ready. They never run beside a stage, so none may start. */
    bool interrupting; /* An interrupt is running. No stage may start, as it would count for that one too. */
    MergedInterrupt merged;
} Work;

static void work_done(Work *work) {
    merged_interrupt_done(&work->merged);
}

static Stage work_next_stage(const Work *work, const Package *package) {
    return package ? plan_next_stage(&work->progress->entries, package, work->removing) : STAGE_NONE;
}

static InterruptType work_interrupt_ahead(const Work *work, const Package *package) {
    _cleanup_(interrupt_done) Interrupt ahead =
        plan_interrupt(&work->progress->entries, package, work->removing);

    return ahead.type;
}

/* Points each task at the stage that its package needs now. */
static void work_set_stages(Work *work) {
    Progress *progress = work->progress;

    LIST_FOREACH(package, work->revision->packages)
        if (!progress_ensure_task(progress, package->name)->attempt)
            plan_waive_unasked(&progress->entries, work->revision, package, work->removing);

    LIST_FOREACH(task, progress->tasks) {
        const Package *package = revision_find(work->revision, task->package);
        Stage next = work_next_stage(work, package);

        if (task->attempt) {
            if (attempt_is_outdated(task->attempt, package, next))
                task_stop_attempt(task, false);
            work->busy = true;
            work->interrupting |= stage_is_interrupt(task->attempt->stage);
        } else if (next == STAGE_NONE)
            retry_state_done(&task->retry);
        else
            task_set_stage(task, package->version, next);
    }
}

/* A package that needs a reboot which can never happen fails before the drain. */
static void work_check_reboots(Work *work) {
    LIST_FOREACH(package, work->revision->packages) {
        Task *task = progress_find_task(work->progress, package->name);

        if (task->retry.stage == STAGE_NONE)
            continue;
        if (work_interrupt_ahead(work, package) != INTERRUPT_REBOOT)
            continue;
        if (check_is_due_first(work->progress, package, work->removing))
            continue;

        work->reboots = true;
        if (!task->attempt)
            gate_logind(work->decider, work->progress, task);
    }
}

static bool work_needs_image_now(Work *work, Task *task, const Package *package) {
    if (task->image_checked || task->attempt)
        return false;

    /* No steps are left to run. */
    if (task->retry.stage == STAGE_NONE || task->retry.stage == STAGE_UNINSTALL_INTERRUPT)
        return false;

    /* An image that cannot be pulled yet may need what one of its package's dependencies installs. */
    if (plan_unmet_dependency(&work->progress->entries, work->revision, package, work->removing))
        return !gate_image_defers(work->decider, task);
    return true;
}

/* All images come before the cordon, so that a bad one costs no workload its place. */
static void work_check_images(Work *work) {
    work->images_ready = true;

    LIST_FOREACH(package, work->revision->packages) {
        Task *task = progress_find_task(work->progress, package->name);

        if (!work_needs_image_now(work, task, package))
            continue;
        if (!task->retry.failure && gate_image(work->decider, work->progress, task, package))
            continue;

        work->images_ready = false;
        work->images_pending |= !task->retry.failure;
        work->images_awaited |= !task->retry.failure && !gate_image_defers(work->decider, task);
    }
}

static bool work_awaits_checks(const Work *work, const Task *task, const Package *package) {
    if (task->retry.failure || !check_is_due_first(work->progress, package, work->removing))
        return false;

    /* What a dependency installs may change their answer. */
    return !plan_unmet_dependency(&work->progress->entries, work->revision, package, work->removing);
}

static void work_on_checks(Work *work) {
    bool may_begin = !progress_has_attempt(work->progress) && !work->images_awaited;

    LIST_FOREACH(package, work->revision->packages) {
        Task *task = progress_find_task(work->progress, package->name);

        if (!work_awaits_checks(work, task, package))
            continue;

        /* Their error would cost an interrupt, so they wait for a Secret as the stage would. */
        bool ready = task->image_checked;
        if (ready && waiver_is_possible(&work->progress->entries, package, work->removing))
            ready = gate_values(work->decider, work->progress, task);

        work->awaits_checks |= !task->retry.failure;
        work->checking |= ready;
        if (ready && may_begin && !work->decider->record->check)
            check_begin_in_visit(work->decider, work->progress, package);
    }
    work->busy |= work->awaits_checks;
    work->checking |= work->decider->record->check != NULL;
}

static bool work_may_drain(Work *work) {
    if (work->progress->drain_failure)
        return false;
    if (work->leave != LEAVE_FOR_ALL) {
        work->refused = true;
        return false;
    }
    if (work->images_ready || work->progress->cordoned)
        return true;

    work->busy |= work->images_pending;
    return false;
}

static void work_on_stage(Work *work, Task *task, const Package *package) {
    Decider *decider = work->decider;
    bool drains = work_interrupt_ahead(work, package) != INTERRUPT_NONE;

    if (drains && !work_may_drain(work))
        return;

    work->busy = true;
    decider_wait_for(decider, &task->retry.last_error);
    if (task_is_backing_off(decider, task))
        return;
    if (!gate_boot(decider))
        return;

    /* All three inputs are asked for at once, so that their jobs run in parallel. */
    bool ready = gate_image(decider, work->progress, task, package);
    if (!task->retry.failure)
        ready &= gate_values(decider, work->progress, task);
    if (!task->retry.failure && drains)
        ready &= gate_fitness(decider, work->progress, task, work->reboots);
    if (!ready)
        return;

    /* Once it has begun, the node can no longer wait for a pin or a signature without cost. */
    if (work->progress->untouched && work->images_awaited)
        return;
    if (drains && !gate_drain(decider, work->progress))
        return;

    /* A decision has one action. Any other stage starts in the next decision. */
    if (decider->decision->action.type != ACTION_NONE)
        return;

    work->progress->returnable &= !drains;
    attempt_start(decider, work->progress, task, package);
}

static void work_on_stages(Work *work, bool uninstalls, Turns *turns) {
    LIST_FOREACH(package, work->revision->packages) {
        Task *task = progress_find_task(work->progress, package->name);
        Stage stage = task->retry.stage;

        if (task->attempt)
            continue;
        if (stage_is_uninstall(stage) != uninstalls)
            continue;
        if (!plan_has_turn(turns, &work->progress->entries, work->revision, package, stage, work->removing))
            continue;

        /* Under `serial` a failed package holds up the rest, unless an interrupt is waiting for them. */
        turns->held = !task->retry.failure || !turns->merging;
        if (!task->retry.failure && !work_awaits_checks(work, task, package))
            work_on_stage(work, task, package);
    }
}

static bool work_may_interrupt(Work *work) {
    if (!work->merged.owner)
        return false;
    if (interrupt_has_failed(&work->merged, work->progress))
        return false;
    return work_may_drain(work);
}

static void work_on_interrupt(Work *work) {
    Task *task = progress_find_task(work->progress, work->merged.owner->name);

    if (gate_fitness(work->decider, work->progress, task, work->reboots))
        interrupt_run(work->decider, work->progress, &work->merged);
}

/* Keeps a task for as long as its image or its folder may be needed. */
static void progress_drop_unused_tasks(Progress *progress) {
    for (size_t i = progress->tasks.n; i > 0; i--) {
        Task *task = &progress->tasks.items[i - 1];

        if (!entry_list_find(&progress->entries, task->package, NULL)) {
            task_done(task);
            LIST_REMOVE(&progress->tasks, task);
        }
    }
}

/* Returns whether no cordon of ours is left for this resource. */
static bool work_uncordon(Work *work) {
    Decider *decider = work->decider;
    const Facts *facts = decider->facts;

    if (!gate_scheduled_shutdown(decider, work->progress))
        return false;
    if (!gate_health(decider, work->progress))
        return false;
    if (facts->uncordoned)
        return true;
    if (hand_over_begin(decider, work->progress))
        return false;

    /* From here on the cordon guard must not put the cordon back. */
    work->progress->cordoned = false;
    string_set(&decider->decision->needs.uncordon, work->progress->name);
    if (facts->uncordon_wait.reason)
        decider_wait_for(decider, &facts->uncordon_wait);
    else
        decider_wait(decider, REASON_RUNNING_STAGE, "uncordoning the node, if the agent cordoned it");
    return false;
}

static const char *progress_return_cause(const Progress *progress) {
    if (progress->missed_deadline)
        return "The window has closed or a freeze has begun";
    if (progress->yielding.found_job)
        return "A job has come to the node since it was chosen for being idle";
    if (progress->yielding.only_waits && progress->content.give_way == GIVE_WAY_IN_DEADLOCK)
        return "This drain and that of another node hold each other up";
    if (progress_must_give_way(progress))
        return "The drain only waits, and other work can use its place";
    return "What is left needs a drain";
}

static void work_announce_end(const Work *work, PlanStatus status) {
    const Progress *progress = work->progress;

    if (status != PLAN_WORK)
        decider_event(work->decider, EVENT_COMPLETE, progress, NULL, STAGE_NONE,
                      status == PLAN_BLOCKED ? "What is left of %s depends on an uninstalled package."
                                             : "Done with %s.",
                      progress->name);
    else
        decider_event(work->decider, EVENT_PLACE_RETURNED, progress, NULL, STAGE_NONE,
                      "%s, so %s waits for its turn.", progress_return_cause(progress), progress->name);
}

static void work_finish(Work *work) {
    Decider *decider = work->decider;
    Progress *progress = work->progress;

    assert(!progress_has_attempt(progress));
    assert(!progress_first_failure(progress));

    if (!decider->record->local && !work_uncordon(work))
        return;

    PlanStatus status = plan_status(&progress->entries, work->revision, work->removing);
    work_announce_end(work, status);

    progress->baked = decider->record->local && status == PLAN_COMPLETE;
    progress->returned = status == PLAN_WORK;
    progress->untouched &= progress->returned;
    progress->holds_place = progress->returnable = progress->cordoned = false;
    decider->record->records_lost = progress->reapplies = 0;
    string_set(&progress->stage_boot_id, NULL);
    string_set(&progress->compartment, NULL);
    progress_forget_drain(progress);
    if (!progress->returned)
        yielding_done(&progress->yielding);
    health_end_visit(decider->record, progress);
    cordon_forget_released(decider->record);
    progress_drop_unused_tasks(progress);
    LIST_FOREACH(task, progress->tasks) {
        task->image_in_use &= task->artifact;
        task->image_checked = false;
    }

    /* A place that has lingered may end while its successor has the grant. */
    if (TAKE_AND_SET(progress->linger_start, 0) > 0)
        return;
    record_end_grant(decider->record);
    hand_over_extend(decider);
}

void work_finish_without_grant(Decider *decider, Progress *progress) {
    work_finish(&(Work){ .decider = decider, .progress = progress, .revision = &progress->revision });
}

static void work_advance(Work *work) {
    gate_reapplies(work->decider, work->progress);
    LIST_FOREACH(package, work->revision->packages)
        check_follow_verdict(work->decider, work->progress, progress_find_task(work->progress, package->name),
                             package, work->removing);

    work_check_reboots(work);
    work_check_images(work);
    work_on_checks(work);
    if (work->checking)
        return;

    Turns turns = { .held = work->busy };
    work_on_stages(work, true, &turns);
    work_on_stages(work, false, &turns);
    if (work->awaits_checks)
        return;

    work->merged = plan_merge(&work->progress->entries, work->revision, work->removing);
    interrupt_mark_entries(&work->merged, work->progress);
}

void work_on_grant(Decider *decider, Progress *progress) {
    static const Revision nothing = {};
    const Grant *grant = decider->record->grant;

    assert(record_has_grant_for(decider->record, progress->name));

    _cleanup_(work_done) Work work = {
        .decider = decider,
        .progress = progress,
        .revision = grant_asks_for_no_work(grant, progress) ? &nothing : &progress->revision,
        .removing = grant->mode == GRANT_REMOVE,
        .leave = grant_leave(decider, progress),
    };

    /* A drain that timed out for an install must not keep a deletion waiting. */
    PlanStatus status = plan_status(&progress->entries, work.revision, work.removing);
    if (status == PLAN_COMPLETE)
        progress_forget_drain(progress);
    if (status == PLAN_WORK && !progress->returned)
        health_wait_done(&progress->health);

    work_set_stages(&work);
    if (work.interrupting)
        return;
    if (!gate_record(decider, progress))
        return;
    if (work.leave != LEAVE_FOR_NOTHING)
        work_advance(&work);
    if (work.busy)
        return;

    if (work_may_interrupt(&work)) {
        work_on_interrupt(&work);
        return;
    }

    /* The interrupt is waiting for an image. */
    if (work.busy)
        return;

    /* A failed node keeps its place and its cordon. */
    if (progress_first_failure(progress)) {
        record_end_grant(decider->record);
        return;
    }

    if (plan_status(&progress->entries, work.revision, work.removing) == PLAN_WORK) {
        bool barred = work.refused || work.leave == LEAVE_FOR_NOTHING;

        if (!barred || !progress_begin_return(decider, progress))
            return;
    }

    /* Drift that is found with no cluster could not be reported. */
    bool checks = !decider->record->local && !work.removing && !progress->returned;
    if (!checks || gate_last_checks(decider, progress, work.revision))
        work_finish(&work);
}

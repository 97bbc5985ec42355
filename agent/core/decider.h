/* Internal to agent/core: the state of one call of agent_decide(), and the parts that it calls. */
#pragma once

#include "agent/core/decide.h"
#include "common/plan/turns.h"

/* How often the host is polled for a change that sends no signal. */
#define HOST_POLL_INTERVAL USEC_PER_SEC

/* systemd signals the end of a unit. Polling covers a signal that is lost, as when systemd re-executes. */
#define UNIT_POLL_INTERVAL (10 * USEC_PER_SEC)

typedef struct Decider {
    Record *record;
    const Facts *facts;
    Decision *decision;
} Decider;

/* decider.c */

/* Both add to the decision's wait, which takes the first reason that is not routine. An empty Wait adds
 * nothing. */
void decider_wait(Decider *decider, Reason reason, const char *format, ...) _printf_(3, 4);
void decider_wait_for(Decider *decider, const Wait *wait);
void decider_wake_at(Decider *decider, usec_t time);

/* On the wall clock. If not, it wakes for the end. A start that lies ahead is from before the clock was set
 * back, and counts as long ago. */
bool decider_has_lasted(Decider *decider, usec_t since, usec_t duration);

/* Returns the event, so that the caller can add details. The pointer is valid until the next event. */
Event *decider_event(Decider *decider, EventType type, const Progress *progress, const char *package,
                     Stage stage, const char *format, ...) _printf_(6, 7);

/* retry-state.c */

/* Resets the task's RetryState, unless it is already for this version and stage. */
void task_set_stage(Task *task, const char *version, Stage stage);

/* Saves the error, and delays the next try by the backoff for `count` failures. */
void task_back_off(Decider *decider, Task *task, unsigned count, Reason reason, const char *message);

/* Whether the next try is still delayed. If so, the last error becomes the wait. */
bool task_is_backing_off(Decider *decider, const Task *task);

/* Fails the task for good. Returns the failure, so that the caller can add details. */
Failure *task_fail(Decider *decider, Progress *progress, Task *task, Reason reason, const char *message);

/* Fails every task that has a stage ahead. */
void progress_fail_as_reboot_loop(Decider *decider, Progress *progress, const char *message);

/* Waits for something that uses up no attempts, and fails the task with `failure` after the package's
 * `stageTimeout`. If several things block a task, the timeout runs from the first. */
void task_block(Decider *decider, Progress *progress, Task *task, Reason failure, const Wait *wait);
void task_unblock(Task *task, Reason failure);
void task_unblock_all(Task *task);

/* 0 for no limit. `package` may be NULL. */
usec_t decider_stage_timeout(const Decider *decider, const Package *package);

/* timing.c */

/* Stores a copy under the next number. */
void timing_add(Decider *decider, const Timing *timing);

/* The same, for what has lasted from `start` on the wall clock until now. Does nothing if that is 0. */
void timing_add_since(Decider *decider, usec_t start, Timing timing);

/* For a new grant, which shows that the coordinator has seen the last one's report. The last timing stays,
 * for its number. */
void timings_drop_counted(Record *record);

/* Notes when work on each resource begins, gets further and ends. */
void timing_follow_work(Decider *decider);

/* identity.c: whether the record is this host's, and whether the host keeps it. */

/* Resets a record that was made on another machine. Returns false while it cannot tell. */
bool identity_check(Decider *decider);

/* Counts a lost record, if the status of a newly seen assignment shows that there was one. */
void identity_count_loss(Record *record, const Report *past);

/* Fails the work of a host that keeps losing its record. Returns whether the decision may go on. */
bool gate_record(Decider *decider, Progress *progress);

/* evidence.c: what became of the attempts and reboots in the record. */
void evidence_judge(Decider *decider);
void evidence_settle_debts(Decider *decider);

/* assignment.c: requests and grants. */

/* Returns whether the record has a new grant or content, or has done a request. The facts were gathered
 * before that, so the decision must then end. */
bool assignment_sync(Decider *decider);

/* Drops the grant, and resets the timeouts and the count of reboot requests for the next one. */
void record_end_grant(Record *record);

/* Whether the grant asks for no work at all. */
bool grant_asks_for_no_work(const Grant *grant, const Progress *progress);

/* Whether the record's copy is the grant's revision. If not, asks for it or stores it. */
bool grant_has_revision(Decider *decider, Progress *progress);

/* work.c: the grant's stages. */
void work_on_grant(Decider *decider, Progress *progress);
void work_finish_without_grant(Decider *decider, Progress *progress);

/* attempt.c */

/* Returns the event for the journal. */
Event *attempt_start(Decider *decider, Progress *progress, Task *task, const Package *package);
bool attempt_is_outdated(const Attempt *attempt, const Package *package, Stage next);

/* Notes in the task which folder on the host the package uses under the present grant. */
void task_set_folder(Task *task, const Package *package, const Grant *grant);

/* Keeps the flags that the package's steps have written so far from counting. */
void task_begin_pass(Decider *decider, Task *task);

/* check.c: runs a package's checks outside their stages. */

/* Returns the record's new check, for the caller to fill in. */
Check *check_begin(Decider *decider, const char *resource, const char *package, const char *version);
void check_drop_obsolete(Decider *decider);
void check_advance(Decider *decider);
usec_t check_timeout(const Decider *decider, const Package *package);

/* check-verdict.c */
void check_judge(Decider *decider);

/* Stores the verdict of the record's check, and ends that. `message` and `result` may be NULL. */
void check_conclude(Decider *decider, CheckVerdict verdict, const char *message, const JobResult *result);

/* check-schedule.c: the checks of an idle node. */
void check_schedule_follow(Decider *decider);

/* Checks whose time has come while this one ran have not been missed. */
void check_schedule_excuse_delay(Decider *decider, const Check *check);

/* check-gate.c: the checks of a visit. */

/* Whether the checks must run before the package's next stage, since they may make it or its interrupt
 * needless. */
bool check_is_due_first(const Progress *progress, const Package *package, bool removing);
void check_begin_in_visit(Decider *decider, Progress *progress, const Package *package);

/* Acts on what they have found: waives the interrupt, or fails a repair that must not go on. */
void check_follow_verdict(Decider *decider, Progress *progress, Task *task, const Package *package,
                          bool removing);

/* For just before the stage begins. */
void check_note_stage(Progress *progress, const Package *package, Stage stage);

/* Before the uncordon. Returns whether no check is left to run. */
bool gate_last_checks(Decider *decider, Progress *progress, const Revision *revision);

/* gates.c: what must hold before a stage or an interrupt. A gate that returns false has set a wait or failed
 * the task. */
const PackageInputs *inputs_find(const Facts *facts, const char *package);
bool input_is_ready(Decider *decider, Progress *progress, Task *task, const Input *input, Reason failure);
bool gate_values(Decider *decider, Progress *progress, Task *task);
bool gate_boot(Decider *decider);

/* The same question, for work that reports no wait. */
bool host_is_booting(Decider *decider);

/* Before the cordon: the host has shown that it can run stages, and reboot if the work `reboots`. */
bool gate_fitness(Decider *decider, Progress *progress, Task *task, bool reboots);

/* Before the node gives its place back: no shutdown that a step has scheduled is still to come. */
bool gate_scheduled_shutdown(Decider *decider, const Progress *progress);
bool step_has_scheduled_shutdown(const Progress *progress, const Facts *facts);

/* Fails work that REAPPLY_ON_REBOOT has turned into a reboot loop. */
void gate_reapplies(Decider *decider, Progress *progress);

/* Fails a task that needs a reboot, if the host has no logind. */
void gate_logind(Decider *decider, Progress *progress, Task *task);

/* image-gate.c */
bool gate_image(Decider *decider, Progress *progress, Task *task, const Package *package);

/* Whether a pull that was tried ahead of the package's dependencies must wait for them. */
bool gate_image_defers(const Decider *decider, Task *task);

/* Returns whether that has changed the record. */
bool progress_store_content(Progress *progress, const Content *content);

/* clearance-gate.c */
bool gate_clearance(Decider *decider, Progress *progress);

/* Whether the place is to be given back, because the gates have said no. */
bool clearance_is_refused(const Record *record, const Progress *progress);

/* drain-gate.c: the gate that cordons and drains. */
bool gate_drain(Decider *decider, Progress *progress);
void drain_watch_after_timeout(Decider *decider);

/* give-way.c */
void yielding_follow_drain(Decider *decider, Progress *progress, const DrainFacts *drain);
void yielding_note_removal(Decider *decider, Progress *progress, const EvictionListPod *pod);
void yielding_end_drain(Yielding *yielding);
bool progress_must_give_way(const Progress *progress);
void yielding_return_place(Decider *decider, Progress *progress);
void yielding_follow(Decider *decider);

/* hand-over.c */

/* In place of the uncordon. Returns whether the cordon stays for a successor, and the grant has ended. */
bool hand_over_begin(Decider *decider, Progress *progress);

/* For when other work has ended. The successor may have been waiting for that. */
void hand_over_extend(Decider *decider);

/* Returns whether a place that has lingered is being given back. No other work goes on until that is done. */
bool hand_over_advance(Decider *decider);

/* use-watch.c */
void use_follow(Decider *decider);
void report_set_uses(Report *report, const Facts *facts, const Decision *decision);

/* soak-watch.c. The first needs the Node. */
void soak_take_baseline(Decider *decider, const NodeHealthRules *rules);
void soak_follow(Decider *decider);

/* health-gate.c */
void health_follow_rules(Decider *decider);

/* Before the cordon: the node's devices have been read, if a baseline is due. */
bool gate_devices(Decider *decider);

/* Returns whether there is a baseline now. It needs a Node: the drain's before the cordon, or else the
 * guard's. */
bool health_take_baseline(Decider *decider, const Progress *progress, const OwnNode *unclaimed);

/* Asks for the node's `slices` and `pods`, and fills in what is known if there is a Node. Returns whether
 * that is all. */
bool health_survey(Decider *decider, HealthFacts *facts, bool slices, bool pods);

/* Before the uncordon. It may end the grant. */
bool gate_health(Decider *decider, Progress *progress);
void health_end_visit(Record *record, Progress *progress);
void health_watch_after_timeout(Decider *decider);

/* volume-gate.c: before that package's reboot. */
bool gate_volumes(Decider *decider, Progress *progress, const char *package);

/* hand-back.c: what a closed window, a freeze or a grant without a drain leaves of the work. */
typedef enum Leave {
    LEAVE_FOR_ALL,
    LEAVE_WITHOUT_DRAIN, /* Only stages that need no drain may start. */
    LEAVE_FOR_NOTHING,
} Leave;

Leave grant_leave(Decider *decider, const Progress *progress);

/* For when all that is left needs more leave. Returns whether the place can be given back. If not, the grant
 * ends. */
bool progress_begin_return(Decider *decider, Progress *progress);

/* cordon-guard.c */
void cordon_guard(Decider *decider);

/* The Node as the guard watches it. NULL if it has not been read, or has been registered again. */
const OwnNode *decider_cordoned_node(const Decider *decider);

/* Drops the holds and eviction lists of resources that no longer need the cordon. */
void cordon_forget_released(Record *record);

/* interrupt.c */
bool interrupt_has_failed(const MergedInterrupt *merged, const Progress *progress);
void interrupt_mark_entries(const MergedInterrupt *merged, Progress *progress);
void interrupt_run(Decider *decider, Progress *progress, const MergedInterrupt *merged);

/* The package's entry that waits at either interrupt stage, or NULL. */
Entry *progress_find_due_interrupt(const Progress *progress, const char *package);

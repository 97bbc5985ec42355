/* One run of the simulation, as its parts share it: a few machines, each with an agent, up to two
 * coordinators and an API server. The decisions and the loops are the real code. The I/O is modelled, in the
 * real order of reads, saves, acts and writes. docs/promises.md says what is checked. */
#pragma once

#include "agent/core/reporter.h"
#include "agent/core/step.h"
#include "coordinator/kube/cache.h"
#include "coordinator/kube/write-tracker.h"
#include "tests/sim/draw.h"
#include "tests/sim/faults.h"
#include "tests/sim/network.h"
#include "tests/sim/order.h"
#include "tests/unit/coordinator/shadow.h"

#define MACHINES_MAX 6  /* n0, n1... */
#define RESOURCES_MAX 2 /* r0, r1. Each selects the nodes with a label of its name. */
#define PACKAGES_MAX 3  /* p0a, p1b, p2c */
#define COORDINATORS_MAX 2
#define POLICY_COMPARTMENTS_MAX 2 /* The default, and ZONE for the nodes with that label. */
#define COMPARTMENT_INDEX_NEW                                                     \
    2 /* Under the default budget, one more for the nodes that await the runtime. \
       */
#define ALL_COMPARTMENTS_MAX 3

#define ZONE "zone"
#define CONTROL_PLANE "node-role.kubernetes.io/control-plane"
#define POLICY "policy"
#define SECRET "secret" /* And its one key. */
#define RULED_KEY "a"   /* The key of `configMap` that may have a config interrupt. */
#define EPOCH (SECONDS(1700000000))

#define FOR_RESOURCES(r) for (unsigned r = 0; r < RESOURCES_MAX; r++)
#define FOR_PACKAGES(p) for (unsigned p = 0; p < PACKAGES_MAX; p++)
#define FOR_MACHINES(machine) \
    for (Machine *machine = world.machines; machine < world.machines + world.n_machines; machine++)

/* Returns the digit in the name of a machine, a resource or a package. */
static inline unsigned index_of(const char *name) {
    return (unsigned) (name[1] - '0');
}

/* A wait that owns nothing. */
static inline Wait wait_borrow(Reason reason, const char *message) {
    return (Wait){ (char *) reason_name(reason), (char *) message };
}

typedef struct Machine Machine;

/* A stage's transient unit. */
typedef struct Unit {
    Machine *machine;
    StageUnit shown;
    JobResult result;
    Alarm alarm;

    unsigned resource;
    const Package *package;
    Stage stage;
    unsigned covers;   /* Of an interrupt: a bit for each package. */
    bool failed;       /* It ran and failed, and the host can still show that. */
    bool paused;       /* Its runner starts no further step. */
    bool disowned;     /* A user has reset what it was run for. */
    char node_uid[16]; /* Of the Node that it was started under. */
} Unit;

typedef enum Drift {
    DRIFT_NONE,
    DRIFT_CURABLE,   /* By `apply`. */
    DRIFT_RECURRING, /* It comes back soon after that. */
    DRIFT_STUBBORN,
} Drift;

/* What one package's checks would find on one host, and what they have found. */
typedef struct Evidence {
    Drift drift;
    usec_t hidden_until; /* Of one that recurs. */
    bool has_recurred;   /* It has been there again, or still, after some repair began. */

    const Package *passed;   /* The checks before its work have, if they were the last to end. */
    bool failed;             /* The last that ended found drift. */
    const Package *spared;   /* The agent has waived its interrupt, and it has yet to finish. */
    bool in_debt;            /* An interrupt has become due, and is unpaid. */
    const Package *applied;  /* As `apply` was last about to start. */
    const Package *finished; /* As it last succeeded. */
    bool repairing;
    bool uncured;
    bool upgraded;    /* Since `apply` was last about to start. */
    unsigned repairs; /* Since a user last had a say. */
} Evidence;

/* The unit of a check. */
typedef struct CheckUnit {
    StageUnit shown; /* With no name, there is none. */
    JobResult result;
    Alarm alarm;
    unsigned resource;
    const Package *package;
    bool before_work;
} CheckUnit;

/* What has really happened to one package on one host. */
typedef struct Account {
    const Package *applied;         /* As `apply` or `upgrade` last succeeded. */
    const Package *announced;       /* As `config` was last about to start. */
    const Package *announced_as[8]; /* The same, for each version. */
    const Package *configured;      /* As `config` last started. */
    bool ripe;                      /* That `config`, or an `uninstall`, has succeeded. */
    bool present;
    bool uninstalled;
    unsigned done; /* A bit for each stage that there is no cause to run again. */

    /* The two differ where the agent cannot know what a host has had, and so must pay to be sure. */
    struct Debt {
        bool own;
        bool reapplied; /* Its own again, unless that is a reboot. */
        bool key;
        bool post_interrupt;
    } owed, allowed;
    bool was_due; /* An interrupt has been due since the last `post-interrupt`. */
    bool waived;  /* And then withdrawn. */
    bool armed;   /* The next boot leaves nothing allowed. */

    unsigned failures;
    unsigned cut_short;
    Evidence evidence;
} Account;

/* Which image a package's present work runs from. */
typedef struct ImageUse {
    bool running;
    unsigned push;
    bool
        loose; /* It has failed or been let go since its last stage: it may keep its image or take the pin. */
    bool unpinned; /* The agent has said that it goes on without a pin. */
} ImageUse;

/* What one resource has done to one host. */
typedef struct Ledger {
    const Revision *told; /* The last that the agent has stored. */
    Account accounts[PACKAGES_MAX];
    ImageUse images[PACKAGES_MAX];
    unsigned resets; /* That users have asked for. */
    unsigned reruns; /* Likewise. */
    bool begun;      /* A stage or a reboot, since the node last took a place. */
    bool disrupted;  /* Likewise, one that needs a drain. */
} Ledger;

/* How one node counts against one resource's budget. */
typedef struct BudgetUse {
    Allowance admitted;
    int64_t admitted_serial;
    Allowance granted;
    Allowance down;         /* Its number is 0 while the node is in service. */
    unsigned rebooted_from; /* The boot, until the Node has been Ready in a later one. Else 0. */
    bool written_off;
    bool lost;          /* Its Node was deleted while it was down, and charged. */
    unsigned forgotten; /* Allowances up to this number are void: a user has freed or wiped their places. */
} BudgetUse;

/* The limit as one coordinator saw it, for one node. Each set has a bit for each machine. */
typedef struct LimitView {
    int64_t generation;
    unsigned selected;
    unsigned domain; /* The node's own. */
    unsigned bound;
    bool one_domain;
    unsigned unready;
    unsigned cordoned;
    unsigned tainted;
    unsigned control_plane;
} LimitView;

/* A node's disruptive visit, from its first grant until its place is gone. */
typedef struct Disruption {
    bool counts;
    LimitView view;
} Disruption;

/* What one resource requires of one node before its runtime-required taint may go. */
typedef struct Requirement {
    LIST(Ledger) rested; /* The ledger at each save of a record that held no place. */
    bool shown;          /* The Node has had the resource's status beside its present taint. */
    bool withdrawn;      /* At some time the resource has required nothing of the node. */
} Requirement;

typedef struct AssignmentClient {
    Watch watch;
    bool listing;
    const Object *assignment;
    const Object *last_seen; /* The agent keeps its values when it is deleted. */
    Wait wait;               /* Borrowed. */

    Reporter reporter;
    Call *write;
    usec_t written_at; /* When the last stored report was sent. */
    Alarm next_offer;
} AssignmentClient;

typedef struct Agent {
    bool running;
    Client client;
    AgentLoop loop;
    AssignmentClient assignment_client;
    Watch node_watch; /* Open while JOB_CORDON runs. */
    Alarm step;
    Alarm wake;

    bool has_saved; /* In the present decision. */
    Handler *death; /* Set if the agent has died in the middle of the present step. */
} Agent;

typedef enum Power {
    POWER_OFF,
    POWER_ON,
    POWER_SHUTTING_DOWN,
} Power;

typedef struct Health {
    enum {
        GPU_SOUND,
        GPU_LOST,
        GPU_REPAIRED
    } gpu;
    usec_t quarantined_until;
    usec_t tainted_until;
    usec_t attached_until; /* A volume of an evicted pod. */
    bool was_tainted;
    bool was_new; /* It has had the runtime-required taint since its last visit. */

    /* Since the agent cordoned the Node, if it has kept its record. */
    bool in_visit;
    bool disrupted;
    bool had_all_gpus;
    bool taint_is_new;

    bool left_cordoned;
    bool had_foreign_cordon; /* Marks come with no hold under that, so nothing finds those that are left. */
} Health;

typedef enum JobKind {
    JOB_KIND_NONE,
    JOB_KIND_EVICTABLE,
    JOB_KIND_PROTECTED, /* Like those below. */
    JOB_KIND_ENDLESS,   /* Another follows it at once, unless the node stays cordoned. */
    JOB_KIND_HELD,      /* It runs until all else has come to rest. */
} JobKind;

#define PROTECTED_LABEL "protected"

typedef struct Workload {
    JobKind kind;
    char name[16];
    Pod pod; /* It owns nothing. */
    Pod listed[2];
    PodArray pods;
    Alarm alarm;
    bool stranded; /* A pod that can run only here has been evicted. */
} Workload;

typedef struct Workloads {
    bool present;
    bool crossed; /* The nodes' pods share disruption budgets. */
    bool urgent;  /* Of r1. */
    unsigned left;
    unsigned started;
} Workloads;

/* An annotation that stands for what `managedFields` says of a cordon that is not the agent's. */
#define CORDONED_BY "sim/cordoned-by"

struct Machine {
    char name[4];
    char machine_id[24];
    char boot_id[24];
    unsigned boots;
    usec_t booted_at;
    unsigned decisions; /* Each takes a microsecond, so that no two see the same time. */
    usec_t wall_offset;
    Alarm power_alarm;
    Power power;
    bool lost;    /* It will never boot again. */
    bool retired; /* And its Node is deleted. */

    Record record; /* On its disk. */
    unsigned records_lost;
    unsigned disks;
    char public_key[32];
    bool forgetful; /* Each boot finds a fresh disk. */
    LIST(Unit *) units;
    CheckUnit check;
    bool prebuilt; /* Its disk has every package already. */
    Agent agent;

    const char *reboot_refusal;
    usec_t shutdown_at; /* As logind shows it. */
    Alarm shutdown_alarm;
    usec_t inhibited_until;
    usec_t systemd_down_until;
    usec_t logind_down_until;
    usec_t record_unreadable_until;
    usec_t disk_full_until;
    usec_t network_up_at;
    usec_t old_agent_until;
    bool had_old_agent;
    bool reboot_was_hindered;
    bool start_was_hindered;
    bool was_unfit;

    /* The real causes that a stopped rollout may name. */
    bool has_failed[RESOURCES_MAX];
    bool was_deleted;
    bool was_sick[RESOURCES_MAX]; /* While it held no place of that resource. */
    bool was_quiet; /* While it held a place, a coordinator heard nothing for the shortest deadline. */

    Alarm kubelet;
    usec_t kubelet_down_until; /* It does not report a boot before then. */
    bool selected[RESOURCES_MAX];
    bool zoned;
    bool was_relabelled;
    bool was_tainted;
    bool was_draining;
    bool has_outage; /* Its Node is not Ready, for no reason of ours. */
    bool control_plane;
    bool has_pods;
    usec_t pods_stay_until;
    Alarm pods_alarm;
    bool foreign_cordon;
    bool cordon_forgotten; /* Its record was lost while the holds on the Node said otherwise. */
    usec_t cordon_lost_at; /* When someone else last removed our cordon. */

    Health health;
    Workload workload;
    Ledger ledgers[RESOURCES_MAX];
    BudgetUse budget_uses[RESOURCES_MAX];
    Disruption visit;
    Requirement requirements[RESOURCES_MAX];
};

typedef struct Coordinator {
    bool leading;
    Client client;
    Watch watches[_COLLECTION_MAX];
    Cache cache; /* Its cluster's lists borrow their items' contents from the store. */
    WriteTracker *tracker;
    LIST(Call *) calls; /* The writes in flight. */
    Shadow shadow;
    unsigned terms; /* How often it has begun to lead. */
    bool notifying;
    unsigned secret_version; /* As last seen. */
    Alarm run;
    Alarm term; /* When it begins or ceases to lead. */
    usec_t rest_until;
    usec_t wall_offset;
} Coordinator;

/* What users want of a package, and of a resource. manifest.c spells them as JSON. */
typedef struct PackageIntent {
    bool present;
    unsigned version;
    InterruptType interrupt;
    InterruptType key_interrupt;
    unsigned values[2]; /* Of RULED_KEY and of another, which is left out if 0. */
    unsigned env;
    bool names_secret;
    bool depends;  /* On the first. */
    bool graceful; /* It writes `gracefulShutdown`. */
    bool removable;
    bool unwanted;
    bool verifies;
    Verify verify;
    unsigned reapply_on; /* As Changes. */
} PackageIntent;

typedef struct ResourceIntent {
    PackageIntent packages[PACKAGES_MAX];
    Budget budget;
    bool uses_policy;
    bool serial;
    bool all_first;
    bool drain_times_out;
    bool prefers_idle;
    bool runtime_required;
    bool auto_taint;
} ResourceIntent;

typedef struct PolicyIntent {
    Budget budgets[POLICY_COMPARTMENTS_MAX];
    StrategyType types[POLICY_COMPARTMENTS_MAX];
    Strategy strategy;
    bool zoned;
    bool resets;
    OrderIntent order; /* Only with `zoned`. */
} PolicyIntent;

typedef struct LimitIntent {
    bool present;
    Budget most;
    bool zone_only; /* It selects the nodes with the label ZONE. */
    bool by_zone;   /* That label is its topology key. */
    bool one_domain;
} LimitIntent;

typedef struct CalendarIntent {
    unsigned window_minute; /* A window opens at this minute of each hour. */
    usec_t window_length;   /* 0 for no windows. */
    bool windows_zone_only;
    usec_t frozen_from;
    usec_t frozen_until; /* 0 for no freeze. */
} CalendarIntent;

typedef struct MaintenanceIntent {
    LimitIntent limit;
    CalendarIntent calendar;
    bool broken;
} MaintenanceIntent;

/* A stage that goes wrong every time, until someone fixes it. */
typedef struct Defect {
    enum {
        DEFECT_NONE,
        DEFECT_FAILS,
        DEFECT_REBOOTS,
        DEFECT_SCHEDULES_REBOOT,
        DEFECT_BAD_IMAGE,
        DEFECT_NO_IMAGE,
        DEFECT_BAD_PACKAGE,
        DEFECT_BAD_VALUE,
        DEFECT_NO_LOGIND,
        DEFECT_UNFIT,
    } type;
    unsigned machines; /* A bit for each. */
    unsigned resource;
    unsigned package;
    Stage stage;
    unsigned fixed_in; /* The first push of the package that does not fail, or 0. */
} Defect;

/* The images of one package. Each push moves the tags of all its versions. */
typedef struct Repository {
    unsigned pushes;
    unsigned oldest_kept;
} Repository;

/* Until when the gate's last yes holds, for one node and one resource. */
typedef struct Consent {
    usec_t to_admit_until;
    usec_t to_cordon_until;
} Consent;

/* The MaintenancePolicy's gate, and its receiver of notifications. */
typedef struct Outbound {
    bool present;
    usec_t closed_until;
    usec_t failing_until;
    usec_t refused_until[MACHINES_MAX]; /* At the cordon. */
    Consent consents[MACHINES_MAX][RESOURCES_MAX];
    usec_t receiver_down_until;
    StringList received; /* IDs. */
} Outbound;

typedef struct World {
    Limits limits;
    FleetSettings settings;
    unsigned latency_most; /* In milliseconds, like the next. */
    unsigned rest_most;
    bool shadowed; /* Each decision is compared with that of a new reconciler. */

    Machine machines[MACHINES_MAX];
    unsigned n_machines;
    Coordinator coordinators[COORDINATORS_MAX];
    bool had_two_leaders;
    ResourceIntent intents[RESOURCES_MAX];
    unsigned n_resources;
    bool starts_as_skyhook;
    bool has_checks;
    bool has_runtime_taint; /* Resources may be runtime-required. */
    bool nodes_join_tainted;
    PolicyIntent policy;
    OrderHistory orders[_KIND_MAX * RESOURCES_MAX];
    MaintenanceIntent maintenance;
    LIST(MaintenanceIntent) maintenance_history; /* One for each generation. */
    bool clock_has_jumped;
    Outbound outbound;
    Workloads workloads;
    LIST(const Resource *) manifests;

    usec_t api_down_until;
    usec_t refused_until[_WRITE_TYPE_MAX]; /* The API server answers the coordinators with 403. */
    usec_t registry_down_until;
    Repository repositories[PACKAGES_MAX];
    usec_t secret_missing_until;
    unsigned secret_version;
    unsigned retries[RESOURCES_MAX]; /* That users have asked for, and that have yet to drop the pins. */
    Defect defect;
    Alarm collector;

    /* For each compartment that is stopped, a bit for each machine that had been let in by then. */
    unsigned let_in[RESOURCES_MAX][ALL_COMPARTMENTS_MAX];

    unsigned allowances;

    unsigned last_user_version; /* Of the store, when a user last acted or a Node was made. */
    bool restoring;
    bool was_restored;
    const struct Restore *last_restore;

    usec_t last_activity;
    uint64_t fingerprint; /* Of all that has happened, to tell that a replay is exact. */
} World;

extern World world;
extern const char *const resource_names[RESOURCES_MAX], *const package_names[PACKAGES_MAX];

/* world.c */

/* Runs one seed to its end, or to the first violation. Returns its fingerprint. One run in
 * `compare_every` is shadowed, which changes nothing of its story. */
uint64_t world_run(uint64_t seed, unsigned compare_every);
void world_on_stored(const Object *former, const Object *object);
void world_on_activity(const char *node);

/* manifest.c: what users apply. */
Budget budget_draw(bool wide);
void intent_draw(ResourceIntent *intent);
void policy_draw(PolicyIntent *policy);
void resource_apply(unsigned resource, Kind kind);
void policy_apply(void);

/* The NodeWright, or else the Skyhook, or else NULL. */
const Object *resource_in_force(unsigned resource);

/* One that has this revision, which must have been applied at some time. */
const Resource *manifest_of(const char *revision);

/* maintenance.c: the MaintenancePolicy. */
void maintenance_draw(void);
void maintenance_apply(void);
const MaintenanceIntent *maintenance_as_seen(const Cluster *cluster);
bool maintenance_has_had_windows(void);

/* What a user does about cordons that fill a limit, and about windows that a status calls too short. The
 * second returns whether there were any. */
void maintenance_recover(void);
bool maintenance_lengthen_windows(void);

/* machine.c: power, systemd and logind. */
Machine *machine_add(void);
void machine_boot(void *userdata);
void machine_shut_down(Machine *machine);
void machine_cut_power(Machine *machine);
void machine_wipe(Machine *machine);
void machine_reimage(Machine *machine); /* Of one that is off. */
void machine_ask_reboot(Machine *machine, unsigned resource);
void machine_start_unit(Machine *machine, const Task *task, const Action *action);
void machine_stop_unit(Machine *machine, const char *name);
void machine_pause_unit(Machine *machine, const char *name);
void machine_forget_unit(Machine *machine, const char *name);
Unit *machine_find_unit(const Machine *machine, const char *name);
usec_t machine_clock(const Machine *machine);
bool defect_applies(const Machine *machine, unsigned resource, unsigned package);
bool machine_has_defect(const Machine *machine, int type);

/* The caller frees `units.items`, and nothing else. */
Host machine_show(const Machine *machine);

/* cluster.c: the rest of Kubernetes. */
const Object *machine_node(const Machine *machine);
bool node_has_hold(const Node *node, const char *resource); /* With NULL, any resource's. */
void kubelet_report_after(Machine *machine, usec_t delay);
void pods_evict(Machine *machine);
void cluster_on_stored(const Object *object);

/* content.c: the registry and the Secret. */
typedef struct ImageQuery {
    const Package *package;
    const char *wanted; /* NULL to resolve the tag. */
    const char *stored; /* The digest that the host has for the tag, or NULL. */
} ImageQuery;

Input image_fetch(const ImageQuery *query, int defect);
unsigned digest_push(const char *digest);
Input values_fetch(Machine *machine, const Package *package, const char *revision, int defect);
void secret_show(NamedValues *values);
char *box_seal(const GrantValues *values, const char *public_key);
const char *machine_public_key(Machine *machine);

/* agent.c, assignment-client.c and jobs.c: the I/O around the agent's loop. */
void agent_start(void *userdata);
void agent_stop(Machine *machine);
void agent_crash(void *userdata);
void agent_wake(void *userdata);

void assignment_client_open(Machine *machine);
void assignment_client_close(AssignmentClient *client);
void assignment_client_offer_report(Machine *machine, const Report *report, bool urgent, bool alive);

extern const JobTable sim_job_table;
bool jobs_have_env(const Machine *machine, const char *package);
bool jobs_have_found_pods(const Machine *machine);
const OwnNode *jobs_watched_node(const Machine *machine);

/* coordinator.c and writes.c: the coordinator's edge. */
void coordinator_lead(void *userdata);
void coordinator_wake(void *userdata);
void coordinator_stop(void *userdata);
void coordinator_crash(void *userdata);
void coordinators_on_secret(void *unused);

/* Takes over what the write owns. */
Call write_to_store_call(Write *write, const Cluster *cluster);

/* ledger.c: the promises about each host. */
void ledger_on_save(Machine *machine, const Record *former, const Decision *decision);
void ledger_on_reboot_request(Machine *machine, unsigned resource);
void ledger_on_unit_start(Unit *unit, const Interrupt *interrupt);
void ledger_on_unit_success(const Unit *unit);
void ledger_on_boot(Machine *machine);
void ledger_on_assignment_gone(const Assignment *assignment);

/* Lets the account's stages and its own interrupt run once more. */
void account_start_again(Account *account);

/* What keeps a host from being as the revision wants it, or NULL. */
const char *ledger_shortfall(const Ledger *ledger, const Revision *revision, bool removing);

/* checks.c: the units of checks, drift, and the promises about them. */
void checks_draw(PackageIntent *package);
void checks_spell(const PackageIntent *package, json_t *json);
void check_unit_start(Machine *machine, const Check *check, const Action *action);
void check_unit_stop(Machine *machine);
void check_unit_forget(Machine *machine);
void check_unit_on_shutdown(Machine *machine);
void checks_on_save(Machine *machine, const Record *former, const Decision *decision);
void checks_on_apply(Machine *machine, Account *account, const Package *package);
void checks_on_unit_success(const Unit *unit, Account *account);
bool package_lacks_reapply(const Account *account, const Package *package);

/* Whether only the time, or a check that is under way, differs. */
bool record_only_keeps_checking(const Record *former, const Record *record);
void checks_check_at_rest(const Machine *machine, const Resource *resource, bool complete);
void checks_recover(Machine *machine);

/* budget.c: the promises about the fleet. */
unsigned compartment_index(const char *name);
Allowance allowance_from(const Cluster *cluster, const Resource *resource, unsigned compartment);
void budget_on_admissions(const Resource *resource, const ResourceStatus *next, const Allowance *allowances,
                          const OrderView *view);
unsigned activity_from(const Cluster *cluster, const char *resource);
Allowance budget_on_grant(const Assignment *assignment, const Grant *grant, const Allowance *allowances,
                          unsigned activity_seen);
void budget_on_stored(const Object *former, const Object *object);
void budget_check(void);

/* limits.c: the promise about limits. */
LimitView limit_view_from(const Cluster *cluster, const char *name);
void limits_on_update(const Assignment *stored, const AssignmentSpec *next, const LimitView *view);
void limits_on_stored(const Object *object);
void limits_on_decision(const Machine *machine, const Decision *decision);
bool resource_waits_for_limit(const Resource *resource);

/* calendar.c: the promises about windows and freezes. */
void calendar_on_write(const Write *write, const Cluster *cluster, usec_t wall);
void calendar_on_save(Machine *machine, const Record *former, const Decision *decision);
void calendar_on_decision(Machine *machine, const Facts *facts, const Decision *decision);
void calendar_on_action(Machine *machine, const Decision *decision);

/* taint.c: the promises about the runtime-required taint. */
bool node_awaits_runtime(const Node *node);
void taint_on_save(Machine *machine);
void taint_on_write(const Write *write, const Cluster *cluster);
void taint_on_stored(const Object *former, const Object *object);
void taint_check_at_rest(const Machine *machine, const Node *node);

/* trust.c: the promises about images, Secrets and old agents. */
void trust_on_stored(const Object *former, const Object *object);
void trust_on_save(Machine *machine, const Record *former, const Decision *decision);
void trust_check_at_rest(const Machine *machine);

/* health.c: the faults of a node's health, and the promises about it. */
void health_show(const Machine *machine, Node *node); /* In the kubelet's report. */
void health_fill_own_node(const Node *node, OwnNode *own);
bool health_quarantine(Machine *machine, unsigned resource);
void health_repair(void *userdata);
void health_forget_visit(Machine *machine);
void health_on_boot(Machine *machine);
void health_on_eviction(Machine *machine);
void health_on_reboot_request(Machine *machine, const Progress *progress, const OwnNode *seen);
void health_on_stored(const Object *object);
void health_on_save(Machine *machine, const Record *former);

/* The agent's write, which it sent in that boot. */
void health_on_node_write(Machine *machine, const Node *before, const Node *after, const char *boot_id);
void health_check_at_rest(const Machine *machine, const Node *node, bool recovered);

/* outbound.c: the gate and the receiver, and the promises about them. */
void outbound_draw(void);
void outbound_spell(json_t *spec);
void outbound_run(Coordinator *coordinator);
void outbound_on_write(const Write *write, const Cluster *cluster);
void outbound_on_decision(const Machine *machine, const Decision *decision);
void outbound_check_at_rest(void);

/* workloads.c: jobs, and the promises about them. */
void workloads_draw(void);
bool resource_is_urgent(const char *name);
void workloads_on_stored(const Object *former, const Object *object);
void workloads_on_write(const Write *write, const Cluster *cluster, usec_t wall);
void workloads_on_save(const Machine *machine, const Record *former, const Decision *decision);
const PodArray *workloads_pods(Machine *machine);
const PodArray *workloads_unplaced(const Machine *machine);

/* One round of a drain. Returns whether that leaves the other pods alone. */
bool workloads_hold_drain(Machine *machine, DrainFacts *drain, bool if_idle, bool was_refused);

/* Whether it is only the heartbeat of a drain that waits for a held job. */
bool report_only_shows_life(const Object *former, const Object *object);

/* For when the world has come to rest with such jobs. The second returns whether there were any. */
void workloads_check_waits(void);
bool user_end_jobs(void);
void workloads_check_at_rest(const Machine *machine);

/* outcome.c: the promises about where a rollout comes to rest. */
void outcome_on_reconcile(const Cluster *cluster);
void outcome_on_stored(const Object *object);
void outcome_check(bool recovered);

/* places.c: the promises about nodes that are paused, deselected or lost. */
void places_on_save(Machine *machine, const Record *former, const Decision *decision);
void places_check(void);

/* Deletes the Nodes of hosts that never came back from a reboot, as a cloud does. places_check_losses() is
 * for when the world has come to rest again. Returns whether there was any. */
bool places_delete_dead_nodes(void);
void places_check_losses(void);

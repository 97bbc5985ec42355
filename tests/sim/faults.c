#include "tests/sim/strikes.h"

static const struct {
    const char *name;
    unsigned rarity; /* It befalls one act in this many, or up to three times fewer. */
} hazards[_FAULT_MAX] = {
    [FAULT_CALL_FAILS] = { "a call fails", 10 },
    [FAULT_CALL_LATE] = { "a call arrives late", 10 },
    [FAULT_REPLY_LATE] = { "a reply arrives late", 10 },
    [FAULT_REPLY_LOST] = { "a write lands and reports failure", 6 },
    [FAULT_CONFLICT] = { "someone else writes first", 6 },
    [FAULT_WRITES_REFUSED] = { "a type of the coordinator's writes is forbidden for a while", 8 },
    [FAULT_WATCH_LAGS] = { "a watch lags", 6 },
    [FAULT_CUT_OFF_AT_GRANT] = { "a node goes quiet as it is offered work", 2 },
    [FAULT_CRASH_AFTER_WRITE] = { "a crash after a write", 10 },
    [FAULT_CRASH_AFTER_SAVE] = { "a crash after saving the record", 8 },
    [FAULT_POWER_CUT_AFTER_SAVE] = { "a power cut after saving the record", 10 },
    [FAULT_UNIT_NOT_STARTED] = { "a unit cannot be started", 3 },
    [FAULT_STEP_FAILS] = { "a step fails", 2 },
    [FAULT_STEP_HANGS] = { "a step hangs", 4 },
    [FAULT_STEP_KILLED] = { "a stage is killed from outside", 4 },
    [FAULT_STEP_OUT_OF_MEMORY] = { "a stage runs out of memory", 4 },
    [FAULT_STEP_REBOOTS] = { "a step reboots", 4 },
    [FAULT_STEP_SCHEDULES_REBOOT] = { "a step schedules a reboot", 3 },
    [FAULT_STEP_CHANGES_MACHINE_ID] = { "a step changes the machine ID", 2 },
    [FAULT_REBOOT_REFUSED] = { "a reboot is refused", 1 },
    [FAULT_REBOOT_IGNORED] = { "a reboot is accepted and does not come", 1 },
    [FAULT_SHUTDOWN_SLOW] = { "a shutdown is slow", 2 },
    [FAULT_BOOT_SLOW] = { "a boot is slow", 2 },
    [FAULT_BOOT_NEVER] = { "a host never returns", 3 },
    [FAULT_KUBELET_SLOW] = { "a kubelet is slow to be Ready", 2 },
    [FAULT_DRAIN_BLOCKED] = { "a drain is blocked", 1 },
    [FAULT_VOLUME_SLOW] = { "a volume is slow to detach", 1 },
    [FAULT_GPU_LOST] = { "a host boots with a GPU missing", 1 },
    [FAULT_TAINT_APPEARS] = { "a host boots into a taint", 1 },
    [FAULT_CHECK_HAS_NO_VERDICT] = { "a check hangs, cannot run or reboots", 3 },
    [FAULT_STAGES_NEED_INTERRUPT] = { "a host that was right needs its interrupt after the stages", 1 },
};

/* Kinds that are dangerous together, and that chance alone would seldom bring together. */
static const char *const plots[][7] = {
    { "configMap", "inhibited", "reboot is refused", "power cut after" },
    { "configMap", "version", "interrupt is added", "drain is blocked", "someone else reboots" },
    { "budget is changed", "a step fails", "batches are reset", "configMap", "watch lags" },
    { "budget is changed", "paused", "env is edited", "watch lags" },
    { "ignored", "fails every time", "batches are reset", "never returns" },
    { "assignment is deleted", "status is wiped", "replaces a Skyhook", "watch lags", "call arrives late" },
    { "two coordinators", "node is added", "registered again", "watch lags", "call arrives late" },
    { "uninstall", "resource is deleted", "past its finalizer", "deselected", "crash after a write" },
    { "registry is down", "Secret is missing", "unit cannot be started", "inhibited" },
    { "deselected", "drain is blocked", "paused", "watch lags" },
    { "reimaged", "reset by its annotation", "by hand", "call arrives late", "agent is killed" },
    { "breaks a kubelet", "goes quiet" },
    { "ordered", "version", "two coordinators", "a step fails", "a power cut" },
    { "GPU missing", "quarantined", "batches are reset", "configMap", "resource is deleted", "watch lags" },
    { "under a limit", "two coordinators", "watch lags", "call arrives late", "cordoned or uncordoned" },
    { "windows are changed", "drain is blocked", "coordinator is cut off", "interrupt is added" },
    { "one of two leaders", "newest node" },
    { "tag moves", "fails every time", "batches are reset", "coordinator is cut off", "configMap" },
    { "tag moves", "node is added", "registry is down", "someone else reboots", "watch lags" },
    { "a host drifts", "keeps coming back", "check hangs", "configMap", "paused", "batches are reset" },
    { "verify is switched", "version", "reboot is refused", "needs its interrupt after", "env is edited" },
};

static const Strike *strikes[STRIKES_MAX];
static size_t n_strikes;
static Tally counts[_FAULT_MAX + STRIKES_MAX];
static bool insisted[_FAULT_MAX + STRIKES_MAX];

static struct {
    unsigned rarities[_FAULT_MAX]; /* 0 for a kind that this run does not have. */
    unsigned hazards_left;
    unsigned kinds[2 * STRIKES_MAX];
    unsigned n_kinds;
    unsigned strikes_left;
    bool struck;
    unsigned calm; /* One activity in this many draws a strike. */
    const char *scene;
    Alarm alarm;
} storm;

static void strikes_gather(void) {
    const Strike *const tables[] = { mishaps, user_acts, maintenance_acts, outbound_mishaps, drift_mishaps };

    if (n_strikes > 0)
        return;

    for (Fault fault = 0; fault < _FAULT_MAX; fault++)
        counts[fault].name = hazards[fault].name;
    ARRAY_FOREACH(table, tables)
        for (const Strike *strike = *table; strike->name; strike++) {
            assert(n_strikes < STRIKES_MAX);
            counts[_FAULT_MAX + n_strikes].name = strike->name;
            strikes[n_strikes++] = strike;
        }
}

Tally *fault_tally(size_t i) {
    strikes_gather();
    return i < _FAULT_MAX + n_strikes ? &counts[i] : NULL;
}

/* The first with this in its name, or -1. */
static int kind_find(const char *text) {
    for (size_t i = 0; fault_tally(i); i++)
        if (strstr(fault_tally(i)->name, text))
            return (int) i;
    return -1;
}

bool faults_insist(const char *text) {
    int kind = kind_find(text);

    if (kind >= 0)
        insisted[kind] = true;
    return kind >= 0;
}

bool fault_occurs(Fault fault, const char *whom) {
    if (storm.rarities[fault] == 0 || storm.hazards_left == 0 || !one_in(storm.rarities[fault]))
        return false;

    trace("FAULT", "%s: %s", whom, hazards[fault].name);
    storm.hazards_left--;
    counts[fault].count++;
    return true;
}

bool faults_strike(void) {
    if (storm.strikes_left == 0)
        return false;

    unsigned kind = storm.kinds[storm.struck ? draw(storm.n_kinds) : 0], resource = draw(world.n_resources);
    Machine *machine =
        &world.machines[storm.scene && !one_in(3) ? index_of(storm.scene) : draw(world.n_machines)];

    storm.strikes_left--;
    if (machine->retired)
        return true;

    trace("FAULT", "%s, %s: %s", machine->name, resource_names[resource], strikes[kind]->name);
    if (strikes[kind]->run(machine, resource)) {
        counts[_FAULT_MAX + kind].count++;
        storm.struck = true;
    } else
        trace("", "(which cannot happen now)");
    return true;
}

static void storm_on_alarm(void *userdata) {
    (void) faults_strike();
}

void faults_tempt(const char *node) {
    if (storm.strikes_left == 0 || world.manifests.n == 0 || alarm_is_set(&storm.alarm) ||
        !one_in(storm.calm))
        return;

    storm.scene = node;
    alarm_set(&storm.alarm, draw_time(1, 1000), storm_on_alarm, NULL);
}

static void storm_add(int kind) {
    assert(kind >= 0 && storm.n_kinds < ELEMENTSOF(storm.kinds));
    if (kind < _FAULT_MAX)
        storm.rarities[kind] = hazards[kind].rarity * (1 + draw(3));
    else
        storm.kinds[storm.n_kinds++] = (unsigned) kind - _FAULT_MAX;
}

void faults_begin(uint64_t seed) {
    strikes_gather();
    memset(&storm, 0, sizeof(storm));

    storm_add(_FAULT_MAX + (int) (seed % n_strikes));
    storm_add((int) (seed % _FAULT_MAX));
    for (unsigned n = draw(4); n > 0; n--)
        storm_add((int) draw(_FAULT_MAX));
    for (unsigned n = draw(4); n > 0; n--)
        storm_add(_FAULT_MAX + (int) draw((unsigned) n_strikes));

    if (one_in(2))
        for (const char *const *text = plots[draw(ELEMENTSOF(plots))]; *text; text++)
            storm_add(kind_find(*text));
    for (int kind = 0; kind < (int) ELEMENTSOF(insisted); kind++)
        if (insisted[kind])
            storm_add(kind);

    storm.hazards_left = 2 + draw(20);
    storm.strikes_left = 1 + draw(12);
    storm.calm = 4U << draw(4);
}

bool faults_include(const char *text) {
    for (Fault fault = 0; fault < _FAULT_MAX; fault++)
        if (storm.rarities[fault] > 0 && strstr(hazards[fault].name, text))
            return true;
    for (unsigned i = 0; i < storm.n_kinds; i++)
        if (strstr(strikes[storm.kinds[i]]->name, text))
            return true;
    return false;
}

void faults_end(void) {
    storm.hazards_left = storm.strikes_left = 0;
}

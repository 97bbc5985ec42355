/* Draws the MaintenancePolicy, and what users and the world do that bears on it. The policy goes through the
 * real decoder. */
#include "tests/sim/strikes.h"

static void limit_draw(LimitIntent *limit) {
    *limit = (LimitIntent){ .present = true, .most = budget_draw(one_in(3)) };
    limit->zone_only = one_in(5);
    limit->by_zone = !limit->zone_only && one_in(3);
    limit->one_domain = limit->by_zone && one_in(2);
}

/* The first close comes while the first rollout is under way. */
static void windows_draw(CalendarIntent *calendar) {
    calendar->window_minute = 13 + draw(2);
    calendar->window_length = SECONDS(60 + draw(one_in(2) ? 30 : 200));
    calendar->windows_zone_only = one_in(4);
}

static void freeze_draw(CalendarIntent *calendar) {
    calendar->frozen_from = usec_whole_seconds(EPOCH + now() + draw_time(1000, 40000));
    calendar->frozen_until = calendar->frozen_from + SECONDS(10 + draw(600));
}

void maintenance_draw(void) {
    MaintenanceIntent *intent = &world.maintenance;

    if (faults_include("limit") || one_in(4))
        limit_draw(&intent->limit);
    if (faults_include("window") || one_in(8))
        windows_draw(&intent->calendar);
    if (one_in(8))
        freeze_draw(&intent->calendar);
    outbound_draw();
    if (world.outbound.present || intent->limit.present || intent->calendar.window_length ||
        intent->calendar.frozen_until)
        maintenance_apply();
}

static void item_select_zone(json_t *item, bool zone_only) {
    if (zone_only)
        json_put(item, "nodeSelector.matchLabels." ZONE, json_string("yes"));
}

static json_t *limits_spell(const LimitIntent *limit) {
    if (!limit->present)
        return json_array();

    json_t *item = json_pack("{ss so}", "name", "fleet", "maxUnavailable",
                             codec_encode(&count_or_percent_codec, &limit->most));
    item_select_zone(item, limit->zone_only);
    if (limit->by_zone)
        json_put(item, "topologyKey", json_string(ZONE));
    if (limit->one_domain)
        json_put(item, "maxDomains", json_integer(1));
    return json_pack("[o]", item);
}

/* One for each hour of the day. */
static json_t *windows_spell(const CalendarIntent *calendar) {
    json_t *windows = json_array();

    for (unsigned hour = 0; calendar->window_length > 0 && hour < 24; hour++) {
        json_t *item = json_pack("{so so ss}", "name", json_sprintf("w%u", hour), "start",
                                 json_sprintf("%02u:%02u", hour, calendar->window_minute), "duration",
                                 duration_format(calendar->window_length).text);

        item_select_zone(item, calendar->windows_zone_only);
        json_array_append_new(windows, item);
    }
    return windows;
}

static json_t *freezes_spell(const CalendarIntent *calendar) {
    if (!calendar->frozen_until)
        return json_array();
    return json_pack("[{ss ss ss}]", "name", "freeze", "from", timestamp_format(calendar->frozen_from).text,
                     "until", timestamp_format(calendar->frozen_until).text);
}

static json_t *spec_spell(const MaintenanceIntent *intent) {
    json_t *spec = json_pack("{so so so}", "limits", limits_spell(&intent->limit), "windows",
                             windows_spell(&intent->calendar), "freezes", freezes_spell(&intent->calendar));

    outbound_spell(spec);
    if (intent->broken)
        json_put(spec, "protectedPods", json_pack("[{}]"));
    return spec;
}

void maintenance_apply(void) {
    const Object *stored = store_get(COLLECTION_MAINTENANCE, MAINTENANCE_NAME);
    Object *draft = stored ? store_edit(stored) : store_draft(COLLECTION_MAINTENANCE, MAINTENANCE_NAME);
    _cleanup_json_ json_t *json =
        json_pack("{s{ss} so}", "metadata", "name", MAINTENANCE_NAME, "spec", spec_spell(&world.maintenance));
    _cleanup_(maintenance_policy_done) MaintenancePolicy decoded = {};

    if (maintenance_policy_decode(json, &decoded, NULL) < 0 || !!decoded.fault != world.maintenance.broken)
        violation("the simulation's manifests are valid", "%s", strempty(decoded.fault));

    codec_copy(&maintenance_spec_codec, &draft->maintenance.spec, &decoded.spec);
    string_set(&draft->maintenance.fault, decoded.fault);
    draft->maintenance.metadata.generation++;
    *LIST_ADD(&world.maintenance_history) = world.maintenance;
    store_commit(draft, "user");
}

const MaintenanceIntent *maintenance_as_seen(const Cluster *cluster) {
    static const MaintenanceIntent none = {};
    int64_t generation = cluster->maintenance.metadata.generation;

    return generation > 0 ? &world.maintenance_history.items[generation - 1] : &none;
}

bool maintenance_has_had_windows(void) {
    LIST_FOREACH(intent, world.maintenance_history)
        if (intent->calendar.window_length > 0)
            return true;
    return false;
}

static bool change_limit(Machine *machine, unsigned resource) {
    limit_draw(&world.maintenance.limit);
    maintenance_apply();
    return true;
}

static bool change_windows(Machine *machine, unsigned resource) {
    windows_draw(&world.maintenance.calendar);
    maintenance_apply();
    return true;
}

static bool declare_freeze(Machine *machine, unsigned resource) {
    freeze_draw(&world.maintenance.calendar);
    maintenance_apply();
    return true;
}

static void policy_correct(void *userdata) {
    world.maintenance.broken = false;
    maintenance_apply();
}

static bool break_policy(Machine *machine, unsigned resource) {
    world.maintenance.broken = true;
    maintenance_apply();
    after(draw_time(200, 200000), policy_correct, NULL);
    return true;
}

static void outage_end(void *userdata) {
    Machine *machine = userdata;

    machine->has_outage = false;
    if (!alarm_is_set(&machine->kubelet) && machine->power == POWER_ON)
        kubelet_report_after(machine, 0);
}

/* Any node but the one at work, whose own outages the other faults cover. */
static bool begin_outage(Machine *busy, unsigned resource) {
    Machine *machine = &world.machines[draw(world.n_machines)];

    if (machine == busy || machine->power != POWER_ON || alarm_is_set(&machine->kubelet) ||
        machine->has_outage)
        return false;

    machine->has_outage = true;
    kubelet_report_after(machine, 0);
    after(draw_time(1000, 80000), outage_end, machine);
    return true;
}

const Strike maintenance_acts[] = {
    { "a limit is changed", change_limit },
    { "another node is not Ready for a while, under a limit", begin_outage },
    { "the windows are changed", change_windows },
    { "a freeze is declared", declare_freeze },
    { "the MaintenancePolicy is broken for a while", break_policy },
    {},
};

static bool machine_lift_foreign_cordon(const Object *node, Machine *machine) {
    if (!node || !node->node.unschedulable || node_has_hold(&node->node, NULL))
        return false;

    Object *draft = store_edit(node);
    draft->node.unschedulable = machine->foreign_cordon = machine->cordon_forgotten = false;
    string_map_set(&draft->node.metadata.annotations, CORDONED_BY, NULL);
    machine->cordon_lost_at = now();
    return store_commit(draft, "user");
}

void maintenance_recover(void) {
    if (world.maintenance.limit.present)
        FOR_MACHINES(machine)
    (void) machine_lift_foreign_cordon(machine_node(machine), machine);
}

bool maintenance_lengthen_windows(void) {
    FOR_RESOURCES(r) {
        const Object *object = resource_in_force(r);
        const Condition *waiting =
            object ? condition_find(&object->resource.status.conditions, "Waiting") : NULL;

        if (!waiting || !strstr(waiting->message, "no window stays open"))
            continue;

        reached("the windows are too short for a visit");
        /* A clock that jumps ahead during a visit makes it seem longer than hourly windows can be. */
        usec_t *length = &world.maintenance.calendar.window_length, longest = 40 * USEC_PER_MINUTE;
        *length = *length < longest ? longest : 0;
        maintenance_apply();
        return true;
    }
    return false;
}

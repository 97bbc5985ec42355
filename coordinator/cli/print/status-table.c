#include "coordinator/cli/print/status-table.h"
#include "coordinator/cli/model/eta.h"
#include "coordinator/status/message.h"

#define BAR_WIDTH 30
#define COMPARTMENTS_SHOWN 10
#define MOVING_SHOWN 10
#define FAILED_SHOWN 5
#define IMAGES_SHOWN 5
#define NAMES_SHOWN 3

typedef LIST(const NodeView *) NodeList;

_printf_(3, 4) static void status_table_add(StatusTable *table, Style style, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);
    *LIST_ADD(table) = (StatusLine){ string_printable(text, strlen(text)), style };
}

void status_table_done(StatusTable *table) {
    LIST_FOREACH(line, *table)
        free(line->text);
    free(table->items);
    *table = (StatusTable){};
}

bool status_table_equal(const StatusTable *a, const StatusTable *b) {
    for (size_t i = 0; i < a->n && i < b->n; i++)
        if (!streq(a->items[i].text, b->items[i].text))
            return false;
    return a->n == b->n;
}

static void headline_draw(StatusTable *table, const ResourceView *resource, usec_t wall) {
    _cleanup_free_ char *headline = resource_headline(resource);
    usec_t left = wall ? resource_time_left(resource, wall) : USEC_INFINITY;

    if (left != USEC_INFINITY && left >= USEC_PER_SEC)
        string_append(&headline, ", about %s left", duration_round(left).text);
    status_table_add(table, STYLE_BOLD, "%s", headline);
    if (resource->message)
        status_table_add(table, STYLE_WARNING, "%s", resource->message);
}

/* A single node among thousands still gets a cell, and only a finished compartment fills the bar. */
static unsigned bar_cells(unsigned count, unsigned nodes) {
    return count == 0 ? 0 : MAX(count * BAR_WIDTH / MAX(nodes, count), 1U);
}

static Style compartment_style(const CompartmentView *compartment) {
    if (compartment->failed > 0 || compartment->stopped)
        return STYLE_BAD;
    return compartment->completed == compartment->pace.nodes ? STYLE_GOOD : STYLE_PLAIN;
}

static void compartment_draw(StatusTable *table, const CompartmentView *compartment, int name_width) {
    unsigned nodes = compartment->pace.nodes, failed = bar_cells(compartment->failed, nodes);
    unsigned moving = MIN(bar_cells(compartment->moving, nodes), BAR_WIDTH - failed);
    unsigned done = MIN(bar_cells(compartment->completed, nodes), BAR_WIDTH - failed - moving);
    char bar[BAR_WIDTH + 1] = "";
    _cleanup_free_ char *more = xstrdup("");

    memset(bar, '.', BAR_WIDTH);
    memset(bar, '#', done);
    memset(bar + done, '>', moving);
    memset(bar + done + moving, '!', failed);

    if (compartment->moving > 0)
        string_append(&more, ", %u in flight", compartment->moving);
    if (compartment->failed > 0)
        string_append(&more, ", %u failed", compartment->failed);
    if (compartment->stopped || compartment->exhausted)
        string_append(&more, compartment->stopped ? ", stopped" : ", budget exhausted");
    status_table_add(table, compartment_style(compartment), "  %-*s  [%s]  %u/%u%s", name_width,
                     compartment->name, bar, compartment->completed, nodes, more);
}

static bool compartment_is_empty(const CompartmentView *compartment) {
    return compartment->pace.nodes + compartment->moving + compartment->failed == 0;
}

static void compartments_draw(StatusTable *table, const ResourceView *resource) {
    unsigned n = 0, shown = 0;
    int width = 0;

    LIST_FOREACH(compartment, resource->compartments)
        if (!compartment_is_empty(compartment)) {
            width = MAX(width, (int) strlen(compartment->name));
            n++;
        }

    LIST_FOREACH(compartment, resource->compartments) {
        if (compartment_is_empty(compartment) || shown == COMPARTMENTS_SHOWN)
            continue;

        /* If not all compartments fit, the finished ones are left out. */
        if (n > COMPARTMENTS_SHOWN && compartment->completed >= compartment->pace.nodes)
            continue;

        compartment_draw(table, compartment, width);
        shown++;
    }
    if (shown < n)
        status_table_add(table, STYLE_DIM, "  and %u more compartments", n - shown);
}

/* The cost changes all the time, so it is left out where times are. */
static void cost_draw(StatusTable *table, const RolloutCost *cost, usec_t wall) {
    if (wall && (cost->gpu_hours > 0 || cost->jobs > 0))
        status_table_add(table, STYLE_PLAIN, "Cost so far: %.1f GPU-hours, %u job%s interrupted",
                         cost->gpu_hours, cost->jobs, cost->jobs == 1 ? "" : "s");
}

static void images_draw(StatusTable *table, const ResourceView *resource) {
    unsigned n = 0;

    LIST_FOREACH(pin, resource->state->images) {
        if (pin->round != resource->state->image_round || ++n > IMAGES_SHOWN)
            continue;
        if (n == 1)
            status_table_add(table, STYLE_BOLD, "Images");

        status_table_add(table, STYLE_PLAIN, "  %s  %s", pin->package, pin->digest);
        if (pin->previous)
            status_table_add(table, STYLE_WARNING, "    its tag has moved from %s", pin->previous);
    }
    if (n > IMAGES_SHOWN)
        status_table_add(table, STYLE_DIM, "  and %u more", n - IMAGES_SHOWN);
}

/* Returns NULL if the node runs no stage for this resource. */
static char *stages_describe(const NodeView *node, usec_t wall) {
    char *text = NULL;

    if (!node->granted || !node->progress)
        return NULL;

    LIST_FOREACH(stage, node->progress->running) {
        string_append(&text, "%s%s of %s %s", text ? ", " : "", stage_to_string(stage->stage), stage->package,
                      stage->version);
        if (stage->attempt > 1)
            string_append(&text, ", attempt %u", stage->attempt);
        if (wall)
            string_append(&text, " (%s)", duration_since(stage->start, wall).text);
    }
    return text;
}

static char *activity_describe(const NodeView *node, usec_t wall) {
    char *stages = node->cause == REASON_WORKING ? stages_describe(node, wall) : NULL;

    return stages ?: excerpt_of(node->message);
}

/* The nodes that have worked longest come first, since the batch waits for them. */
static int node_compare_starts(const void *a, const void *b) {
    const NodeView *first = *(const NodeView *const *) a, *second = *(const NodeView *const *) b;
    int order = CMP(node_work_start(first) ?: USEC_INFINITY, node_work_start(second) ?: USEC_INFINITY);

    return order ? order : strcmp(first->name, second->name);
}

static void nodes_draw(StatusTable *table, const ResourceView *resource, bool failed, usec_t wall) {
    size_t most = failed ? FAILED_SHOWN : MOVING_SHOWN;
    NodeList nodes = {};
    int width = 0;

    LIST_FOREACH(node, resource->nodes)
        if (failed ? node->failed : node->moving)
            *LIST_ADD(&nodes) = node;
    if (nodes.n == 0)
        return;

    LIST_SORT(&nodes, node_compare_starts);
    for (size_t i = 0; i < nodes.n && i < most; i++)
        width = MAX(width, (int) strlen(nodes.items[i]->name));

    status_table_add(table, STYLE_BOLD, failed ? "Failed" : "In flight");
    for (size_t i = 0; i < nodes.n && i < most; i++) {
        const NodeView *node = nodes.items[i];
        _cleanup_free_ char *activity = activity_describe(node, wall);
        usec_t start = node_work_start(node);

        if (failed)
            status_table_add(table, STYLE_BAD, "  %-*s  %s", width, node->name, activity);
        else
            status_table_add(table, cause_style(node->cause), "  %-*s  %6s  %s", width, node->name,
                             wall && start ? duration_since(start, wall).text : "", activity);
    }
    if (nodes.n > most)
        status_table_add(table, STYLE_DIM, "  and %zu more", nodes.n - most);
    free(nodes.items);
}

static bool node_is_waiting(const NodeView *node) {
    if (node->cause == REASON_NONE)
        return false;
    return !node->moving && !node->failed;
}

/* Returns "a, b, c and 4 more", or NULL if no node of the group is waiting. */
static char *waiting_names(const CauseGroup *group) {
    char *names = NULL;
    unsigned n = 0;

    LIST_FOREACH(node, group->nodes) {
        if (!node_is_waiting(*node))
            continue;
        if (n < NAMES_SHOWN)
            string_append(&names, "%s%s", names ? ", " : "", (*node)->name);
        n++;
    }
    if (n > NAMES_SHOWN)
        string_append(&names, " and %u more", n - NAMES_SHOWN);
    return names;
}

static void waiting_draw(StatusTable *table, const ResourceView *resource) {
    _cleanup_(cause_groups_done) CauseGroupList groups = cause_groups_find(resource, NULL);
    bool first = true;

    LIST_FOREACH(group, groups) {
        _cleanup_free_ char *names = waiting_names(group);
        if (!names)
            continue;

        if (TAKE_AND_SET(first, false))
            status_table_add(table, STYLE_BOLD, "Waiting");
        status_table_add(table, cause_style(group->cause), "  %s: %s", reason_name(group->cause), names);
    }
}

static void drift_draw(StatusTable *table, const ResourceView *resource) {
    _cleanup_(string_list_done) StringList lines = resource_describe_drift(resource, NULL);

    LIST_FOREACH(line, lines)
        status_table_add(table, STYLE_WARNING, "%s", *line);
}

static bool resource_needs_only_time(const ResourceView *resource) {
    LIST_FOREACH(node, resource->nodes)
        if (node->cause != REASON_NONE && !node_needs_only_time(node))
            return false;
    return resource->cause == REASON_NONE;
}

StatusTable status_table_draw(const ResourceView *resource, usec_t wall) {
    StatusTable table = {};

    headline_draw(&table, resource, wall);
    compartments_draw(&table, resource);
    cost_draw(&table, &resource->cost, wall);
    images_draw(&table, resource);
    nodes_draw(&table, resource, true, wall);
    nodes_draw(&table, resource, false, wall);
    waiting_draw(&table, resource);
    drift_draw(&table, resource);
    if (!resource_needs_only_time(resource))
        status_table_add(&table, STYLE_DIM, "To see what to do: kubectl nodewright why %s", resource->name);
    return table;
}

static json_t *compartment_to_json(const CompartmentView *compartment) {
    return json_pack("{so si si si si si sb sb}", "name", json_text(compartment->name), "nodes",
                     (int) compartment->pace.nodes, "ceiling", (int) compartment->pace.ceiling, "complete",
                     (int) compartment->completed, "inFlight", (int) compartment->moving, "failed",
                     (int) compartment->failed, "stopped", compartment->stopped, "exhausted",
                     compartment->exhausted);
}

static json_t *images_to_json(const RolloutState *state) {
    json_t *images = codec_encode(&image_pin_list_codec, &state->images);

    LIST_FOREACH(pin, state->images) {
        json_object_del(json_object_get(images, pin->package), "round");
        if (pin->round != state->image_round)
            json_object_del(images, pin->package);
    }
    return images;
}

static json_t *moving_node_to_json(const NodeView *node) {
    json_t *json = node_to_json(node), *stages = must(json_array());
    usec_t start = node_work_start(node);

    if (start)
        json_put(json, "started", codec_encode(&codec_timestamp, &start));
    if (node->progress)
        LIST_FOREACH(stage, node->progress->running)
            (void) json_array_append_new(
                stages,
                json_pack("{so so ss si so}", "package", json_text(stage->package), "version",
                          json_text(stage->version), "stage", stage_to_string(stage->stage), "attempt",
                          (int) stage->attempt, "started", codec_encode(&codec_timestamp, &stage->start)));
    json_put(json, "stages", stages);
    return json;
}

json_t *status_table_to_json(const ResourceView *resource, usec_t wall) {
    json_t *json = resource_to_json(resource), *compartments = must(json_array()),
           *moving = must(json_array()), *failed = must(json_array()), *waiting = must(json_object());
    usec_t left = wall ? resource_time_left(resource, wall) : USEC_INFINITY;
    unsigned counts[_REASON_MAX] = {};

    LIST_FOREACH(compartment, resource->compartments)
        (void) json_array_append_new(compartments, compartment_to_json(compartment));
    LIST_FOREACH(node, resource->nodes) {
        counts[node->cause] += node_is_waiting(node);
        if (node->failed)
            (void) json_array_append_new(failed, node_to_json(node));
        else if (node->moving)
            (void) json_array_append_new(moving, moving_node_to_json(node));
    }
    for (Reason cause = 0; cause < _REASON_MAX; cause++)
        if (reason_is_cause(cause) && counts[cause] > 0)
            json_put(waiting, reason_name(cause), json_integer(counts[cause]));

    if (resource->cause != REASON_NONE)
        json_put(json, "cause", json_string(reason_name(resource->cause)));
    if (left != USEC_INFINITY)
        json_put(json, "secondsLeft", json_integer((json_int_t) ((left + USEC_PER_SEC - 1) / USEC_PER_SEC)));
    if (wall)
        json_put(json, "cost",
                 json_pack("{so si}", "gpuHours", gpu_hours_to_json(resource->cost.gpu_hours),
                           "interruptedJobs", (int) resource->cost.jobs));
    json_put(json, "compartments", compartments);
    json_put(json, "images", images_to_json(resource->state));
    json_put(json, "inFlight", moving);
    json_put(json, "failed", failed);
    json_put(json, "waiting", waiting);
    return json;
}

/* The agents' side of the protocol, with a test in place of the host. */
#include "common/plan/plan.h"
#include "tests/unit/coordinator/world.h"

static Assignment assignment_of(const char *node) {
    Assignment assignment;
    Error err;

    assert_ok(codec_decode(&assignment_codec, world_get(SHELF_ASSIGNMENTS, node), &assignment, &err));
    return assignment;
}

Report node_report(const char *node) {
    _cleanup_(assignment_done) Assignment assignment = assignment_of(node);

    return TAKE_STRUCT(assignment.status);
}

static bool node_is_down(const char *node, const json_t *assignment) {
    const json_t *resource;
    size_t i;

    json_array_foreach(json_at(assignment, "status.resources"), i, resource)
        if (json_is_true(json_object_get(resource, "holdsPlace")))
            return true;
    return json_at(assignment, "status.bootID") &&
           !json_equal(json_at(assignment, "status.bootID"),
                       json_at(world_get(SHELF_NODES, node), "status.nodeInfo.bootID"));
}

static void count_nodes_down(void) {
    const char *node;
    json_t *assignment;
    unsigned down = 0;

    json_object_foreach(world.shelves[SHELF_ASSIGNMENTS], node, assignment)
        down += world_get(SHELF_NODES, node) && node_is_down(node, assignment);
    world.most_down = MAX(world.most_down, down);
}

void node_put_report(const char *node, Report *report) {
    json_put(world_get(SHELF_ASSIGNMENTS, node), "status", codec_encode(&report_codec, report));
    world_patch(SHELF_ASSIGNMENTS, node, "{}");
    report_done(report);
    count_nodes_down();
}

static ResourceReport *resource_report(Report *report, const char *name) {
    ResourceReport *resource = report_find(report, name);

    if (!resource) {
        resource = LIST_ADD(&report->resources);
        resource->name = xstrdup(name);
    }
    return resource;
}

static void failures_clear(ResourceReport *resource) {
    LIST_FOREACH(failure, resource->failures)
        failure_done(failure);
    resource->failures.n = 0;
}

static void request_do(Report *report, const Request *request) {
    ResourceReport *resource = resource_report(report, request->resource);

    report->last_request = request->number;
    if (request->type == REQUEST_ADOPT && resource->entries.n > 0)
        return;

    failures_clear(resource);
    if (request->type == REQUEST_RESET)
        entry_list_remove(&resource->entries, request->package, request->version);
    LIST_FOREACH(entry, request->entries) {
        entry_list_remove(&resource->entries, entry->name, entry->version);
        codec_copy(&entry_codec, LIST_ADD(&resource->entries), entry);
    }
}

static void hold_set(const char *node, const Grant *grant, bool held) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        _cleanup_free_ char *key = key_new(kind, "cordon", grant->resource);

        world_annotate(node, key, held && kind == grant->kind ? "true" : NULL);
    }
    world_patch(SHELF_NODES, node, "{'spec':{'unschedulable':%s}}", held ? "true" : "null");
}

static Revision revision_of(const Grant *grant) {
    Revision revision = {};
    Error err;

    if (grant->revision)
        assert_ok(codec_decode(&revision_codec,
                               json_at(world_get(SHELF_REVISIONS, grant->revision), "data.spec"), &revision,
                               &err));
    return revision;
}

static void grant_take(const char *node, Report *report, const Grant *grant) {
    report->finished = true;
    if (!grant || grant->mode == GRANT_PAUSE || grant->mode == GRANT_FINISH)
        return;

    _cleanup_(revision_done) Revision revision = revision_of(grant);
    ResourceReport *resource = resource_report(report, grant->resource);

    string_set(&resource->uid, grant->uid);
    string_set(&resource->compartment, grant->compartment);
    if (!streq(resource->revision, grant->revision))
        failures_clear(resource);
    string_set(&resource->revision, grant->revision);

    resource->holds_place =
        plan_status(&resource->entries, &revision, grant->mode == GRANT_REMOVE) == PLAN_WORK;
    resource->returned = false;
    report->finished = !resource->holds_place || resource->failures.n > 0;
    hold_set(node, grant, resource->holds_place);
}

static void queries_answer(const char *node, Report *report, const UseQueryList *queries) {
    _cleanup_(pod_array_done) PodArray pods = {};
    const json_t *pod;
    size_t i;

    json_array_foreach(json_object_get(world.pods, node), i, pod)
        pod_from_json(pod, LIST_ADD(&pods));

    node_use_list_done(&report->uses);
    LIST_FOREACH(query, *queries)
        *LIST_ADD(&report->uses) = node_use_find(query, &pods, &(StringList){});
}

void node_run_pods(const char *node, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    _cleanup_free_ char *text = xvasprintf(format, arguments);
    va_end(arguments);

    world.pods = world.pods ?: must(json_object());
    json_object_set(world.pods, node, test_json("[%s]", text));
}

static bool agent_step(const char *node, const json_t *object) {
    bool answered = json_at(object, "status.nodeUID") && !json_at(object, "spec.requests") &&
                    !json_at(object, "spec.useQueries") && !json_at(object, "status.uses") &&
                    !json_at(object, "spec.soak") == !json_at(object, "status.soaking") &&
                    json_integer_value(json_at(object, "status.serial")) ==
                        json_integer_value(json_at(object, "spec.serial"));
    if (answered || string_list_contains(&world.absent_agents, node) || !world_get(SHELF_NODES, node))
        return false;

    _cleanup_(assignment_done) Assignment assignment = assignment_of(node);
    _cleanup_(report_done) Report report = node_report(node);

    if (!report.node_uid)
        report = (Report){ xstrdup(assignment.spec.node_uid),
                           xstrdup(text_at(SHELF_NODES, node, "status.nodeInfo.bootID")), .finished = true,
                           .protocol = AGENT_PROTOCOL, .due_after = 30 * USEC_PER_MINUTE };
    LIST_FOREACH(request, assignment.spec.requests)
        if (request->number > report.last_request)
            request_do(&report, request);
    if (assignment.spec.serial > report.serial)
        grant_take(node, &report, assignment.spec.grant);
    report.serial = assignment.spec.serial;
    report.soaking = assignment.spec.soak;
    queries_answer(node, &report, &assignment.spec.use_queries);

    if (codec_equal(&report_codec, &report, &assignment.status))
        return false;
    node_put_report(node, &report);
    return true;
}

bool world_run_agents(void) {
    const char *node;
    json_t *object;
    bool busy = false;

    json_object_foreach(world.shelves[SHELF_ASSIGNMENTS], node, object)
        busy = agent_step(node, object) || busy;
    return busy;
}

const StringList *world_working(void) {
    static StringList working;
    const char *node;
    json_t *object;

    string_list_done(&working);
    json_object_foreach(world.shelves[SHELF_ASSIGNMENTS], node, object)
        if (json_is_false(json_at(object, "status.finished")))
            string_list_add(&working, node);
    string_list_sort(&working);
    return &working;
}

static void stages_run(EntryList *entries, const Revision *revision, bool removing) {
    LIST_FOREACH(package, revision->packages)
        for (Stage stage; (stage = plan_next_stage(entries, package, removing)) != STAGE_NONE;) {
            plan_finish(entries, plan_begin(entries, package, stage), "boot");
            plan_tidy(entries, package);
        }
}

void node_succeed_unready(const char *node) {
    _cleanup_(assignment_done) Assignment assignment = assignment_of(node);
    const Grant *grant = assignment.spec.grant;
    _cleanup_(revision_done) Revision revision = revision_of(grant);
    Report *report = &assignment.status;
    ResourceReport *resource = resource_report(report, grant->resource);

    ck_assert_msg(!report->finished, "%s is not at work", node);
    stages_run(&resource->entries, &revision, grant->mode == GRANT_REMOVE);
    resource->holds_place = false;
    report->finished = true;
    string_append(&report->boot_id, "+");
    hold_set(node, grant, false);
    node_put_report(node, report);
}

void node_become_ready(const char *node) {
    world_patch(SHELF_NODES, node, "{'status':{'nodeInfo':{'bootID':'%s'}}}",
                text_at(SHELF_ASSIGNMENTS, node, "status.bootID"));
}

void node_succeed(const char *node) {
    node_succeed_unready(node);
    node_become_ready(node);
}

void node_fail(const char *node) {
    _cleanup_(assignment_done) Assignment assignment = assignment_of(node);
    const Grant *grant = assignment.spec.grant;
    _cleanup_(revision_done) Revision revision = revision_of(grant);
    ResourceReport *resource = resource_report(&assignment.status, grant->resource);
    const Package *package = revision.packages.items;

    ck_assert_msg(!assignment.status.finished && package, "%s is not at work", node);
    Stage stage = plan_next_stage(&resource->entries, package, grant->mode == GRANT_REMOVE);
    plan_begin(&resource->entries, package, stage)->state = STATE_ERRORING;
    *LIST_ADD(&resource->failures) =
        (Failure){ xstrdup(reason_name(REASON_STEP_FAILED)), xstrdup("tool: step.sh exited with 7") };
    assignment.status.finished = true;
    node_put_report(node, &assignment.status);
}

void node_wait_for_pod(const char *node, Reason reason, const char *namespace) {
    _cleanup_(assignment_done) Assignment assignment = assignment_of(node);
    ResourceReport *resource = resource_report(&assignment.status, assignment.spec.grant->resource);

    ck_assert_msg(!assignment.status.finished, "%s is not at work", node);
    resource->only_waits = true;
    resource->drain_start = world.now.wall;
    *LIST_ADD(&resource->blockers) =
        (Blocker){ xstrdup(namespace), xstrdup("pod"), xstrdup(reason_name(reason)) };
    node_put_report(node, &assignment.status);
}

void node_give_way(const char *node) {
    _cleanup_(assignment_done) Assignment assignment = assignment_of(node);
    ResourceReport *resource = resource_report(&assignment.status, assignment.spec.grant->resource);

    ck_assert_msg(assignment.spec.content.give_way != GIVE_WAY_NONE, "%s is not told to give way", node);
    resource->holds_place = resource->only_waits = false;
    resource->returned = assignment.status.finished = true;
    resource->drain_start = 0;
    resource->resting = assignment.spec.content.give_way == GIVE_WAY_IN_DEADLOCK;
    blocker_list_done(&resource->blockers);
    string_list_done(&resource->stranded);
    hold_set(node, assignment.spec.grant, false);
    node_put_report(node, &assignment.status);
}

/* Replays jobs up to the start of one rollout, and then that rollout to its end. It reads a Scenario as JSON
 * from standard input, and prints the result as JSON. tests/replay/bench-jobs runs it. */
#include <unistd.h>

#include "common/util/file.h"
#include "tests/replay/fleet.h"

#define INPUT_SIZE_MAX ((size_t) 1 << 30)

typedef struct ScenarioJob {
    int64_t submitted; /* In seconds, like the next. */
    int64_t duration;
    unsigned gpus;
    bool protected;
    bool once;
    LIST(unsigned) nodes; /* Where it starts, by index, if that is not left to the scheduler. */
} ScenarioJob;

typedef struct Scenario {
    LIST(unsigned) ages; /* For each node. */
    unsigned rack_size;
    unsigned budget;
    int64_t start; /* In seconds. */
    bool baseline;
    char *prefer_idle_for;
    LIST(ScenarioJob) jobs; /* By submission. */
} Scenario;

static const Codec numbers_codec = CODEC_LIST(codec_unsigned);

static const Field job_fields[] = {
    FIELD(ScenarioJob, submitted, "submitted", codec_int64, FIELD_REQUIRED),
    FIELD(ScenarioJob, duration, "duration", codec_int64, FIELD_REQUIRED),
    FIELD(ScenarioJob, gpus, "gpus", codec_unsigned, FIELD_REQUIRED),
    FIELD(ScenarioJob, protected, "protected", codec_bool, 0),
    FIELD(ScenarioJob, once, "once", codec_bool, 0),
    FIELD(ScenarioJob, nodes, "nodes", numbers_codec, 0),
    {},
};
static const Codec job_codec = CODEC_STRUCT(ScenarioJob, job_fields);
static const Codec jobs_codec = CODEC_LIST(job_codec);

static const Field scenario_fields[] = {
    FIELD(Scenario, ages, "ages", numbers_codec, FIELD_REQUIRED),
    FIELD(Scenario, rack_size, "rackSize", codec_unsigned, 0),
    FIELD(Scenario, budget, "budget", codec_unsigned, FIELD_REQUIRED),
    FIELD(Scenario, start, "start", codec_int64, FIELD_REQUIRED),
    FIELD(Scenario, baseline, "baseline", codec_bool, 0),
    FIELD(Scenario, prefer_idle_for, "preferIdleFor", codec_string, 0),
    FIELD(Scenario, jobs, "jobs", jobs_codec, 0),
    {},
};
static const Codec scenario_codec = CODEC_STRUCT(Scenario, scenario_fields);

static int scenario_read(Scenario *ret, Error *err) {
    _cleanup_json_ json_t *json = NULL;
    _cleanup_free_ char *text = NULL;
    size_t size;

    int r = fd_read_all(STDIN_FILENO, "standard input", INPUT_SIZE_MAX, &text, &size, err);
    if (r >= 0)
        r = json_parse(text, size, &json, err);
    return r < 0 ? r : codec_decode(&scenario_codec, json, ret, err);
}

static void fleet_build(const Scenario *scenario) {
    fleet.rack_size = scenario->rack_size;
    fleet.budget = scenario->budget;

    LIST_FOREACH(age, scenario->ages) {
        FleetNode *node = LIST_ADD(&fleet.nodes);

        *node = (FleetNode){ .age = *age, .free = NODE_GPUS };
        (void) snprintf(node->name, sizeof(node->name), "node-%u", (unsigned) fleet.nodes.n);
    }

    LIST_FOREACH(given, scenario->jobs) {
        FleetJob *job = LIST_ADD(&fleet.jobs);

        *job = (FleetJob){ (usec_t) given->submitted * USEC_PER_SEC, (usec_t) given->duration * USEC_PER_SEC,
                           given->gpus, given->protected, given->once };
        LIST_FOREACH(node, given->nodes)
            *LIST_ADD(&job->shares) = (Share){ *node, given->gpus / (unsigned) given->nodes.n };
    }
}

/* Of the jobs whose nodes the budget could hold at once. */
static unsigned jobs_evicted_twice(void) {
    unsigned n = 0;

    LIST_FOREACH(job, fleet.jobs)
        n += job->evictions > 1 && job->gpus <= fleet.budget * NODE_GPUS;
    return n;
}

int main(void) {
    CoresResult cores = {};
    Scenario scenario;
    Error err;

    if (scenario_read(&scenario, &err) < 0) {
        (void) fprintf(stderr, "replay: %s\n", err.message);
        return EXIT_FAILURE;
    }
    fleet_build(&scenario);

    usec_t start = (usec_t) scenario.start * USEC_PER_SEC;
    while (fleet.now < start)
        fleet_advance(start);

    if (scenario.baseline)
        rollout_oldest_first();
    else
        cores = rollout_through_cores(scenario.prefer_idle_for);
    assert(fleet.order.n == fleet.nodes.n && fleet.most_cordoned <= fleet.budget);

    _cleanup_json_ json_t *result =
        must(json_pack("{sf sf si si sf si so}", "hours", (double) (fleet.now - start) / USEC_PER_HOUR,
                       "gpuHours", fleet.lost_gpu_hours, "evictions", fleet.evictions, "evictedTwice",
                       jobs_evicted_twice(), "reportedGPUHours", cores.reported_gpu_hours, "useWrites",
                       cores.use_writes, "order", codec_encode(&codec_string_list, &fleet.order)));
    return json_dumpf(result, stdout, 0) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

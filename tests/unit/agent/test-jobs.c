#include "agent/core/jobs.h"
#include "tests/unit/test.h"

typedef struct Fixture {
    Jobs jobs;
    Record record;
    Facts facts;
    JobState results[_JOB_TYPE_MAX]; /* What each running job shows. */
    char *trace;                     /* Such as "+image:a -drain". */
} Fixture;

typedef struct FakeJob {
    Fixture *fixture;
    JobType type;
    char *name;
} FakeJob;

static void trace_add(Fixture *f, char sign, const FakeJob *job) {
    string_append(&f->trace, "%s%c%s", f->trace ? " " : "", sign, job->name);
}

static void *fake_start(Fixture *f, JobType type, const char *name, const char *package) {
    FakeJob *job = NEW(FakeJob);

    *job = (FakeJob){ f, type, xasprintf("%s%s%s", name, package ? ":" : "", strempty(package)) };
    trace_add(f, '+', job);
    return job;
}

static void fake_cancel(void *userdata) {
    FakeJob *job = userdata;

    trace_add(job->fixture, '-', job);
    free(job->name);
    free(job);
}

static JobState fake_result(const void *userdata) {
    const FakeJob *job = userdata;

    return job->fixture->results[job->type];
}

#define FAKE(name, type)                                                  \
    static void *name##_start(void *context, const JobRequest *request) { \
        return fake_start(context, (type), #name, request->package);      \
    }                                                                     \
    static const JobOps name##_ops = { name##_start, fake_cancel, fake_result }

FAKE(image, JOB_IMAGE);
FAKE(env, JOB_ENV);
FAKE(cordon, JOB_CORDON);
FAKE(drain, JOB_DRAIN);
FAKE(uncordon, JOB_UNCORDON);
FAKE(prune, JOB_PRUNE);
FAKE(prefetch, JOB_PREFETCH);

static const JobTable table = {
    [JOB_IMAGE] = &image_ops,       [JOB_ENV] = &env_ops,           [JOB_CORDON] = &cordon_ops,
    [JOB_DRAIN] = &drain_ops,       [JOB_UNCORDON] = &uncordon_ops, [JOB_PRUNE] = &prune_ops,
    [JOB_PREFETCH] = &prefetch_ops,
};

static char *names[] = { (char *) "a", (char *) "b" };

#define ONLY_A ((StringList){ names, 1 })
#define BOTH ((StringList){ names, 2 })
#define DRAINING .drain = DRAIN_EVICT, .drain_resource = (char *) "r"

/* The record has a grant for the resource "r". It lives until the test ends. */
static Fixture *fixture_new(void) {
    static Fixture f;

    f = (Fixture){ .jobs = { &table, &f }, .record = { .serial = 1, .grant = NEW(Grant) } };
    f.record.grant->resource = xstrdup("r");

    Progress *progress = record_ensure(&f.record, "r");
    ARRAY_FOREACH(name, names) {
        *LIST_ADD(&progress->revision.packages) =
            (Package){ .name = xstrdup(*name), .version = xstrdup("1"), .image = xstrdup("i") };
        progress_ensure_task(progress, *name);
    }
    f.results[JOB_IMAGE].input.state = f.results[JOB_ENV].input.state = INPUT_READY;
    return &f;
}

static const Facts *collect(Fixture *f, usec_t now) {
    free(f->facts.inputs.items);
    f->facts = (Facts){ .now = now };
    jobs_collect(&f->jobs, &f->record, &f->facts);
    return &f->facts;
}

#define assert_trace(f, expected)                           \
    do {                                                    \
        ck_assert_str_eq(strempty((f)->trace), (expected)); \
        string_set(&(f)->trace, NULL);                      \
    } while (0)

#define assert_update(f, expected, ...)                                 \
    do {                                                                \
        jobs_update(&(f)->jobs, &(f)->record, &(Needs){ __VA_ARGS__ }); \
        assert_trace((f), (expected));                                  \
    } while (0)

TEST(a_job_runs_once_for_as_long_as_it_is_needed) {
    Fixture *f = fixture_new();

    assert_update(f, "+image:a +image:b +env:a", .images = BOTH, .values = ONLY_A);
    assert_update(f, "", .images = BOTH, .values = ONLY_A);

    const Facts *facts = collect(f, 1);
    ck_assert_uint_eq(facts->inputs.n, 2);
    ck_assert_int_eq(facts->inputs.items[0].values.state, INPUT_READY);
    ck_assert_int_eq(facts->inputs.items[1].values.state, INPUT_PENDING);

    assert_update(f, "-env:a -image:b", .images = ONLY_A);
    ck_assert_int_eq(collect(f, 1)->inputs.items[0].values.state, INPUT_PENDING);
}

TEST(a_job_without_a_row_is_not_started) {
    Fixture *f = fixture_new();

    assert_update(f, "", .revision = true, .fitness = true);
    ck_assert_uint_eq(f->jobs.running.n, 0);
}

TEST_LOOP(results_for_another_grant_or_revision_do_not_count_and_their_jobs_start_again, 3) {
    Fixture *f = fixture_new();

    f->results[JOB_UNCORDON].done = true;
    assert_update(f, "+cordon +uncordon", .node = true, .uncordon = (char *) "r");
    ck_assert(collect(f, 1)->uncordoned);

    if (_i == 0)
        f->record.serial++;
    else
        string_set(_i == 1 ? &f->record.assignment_uid : &record_find(&f->record, "r")->revision_name, "new");
    ck_assert(!collect(f, 1)->uncordoned);
    assert_update(f, "-uncordon +uncordon", .node = true, .uncordon = (char *) "r");
}

TEST(the_node_is_read_again_when_a_resource_comes_to_need_the_cordon) {
    Fixture *f = fixture_new();
    Progress *progress = record_find(&f->record, "r");
    static const OwnNode node = {};

    f->results[JOB_CORDON].node = &node;
    assert_update(f, "+cordon", .node = true);
    ck_assert_ptr_eq(collect(f, 1)->node, &node);

    progress->holds_place = progress->cordoned = true;
    ck_assert_ptr_null(collect(f, 1)->node);
    assert_update(f, "-cordon +cordon", .node = true);
}

TEST(a_drain_starts_again_after_a_break_of_the_cordon_or_for_another_need) {
    Fixture *f = fixture_new();

    assert_update(f, "+drain", DRAINING);
    f->record.cordon_breaks++;
    ck_assert_uint_eq(collect(f, 1)->drain.cordon_breaks, 0);
    assert_update(f, "-drain +drain", DRAINING);
    ck_assert_uint_eq(collect(f, 1)->drain.cordon_breaks, 1);
    assert_update(f, "-drain +drain", .drain = DRAIN_WATCH, .drain_resource = (char *) "r");
}

TEST(an_action_uses_up_the_drain_and_the_inputs_of_its_own_package) {
    Fixture *f = fixture_new();

    assert_update(f, "+drain +image:a +image:b +env:a", .images = BOTH, .values = ONLY_A, DRAINING);
    jobs_consume(&f->jobs, "a");
    assert_trace(f, "-image:a -env:a -drain");
}

TEST_LOOP(an_environment_is_read_again_only_after_a_long_drain, 2) {
    Fixture *f = fixture_new();
    usec_t end = 1 + JOB_ENV_AGE_MAX_USEC + (usec_t) _i;

    assert_update(f, "+drain +env:a", .values = ONLY_A, DRAINING);
    collect(f, 1);
    collect(f, end);
    assert_trace(f, "");

    f->results[JOB_DRAIN].drain.cleared = true;
    ck_assert_uint_eq(collect(f, end)->inputs.n, _i ? 0 : 1);
    assert_update(f, _i ? "-env:a +env:a" : "", .values = ONLY_A, DRAINING);

    /* The same drain does not expire it again. */
    collect(f, end);
    collect(f, end + USEC_PER_HOUR);
    assert_trace(f, "");
}

TEST(a_prune_waits_for_pulls_and_then_runs_to_its_end) {
    Fixture *f = fixture_new();

    f->jobs.prune_due = true;
    assert_update(f, "+image:a", .images = ONLY_A);
    jobs_prune_if_due(&f->jobs, &f->record);
    assert_update(f, "-image:a");
    jobs_prune_if_due(&f->jobs, &f->record);
    assert_trace(f, "+prune");

    /* One that falls due meanwhile follows it. */
    f->record.serial++;
    f->jobs.prune_due = true;
    jobs_prune_if_due(&f->jobs, &f->record);
    assert_update(f, "");

    for (int i = 0; i < 2; i++) {
        f->results[JOB_PRUNE].done = true;
        collect(f, 1);
        jobs_prune_if_due(&f->jobs, &f->record);
        assert_trace(f, i == 0 ? "-prune +prune" : "-prune");
    }
}

TEST(a_prune_goes_before_a_prefetch_whose_images_it_would_remove) {
    static PrefetchImage image;
    Fixture *f = fixture_new();

    assert_update(f, "+prefetch", .prefetch.images = { &image, 1 });
    f->jobs.prune_due = true;
    assert_update(f, "-prefetch", .prefetch.images = { &image, 1 });
    jobs_prune_if_due(&f->jobs, &f->record);
    assert_trace(f, "+prune");
    assert_update(f, "", .prefetch.images = { &image, 1 });
}

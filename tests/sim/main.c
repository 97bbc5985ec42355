/* Runs a range of seeds, in one process or several, or tells the story of one. */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/sim/world.h"

#define USAGE                                                                                            \
    "Usage: sim [--from SEED] [--seeds N] [--seconds N] [--jobs N] [--compare-every N] [--keep-going]\n" \
    "           [--counts] [--with FAULT]...\n"                                                          \
    "       sim --trace SEED [--with FAULT]...\n"

#define COUNTS_MAX 256
#define REPLAY_EVERY 64

/* This many seeds must draw every fault, and this many must reach every state. */
#define SEEDS_FOR_FAULTS 240
#define SEEDS_FOR_STATES 5000

typedef struct Options {
    int64_t from;
    int64_t seeds;
    int64_t seconds; /* 0 for no limit. */
    int64_t jobs;
    int64_t compare_every;
    bool keep_going;
    bool counts;
} Options;

/* What a worker shares with its parent, which so knows the seed even of one that crashes. */
typedef struct Worker {
    pid_t pid;
    int64_t seed;
    int64_t passed;
    int64_t failed;
    int64_t first_failure;
    uint64_t counts[COUNTS_MAX];
} Worker;

/* The faults, then the states. NULL past the last. */
static Tally *tally_at(size_t i) {
    size_t n_faults = 0, n_states;
    Tally **states = tallies(&n_states);

    while (fault_tally(n_faults))
        n_faults++;
    assert(n_faults + n_states <= COUNTS_MAX);
    return i < n_faults ? fault_tally(i) : i - n_faults < n_states ? states[i - n_faults] : NULL;
}

static bool seed_passes(int64_t seed, unsigned compare_every) {
    uint64_t fingerprint = world_run((uint64_t) seed, compare_every);

    if (!violation_text() && seed % REPLAY_EVERY == 0 &&
        world_run((uint64_t) seed, compare_every) != fingerprint)
        violation("a seed replays exactly", "the second run differs");
    if (violation_text())
        printf("seed %" PRId64 ": %s\n", seed, violation_text());
    return !violation_text();
}

static void worker_run(Worker *worker, const Options *options, int64_t first) {
    usec_t end = options->seconds ? clock_now(CLOCK_MONOTONIC) + SECONDS(options->seconds) : USEC_INFINITY;

    for (worker->seed = first; worker->seed < options->from + options->seeds; worker->seed += options->jobs) {
        if (seed_passes(worker->seed, (unsigned) MIN(options->compare_every, UINT32_MAX)))
            worker->passed++;
        else if (worker->failed++ == 0)
            worker->first_failure = worker->seed;
        if ((worker->failed > 0 && !options->keep_going) || clock_now(CLOCK_MONOTONIC) > end)
            break;
    }

    for (size_t i = 0; tally_at(i); i++)
        worker->counts[i] = tally_at(i)->count;
    violation_forget();
}

static void worker_collect(Worker *worker, Worker *sum) {
    int status;

    if (waitpid(worker->pid, &status, 0) < 0 || status != 0) {
        printf("seed %" PRId64 ": the process has crashed, or leaked before it\n", worker->seed);
        sum->failed++;
    }
    if (worker->failed > 0 && (sum->first_failure < 0 || worker->first_failure < sum->first_failure))
        sum->first_failure = worker->first_failure;

    sum->passed += worker->passed;
    sum->failed += worker->failed;
    for (size_t i = 0; i < COUNTS_MAX; i++)
        sum->counts[i] += worker->counts[i];
}

static Worker workers_run(const Options *options) {
    Worker sum = { .first_failure = -1 };
    Worker *workers = mmap(NULL, (size_t) options->jobs * sizeof(Worker), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    assert(workers != MAP_FAILED);
    for (int64_t i = 0; i < options->jobs; i++) {
        pid_t pid = fork();

        assert(pid >= 0);
        if (pid == 0) {
            worker_run(&workers[i], options, options->from + i);
            exit(EXIT_SUCCESS);
        }
        workers[i].pid = pid;
    }
    for (int64_t i = 0; i < options->jobs; i++)
        worker_collect(&workers[i], &sum);
    return sum;
}

static int seed_tell(int64_t seed) {
    tracing = true;
    (void) world_run((uint64_t) seed, 1);
    bool passed = !violation_text();

    violation_forget();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int seeds_run(const Options *options) {
    usec_t start = clock_now(CLOCK_MONOTONIC);
    Worker sum = workers_run(options);
    double seconds = (double) (clock_now(CLOCK_MONOTONIC) - start) / USEC_PER_SEC;
    bool whole = sum.passed == options->seeds;

    if (sum.first_failure >= 0 && !options->keep_going)
        (void) seed_tell(sum.first_failure);

    for (size_t i = 0; tally_at(i); i++) {
        if (options->counts)
            printf("%12" PRIu64 "  %s\n", sum.counts[i], tally_at(i)->name);
        if (whole && sum.counts[i] == 0 &&
            sum.passed >= (fault_tally(i) ? SEEDS_FOR_FAULTS : SEEDS_FOR_STATES)) {
            printf("never reached: %s\n", tally_at(i)->name);
            sum.failed++;
        }
    }

    printf("%.0f seeds a second\n", (double) (sum.passed + sum.failed) / seconds);
    printf("%" PRId64 " passed, %" PRId64 " failed\n", sum.passed, sum.failed);
    return sum.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    static const struct option known[] = {
        { "from", required_argument, NULL, 'f' },    { "seeds", required_argument, NULL, 'n' },
        { "jobs", required_argument, NULL, 'j' },    { "trace", required_argument, NULL, 't' },
        { "keep-going", no_argument, NULL, 'k' },    { "counts", no_argument, NULL, 'c' },
        { "seconds", required_argument, NULL, 's' }, { "compare-every", required_argument, NULL, 'e' },
        { "with", required_argument, NULL, 'w' },    {},
    };
    Options options = { .from = 1, .seeds = 1000, .jobs = 1, .compare_every = 1 };
    int64_t traced = -1;

    (void) setvbuf(stdout, NULL, _IOLBF, 0);
    for (int c; (c = getopt_long(argc, argv, "", known, NULL)) >= 0;) {
        int64_t *number = c == 'f'   ? &options.from
                          : c == 'n' ? &options.seeds
                          : c == 'j' ? &options.jobs
                          : c == 's' ? &options.seconds
                          : c == 'e' ? &options.compare_every
                          : c == 't' ? &traced
                                     : NULL;

        options.keep_going |= c == 'k';
        options.counts |= c == 'c';
        if (c == '?' || (c == 'w' && !faults_insist(optarg)) ||
            (number && (string_to_int64(optarg, number) < 0 || *number < 1))) {
            (void) fputs(USAGE, stderr);
            return EXIT_FAILURE;
        }
    }
    return traced >= 0 ? seed_tell(traced) : seeds_run(&options);
}

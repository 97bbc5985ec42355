/* What bounds the disk: log rotation and pruning. */
#include "agent/stage/logfile.h"
#include "agent/stage/prune.h"
#include "tests/unit/stage/files.h"

#define UID "0a1b2c3d-0000-4000-8000-123456789012"

static void set_time(const char *name, time_t time) {
    const struct timespec times[] = { { time }, { time } };

    ck_assert_int_eq(utimensat(AT_FDCWD, test_path(name), times, 0), 0);
}

static size_t count_entries(const char *folder) {
    _cleanup_(string_list_done) StringList names = {};
    Error err;

    assert_ok(directory_list(test_path(folder), &names, &err));
    return names.n;
}

static void put_copy(const char *package, const char *version, int generation) {
    _cleanup_free_ char *copy = xasprintf("lib/cr/%s-%s-" UID "-%d", package, version, generation);
    _cleanup_free_ char *markers =
        xasprintf("lib/cr/interrupts/flags/cr-" UID "-%d_%s_%s", generation, package, version);
    Error err;

    assert_ok(directory_make(test_path(copy), 0755, &err));
    assert_ok(directory_make(test_path(markers), 0755, &err));
    set_time(copy, generation);
}

/* Keeps generation 1 of my-tool 1.0.0. */
static void prune(void) {
    _cleanup_(job_identity_list_done) JobIdentityList keep = {};
    Error err;

    assert_ok(codec_decode(&job_identity_list_codec,
                           test_json("[{'copyRoot':'c','logRoot':'l','resource':'cr','uid':'" UID
                                     "','generation':1,'package':'my-tool','version':'1.0.0'}]"),
                           &keep, &err));
    assert_ok(prune_resource(test_path("lib"), test_path("log"), "cr", &keep, &err));
}

TEST(pruning_spares_what_is_in_use_the_newest_and_the_unknown) {
    prune();
    put_copy("my-tool", "1.0.0", 1);
    put_copy("other", "v2", 2);
    for (int generation = 3; generation <= 9; generation++)
        put_copy("my-tool", generation % 2 ? "1.1.0-rc.1" : "1.0.0", generation);
    put_file("lib/cr/backup-" UID "-1/data", "", 0644);
    put_file("lib/cr/interrupts/flags/notes", "", 0644);
    put_link("lib/cr/my-tool-0.1.0-" UID "-0", "interrupts");
    prune();

    assert_folder("lib/cr", "backup-" UID "-1|interrupts|my-tool-0.1.0-" UID "-0|my-tool-1.0.0-" UID
                            "-1|my-tool-1.0.0-" UID "-8|my-tool-1.1.0-rc.1-" UID "-9|other-v2-" UID "-2");
    assert_folder("lib/cr/interrupts/flags", "cr-" UID "-1_my-tool_1.0.0|cr-" UID "-2_other_v2|cr-" UID
                                             "-8_my-tool_1.0.0|cr-" UID "-9_my-tool_1.1.0-rc.1|notes");
}

TEST(copies_stay_few_however_many_packages_come_and_go) {
    for (int generation = 2; generation < PRUNE_SPARE_COPIES_TOTAL + 6; generation++) {
        _cleanup_free_ char *package = xasprintf("tool%d", generation);

        put_copy(package, "1.0.0", generation);
    }
    prune();

    ck_assert_uint_eq(count_entries("lib/cr/interrupts/flags"), PRUNE_SPARE_COPIES_TOTAL);
    ck_assert(!has_file("lib/cr/tool5-1.0.0-" UID "-5") && has_file("lib/cr/tool6-1.0.0-" UID "-6"));
}

TEST(logs_are_bounded_in_number_across_versions) {
    Error err;

    put_file("log/cr/p/own.log", "a package's own", 0644);
    set_time("log/cr/p/own.log", 0);
    put_file("log/cr/p/0.1.0/x.sh-2020-01-01-000000.log.err", "", 0600);
    set_time("log/cr/p/0.1.0/x.sh-2020-01-01-000000.log.err", 1);
    assert_ok(directory_make(test_path("log/cr/p/0.2.0"), 0755, &err));
    for (int i = 0; i < PRUNE_LOG_FILES_MAX + 10; i++) {
        _cleanup_free_ char *name = xasprintf("log/cr/p/0.2.0/x.sh-2026-01-01-000000.%09d.log", i);

        assert_ok(file_write(test_path(name), "", 0, 0600, &err));
    }
    prune();

    assert_folder("log/cr/p", "0.2.0|own.log");
    ck_assert_uint_eq(count_entries("log/cr/p/0.2.0"), PRUNE_LOG_FILES_MAX);
}

TEST(logs_are_bounded_in_bytes) {
    for (int i = 1; i <= 3; i++) {
        _cleanup_free_ char *name = xasprintf("log/cr/p/%d.0.0/x.sh-2026-01-01-000000.000000000-1.log", i);

        put_file(name, "", 0600);
        ck_assert_int_eq(truncate(test_path(name), PRUNE_LOG_BYTES_MAX / 2), 0);
        set_time(name, i);
    }
    prune();
    assert_folder("log/cr/p", "2.0.0|3.0.0");
}

TEST(a_step_keeps_five_logs_and_touches_no_others) {
    Error err;

    put_file("log/p/x.sh-2020-01-01-000000.log", "", 0600);
    put_file("log/p/x.sh-old-2020-01-01-000000.log", "", 0600);
    for (int i = 0; i < 7; i++) {
        _cleanup_(log_file_done) LogFile log = {};

        assert_ok(log_file_open(test_path("log"), "p/x.sh", &log, &err));
    }

    ck_assert_uint_eq(count_entries("log/p"), LOG_FILES_KEPT + 1);
    ck_assert(!has_file("log/p/x.sh-2020-01-01-000000.log") &&
              has_file("log/p/x.sh-old-2020-01-01-000000.log"));
}

TEST(a_log_stops_at_its_limit_and_says_so) {
    _cleanup_(log_file_done) LogFile log = {};
    _cleanup_free_ char *chunk = xasprintf("%0*d", 1024 * 1024, 0), *text = NULL;
    size_t size;
    Error err;

    assert_ok(log_file_open(test_path("log"), "x.sh", &log, &err));
    for (int i = 0; i < 20; i++)
        log_file_write(&log, chunk, strlen(chunk));
    assert_ok(log_file_check(&log, &err));

    assert_ok(file_read(log.path, SIZE_MAX, &text, &size, &err));
    ck_assert_uint_eq(size, LOG_FILE_SIZE_MAX);
    assert_contains(text + size - 100, "reached its size limit");
}

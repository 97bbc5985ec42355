/* What one version stores, the next must read. The numbered folders beside this file hold a sample of each
 * stored object as it was released, and never change. Fields that have been added since are in the samples
 * next/OBJECT.TOPIC.json. To remove or change a field takes a new format, with a new folder. */

#include <glob.h>

#include "agent/cluster/env.h"
#include "agent/cluster/unsealer.h"
#include "agent/core/record.h"
#include "agent/daemon/local-grant.h"
#include "agent/stage/history.h"
#include "agent/stage/job.h"
#include "common/api/logs.h"
#include "common/api/node.h"
#include "common/api/status.h"
#include "common/api/validate.h"
#include "coordinator/kube/lease.h"
#include "tests/unit/stage/files.h"

/* Runs once for each format there has been, which is `_i + 1`. */
#define TEST_FORMATS(name) TEST_LOOP(name, RECORD_FORMAT)

static const struct {
    const char *name;
    const Codec *codec;
    const char *part; /* Where the codec's value lies, if that is not the whole. */
} objects[] = {
    { "assignment", &assignment_codec },
    { "cluster-values", &cluster_values_codec },
    { "grant-values", &grant_values_codec },
    { "job", &job_codec },
    { "job-result", &job_result_codec },
    { "key", &key_file_codec },
    { "local-orders", &local_grants_codec },
    { "log-pages", &log_page_list_codec },
    { "node", &node_codec },
    { "record", &record_codec },
    { "revision", &revision_codec, "data.spec" },
    { "status", &resource_status_codec },
};

/* Tests run from the top of the tree. */
static json_t *sample_read(int format, const char *name) {
    _cleanup_free_ char *path = xasprintf("tests/unit/formats/%d/%s.json", format, name);
    json_t *json;
    Error err;

    assert_ok(json_parse_file(path, SIZE_MAX, &json, &err));
    return json;
}

static json_t *sample_part(json_t *sample, size_t object) {
    return objects[object].part ? json_at(sample, objects[object].part) : sample;
}

static void assert_kept(const char *name, json_t *stored, json_t *written) {
    _cleanup_json_ json_t *difference = json_merge_diff(written, stored);

    ck_assert_msg(json_equal(written, stored), "%s does not keep %.2000s", name, json_canonical(difference));
}

/* Every sample of an object, by its path. */
static json_t *samples_read(size_t object) {
    _cleanup_free_ char *released = xasprintf("tests/unit/formats/[0-9]*/%s.json", objects[object].name);
    _cleanup_free_ char *added = xasprintf("tests/unit/formats/next/%s.*.json", objects[object].name);
    _cleanup_(globfree) glob_t found = {};
    json_t *samples = must(json_object()), *json;
    Error err;

    (void) glob(released, 0, NULL, &found);
    (void) glob(added, GLOB_APPEND, NULL, &found);
    ck_assert_uint_gt(found.gl_pathc, 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        assert_ok(json_parse_file(found.gl_pathv[i], SIZE_MAX, &json, &err));
        json_object_set_new(samples, found.gl_pathv[i], json);
    }
    return samples;
}

TEST_LOOP(a_stored_object_opens_whole, ELEMENTSOF(objects)) {
    _cleanup_json_ json_t *samples = samples_read(_i);
    const Codec *codec = objects[_i].codec;
    const char *path;
    json_t *sample;

    json_object_foreach(samples, path, sample) {
        _cleanup_free_ void *value = xcalloc(1, codec->size);
        Error err;

        ck_assert_msg(codec_decode(codec, sample_part(sample, _i), value, &err) >= 0, "%s: %s", path,
                      err.message);

        _cleanup_json_ json_t *written = codec_encode(codec, value);
        assert_kept(path, sample_part(sample, _i), written);
        codec_done(codec, value);
    }
}

TEST_FORMATS(the_settings_on_a_stored_lease_open_whole) {
    _cleanup_json_ json_t *sample = sample_read(_i + 1, "lease");
    _cleanup_(lease_settings_done) FleetSettings settings = lease_settings(sample);
    json_t *written = test_json("{}");

    lease_put_settings(written, &settings);
    assert_kept("lease", json_at(sample, "metadata.annotations"), json_at(written, "metadata.annotations"));
}

TEST_FORMATS(a_stored_history_opens_whole) {
    _cleanup_json_ json_t *sample = sample_read(_i + 1, "history"), *written = NULL;
    _cleanup_free_ char *text = json_canonical(sample), *version = NULL;
    Error err;

    put_file("history/p.json", text, 0600);
    assert_ok(history_current_version(test_path(""), "p", &version, &err));
    ck_assert_str_eq(version, json_string_at(sample, "current-version"));

    /* Recording that version again changes nothing but for one entry in front. */
    assert_ok(history_record(test_path(""), "p", version, &err));
    assert_ok(json_parse_file(test_path("history/p.json"), SIZE_MAX, &written, &err));
    ck_assert_int_eq(json_array_remove(json_at(written, "history"), 0), 0);
    assert_kept("history", sample, written);
}

/* Notes each field below a codec, by its address: true if a sample has it, and else where it would be. */
static void fields_note(const Codec *codec, json_t *json, const char *path, json_t *notes) {
    const char *key;
    json_t *item;
    size_t i;

    if (codec->item && codec->operations == &codec_optional_operations)
        fields_note(codec->item, json, path, notes);
    else if (codec->item) {
        fields_note(codec->item, NULL, path, notes);
        json_array_foreach(json, i, item)
            fields_note(codec->item, item, path, notes);
        json_object_foreach(json, key, item)
            fields_note(codec->item, item, path, notes);
    }

    for (const Field *field = codec->fields; field && field->name; field++) {
        _cleanup_free_ char *address = xasprintf("%p", (const void *) field);
        _cleanup_free_ char *inner = xasprintf("%s.%s", path, field->name);

        item = *field->name ? json_at(json, field->name) : json;
        if (field->name != codec_key_name && *field->name && (item || !json_object_get(notes, address)))
            json_object_set_new(notes, address, item ? json_true() : json_string(inner));
        fields_note(field->codec, item, inner, notes);
    }
}

TEST(every_stored_field_is_in_some_sample) {
    _cleanup_json_ json_t *notes = must(json_object());
    _cleanup_free_ char *missing = NULL;
    const char *address;
    json_t *note;

    for (size_t i = 0; i < ELEMENTSOF(objects); i++) {
        _cleanup_json_ json_t *samples = samples_read(i);
        const char *path;
        json_t *sample;

        json_object_foreach(samples, path, sample)
            fields_note(objects[i].codec, sample_part(sample, i), objects[i].name, notes);
    }

    json_object_foreach(notes, address, note)
        if (json_is_string(note))
            string_append(&missing, " %s", json_string_value(note));
    ck_assert_msg(!missing,
                  "add a sample tests/unit/formats/next/OBJECT.TOPIC.json, with values that are not the "
                  "defaults, for:%s",
                  missing);
}

/* Under another name, every node would take it for an edit. */
TEST_FORMATS(a_stored_revision_keeps_its_name_and_stays_valid) {
    _cleanup_json_ json_t *sample = sample_read(_i + 1, "revision");
    const json_t *owner = json_array_get(json_at(sample, "metadata.ownerReferences"), 0);
    _cleanup_free_ char *name = revision_name(json_string_at(owner, "name"), json_string_at(owner, "uid"),
                                              json_at(sample, "data.spec"));
    _cleanup_(revision_done) Revision revision = {};
    Error err;

    ck_assert_str_eq(name, json_string_at(sample, "metadata.name"));
    assert_ok(codec_decode(&revision_codec, json_at(sample, "data.spec"), &revision, &err));
    assert_ok(revision_validate(&revision, &err));
}

/* With another stamp, our own output would pass for a user's request. */
TEST_FORMATS(the_keys_on_a_node_are_read_and_written_as_they_were_stored) {
    _cleanup_json_ json_t *sample = sample_read(_i + 1, "node");
    _cleanup_(node_state_done) NodeState state = {};
    _cleanup_(node_done) Node node = {};
    Error err;

    assert_ok(node_decode(sample, &node, &err));
    const StringMap *keys = &node.metadata.annotations;
    const char *stored = key_lookup(keys, KIND_NODEWRIGHT, "nodeState", "tune");
    assert_ok(node_state_parse(stored, &state, &err));

    _cleanup_free_ char *text = node_state_format(&state), *stamp = node_state_stamp(&state);
    ck_assert_str_eq(text, stored);
    ck_assert_pstr_eq(stamp, key_lookup(keys, KIND_NODEWRIGHT, "stamp", "tune"));
}

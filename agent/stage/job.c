#include <inttypes.h>

#include "agent/stage/job.h"
#include "common/util/file.h"

#define JOB_SIZE_MAX ((size_t) 64 * 1024 * 1024)

static const Field job_identity_fields[] = {
    FIELD(JobIdentity, copy_root, "copyRoot", codec_string, FIELD_REQUIRED),
    FIELD(JobIdentity, log_root, "logRoot", codec_string, FIELD_REQUIRED),
    FIELD(JobIdentity, resource, "resource", codec_string, FIELD_REQUIRED),
    FIELD(JobIdentity, uid, "uid", codec_string, FIELD_REQUIRED),
    FIELD(JobIdentity, generation, "generation", codec_int64, FIELD_REQUIRED),
    FIELD(JobIdentity, package, "package", codec_string, FIELD_REQUIRED),
    FIELD(JobIdentity, version, "version", codec_string, FIELD_REQUIRED),
    {},
};
const Codec job_identity_codec = CODEC_STRUCT(JobIdentity, job_identity_fields);
const Codec job_identity_list_codec = CODEC_LIST(job_identity_codec);

static const Field job_fields[] = {
    FIELD(Job, identity, "identity", job_identity_codec, FIELD_REQUIRED),
    FIELD(Job, stage, "stage", stage_codec, FIELD_REQUIRED),
    FIELD(Job, attempt, "attempt", codec_unsigned, 0),
    FIELD(Job, result_path, "resultPath", codec_string, FIELD_REQUIRED),
    FIELD(Job, node_order, "nodeOrder", codec_unsigned, 0),
    FIELD(Job, runtime_units, "runtimeUnits", codec_string, 0),
    FIELD(Job, tree, "tree", codec_string, 0),
    FIELD(Job, artifact, "artifact", codec_string, 0),
    FIELD(Job, revision, "revision", revision_codec, FIELD_ALWAYS),
    FIELD(Job, env, "env", codec_string_map, 0),
    FIELD(Job, secrets, "secrets", codec_string_list, 0),
    FIELD(Job, node_labels, "nodeLabels", codec_string_map, 0),
    FIELD(Job, node_annotations, "nodeAnnotations", codec_string_map, 0),
    FIELD(Job, pass, "pass", codec_string, 0),
    FIELD(Job, checks, "checks", stage_list_codec, 0),
    FIELD(Job, before_work, "beforeWork", codec_bool, 0),
    FIELD(Job, keep_copy, "keepCopy", codec_bool, 0),
    FIELD(Job, interrupt, "interrupt", interrupt_codec, 0),
    FIELD(Job, resume, "resume", codec_bool, 0),
    {},
};
const Codec job_codec = CODEC_STRUCT(Job, job_fields);

static const char *const outcome_names[] = {
    [OUTCOME_RUNNING] = "running", [OUTCOME_SUCCEEDED] = "succeeded", [OUTCOME_FAILED] = "failed",
    [OUTCOME_STOPPED] = "stopped", [OUTCOME_CUT_SHORT] = "cut-short", [OUTCOME_NO_CHECK] = "no-check",
};
const Codec outcome_codec = CODEC_ENUM(outcome_names);

static const Field job_result_fields[] = {
    FIELD(JobResult, outcome, "outcome", outcome_codec, FIELD_REQUIRED),
    FIELD(JobResult, mode, "mode", codec_string, 0),
    FIELD(JobResult, step, "step", codec_string, 0),
    FIELD(JobResult, exit_code, "exitCode", codec_int, FIELD_ALWAYS),
    FIELD(JobResult, message, "message", codec_string, 0),
    FIELD(JobResult, duration, "duration", codec_duration, 0),
    FIELD(JobResult, output, "output", codec_string_list, 0),
    FIELD(JobResult, out_of_memory, "outOfMemory", codec_bool, 0),
    FIELD(JobResult, refuted, "refuted", codec_bool, 0),
    FIELD(JobResult, skipped, "skipped", codec_bool, 0),
    {},
};
const Codec job_result_codec = CODEC_STRUCT(JobResult, job_result_fields);

char *job_state_path(const JobIdentity *identity) {
    return xasprintf("%s/%s", identity->copy_root, identity->resource);
}

char *job_logs_path(const JobIdentity *identity) {
    return xasprintf("%s/%s", identity->log_root, identity->resource);
}

char *job_copy_path(const JobIdentity *identity) {
    return xasprintf("%s/%s/%s-%s-%s-%" PRId64, identity->copy_root, identity->resource, identity->package,
                     identity->version, identity->uid, identity->generation);
}

char *job_resource_id(const JobIdentity *identity) {
    return xasprintf("%s-%s-%" PRId64 "_%s_%s", identity->resource, identity->uid, identity->generation,
                     identity->package, identity->version);
}

static int write_encoded(const char *path, const Codec *codec, const void *value, Error *err) {
    _cleanup_json_ json_t *json = codec_encode(codec, value);

    return json_write_file(path, json, err);
}

static int read_encoded(const char *path, const Codec *codec, void *ret, Error *err) {
    _cleanup_json_ json_t *json = NULL;

    int r = json_parse_file(path, JOB_SIZE_MAX, &json, err);
    if (r < 0)
        return r;
    r = codec_decode(codec, json, ret, err);
    return r < 0 ? error_prefix(err, r, "%s", path) : 0;
}

int job_write(const char *path, const Job *job, Error *err) {
    return write_encoded(path, &job_codec, job, err);
}

int job_read(const char *path, Job *ret, Error *err) {
    return read_encoded(path, &job_codec, ret, err);
}

int job_result_write(const char *path, const JobResult *result, Error *err) {
    return write_encoded(path, &job_result_codec, result, err);
}

int job_result_read(const char *path, JobResult *ret, Error *err) {
    return read_encoded(path, &job_result_codec, ret, err);
}

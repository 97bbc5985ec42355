/* JOB_IMAGE pulls and validates one package's image, and retries for as long as it is needed. */
#include "agent/image/pull.h"
#include "agent/image/store.h"
#include "agent/jobs/table.h"
#include "agent/message-ids.h"
#include "agent/package/check.h"
#include "agent/package/modes.h"
#include "common/daemon/retry.h"

#define PULL_RETRY_MAX_USEC USEC_PER_MINUTE

/* The limit on one pull if JOB_STAGE_TIMEOUT sets none. */
#define PULL_TIMEOUT_DEFAULT_USEC USEC_PER_HOUR

/* Transient errors are reported as a failed pull only after this long. A refusal is reported at once. */
#define PULL_GRACE_USEC (2 * USEC_PER_MINUTE)

typedef struct ImageJob {
    const Context *context;
    char *resource;
    char *package;
    char *revision; /* NULL for work that has no cluster. */
    char *reference;
    char *digest_wanted;
    char *digest_known;   /* What the tag stood for when the task last pulled it. */
    char *version_pinned; /* The package's, unless this node has used the wanted digest for it before. */
    StringList keys;
    StringMap config_map;
    Stage stage;
    usec_t started_at;

    char *secret_fault;        /* Why the present try has no pull secret, or NULL. */
    unsigned unsealer_changes; /* As of that try. */
    Pull *pull;
    Retry retry;

    InputState state;
    char *digest;
    char *unresolved;
    bool artifact;
    Stepless stepless;
    Wait wait;
} ImageJob;

static void image_log(const ImageJob *image, int priority, const char *id, const char *what,
                      const char *detail) {
    log_struct(priority,
               LOG_FIELDS({ "MESSAGE_ID", id }, { "NODEWRIGHT_NAME", image->resource },
                          { "NODEWRIGHT_PACKAGE", image->package }),
               "%s %s.", what, detail);
}

static Stepless tree_find_stepless(const char *tree, const StringMap *config_map) {
    _cleanup_(package_config_done) PackageConfig config = {};
    _cleanup_(findings_done) Findings findings = {};

    package_config_load(tree, &config, &findings);
    return modes_find_stepless(&config, config_map);
}

static void image_validate(ImageJob *image, const PullResult *result) {
    _cleanup_free_ char *tree = store_tree_path(IMAGE_STORE, result->digest);
    _cleanup_(findings_done) Findings findings = {};

    package_check_from(tree, image->stage, &image->config_map, &findings);
    if (result->uninstall_barred && image->stage == STAGE_UNINSTALL)
        findings_fault(&findings, "the artifact's config says that uninstall is unsupported");
    image->stepless = tree_find_stepless(tree, &image->config_map);
    string_set(&image->digest, result->digest);
    string_set(&image->unresolved, result->message);
    image->state = findings.faults.n > 0 ? INPUT_INVALID : INPUT_READY;

    if (findings.faults.n > 0) {
        _cleanup_free_ char *faults = string_list_join(&findings.faults, "; ");
        wait_set(&image->wait, REASON_INVALID_PACKAGE, "%s is not a valid package: %.2000s", image->reference,
                 faults);
    }
}

static Reason image_fault_reason(const ImageJob *image, PullFault fault) {
    if (fault == PULL_FAULT_BAD_PIN)
        return REASON_PIN_UNUSABLE;
    if (fault == PULL_FAULT_UNSIGNED)
        return REASON_UNSIGNED;
    if (fault == PULL_FAULT_TRANSIENT && clock_now(CLOCK_MONOTONIC) < image->started_at + PULL_GRACE_USEC)
        return REASON_PULLING;
    return REASON_PULL_FAILED;
}

static void image_fail(ImageJob *image, const PullResult *result) {
    bool final = result->fault == PULL_FAULT_BAD_PIN || result->fault == PULL_FAULT_INVALID;

    if (image->retry.failures == 0)
        image_log(image, LOG_WARNING, MESSAGE_PULL_FAILED, "Pull failed:", result->message);

    wait_set(&image->wait, image_fault_reason(image, result->fault), "%s%s%s", result->message,
             image->secret_fault ? "; " : "", strempty(image->secret_fault));
    image->state = final ? INPUT_INVALID : INPUT_FAILING;
    if (!final)
        retry_later(&image->retry, result->retry_after);
}

static void image_on_pulled(const PullResult *result, void *userdata) {
    ImageJob *image = userdata;

    image->artifact = result->artifact;
    if (result->fault == PULL_FAULT_NONE)
        image_validate(image, result);
    else
        image_fail(image, result);

    image->pull = pull_free(image->pull);
    context_notify(image->context);
}

static void image_try(void *userdata) {
    ImageJob *image = userdata;
    const Context *context = image->context;
    char *secret_fault = NULL;
    _cleanup_free_ char *docker_config = unsealer_pull_secret(&context->unsealer, image->revision,
                                                              context->settings->namespace, &secret_fault);
    const PullRequest request = {
        .reference = image->reference,
        .store = IMAGE_STORE,
        .docker_config = docker_config,
        .namespace = context->settings->namespace,
        .digest = image->digest_wanted,
        .fallback_digest = image->digest_known,
        .pinned_version = image->version_pinned,
        .keys = image->keys,
    };
    usec_t timeout = context->settings->limits.stage_timeout ?: PULL_TIMEOUT_DEFAULT_USEC;
    Error err;

    string_take(&image->secret_fault, secret_fault);
    image->unsealer_changes = context->unsealer.changes;
    if (pull_start(context->event, &request, timeout, image_on_pulled, image, &image->pull, &err) < 0)
        image_on_pulled(&(PullResult){ .fault = PULL_FAULT_NO_VERDICT, .message = err.message }, image);
}

/* Whether the store still has the image that the task last used for this reference. */
static bool task_has_image(const Task *task, const char *reference) {
    if (!task || !task->digest || !streq(task->reference, reference))
        return false;
    return store_has_tree(IMAGE_STORE, task->digest);
}

/* Whether the record's check is to run from the image that the last one did. */
static bool record_has_checked_from(const Record *record, const char *digest) {
    const Check *check = record->check;
    const CheckState *state =
        check ? check_states_find(&record_find(record, check->resource)->checks, check->package) : NULL;

    return state && digest && streq(state->digest, digest);
}

static void *image_job_start(void *userdata, const JobRequest *request) {
    const Context *context = userdata;
    const Subject subject = record_subject(request->record, request->package);
    const Package *package = subject.package;
    const Task *task = subject.task;
    const char *wanted = subject.digest;
    usec_t retry_delay = MIN(context->settings->limits.retry_delay, PULL_RETRY_MAX_USEC);
    ImageJob *image = NEW(ImageJob);

    *image = (ImageJob){
        .context = context,
        .resource = xstrdup(subject.resource),
        .package = xstrdup(package->name),
        .revision = request->record->local ? NULL : xstrdup(subject.revision_name),
        .reference = package_reference(package),
        .digest_wanted = xstrdup(wanted),
        .stage = subject.stage,
        .started_at = clock_now(CLOCK_MONOTONIC),
    };
    codec_copy(&codec_string_list, &image->keys, subject.keys);
    codec_copy(&codec_string_map, &image->config_map, &package->config_map);

    if (task_has_image(task, image->reference))
        image->digest_known = xstrdup(task->digest);
    else if (record_has_checked_from(request->record, wanted) && store_has_tree(IMAGE_STORE, wanted))
        image->digest_known = xstrdup(wanted);
    if (!image->digest_known || (wanted && !streq(wanted, image->digest_known))) {
        image->version_pinned = xstrdup(package->version);
        image_log(image, LOG_INFO, MESSAGE_PULL_STARTED, "Pulling", image->reference);
    }

    retry_init(&image->retry, context->event, retry_delay, MIN(8 * retry_delay, PULL_RETRY_MAX_USEC),
               image_try, image);
    image_try(image);
    return image;
}

/* A pull that has failed is tried again at once when the pull secret may have changed. */
static void image_job_update(void *job, const JobRequest *request) {
    ImageJob *image = job;

    if (image->state != INPUT_FAILING || image->pull)
        return;
    if (image->unsealer_changes != image->context->unsealer.changes)
        timer_after(&image->retry.timer, 0);
}

static void image_job_cancel(void *job) {
    ImageJob *image = job;

    pull_free(image->pull);
    retry_done(&image->retry);
    string_map_done(&image->config_map);
    wait_done(&image->wait);
    free(image->resource);
    free(image->package);
    free(image->reference);
    free(image->revision);
    free(image->digest_wanted);
    free(image->digest_known);
    free(image->version_pinned);
    free(image->secret_fault);
    string_list_done(&image->keys);
    free(image->digest);
    free(image->unresolved);
    free(image);
}

static JobState image_job_result(const void *job) {
    const ImageJob *image = job;

    return (JobState){ .input = { image->state, image->digest, image->wait, image->artifact,
                                  image->unresolved, image->stepless } };
}

const JobOps image_job_ops = { image_job_start, image_job_cancel, image_job_result, image_job_update };

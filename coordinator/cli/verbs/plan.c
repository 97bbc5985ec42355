#include "common/manifest/admission.h"
#include "common/util/file.h"
#include "common/util/yaml.h"
#include "coordinator/cli/client/operator.h"
#include "coordinator/cli/client/preview.h"
#include "coordinator/cli/client/workloads.h"
#include "coordinator/cli/model/manifest.h"
#include "coordinator/cli/model/revisions.h"
#include "coordinator/cli/print/forecast.h"
#include "coordinator/cli/verbs/verb.h"
#include "coordinator/rules.h"

static const Flag flag_filename = {
    "filename",
    'f',
    FLAG_STRING,
    "FILE",
    "The manifest, or - for standard input; may be repeated",
    .completion = COMPLETE_FILE,
    .required = true,
};

static const Flag flag_visit = {
    "visit", 0, FLAG_DURATION, "DURATION", "How long the visit to one node takes; the default is an estimate",
};

/* The state of one run of the verb. */
typedef struct PlanRun {
    ManifestObjectList manifests;
    Fleet *fleet;
    Workloads workloads;
    LIST(Resource) former; /* The stored resources that the files would change. */
    bool unchecked;        /* The API server could not be asked about some object. */
} PlanRun;

static void plan_run_done(PlanRun *run) {
    manifests_done(&run->manifests);
    fleet_free(run->fleet);
    workloads_done(&run->workloads);
    LIST_FOREACH(resource, run->former)
        resource_done(resource);
    free(run->former.items);
}

static int documents_load(const char *path, json_t **ret, Error *err) {
    _cleanup_free_ char *text = NULL;
    size_t size;

    if (!streq(path, "-"))
        return yaml_parse_manifest_file(path, ret, err);

    int r = fd_read_all(STDIN_FILENO, "standard input", YAML_SIZE_MAX, &text, &size, err);
    if (r < 0)
        return r;
    r = yaml_parse_manifest(text, size, ret, err);
    return r < 0 ? error_prefix(err, r, "standard input") : 0;
}

static int plan_run_read_files(PlanRun *run, const Cli *cli, Error *err) {
    _cleanup_(string_list_done) StringList paths = flag_strings(&cli->line, &flag_filename);

    LIST_FOREACH(path, paths) {
        _cleanup_json_ json_t *documents = NULL;

        int r = documents_load(*path, &documents, err);
        if (r < 0)
            return r;
        r = manifests_read(&run->manifests, documents, err);
        if (r < 0)
            return error_prefix(err, r, "%s", streq(*path, "-") ? "standard input" : *path);
    }

    _cleanup_free_ char *names = string_list_join(&paths, ", ");
    if (run->manifests.n == 0)
        return error_set(err, -ENODATA,
                         "there is no NodeWright, Skyhook, DeploymentPolicy or MaintenancePolicy in %s",
                         streq(names, "-") ? "standard input" : names);
    return 0;
}

/* Does what the API server's dry run would do, for a user who may only read. */
static int manifest_apply_locally(const ManifestObject *manifest, const json_t *live, const json_t *patch,
                                  json_t **ret, Error *err) {
    *ret = must(live ? json_deep_copy(live) : json_object());
    json_merge_patch(*ret, patch);
    if (!live)
        json_put(*ret, "metadata.uid", json_string("not-yet-created"));

    /* The status is not checked, since the user did not write it. The previous operator may have. */
    _cleanup_json_ json_t *written = must(json_copy(*ret));
    json_object_del(written, "status");
    return admission_check(&(ManifestObject){ manifest->kind, manifest->type, manifest->name, written }, err);
}

static int policy_put(Cluster *cluster, const ManifestObject *manifest, const json_t *object, Error *err) {
    int r = cluster_put_policy(cluster, manifest->kind, object, err);
    if (r < 0)
        return r;

    const Policy *policy = SORTED_FIND(cluster->policies[manifest->kind], manifest->name);
    return policy->fault ? error_set(err, -EINVAL, "%s", policy->fault) : 0;
}

static int maintenance_put(Cluster *cluster, const json_t *object, Error *err) {
    int r = cluster_put_maintenance(cluster, object, err);
    if (r < 0)
        return r;
    return cluster->maintenance.fault ? error_set(err, -EINVAL, "%s", cluster->maintenance.fault) : 0;
}

static int plan_run_apply(PlanRun *run, Cli *cli, const ManifestObject *manifest, Error *err) {
    const KubeResource *collection = manifest_collection(manifest);
    _cleanup_json_ json_t *live = NULL, *object = NULL;

    int r =
        session_call(cli->session, &(KubeCall){ KUBE_GET, collection, .name = manifest->name }, &live, err);
    if (r < 0 && r != -ENOENT)
        return r;

    _cleanup_json_ json_t *patch = manifest_patch(manifest, live);
    r = preview_write(cli, collection, manifest->name, live, patch, &object, err);
    if (r == -EPERM) {
        run->unchecked = true;
        r = manifest_apply_locally(manifest, live, patch, &object, err);
    }
    if (r < 0)
        return r;

    if (manifest->type == MANIFEST_MAINTENANCE)
        return maintenance_put(&run->fleet->cluster, object, err);
    if (manifest->type == MANIFEST_POLICY)
        return policy_put(&run->fleet->cluster, manifest, object, err);
    if (live) {
        r = resource_decode(live, manifest->kind, LIST_ADD(&run->former), err);
        if (r < 0)
            return r;
    }
    return preview_put_resource(&run->fleet->cluster, manifest->kind, object, err);
}

static bool manifest_is_resource(const ManifestObject *manifest, Kind kind, const char *name) {
    if (manifest->type != MANIFEST_RESOURCE)
        return false;
    return manifest->kind == kind && streq(manifest->name, name);
}

/* Whether the files contain the resource, or a policy that holds for it. */
static bool plan_run_concerns(const PlanRun *run, const Resource *resource) {
    LIST_FOREACH(manifest, run->manifests) {
        const char *name =
            manifest->type == MANIFEST_POLICY ? resource->spec.policy : resource->metadata.name;

        if (manifest->type == MANIFEST_MAINTENANCE)
            return true;
        if (manifest->kind == resource->kind && streq(manifest->name, name))
            return true;
    }
    return false;
}

/* Returns the resource as it is stored, or NULL if it would be new. */
static const Resource *plan_run_find_former(const PlanRun *run, const Resource *resource) {
    LIST_FOREACH(former, run->former)
        if (former->kind == resource->kind && streq(former->metadata.name, resource->metadata.name))
            return former;

    LIST_FOREACH(manifest, run->manifests)
        if (manifest_is_resource(manifest, resource->kind, resource->metadata.name))
            return NULL;

    /* The files change only its policy. */
    return resource;
}

/* Prints the forecast, or appends it to `data` if that is set. */
static void plan_run_show(const PlanRun *run, const Resource *resource, Forecast *forecast, json_t *data,
                          bool wide) {
    const Resource *former = plan_run_find_former(run, resource);
    _cleanup_(string_list_done) StringList changes = {};
    _cleanup_(node_blocker_list_done) NodeBlockerList blockers =
        blockers_find(&run->workloads, forecast, &resource->revision);
    _cleanup_(price_done) Price price =
        price_find(&run->workloads, &run->fleet->cluster, forecast, &blockers);

    if (former) {
        changes = revision_changes(&former->revision, &resource->revision);
        forecast_note_leftovers(forecast, former, resource);
    }
    if (resource->metadata.deleted)
        string_list_add(&forecast->notes, "The resource is being deleted, so only uninstalls run.");

    if (data) {
        json_t *json = codec_encode(&forecast_codec, forecast);

        json_put(json, "new", json_boolean(!former));
        json_put(json, "changes", codec_encode(&codec_string_list, &changes));
        if (run->workloads.pods_known) {
            json_put(json, "blockers", codec_encode(&node_blocker_list_codec, &blockers));
            json_put(json, "price", price_to_json(&price));
        }
        json_array_append_new(data, json);
        return;
    }

    _cleanup_free_ char *text = string_list_join(&changes, "; ");
    print_text(STYLE_BOLD, "%s %s", kind_to_string(forecast->kind), forecast->name);
    if (former)
        print_line(" (%s)", changes.n > 0 ? text : "same packages");
    else
        print_line(" (new)");
    forecast_print(forecast, run->workloads.pods_known ? &price : NULL, wide);
    blockers_print(&blockers, wide);
}

/* Returns the warnings that are about the files as a whole. */
static StringList plan_run_warnings(const PlanRun *run, size_t n_shown) {
    const Cluster *cluster = &run->fleet->cluster;
    StringList warnings = {};

    LIST_FOREACH(manifest, run->manifests) {
        bool is_skyhook = manifest->type == MANIFEST_RESOURCE && manifest->kind == KIND_SKYHOOK;

        if (is_skyhook && SORTED_FIND(cluster->resources[KIND_NODEWRIGHT], manifest->name))
            string_list_addf(&warnings, "The Skyhook %s has no effect, since a NodeWright has that name.",
                             manifest->name);
    }
    if (n_shown == 0 && warnings.n == 0)
        string_list_add(&warnings, "No resource uses the policy, so nothing would change.");
    if (run->unchecked)
        string_list_add(&warnings, "You may not apply this, so the API server was not asked whether it would "
                                   "accept it. It may refuse more, such as a lowered version.");
    if (run->workloads.warning)
        string_list_add(&warnings, run->workloads.warning);
    return warnings;
}

/* `seen.drains` is false while the checks may yet spare the drain, but a plan shows the worst case. */
static bool target_may_drain(const Rollout *rollout, const Target *target) {
    if (target->seen.drains)
        return true;
    return target->seen.plan == PLAN_WORK &&
           plan_needs_drain(&target->seen.entries, &rollout->resource->revision, rollout->removing);
}

static void plan_run_load_workloads(PlanRun *run, Cli *cli) {
    _cleanup_(reconcile_done) Reconcile result = { &coordinator_rules };

    (void) reconcile_run(&result, &run->fleet->cluster, fleet_now());
    LIST_FOREACH(rollout, result.rollouts)
        if (plan_run_concerns(run, rollout->resource))
            LIST_FOREACH(target, rollout->targets)
                if (target_may_drain(rollout, target))
                    workloads_add_node(&run->workloads, target->node->name);

    run->workloads.protected_pods = run->fleet->cluster.maintenance.spec.protected_pods;
    workloads_load(&run->workloads, cli);
}

static void plan_run_report(PlanRun *run, Cli *cli) {
    Format format = cli->format;
    const Cluster *cluster = &run->fleet->cluster;
    _cleanup_(forecast_list_done) ForecastList forecasts =
        fleet_forecast(cluster, &run->workloads, fleet_now(), flag_duration(&cli->line, &flag_visit, 0));
    _cleanup_json_ json_t *data = format_is_data(format) ? must(json_array()) : NULL;
    size_t n_shown = 0;

    LIST_FOREACH(forecast, forecasts) {
        const Resource *resource = SORTED_FIND(cluster->resources[forecast->kind], forecast->name);

        if (!plan_run_concerns(run, resource))
            continue;
        if (n_shown++ > 0 && !data)
            print_newline();
        plan_run_show(run, resource, forecast, data, format == FORMAT_WIDE);
    }

    _cleanup_(string_list_done) StringList warnings = plan_run_warnings(run, n_shown);
    if (data) {
        _cleanup_json_ json_t *json =
            must(json_pack("{sO sb so}", "resources", data, "checkedByServer", !run->unchecked, "warnings",
                           codec_encode(&codec_string_list, &warnings)));
        print_data(format, json);
        return;
    }
    LIST_FOREACH(warning, warnings)
        print_note("Warning: %s", *warning);
}

static int plan_main(Cli *cli, Error *err) {
    _cleanup_(plan_run_done) PlanRun run = {};

    /* The files are read first, so that a mistake in one is reported even with no cluster. */
    int r = plan_run_read_files(&run, cli, err);
    if (r < 0)
        return r;

    r = cli_connect(cli, err);
    if (r < 0)
        return r;

    r = operator_check_installed(cli->session, err);
    if (r < 0)
        return r;

    r = fleet_load(cli, &run.fleet, err);
    if (r < 0)
        return r;

    LIST_FOREACH(manifest, run.manifests) {
        r = plan_run_apply(&run, cli, manifest, err);
        if (r < 0)
            return error_prefix(err, r, "%s %s", manifest_kind_name(manifest), manifest->name);
    }

    plan_run_load_workloads(&run, cli);
    plan_run_report(&run, cli);
    return 0;
}

const Verb verb_plan = {
    .name = "plan",
    .summary = "Show what applying a file would do to each node, and in what batches",
    .description = "Starts from the nodes' current state, and assumes every stage succeeds. Stores\n"
                   "nothing, and needs only read access. -o wide names every node and batch.",
    .flags = FLAGS(&flag_filename, &flag_visit),
    .offline = true,
    .run = plan_main,
};

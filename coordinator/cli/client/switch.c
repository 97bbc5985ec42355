#include "coordinator/cli/client/switch.h"

/* Flux takes back whatever a field manager has written whose name starts with "kubectl". */
#define SWITCH_MANAGER "nodewright-plugin"

const Flag flag_all = { "all", .help = "Every resource, and those that are created while they are paused" };

static int annotation_write(Cli *cli, Kind kind, const char *name, const char *annotation, bool on,
                            Error *err) {
    _cleanup_free_ char *key = key_new(kind, annotation, NULL);
    _cleanup_json_ json_t *patch =
        must(json_pack("{s:{s:{s:s?}}}", "metadata", "annotations", key, on ? "true" : NULL));
    const KubeCall call = { KUBE_PATCH_MERGE, &resource_collections[kind], .name = name, .body = patch,
                            .query = (const char *const[]){ "fieldManager", SWITCH_MANAGER, NULL } };

    return session_call(cli->session, &call, NULL, err);
}

int resource_switch(Cli *cli, const char *name, const Switch *change, Error *err) {
    _cleanup_(resource_done) Resource resource = {};

    int r = cli_get_resource(cli, name, &resource, NULL, err);
    if (r < 0)
        return r;

    const char *kind = kind_to_string(resource.kind);
    print_line("%s %s will be %s: %s.", kind, name, change->outcome, change->effect);
    if (!cli_confirm(cli))
        return 0;

    r = annotation_write(cli, resource.kind, name, change->annotation, change->on, err);
    if (r < 0)
        return r;

    print_line("%s %s is %s.", kind, name, change->outcome);
    if (!change->on && key_is_true(&resource.metadata.annotations, resource.kind, ANNOTATION_PAUSE_ALL))
        print_note("Warning: the whole cluster is paused, so it still waits for `resume --all`.");
    return 0;
}

typedef struct Switched {
    Kind kind;
    Metadata metadata;
} Switched;

typedef LIST(Switched) SwitchedList;

static void switched_list_done(SwitchedList *list) {
    LIST_FOREACH(each, *list)
        metadata_done(&each->metadata);
    free(list->items);
}

static int resources_list(Cli *cli, SwitchedList *list, Error *err) {
    for (Kind kind = 0; kind < _KIND_MAX; kind++) {
        const KubeCall call = { .resource = &resource_collections[kind], .metadata_only = true };
        _cleanup_json_ json_t *objects = NULL;
        const json_t *object;
        size_t i;

        int r = session_list(cli->session, &call, &objects, NULL, err);
        if (r < 0 && r != -ENOENT)
            return r;

        json_array_foreach(objects, i, object) {
            Switched *each = LIST_ADD(list);

            each->kind = kind;
            r = codec_decode(&metadata_codec, json_object_get(object, "metadata"), &each->metadata, err);
            if (r < 0)
                return r;
        }
    }
    return 0;
}

static int cluster_switch(Cli *cli, const Switch *change, Error *err) {
    _cleanup_(switched_list_done) SwitchedList resources = {};
    size_t failed = 0;

    int r = resources_list(cli, &resources, err);
    if (r < 0)
        return r;
    if (resources.n == 0 && change->on)
        return error_set(
            err, -ENOENT,
            "there is no resource to pause; a freeze in the MaintenancePolicy holds those to come");

    print_line("All resources will be %s: %s.", change->outcome, change->effect);
    if (!cli_confirm(cli))
        return 0;

    LIST_FOREACH(each, resources) {
        const StringMap *annotations = &each->metadata.annotations;
        const char *kind = kind_to_string(each->kind), *name = each->metadata.name;

        r = 0;
        if (key_is_true(annotations, each->kind, ANNOTATION_PAUSE_ALL) != change->on)
            r = annotation_write(cli, each->kind, name, ANNOTATION_PAUSE_ALL, change->on, err);
        if (r == -ENOENT)
            continue;

        failed += r < 0;
        if (r < 0)
            print_note("%s %s: %s", kind, name, err->message);
        else if (!change->on && key_is_true(annotations, each->kind, "pause"))
            print_line("%s %s stays paused, by its own annotation.", kind, name);
        else
            print_line("%s %s is %s.", kind, name, change->outcome);
    }
    return failed > 0 ? error_set(err, -EIO, "writing failed for %zu of %zu resources", failed, resources.n)
                      : 0;
}

int pause_switch(Cli *cli, const Switch *change, Error *err) {
    const char *name = cli_argument(cli, 0);

    if (flag_bool(&cli->line, &flag_all) == !!name)
        return error_set(err, -EINVAL, "%s; see `kubectl nodewright %s --help`",
                         name ? "NAME cannot be given with --all" : "NAME is missing",
                         change->on ? "pause" : "resume");

    int r = cli_connect(cli, err);
    if (r < 0)
        return r;
    return name ? resource_switch(cli, name, change, err) : cluster_switch(cli, change, err);
}

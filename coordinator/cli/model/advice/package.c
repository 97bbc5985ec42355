/* Advice for causes that lie in one of the resource's packages. */
#include "coordinator/cli/model/advice/advisers.h"

static const Entry *node_find_failed_entry(const NodeView *node) {
    LIST_FOREACH(entry, *node->entries) {
        /* After a repair that has failed, the stages are complete all the same. */
        bool failed = entry->state == STATE_ERRORING ||
                      (node->failure && failure_is(node->failure, REASON_REPAIR_FAILED) &&
                       streq(node->failure->package, entry->name));

        /* The name is a bare argument of the command, where a leading dash would make it a flag. */
        if (failed && entry->name[0] != '-')
            return entry;
    }
    return NULL;
}

/* The logs of one node are enough to start with. */
void advise_step_failed(RemedyBuilder *builder) {
    LIST_FOREACH(node, builder->group->nodes) {
        const Entry *entry = node_find_failed_entry(*node);
        if (!entry)
            continue;

        _cleanup_free_ char *resource_flag = xasprintf("--nodewright=%s", builder->name);
        _cleanup_free_ char *node_flag = xasprintf("--node=%s", (*node)->name);
        advice_add_main(builder, ADVICE_LOOK);
        advice_add_plugin(builder, WORDS("package", "logs", entry->name, resource_flag, node_flag));
        return;
    }
}

/* A report has no field for the missing value. The agent only quotes its name and key in the message. */
static bool value_is_reported_missing(const CauseGroup *group, const KeyReference *reference) {
    _cleanup_free_ char *name = xasprintf("\"%s\"", reference->name);
    _cleanup_free_ char *key = xasprintf("\"%s\"", strempty(reference->key));

    LIST_FOREACH(node, group->nodes)
        if (strstr((*node)->message, name) && strstr((*node)->message, key))
            return true;
    return false;
}

/* The command applies one key under a field manager of its own. That leaves the object's other keys alone,
 * and creates the object if there is none. */
static void advice_add_value(RemedyBuilder *builder, const char *kind, const KeyReference *reference) {
    if (isempty(reference->name) || reference->name[0] == '-')
        return;
    if (!value_is_reported_missing(builder->group, reference))
        return;

    char *command = xasprintf("kubectl create %s", kind);
    shell_append(&command, "%s", reference->name);
    shell_append(&command, "--from-file=%s", strempty(reference->key));
    string_append(&command, " --dry-run=client --output=yaml%s | kubectl apply --server-side --filename=-",
                  strempty(builder->context->kubectl_flags));
    shell_append(&command, "--field-manager=nodewright-%s", strempty(reference->key));
    shell_append(&command, "--namespace=%s", builder->context->namespace);
    advice_add_kubectl(builder, command);
}

void advise_value_missing(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    LIST_FOREACH(package, builder->resource->revision.packages)
        LIST_FOREACH(variable, package->env)
            if (variable->source) {
                advice_add_value(builder, "secret generic", &variable->source->secret);
                advice_add_value(builder, "configmap", &variable->source->config_map);
            }

    advice_add(builder, ADVICE_INSTEAD, "Or correct the package's env:");
    advice_add_edit(builder);
}

void advise_dependency(RemedyBuilder *builder) {
    advice_add_main(builder, ADVICE_FIX);
    LIST_FOREACH(node, builder->group->nodes)
        if ((*node)->subject)
            advice_add_patch(builder, json_pack("{s{s{s{s{sb}}}}}", "spec", "packages", (*node)->subject,
                                                "uninstall", "apply", false));

    advice_add(builder, ADVICE_INSTEAD, "Or remove it from dependsOn:");
    advice_add_edit(builder);
}

#include "coordinator/cli/args/connection.h"
#include "coordinator/cli/client/fleet.h"
#include "coordinator/cli/client/resource-history.h"
#include "coordinator/cli/model/remedy.h"
#include "coordinator/cli/print/views.h"
#include "coordinator/cli/verbs/verb.h"
#include "coordinator/status/message.h"

#define MESSAGES_SHOWN 5
#define COMMANDS_SHOWN 10

/* Nodes that have the same message. */
typedef struct SharedMessage {
    const NodeView *first;
    Names nodes;
} SharedMessage;

static void shared_message_print(const SharedMessage *shared, bool with_names, usec_t wall) {
    _cleanup_free_ char *names = names_format(&shared->nodes);
    const NodeView *node = shared->first;
    usec_t since = node->failed ? 0 : node_waiting_since(node);

    print_text(STYLE_PLAIN, "  %s%s%s", with_names ? names : "", with_names ? ": " : "", node->message);
    if (shared->nodes.n == 1 && since)
        print_text(STYLE_DIM, " (for %s)", duration_since(since, wall).text);
    print_newline();

    if (!node->failure || node->failure->output.n == 0)
        return;
    if (shared->nodes.n > 1)
        print_line("    On %s:", node->name);
    LIST_FOREACH(line, node->failure->output) {
        print_text(STYLE_DIM, "    | ");
        print_line("%s", *line);
    }
}

static void messages_print(const CauseGroup *group, usec_t wall) {
    SharedMessage messages[MESSAGES_SHOWN] = {};
    size_t n = 0, omitted = 0;

    LIST_FOREACH(node, group->nodes) {
        size_t i = 0;

        while (i < n && !streq(messages[i].first->message, (*node)->message))
            i++;
        if (i == MESSAGES_SHOWN) {
            omitted++;
            continue;
        }
        if (i == n)
            messages[n++].first = *node;
        names_add(&messages[i].nodes, (*node)->name);
    }

    for (size_t i = 0; i < n; i++)
        shared_message_print(&messages[i], n > 1, wall);
    if (omitted > 0)
        print_line("  For %zu more, name a node or use -o yaml.", omitted);
}

static void remedy_print(const Remedy *remedy) {
    LIST_FOREACH(advice, *remedy) {
        print_line("  %s", advice->text);
        for (size_t i = 0; i < advice->commands.n && i < COMMANDS_SHOWN; i++) {
            print_text(STYLE_BOLD, "      %s", advice->commands.items[i]);
            print_newline();
        }
        if (advice->commands.n > COMMANDS_SHOWN)
            print_line("      # and %zu more, which -o yaml lists", advice->commands.n - COMMANDS_SHOWN);
    }
}

static void heading_print(const CauseGroup *group) {
    Names names = {};

    LIST_FOREACH(node, group->nodes)
        names_add(&names, (*node)->name);

    _cleanup_free_ char *text = names_format(&names);
    Style style = cause_group_has_failed_node(group) ? STYLE_BAD : cause_style(group->cause);
    print_text(style, "%s", reason_name(group->cause));
    print_line("%s%s", names.n > 0 ? ": " : "", text);
}

/* The advice to wait is printed only if nothing else is in the way, and then only once, at the end. */
static bool remedy_is_printed(const CauseGroupList *groups, const CauseGroup *group) {
    if (!remedy_is_to_wait(group->cause))
        return true;

    LIST_FOREACH(other, *groups)
        if (!remedy_is_to_wait(other->cause))
            return false;
    return group == &groups->items[groups->n - 1];
}

static void cause_groups_print(const AdviceContext *context, const CauseGroupList *groups) {
    _cleanup_free_ char *headline = resource_headline(context->resource);
    _cleanup_(string_list_done) StringList drift = resource_describe_drift(context->resource, context->only);

    print_line("%s", headline);
    if (context->only && groups->n == 0)
        print_line("%s waits for nothing.", context->only->name);
    LIST_FOREACH(line, drift)
        print_line("%s", *line);

    LIST_FOREACH(group, *groups) {
        print_newline();
        heading_print(group);
        if (group->nodes.n == 0)
            print_line("  %s", context->resource->message);
        messages_print(group, context->wall);

        if (remedy_is_printed(groups, group)) {
            _cleanup_(remedy_done) Remedy remedy = remedy_find(context, group);

            remedy_print(&remedy);
        }
    }
}

static json_t *cause_groups_to_json(const AdviceContext *context, const CauseGroupList *groups) {
    json_t *json = resource_to_json(context->resource), *causes = must(json_array());

    LIST_FOREACH(group, *groups) {
        _cleanup_(remedy_done) Remedy remedy = remedy_find(context, group);
        json_t *nodes = must(json_array());

        LIST_FOREACH(node, group->nodes)
            (void) json_array_append_new(nodes, node_to_json(*node));
        (void) json_array_append_new(
            causes,
            json_pack("{ss so* so so}", "cause", reason_name(group->cause), "message",
                      group->cause == context->resource->cause ? json_text(context->resource->message) : NULL,
                      "nodes", nodes, "remedy", codec_encode(&remedy_codec, &remedy)));
    }
    json_put(json, "causes", causes);
    return json;
}

/* A node that is complete for this resource may still keep the runtime-required taint, which keeps workloads
 * off. */
static void held_taints_note(const AdviceContext *context) {
    size_t n = 0;

    LIST_FOREACH(node, context->resource->nodes) {
        const Condition *held = condition_find(&node->node->conditions, CONDITION_TAINT_HELD);

        if (context->only && node != context->only)
            continue;
        if (held && n++ < MESSAGES_SHOWN)
            print_note("%s: %s", node->name, strempty(held->message));
    }
    if (n > MESSAGES_SHOWN)
        print_note("%zu more nodes keep that taint, and `node status` says why.", n - MESSAGES_SHOWN);
}

/* The history is read only after a failure. Without it, `undo` is just not offered. */
static bool resource_can_undo(Cli *cli, const ResourceView *resource) {
    _cleanup_(resource_history_done) ResourceHistory stored = {};
    const Resource *object = resource->resource;
    const PastRevision *past;
    Error ignored;

    if (object->status.nodes_failed == 0 || object->metadata.generation < 2 || object->metadata.deleted)
        return false;
    if (resource_history_load(cli, resource->name, &stored, &ignored) < 0)
        return false;
    return history_find(&stored.history, 0, &past, &ignored) >= 0;
}

static int why_run(Cli *cli, Error *err) {
    _cleanup_(fleet_freep) Fleet *fleet = NULL;
    _cleanup_(fleet_view_done) FleetView view = {};
    _cleanup_free_ char *kubectl_flags = connection_flags_for_kubectl(&cli->line);
    _cleanup_free_ char *plugin_flags = connection_flags_for_plugin(&cli->line);
    AdviceContext context = { .kubectl_flags = kubectl_flags,
                              .plugin_flags = plugin_flags,
                              .wall = clock_now(CLOCK_REALTIME) };

    int r = fleet_load(cli, &fleet, err);
    if (r < 0)
        return r;

    r = fleet_view_resource(fleet, cli_argument(cli, 0), &view, &context.resource, err);
    if (r < 0)
        return r;

    if (cli_argument(cli, 1)) {
        r = resource_find_node(context.resource, cli_argument(cli, 1), &context.only, err);
        if (r < 0)
            return r;
    }

    context.namespace = fleet->namespace;
    context.predecessor = &fleet->predecessor;
    context.can_undo = resource_can_undo(cli, context.resource);

    _cleanup_(cause_groups_done) CauseGroupList groups = cause_groups_find(context.resource, context.only);
    if (format_is_data(cli->format)) {
        _cleanup_json_ json_t *json = cause_groups_to_json(&context, &groups);
        print_data(cli->format, json);
    } else {
        cause_groups_print(&context, &groups);
    }
    held_taints_note(&context);
    return 0;
}

const Verb verb_why = {
    .name = "why",
    .summary = "Show what each unfinished node waits for, and what to do about it",
    .arguments = { { "NAME", COMPLETE_RESOURCE }, { "NODE", COMPLETE_NODE, .optional = true } },
    .run = why_run,
};

#include "coordinator/status/status-builder.h"
#include "coordinator/status/message.h"

void status_builder_done(StatusBuilder *builder) {
    resource_status_done(&builder->status);
}

static void status_put_condition(StatusBuilder *builder, const char *type, const char *truth,
                                 const char *reason, const char *message) {
    const Condition *stored = condition_find(&builder->resource->status.conditions, type);
    Condition *condition = condition_find(&builder->status.conditions, type);

    if (condition)
        condition_done(condition);
    else
        condition = LIST_ADD(&builder->status.conditions);

    *condition = (Condition){
        .type = xstrdup(type),
        .status = xstrdup(truth),
        .reason = xstrdup(reason),
        .message = xstrdup(message),
        .observed_generation = builder->resource->metadata.generation,
        .last_transition = usec_whole_seconds(builder->wall),
    };
    if (stored && streq(stored->status, truth))
        condition->last_transition = stored->last_transition;
}

void status_set_condition(StatusBuilder *builder, const char *type, bool holds, const char *reason,
                          const char *message) {
    status_put_condition(builder, type, holds ? "True" : "False", reason, message);
}

void status_set_condition_unknown(StatusBuilder *builder, const char *type, const char *reason,
                                  const char *message) {
    status_put_condition(builder, type, "Unknown", reason, message);
}

void status_set_condition_twice(StatusBuilder *builder, const char *type, bool holds, const char *reason,
                                const char *message) {
    _cleanup_free_ char *prefixed = key_new(builder->resource->kind, type, NULL);

    status_set_condition(builder, type, holds, reason, message);
    status_set_condition(builder, prefixed, holds, reason, message);
}

void status_set_ready(StatusBuilder *builder, Status word, bool ready, const char *message) {
    static const char *const reasons[_STATUS_MAX] = {
        [STATUS_COMPLETE] = "NodesConverged", [STATUS_IN_PROGRESS] = "Progressing",
        [STATUS_BLOCKED] = "Blocked",         [STATUS_ERRORING] = "Erroring",
        [STATUS_WAITING] = "Waiting",         [STATUS_PAUSED] = "Paused",
        [STATUS_DISABLED] = "Disabled",       [STATUS_UNKNOWN] = "Unknown",
    };
    const ResourceStatus *stored = &builder->resource->status;
    _cleanup_free_ char *type = key_new(builder->resource->kind, "Transition", NULL);
    _cleanup_free_ char *transition =
        xasprintf("Transitioned [%s] -> [%s]", strempty(stored->status), status_to_string(word));
    const Condition *last = condition_find(&stored->conditions, type);
    bool same = last && streq(stored->status, status_to_string(word));

    status_set_condition_twice(builder, "Ready", ready, reasons[word], message);
    status_set_condition(builder, type, ready, status_to_string(word), same ? last->message : transition);
}

static void write_add_condition_events(Write *write) {
    static const struct {
        const char *type;
        const char *reason;
        const char *action;
    } warnings[] = {
        { "RolloutStopped", "State", "RolloutStopped" },
        { "BudgetExhausted", "State", "BudgetExhausted" },
        { "ImagePullFailed", "Apply", "ImagePullFailed" },
        { "ImageMoved", "Apply", "ImageMoved" },
        { "DeletionBlocked", "DeletionBlocked", "BlockDelete" },
    };

    ARRAY_FOREACH(warning, warnings) {
        const Condition *condition = condition_find(&write->status->conditions, warning->type);

        if (!condition || condition_find(&write->resource->status.conditions, warning->type))
            continue;

        _cleanup_free_ char *excerpt = excerpt_of(condition->message);
        write_add_event(write, write->resource, warning->reason, warning->action, true, "%s", excerpt);
    }
}

void status_add_write(WriteList *list, StatusBuilder *builder, bool same_batches) {
    const Resource *resource = builder->resource;
    const ResourceStatus *stored = &resource->status;

    if (codec_equal(&resource_status_codec, stored, &builder->status))
        return;

    bool same_word = streq(stored->status, builder->status.status);
    bool same_generation = stored->observed_generation == builder->status.observed_generation;
    Write *write = write_list_add(list, WRITE_RESOURCE_STATUS, resource->metadata.name,
                                  resource->metadata.resource_version);

    write->resource = resource;
    write->routine = same_word && same_generation && same_batches;
    write->status = NEW(ResourceStatus);
    *write->status = TAKE_STRUCT(builder->status);

    if (!same_word && !isempty(stored->status))
        write_add_event(write, resource, "State", "Transition", false, "NodeWright transitioned [%s] -> [%s]",
                        stored->status, write->status->status);
    write_add_condition_events(write);
}

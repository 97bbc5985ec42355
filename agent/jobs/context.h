/* What the agent's background work needs from the daemon. */
#pragma once

#include "agent/cluster/link.h"
#include "agent/cluster/unsealer.h"
#include "agent/settings.h"

typedef struct Context {
    sd_event *event;
    const Settings *settings;
    char *program; /* The path of the agent's binary, which stage units run. */
    Link *link;    /* NULL with no cluster. */
    Unsealer unsealer;

    /* Schedules another decision. It does not decide before it returns. */
    void (*changed)(void *userdata);
    void *userdata;
} Context;

static inline void context_notify(const Context *context) {
    context->changed(context->userdata);
}

/* What a package needs done to the host before its changes take effect. */
#pragma once

#include "common/util/codec.h"

/* In rising rank: of several that are due together, only the highest runs. */
typedef enum InterruptType {
    INTERRUPT_NONE,
    INTERRUPT_NOOP,
    INTERRUPT_SERVICE,
    INTERRUPT_RESTART_ALL_SERVICES,
    INTERRUPT_REBOOT,
} InterruptType;

DECLARE_ENUM(interrupt_type, InterruptType)

typedef struct Interrupt {
    InterruptType type;
    StringList services;
} Interrupt;

DECLARE_CODEC(interrupt, Interrupt)

/* Makes *sum stand for `other` as well. A lone list of services keeps its order; several become their sorted
 * union. */
void interrupt_merge(Interrupt *sum, const Interrupt *other);

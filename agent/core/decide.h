/* The agent's core: a pure function from the record and the facts to the next record and what to do about it.
 * The caller saves the record first and acts only if that succeeded, and it decides again until the record no
 * longer changes. */
#pragma once

#include "agent/core/facts.h"
#include "agent/core/record.h"

typedef enum ActionType {
    ACTION_NONE,
    ACTION_START_ATTEMPT, /* The one that the package's task now holds. */
    ACTION_START_CHECK,   /* The one that the record now holds. */
    ACTION_REBOOT,
} ActionType;

/* What the daemon is to do once, for a package of the grant or of the check. */
typedef struct Action {
    ActionType type;
    char *package;
    Interrupt interrupt; /* As merged, if the attempt is one. */
    bool resume;         /* Commands that are marked as done belong to this same debt. */
    usec_t timeout;      /* 0 for no limit. */
} Action;

/* Which parts of a Survey are wanted. */
typedef struct SurveyNeeds {
    bool slices;
    bool pods;
    bool attachments;
    StringList claims;      /* As in Pod. Their volumes are wanted. */
    StringList controllers; /* As in Pod. Their unplaced pods are wanted. */
} SurveyNeeds;

/* What the daemon's jobs work on for as long as decisions ask for it. A result that is no longer asked for is
 * dropped, so none is ever stale. */
typedef struct Needs {
    bool revision; /* The check's if there is one, and otherwise the grant's. So are the next two. */
    StringList images;
    StringList values;
    Prefetch prefetch;
    bool fitness;
    DrainNeed drain;
    char *drain_resource;
    char *uncordon; /* The resource whose hold is to go. */
    SurveyNeeds survey;
    bool node;        /* A watch of it. */
    bool keep_cordon; /* With `holds`, on the Node that the facts showed. */
    StringList holds;
    StringList stopped_units;
    StringList paused_units; /* These are to end after their running step, however long that takes. */
} Needs;

typedef enum EventType {
    EVENT_GRANT_ACCEPTED,
    EVENT_REQUEST_DONE,
    EVENT_IMAGE_READY,
    EVENT_RAN_UNPINNED,
    EVENT_TAG_UNRESOLVED,
    EVENT_CORDONED,
    EVENT_CORDON_RESTORED,
    EVENT_CORDON_CEDED,
    EVENT_LEFT_CORDONED,
    EVENT_CORDON_KEPT,
    EVENT_VOLUMES_ATTACHED,
    EVENT_DRAIN_STARTED,
    EVENT_POD_REMOVED,
    EVENT_DRAINED,
    EVENT_STAGE_STARTED,
    EVENT_STAGE_SUCCEEDED,
    EVENT_STAGE_CUT_SHORT,
    EVENT_STAGE_STOPPED,
    EVENT_STAGE_NOT_STARTED,
    EVENT_ATTEMPT_FAILED,
    EVENT_GAVE_UP,
    EVENT_REBOOT_REQUESTED,
    EVENT_REBOOT_PROVED,
    EVENT_REBOOT_REFUSED,
    EVENT_REBOOT_LOOP,
    EVENT_CHECKED,
    EVENT_DRIFTED,
    EVENT_CHECK_ERROR,
    EVENT_WAIVED,
    EVENT_COMPLETE,
    EVENT_PLACE_RETURNED,
    EVENT_NEW_IDENTITY,
    _EVENT_MAX,
} EventType;

/* A message for the journal. */
typedef struct Event {
    EventType type;
    char *resource;
    char *package;     /* NULL if it is about the whole resource. */
    StringList others; /* More packages to log it under. */
    Stage stage;
    char *message;
    char *boot_before; /* With a verdict on a reboot: the boot that the present one was compared with. */
} Event;

typedef struct Decision {
    Action action;
    Needs needs;
    bool accepting;   /* The next report accepts the grant on offer. */
    NodeUseList uses; /* New answers for the next report, if there are any. */
    Wait wait;
    usec_t wake_at; /* When to read the host and decide again, if nothing changes before. */
    LIST(Event) events;
} Decision;

void decision_done(Decision *decision);

/* The first local grant that is not complete, or NULL if they all are. */
const LocalGrant *local_grants_current(const LocalGrantList *grants, const Record *record);

/* Whether they are all complete, or one has ended short of that. */
bool local_grants_have_ended(const LocalGrantList *grants, const Record *record);

Decision agent_decide(Record *record, const Facts *facts);

/* What the assignment's status should say. `facts->assignment` must be set; `record` is NULL if it is
 * unreadable. The caller releases the result. */
Report agent_report(const Record *record, const Facts *facts, const Decision *decision);

/* Whether a report must be written at once. One that shows only routine progress can be delayed. */
bool report_is_urgent(const Report *last, const Report *next);

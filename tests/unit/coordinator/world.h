/* A cluster in memory for the coordinator's core: stored objects with versions, and agents that do as a test
 * says. Each test runs in a process of its own, so there is one world. JSON is written with ' for ". */
#pragma once

#include "tests/unit/coordinator/shadow.h"
#include "tests/unit/test.h"

#define PREFIX API_GROUP "/"
#define TOOL "'packages':{'tool':{'image':'r/tool','version':'1.0.0','interrupt':{'type':'reboot'}}}"
#define TOOL_AT_ONCE TOOL ",'interruptionBudget':{'percent':100}"

typedef enum Shelf {
    SHELF_NODEWRIGHTS,
    SHELF_SKYHOOKS,
    SHELF_POLICIES,
    SHELF_MAINTENANCE,
    SHELF_NODES,
    SHELF_ASSIGNMENTS,
    SHELF_REVISIONS,
    SHELF_CONFIG_MAPS,
    SHELF_SECRETS,
    SHELF_ROLES,
    _SHELF_MAX,
} Shelf;

typedef struct World {
    FleetSettings settings;
    Cluster cluster;
    Shadow shadow;
    Moment now;
    json_t *shelves[_SHELF_MAX];
    json_t *cached[_SHELF_MAX]; /* The version of each object in `cluster`. */
    unsigned version;

    json_t *pods;              /* By node. */
    StringList absent_agents;  /* They report nothing, and take nothing. */
    const char *untaint_error; /* If set, every removal of a taint is refused with this. */
    unsigned most_down;        /* The most nodes that have held a place or been unready at once. */
    unsigned writes;
    StringList events; /* The action of each. */
} World;

extern World world;

/* Starts with nodes named by node_name(). */
void world_start(unsigned nodes);
const char *node_name(unsigned i); /* "n000"... */

void world_add_node(const char *name);
void world_add_resource(Kind kind, const char *name, const char *spec_format, ...) _printf_(3, 4);
void world_add_policy(const char *name, const char *spec);
void world_set_maintenance(const char *spec_format, ...) _printf_(1, 2);
void world_add(Shelf shelf, const char *name, const json_t *content);

json_t *world_get(Shelf shelf, const char *name);
void world_patch(Shelf shelf, const char *name, const char *format, ...) _printf_(3, 4);
void world_delete(Shelf shelf, const char *name);
void world_annotate(const char *node, const char *key, const char *value);
void world_annotate_resource(const char *name, const char *key, const char *value); /* With our prefix. */
void world_reset_batch(const char *resource);

/* Brings one kind in the coordinator's cluster up to date. */
void world_refresh(Shelf shelf);

/* Makes a write, unless its precondition fails. */
bool world_apply(const Write *write);

/* Lets the agents report, do requests, and accept or end grants. Returns whether any wrote. */
bool world_run_agents(void);

/* Runs the coordinator and the agents until neither writes. Nodes with work stay at work. */
void world_settle(void);
void world_wait(usec_t duration);

/* End the grant that a node is at work on. After a success it has rebooted, and its Node is Ready. */
void node_succeed(const char *node);
void node_fail(const char *node);
void node_succeed_unready(const char *node);
void node_become_ready(const char *node);

/* Replaces the node's pods by these, which are API objects with commas between them. */
void node_run_pods(const char *node, const char *format, ...) _printf_(2, 3);

/* The drain of a node at work only waits, and then it does as it is told. */
void node_wait_for_pod(const char *node, Reason reason, const char *namespace);
void node_give_way(const char *node);

/* Edits a node's report. */
Report node_report(const char *node);
void node_put_report(const char *node, Report *report);

/* The nodes at work. The list and the strings below last until the test ends. */
const StringList *world_working(void);
const char *world_working_text(void); /* "n000 n001" */

/* Lets batch after batch succeed, and returns their sizes: "1 2 4". */
const char *world_finish(void);

const char *text_at(Shelf shelf, const char *name, const char *path);
const char *status_of(const char *resource);
const char *condition_of(const char *resource, const char *type, const char *field);
const char *annotation_of(const char *node, const char *key);
const char *label_of(const char *node, const char *key);
const char *batch_state_of(const char *resource); /* Without the marker. */

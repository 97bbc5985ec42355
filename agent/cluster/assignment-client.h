/* Watches the node's NodeAssignment, and writes reports into its status. agent/core/reporter.h decides when
 * to write. */
#pragma once

#include "common/api/assignment.h"
#include "common/kube/client.h"

typedef struct AssignmentClient AssignmentClient;

/* Lets the owner add to an assignment as it arrives. */
typedef void AssignmentPrepare(Assignment *assignment, void *userdata);

/* `prepare` may be NULL. `changed` is called when the assignment or the wait has changed, and when a report
 * should be offered again. */
AssignmentClient *assignment_client_new(KubeClient *kube, const char *node_name, AssignmentPrepare *prepare,
                                        void (*changed)(void *userdata), void *userdata);
AssignmentClient *assignment_client_free(AssignmentClient *client);

/* The assignment as the server last showed it, or NULL if there is none. After a restore of etcd it can be
 * older than the one before. */
const Assignment *assignment_client_get(const AssignmentClient *client);

/* The monotonic time at which a list or a stored report last showed that to be the server's. It is 0 if the
 * watch has had trouble since. */
usec_t assignment_client_confirmed_at(const AssignmentClient *client);

/* The path of a field in its spec that this agent does not know, or NULL. */
const char *assignment_client_unknown_field(const AssignmentClient *client);

/* The log pages in the assignment's status. */
const LogPageList *assignment_client_pages(const AssignmentClient *client);

/* Why the assignment cannot be read or written at present. It has no reason if it can. */
const Wait *assignment_client_wait(const AssignmentClient *client);

/* Whether the server has answered, and nothing has gone wrong since. */
bool assignment_client_is_connected(const AssignmentClient *client);

/* Offers a report that was decided on assignment_client_get(), whose version is the write's precondition. A
 * report that is not due is dropped, and `changed` is called when it is. The flags are those of ReportOffer.
 */
void assignment_client_offer_report(AssignmentClient *client, const Report *report, const LogPageList *pages,
                                    bool urgent, bool alive);

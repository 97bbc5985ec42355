/* The agent's end of its NodeAssignment: follows the object, and writes reports into its status. */
#pragma once

#include "common/api/assignment.h"
#include "common/kube/client.h"

typedef struct Link Link;

/* Lets the owner add to an assignment as it arrives. */
typedef void LinkPrepare(Assignment *assignment, void *userdata);

/* `changed` is called when the assignment or the wait has changed, and when a report should be offered again.
 */
Link *link_new(KubeClient *client, const char *node_name, LinkPrepare *prepare,
               void (*changed)(void *userdata), void *userdata);
Link *link_free(Link *link);

/* As the server last showed it, which after a restore of etcd is older than before. NULL if there is none. */
const Assignment *link_assignment(const Link *link);

/* The log pages in its status. */
const LogPageList *link_pages(const Link *link);

/* Why the assignment cannot be read or written at present, if it cannot. */
const Wait *link_wait(const Link *link);

/* Whether the server has answered, and nothing has gone wrong since. */
bool link_is_up(const Link *link);

/* Offers the report that was decided on link_assignment(), which is the write's precondition. It is written
 * if it is news, or as a sign of life if `alive`. Otherwise it is dropped, and asked for again when its time
 * has come. A change of the log pages is written at once. */
void link_offer_report(Link *link, const Report *report, const LogPageList *pages, bool urgent, bool alive);

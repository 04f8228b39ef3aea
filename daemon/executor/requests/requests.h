/* Starting the requests that come over a channel. A session's requests start in the order in which
 * they came. Only the event loop calls these functions. */
#pragma once

#include "daemon/executor/requests/handlers.h"

/* request_begin() decodes an op that has just been taken up, and calls its handler. The op goes
 * into its session's backlog instead if it cannot start yet. `since` is as for op_watch_for_stop().
 */
void request_begin(struct services *services, struct op *op, uint64_t since);
/* requests_resume() starts what it can of the session's backlog, and says whether it started any.
 */
bool requests_resume(struct services *services, struct session *session);
/* requests_take_up_retries() begins the requests that the supervisor has left in the journal. */
void requests_take_up_retries(struct services *services);

/* The words in which a client and the log learn why a request has died with its executor. */
#pragma once

#include "daemon/supervisor/tenant/recovery/blame.h"
#include "daemon/supervisor/tenant/store/registry.h"

/* explain_suspects() adds a list of the suspects among the requests to `names`. It names each
 * callable once, with the number of its runs. */
void explain_suspects(const struct registry *callables, const struct pending_request *requests,
                      size_t count, struct text *names);

/* explain_failure() sets the thread's error for a request that is not retried, and returns the
 * error's code. `suspects` is such a list, or "". */
chipd_status explain_failure(const struct death *death, const struct pending_request *request,
                             const char *suspects);

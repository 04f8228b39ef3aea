/* What register.c offers besides its public calls. */
#pragma once

#include <chipd/chipd.h>

/* worker_has_callable() says whether the callable is registered. If so, it sets `*signature`,
 * unless that is NULL. It takes the job queue's lock. */
bool worker_has_callable(chipd_worker *worker, const chipd_callable *callable,
                         const chipd_signature **signature);

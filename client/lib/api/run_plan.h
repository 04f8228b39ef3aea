/* Planning a run: checking its arguments, choosing their routes, and packing its request. */
#pragma once

#include "client/lib/api/worker.h"

/* plan_run() fills in a plan whose registration is set. It needs the job queue's lock. */
chipd_status plan_run(struct job_plan *plan, chipd_worker *worker, const chipd_args *args,
                      const chipd_run_config *config);

/* What run.c offers to groups. Both functions first register the callable if need be, which blocks.
 * Any thread may call them. */
#pragma once

#include "client/lib/job/job.h"

/* run_validate() fails if chipd_submit() would refuse the run. It sends no run. */
chipd_status run_validate(chipd_worker *worker, const chipd_callable *callable,
                          const chipd_args *args, const chipd_run_config *config);

/* run_submit_with_callback() is chipd_submit() for a job whose end goes to the callback instead of
 * chipd_next_ended(). The callback may be called before this function returns. */
chipd_status run_submit_with_callback(chipd_worker *worker, const chipd_callable *callable,
                                      const chipd_args *args, const chipd_run_config *config,
                                      struct job_callback callback, chipd_job **out);

/* A failed run leaves a mark on what it was writing in place. The executor refuses to read marked
 * bytes, but it never sees where a tensor came from that the library has packed. So the library
 * mirrors the marks of shared buffers. These functions need the queue's lock. */
#pragma once

#include "client/lib/job/plan.h"

/* marks_check_inputs() fails if the library would read marked bytes for the job. */
chipd_status marks_check_inputs(const struct job_plan *plan);

/* marks_set_on_outputs() marks what the job writes in place in shared buffers. */
void marks_set_on_outputs(const struct job_plan *plan);

/* marks_clear_on_outputs() clears the marks from what the job writes in place in shared buffers. */
void marks_clear_on_outputs(const struct job_plan *plan);

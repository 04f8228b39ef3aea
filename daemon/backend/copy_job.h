/* Turning a copy's plan into the argument of the kernels in kernels/builtin/copy.cl, which every
 * backend runs. This module is pure. */
#pragma once

#include "core/tensor/copy_plan.h"
#include "kernels/builtin/copy_job.h"

/* The size of work-group that those kernels are best launched with. */
#define COPY_BLOCK 256

/* copy_job_describe() fills in the job, and chooses the shape of its tiles. The plan's addresses
 * count from VIEW_ORIGIN. It fails if there are too many axes. */
chipd_status copy_job_describe(const struct copy_plan *plan, struct copy_job *job);

/* From a copy's plan to what the kernels of copy.cl are told. Pure. */
#pragma once

#include "core/tensor/copy_plan.h"
#include "kernels/builtin/copy_job.h"

#define COPY_BLOCK 256

chipd_status copy_job_describe(const struct copy_plan *plan, struct copy_job *job);

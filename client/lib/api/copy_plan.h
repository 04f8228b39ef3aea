/* The planners for a copy to, from or between the resident tensors of one worker. */
#pragma once

#include "client/lib/job/submit.h"

/* At least one of the two tensors is resident, and they have passed copy_check(). */
struct copy_spec {
    const struct operand *to, *from;
    void *user_data;
};

/* plan_copy() is the job_planner for a struct copy_spec. */
chipd_status plan_copy(chipd_job *job, const void *data);

/* plan_fill() is the job_planner for a struct copy_spec whose source is one element of the
 * destination's type, with strides of 0. That element must stay until the job ends. */
chipd_status plan_fill(chipd_job *job, const void *data);

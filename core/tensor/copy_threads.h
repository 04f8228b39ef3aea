/* Running a copy's plan in host memory, on several threads if it is large. Any thread. */
#pragma once

#include "core/tensor/copy_plan.h"

enum copy_outlook {
    COPY_IS_LAST,
    COPY_HAS_SEQUEL /* another follows at once, so threads with cores to spare stay awake for it */
};

/* copy_plan_run() copies all of the plan's tiles, and returns when they are done. The first large
 * copy starts a pool of threads, which lasts as long as the process. */
void copy_plan_run(const struct copy_plan *plan, enum copy_outlook outlook);

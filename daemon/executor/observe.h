/* What a run's report is made of: what its kernels print, and how long they take.
 *
 * Drivers print to descriptor 1 and do not say for whom. So runs that may print go one at a time,
 * and the descriptor is a pipe meanwhile. */
#pragma once

#include "daemon/backend/backend.h"

struct executor;
struct op;

/* Zeroed, no run is printing. */
struct printing {
    struct op *op;
    bool is_caught;
    int pipe, usual_stdout;
};

struct stopwatch;

/* Dispatch loop. The op has its program, and may begin if this is not CHIPD_PENDING. */
chipd_status observing_begin(struct op *op);
/* Dispatch loop, once its commands have run. NULL if there is nothing to report. */
Chipd__RunReport *observing_end(struct op *op);

/* For the thread that launches the op's kernels, without the device lock: what to pass as a
 * launch's `timer`. It may wait for earlier launches, but not for the first. */
struct fence **stopwatch_next(struct op *op);

/* What a run's report is made of: what it prints, and its profile.
 *
 * Drivers print to descriptor 1 and do not say for whom. So runs that may print go one at a time,
 * and the descriptor is a pipe meanwhile. */
#pragma once

#include "daemon/backend/backend.h"

#include <stdarg.h>

struct executor;
struct op;

/* Zeroed, no run is printing. */
struct printing {
    struct op *op;
    bool is_caught;
    int pipe, usual_stdout;
};

/* Dispatch loop. The op has its program, and may begin if this is not CHIPD_PENDING. */
chipd_status observing_begin(struct op *op);
/* Dispatch loop, once its commands have run. NULL if there is nothing to report. */
Chipd__RunReport *observing_end(struct op *op);

/* For the thread that has the op: adds a line to what it has printed. */
__attribute__((format(printf, 2, 0))) void observing_log(struct op *op, const char *format,
                                                         va_list values);

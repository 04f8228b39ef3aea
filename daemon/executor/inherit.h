/* Taking over the resident tensors, names and marks that earlier executors have left. The
 * supervisor sends them as changes, before the executor begins to serve. */
#pragma once

#include "daemon/executor/scheduler/session.h"
#include "daemon/shared/names.h"

struct inheritance {
    struct scheduler *scheduler;
    struct names *names;
    struct map tensors; /* by serial; it holds a reference to each until the last change has come */
};

/* inheritance_apply() applies one change. `backing` is the memfd of a durable tensor, or -1. */
chipd_status inheritance_apply(struct inheritance *inheritance, const Chipd__Change *change,
                               int backing);
/* inheritance_finish() lets go of the tensors, which their names and sessions hold from now on. */
void inheritance_finish(struct inheritance *inheritance);

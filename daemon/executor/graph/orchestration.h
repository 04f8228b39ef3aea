/* The worker's side of <chipd/orchestration.h>: the table of calls that an orchestration gets, and
 * the thread that it runs on. While the function runs, that thread has the stage, the op's arenas
 * and the op's queue to itself. docs/internals/composites.md describes the whole folder. */
#pragma once

#include "daemon/executor/staging/stage.h"

/* orchestration_start() runs a staged composite's function and its tasks on a thread of the pool.
 * Afterwards the event loop calls `done`, with the thread's error set. If the device has faulted,
 * the process exits instead. Only the event loop calls it. */
chipd_status orchestration_start(struct thread_pool *threads, struct stage *stage,
                                 void (*done)(struct stage *, chipd_status));

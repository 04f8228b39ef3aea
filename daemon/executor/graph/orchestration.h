/* Running a composite's orchestration. */
#pragma once

#include "daemon/executor/staging/run.h"

/* orchestration_start() runs a staged composite's function and its tasks on a thread. Afterwards
 * the event loop calls `done`, with the thread's error set. If the device has faulted, the process
 * exits instead. */
chipd_status orchestration_start(struct run *run, void (*done)(struct run *, chipd_status));

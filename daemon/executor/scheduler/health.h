/* Telling a fault of the device from the failure of one request.
 *
 * Once a kernel has faulted on a GPU, whatever the driver is asked next fails too, often before the
 * kernel's own fence has been looked at. That failure must not be held against its request. */
#pragma once

#include "daemon/executor/scheduler/scheduler.h"

/* health_check() exits the process if `failure` may be the driver's and the device has faulted. The
 * event loop calls it before a failure is reported. It may block for 2 ms, and may replace the
 * thread's error. `own_runs` is 1 if the failure is that of an admitted run, and otherwise 0. */
void health_check(struct scheduler *scheduler, chipd_status failure, size_t own_runs);

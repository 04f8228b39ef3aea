/* Cancelling a command's runs on Ctrl-C, or when its --timeout is up. */
#pragma once

#include <chipd/chipd.h>

/* watchdog_start() starts a thread that waits for a signal or the deadline. Either one makes every
 * call that waits on the worker fail, and the command end with that reason. `deadline` is by
 * seconds_now(), or 0 for none. `timeout` is the option as the user wrote it. */
void watchdog_start(chipd_worker *worker, double deadline, const char *timeout);
/* watchdog_stop() joins the thread, and lets signals end the command as usual again. It exits if
 * the watchdog has fired. */
void watchdog_stop(void);
/* watchdog_ms_left() returns the timeout for one request, or 0 if there is no deadline. It fails
 * once the deadline has passed. */
uint64_t watchdog_ms_left(void);
/* watchdog_explain() rewords the error of a deadline. The worker has only the time that was left of
 * --timeout, so this puts in what the user wrote. */
const char *watchdog_explain(const char *message);

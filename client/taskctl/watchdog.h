/* Cancelling a command's runs on Ctrl-C, or when its time is up. */
#pragma once

#include <chipd/chipd.h>

/* From now on, those make all that waits on the worker fail, and the command end with that reason.
 * `deadline` is by seconds_now(), or 0; `timeout` is how it was spelled. */
void watchdog_start(chipd_worker *worker, double deadline, const char *timeout);
/* Signals end the command as usual again. */
void watchdog_stop(void);
/* For a run's config; 0 without a deadline. Fails the command once that has passed. */
uint64_t watchdog_ms_left(void);
/* watchdog_explain() rewords the error of a deadline. The worker has only the time that was left of
 * --timeout, so this puts in what the user wrote. */
const char *watchdog_explain(const char *message);

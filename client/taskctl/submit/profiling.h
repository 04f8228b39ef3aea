/* The options --profile, --trace, --timeline and --graph. */
#pragma once

#include "client/taskctl/command/command.h"

#include <chipd/chipd.h>

/* profiling_level() returns the level of profiling that the options need, or 0 for none. */
uint32_t profiling_level(const struct command *command);
/* profiling_check_files() fails if one of the options' files could not be written. */
void profiling_check_files(const struct command *command);
/* profiling_report() fetches a run's profile from the worker, and shows it as the options ask.
 * `name` is that of the callable. */
void profiling_report(const struct command *command, chipd_worker *worker, const char *name,
                      const chipd_run_report *report);

/* taskctl status --watch */
#pragma once

#include "command.h"

/* Until a signal ends the command. It outlasts the worker's restarts. */
_Noreturn void watch_worker(const struct command *command);

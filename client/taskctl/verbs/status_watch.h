/* `taskctl status --watch` */
#pragma once

#include "client/taskctl/command/command.h"

/* status_watch() shows the worker's tenants and runs every second, until a signal ends the command.
 * It connects again if the worker restarts. */
_Noreturn void status_watch(const struct command *command);

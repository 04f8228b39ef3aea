/* Carrying out the supervisor's commands, which control.proto lists. The event loop's thread calls
 * these functions. Both exit the process if the supervisor has gone. */
#pragma once

#include "daemon/executor/executor.h"

/* commands_handle_next() waits for one command, and carries it out. */
void commands_handle_next(struct executor *executor);
/* commands_handle_pending() carries out the commands that have come, without waiting for more. */
void commands_handle_pending(struct executor *executor);

/* An executor in this process and on this thread, which starts at the first call. */
#pragma once

#include "control.pb-c.h"
#include "proto/channel/packet.h"

/* As its supervisor. An command with a ticket must succeed. `fds` may be NULL. */
void executor_command(const Chipd__Command *command, const struct packet_fds *fds);
/* Lets it work until it has nothing to do. */
void executor_settle(void);

/* The events that the executor sends to the supervisor. Any thread may send one. Each call blocks
 * until the socket has taken the event, and exits the process if the supervisor has gone. */
#pragma once

#include "control.pb-c.h"

#include <chipd/types.h>

/* event_send() sends the event. Unless `status` is CHIPD_OK, it adds the thread's error. */
void event_send(Chipd__Event *event, chipd_status status);
/* event_answer() sends the outcome of a command. It does nothing if the command's id is 0. */
void event_answer(uint64_t command_id, chipd_status status);
/* event_announce() sends an event that has nothing but its kind. */
void event_announce(Chipd__Event__Kind kind);
/* event_send_change() reports a change to a tensor, a name or a mark. Call it before the reply that
 * tells a client of the change. `fd` travels with the event unless it is -1. */
void event_send_change(Chipd__Change change, int fd);
/* event_send_broken_channel() says that a channel cannot be served, with the thread's error. */
void event_send_broken_channel(uint64_t channel, chipd_status status);
/* event_fault_and_exit() reports the thread's error as a fault of the device. It exits, because
 * only a new process gets a device that works again. The supervisor decides who is to blame. */
_Noreturn void event_fault_and_exit(chipd_status status);

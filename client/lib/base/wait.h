/* What chipd_watch_interrupts() has set, for the waits of the same thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* When a wait that begins now is to call interrupt_has_come(), by clock_now(); or NEVER. */
uint64_t interrupt_next_look(void);
/* Without any lock that a call of the library takes, except the one for registering. */
bool interrupt_has_come(void);

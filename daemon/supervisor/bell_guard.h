/* A doorbell's other end can make it block, as no call on an eventfd can say not to. So the
 * supervisor touches bells only between these two calls, while a timer interrupts what is stuck. */
#pragma once

#include <chipd/types.h>

chipd_status bell_guard_init(void);
void bell_guard_begin(void);
/* Whether a call has been stuck since then. */
bool bell_guard_has_tripped(void);
/* The same. */
bool bell_guard_end(void);

/* Keeps a client or an executor from blocking the supervisor on a doorbell.
 *
 * A doorbell is an eventfd that both ends share. The flag O_NONBLOCK is shared with it, so the
 * other end can clear that flag and fill the counter. The supervisor's next write would then block
 * for good, and all tenants with it. So the supervisor touches doorbells only between
 * bell_guard_begin() and bell_guard_end(). In that span a timer sends SIGALRM every 20 ms, which
 * interrupts a call that is stuck. The caller then closes that connection.
 *
 * Each way that needs no signal costs more (medians on a busy virtual machine with two cores):
 * - A socket pair with MSG_DONTWAIT made a round trip between two sleeping processes 25 to 30%
 *   slower: 22 us against 17.5. One ring and one clear took 3.8 us against 1.7. It would also break
 *   existing clients, which ring the doorbell that they themselves wait on.
 * - Linux refuses RWF_NOWAIT for a write to an eventfd.
 * - Linux AIO can signal an eventfd without blocking. But taking its context down takes 30 ms,
 *   which every private worker would pay at its exit. */
#pragma once

#include <chipd/types.h>

/* bell_guard_init() installs the handler and makes the timer, for the calling thread. Only that
 * thread may call the other functions. */
chipd_status bell_guard_init(void);

/* bell_guard_begin() starts a guarded span. Spans do not nest. */
void bell_guard_begin(void);

/* bell_guard_has_tripped() returns whether a call has been interrupted in the present span. */
bool bell_guard_has_tripped(void);

/* bell_guard_end() ends the span, and returns whether a call was interrupted in it. */
bool bell_guard_end(void);

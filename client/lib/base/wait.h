/* The library's one way to block. A thread holds a lock, tests a condition, and calls wait_on()
 * until that holds. Whoever changes the condition signals under the same lock.
 *
 *     struct wait wait = wait_interruptibly_until(deadline);
 *     while (!is_done && wait_on(&wait, &changed, &lock) == WAIT_AGAIN)
 *         continue;
 *
 * A wait belongs to the thread that made it. Deadlines are by clock_now(), and may be NEVER. */
#pragma once

#include "core/base/base.h"
#include "core/base/clock.h"

struct wait {
    uint64_t deadline;
    uint64_t next_poll; /* when to ask whether the thread is interrupted, or NEVER */
};

enum wait_result {
    WAIT_AGAIN, /* the caller must test its condition again */
    WAIT_TIMED_OUT,
    WAIT_INTERRUPTED, /* the caller may go on with the same wait */
};

/* wait_until() returns a wait that ignores interrupts. */
static inline struct wait wait_until(uint64_t deadline) {
    return (struct wait){.deadline = deadline, .next_poll = NEVER};
}

/* wait_interruptibly_until() returns a wait that also polls the function that this thread has given
 * to chipd_watch_interrupts(). */
struct wait wait_interruptibly_until(uint64_t deadline);

/* wait_for_ms() returns the wait for a public call's timeout. A negative timeout is no limit. The
 * wait ignores interrupts. */
struct wait wait_for_ms(int64_t timeout_ms);

/* wait_on() sleeps once on the condition variable. It may release the lock, and holds it again when
 * it returns. It sets no error. */
enum wait_result wait_on(struct wait *wait, pthread_cond_t *condition, pthread_mutex_t *lock);

/* The next three functions are the parts of wait_on(), for a thread that sleeps on something other
 * than a condition variable. */

/* wait_wake_time() returns the time until which the thread may sleep. */
static inline uint64_t wait_wake_time(const struct wait *wait) {
    return min_u64(wait->deadline, wait->next_poll);
}

/* wait_is_due() says whether the thread must call wait_expire() instead of sleeping. */
static inline bool wait_is_due(const struct wait *wait) {
    return wait_wake_time(wait) != NEVER && clock_now() >= wait_wake_time(wait);
}

/* wait_expire() finds out why the wait is due. It releases the lock while it polls for an
 * interrupt, since the caller's function may itself call the library. */
enum wait_result wait_expire(struct wait *wait, pthread_mutex_t *lock);

/* timeout_left_ms() returns what is left of a timeout that began at `since`. A timeout of 0 means
 * none, so it returns 0 for that, and at least 1 for any other. */
uint64_t timeout_left_ms(uint64_t timeout_ms, uint64_t since);

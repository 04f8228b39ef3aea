/* Waits with deadlines, and the thread's watch for interrupts. */
#include "client/lib/base/wait.h"

#include <chipd/chipd.h>

#define POLL_INTERVAL_NS (50 * NS_PER_MS)

static _Thread_local struct interrupt_watch {
    bool (*is_interrupted)(void *data);
    void *data;
} watch;

void chipd_watch_interrupts(bool (*is_interrupted)(void *data), void *data) {
    watch = (struct interrupt_watch){is_interrupted, data};
}

static uint64_t next_poll_time(void) {
    return watch.is_interrupted ? clock_now() + POLL_INTERVAL_NS : NEVER;
}

/* The watch is off while its function runs, so that the waits of that function do not call it. */
static bool poll_for_interrupt(void) {
    struct interrupt_watch saved = watch;
    watch.is_interrupted = NULL;
    bool is_interrupted = saved.is_interrupted && saved.is_interrupted(saved.data);
    watch = saved;
    return is_interrupted;
}

struct wait wait_interruptibly_until(uint64_t deadline) {
    return (struct wait){.deadline = deadline, .next_poll = next_poll_time()};
}

struct wait wait_for_ms(int64_t timeout_ms) {
    return wait_until(timeout_ms < 0 ? NEVER : clock_after_ms(clock_now(), (uint64_t)timeout_ms));
}

enum wait_result wait_expire(struct wait *wait, pthread_mutex_t *lock) {
    if (wait->deadline <= wait->next_poll)
        return WAIT_TIMED_OUT;
    pthread_mutex_unlock(lock);
    bool is_interrupted = poll_for_interrupt();
    pthread_mutex_lock(lock);
    wait->next_poll = next_poll_time();
    return is_interrupted ? WAIT_INTERRUPTED : WAIT_AGAIN;
}

enum wait_result wait_on(struct wait *wait, pthread_cond_t *condition, pthread_mutex_t *lock) {
    if (wait_is_due(wait))
        return wait_expire(wait, lock);
    condition_wait_until(condition, lock, wait_wake_time(wait));
    return WAIT_AGAIN;
}

uint64_t timeout_left_ms(uint64_t timeout_ms, uint64_t since) {
    if (!timeout_ms)
        return 0;
    uint64_t elapsed_ms = (clock_now() - since) / NS_PER_MS;
    return elapsed_ms < timeout_ms ? timeout_ms - elapsed_ms : 1;
}

/* Monotonic time in nanoseconds. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NEVER UINT64_MAX

/* clock_now() returns the time of CLOCK_MONOTONIC, which all processes of a host share. */
static inline uint64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* clock_after_ms() returns the time `ms` after `since`, or NEVER if that would overflow. */
static inline uint64_t clock_after_ms(uint64_t since, uint64_t ms) {
    return ms > (NEVER - since) / NS_PER_MS ? NEVER : since + ms * NS_PER_MS;
}

/* clock_timespec() converts nanoseconds to a struct timespec. */
static inline struct timespec clock_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

/* condition_wait_until() waits on the condition once, with the lock held. It returns false if
 * clock_now() has reached the deadline, which may be NEVER. */
static inline bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock,
                                        uint64_t deadline) {
    if (deadline == NEVER)
        return pthread_cond_wait(condition, lock) == 0;
    struct timespec until = clock_timespec(deadline);
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until) == 0;
}

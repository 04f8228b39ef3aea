/* The controller of spinning. All its constants are at the top. */
#include "proto/channel/spin.h"

#include "core/base/clock.h"

#include <sched.h>
#include <stdatomic.h>

/* This is the longest spin. It is several times the 5 to 50 us that a wake-up costs, so after a
 * longer wait the wake-up adds little. */
#define FULL_SPIN_NS (200 * NS_PER_US)
/* Each miss halves the budget. This many misses bring it down to about 3 us. */
#define MAX_MISSES 6
/* Yielding the core takes a system call, during which the awaited event goes unseen. So a host with
 * cores to spare does not yield for this long, which is about what a small run takes. */
#define NO_YIELD_NS (25 * NS_PER_US)
/* After that time, it yields once in this many polls. */
#define POLLS_PER_YIELD 32
/* A host with fewer cores yields at every poll, since the other side may need this very core. */
#define MANY_CORES 8

static bool has_cores_to_spare(void) {
    static atomic_int cores;
    cpu_set_t allowed;
    if (!cores)
        cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    return cores >= MANY_CORES;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void spin_start(struct spinner *spinner, uint64_t now) {
    spinner->started = now;
}

static bool is_time_to_yield(struct spinner *spinner, uint64_t now) {
    if (!has_cores_to_spare())
        return true;
    if (now - spinner->started <= NO_YIELD_NS)
        return false;
    spinner->polls++;
    return spinner->polls % POLLS_PER_YIELD == 0;
}

bool spin_again(struct spinner *spinner, uint64_t now) {
    uint64_t budget = FULL_SPIN_NS >> spinner->misses;
    if (now - spinner->started > budget)
        return false;
    if (is_time_to_yield(spinner, now))
        sched_yield();
    else
        relax();
    return true;
}

void spin_end(struct spinner *spinner, uint64_t now) {
    if (now - spinner->started <= FULL_SPIN_NS)
        spinner->misses = 0;
    else if (spinner->misses < MAX_MISSES)
        spinner->misses++;
}

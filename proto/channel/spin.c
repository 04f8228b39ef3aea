#include "proto/channel/spin.h"

#include "core/base/clock.h"

#include <sched.h>
#include <stdatomic.h>

#define FULL_SPIN_NS (200 * NS_PER_US)
/* Each miss halves the budget, down to about 3 us. */
#define MAX_MISSES 6

/* Offering the core takes a system call, in which what is waited for goes unseen. With cores to
 * spare, none is made for as long as a small run takes. */
#define SELFISH_NS (25 * NS_PER_US)
#define LOOKS_PER_YIELD 32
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

bool spin_again(struct spinner *spinner, uint64_t now) {
    if (now - spinner->started > FULL_SPIN_NS >> spinner->misses)
        return false;
    if (!has_cores_to_spare() ||
        (now - spinner->started > SELFISH_NS && ++spinner->looks % LOOKS_PER_YIELD == 0))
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

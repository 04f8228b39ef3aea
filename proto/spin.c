#include "proto/spin.h"

#include "core/clock.h"

#include <sched.h>

#define FULL_SPIN_NS (200 * NS_PER_US)
/* Each miss halves the budget, down to about 3 us. */
#define MAX_MISSES 6

void spin_start(struct spinner *spinner, uint64_t now) {
    spinner->started = now;
}

bool spin_again(struct spinner *spinner, uint64_t now) {
    if (now - spinner->started > FULL_SPIN_NS >> spinner->misses)
        return false;
    sched_yield();
    return true;
}

void spin_end(struct spinner *spinner, uint64_t now) {
    if (now - spinner->started <= FULL_SPIN_NS)
        spinner->misses = 0;
    else if (spinner->misses < MAX_MISSES)
        spinner->misses++;
}

/* How long to spin before sleeping. Sleeping costs a wake-up of 5 to 50 us; spinning costs a core
 * that the other side may need. So a spinner spins for about as long as spinning has lately paid,
 * and offers its core between looks: all of them, on a host with few cores. One thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it starts with the full budget. */
struct spinner {
    unsigned misses; /* waits in a row that even a full spin would not have covered */
    unsigned looks;
    uint64_t started;
};

void spin_start(struct spinner *spinner, uint64_t now);
/* Pauses once. False when it is time to sleep instead. */
bool spin_again(struct spinner *spinner, uint64_t now);
/* What was waited for has come, whether to a spinning or to a sleeping thread. */
void spin_end(struct spinner *spinner, uint64_t now);

/* How long to spin before sleeping. Sleeping costs a wake-up of 5 to 50 us, and spinning costs a
 * core that the other side may need. So a spinner spins for about as long as spinning has lately
 * paid, and yields its core between polls. Only one thread may use a spinner at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed spinner starts with the full budget. */
struct spinner {
    unsigned misses;  /* waits in a row that even a full spin would not have covered */
    unsigned polls;   /* counts towards the next yield */
    uint64_t started; /* when the current wait began */
};

/* spin_start() begins a wait. */
void spin_start(struct spinner *spinner, uint64_t now);
/* spin_again() pauses once between two polls. It returns false when it is time to sleep instead. */
bool spin_again(struct spinner *spinner, uint64_t now);
/* spin_end() ends the wait when its event has come, whether the thread was spinning or asleep. The
 * wait's length sets the next budget. */
void spin_end(struct spinner *spinner, uint64_t now);

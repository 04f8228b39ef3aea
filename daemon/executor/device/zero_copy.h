/* Whether a kernel works on a run's small tensors directly, in pinned host memory. That saves two
 * transfers, which are most of such a run's time. But a kernel that comes back to the same words,
 * as with atomics, can be 300 times slower there. So only runs that have been quick try it, and
 * they keep to it only while it is no slower. Pure. */
#pragma once

#include "core/bind.h"

#define MAX_DIRECT_BYTES (64 * KIB)
#define DIRECT_TRIALS 64

/* Zeroed, it knows of no run. */
struct direct_trials {
    struct direct_trial {
        uint64_t key;
        uint64_t staged_ns; /* the least that one has taken with transfers */
        uint64_t ended_at;
        uint32_t staged_runs;          /* that are to come before the next direct one */
        uint32_t slow_runs, good_runs; /* direct ones in a row */
        uint32_t setbacks;
    } all[DIRECT_TRIALS];
};

struct direct_times {
    uint64_t began, seen_at_work, seen_ended;
};

/* The same, and not 0, for runs of one kernel on the same sizes and integers. */
uint64_t direct_key(uint64_t kernel, const chipd_launch *launch, const struct argument *arguments,
                    size_t count);
bool direct_choose(struct direct_trials *trials, uint64_t key);
void direct_learn(struct direct_trials *trials, uint64_t key, bool was_direct,
                  struct direct_times times);

/* Whether a kernel works on a run's small tensors where they lie, in pinned host memory. That saves
 * two transfers, which are most of such a run's time. But a kernel that comes back to the same
 * words, as with atomics, can be 300 times slower there. So only a run that has been quick tries
 * it, and keeps to it only while it is no slower. This module is pure. */
#pragma once

#include "core/callable/bind.h"
#include "daemon/executor/base/tuning.h"

#define ZERO_COPY_PROBES 64

/* What has been learned about the runs with one key. */
struct zero_copy_probe {
    uint64_t key;
    uint64_t staged_ns;   /* the least time that such a run has taken with transfers */
    uint64_t ended_at;    /* when the latest was seen to have ended */
    uint32_t staged_runs; /* how many are still to use transfers before the next tries without */
    uint32_t slow_runs;   /* zero-copy runs in a row that were slower */
    uint32_t good_runs;   /* zero-copy runs in a row that were not */
    uint32_t back_offs;
};

/* A zeroed table knows of no run. A key replaces another that has the same slot. */
struct zero_copy_probes {
    struct zero_copy_probe all[ZERO_COPY_PROBES];
};

/* The times of one run, by clock_now(). */
struct zero_copy_times {
    uint64_t began;
    uint64_t seen_at_work; /* the last look that found it unfinished */
    uint64_t seen_ended;
};

/* zero_copy_key() returns the same number, never 0, for runs of one kernel with the same sizes and
 * integers. */
uint64_t zero_copy_key(uint64_t kernel, const chipd_launch *launch,
                       const struct argument *arguments, size_t count);
/* zero_copy_choose() says whether the next run with this key should do without transfers. */
bool zero_copy_choose(struct zero_copy_probes *probes, uint64_t key);
/* zero_copy_learn() takes the times of a run that has succeeded. */
void zero_copy_learn(struct zero_copy_probes *probes, uint64_t key, bool was_zero_copy,
                     struct zero_copy_times times);

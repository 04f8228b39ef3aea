/* How runs have fared: their outcomes and their latencies, for the metrics. Each set has one writer
 * at a time, and any process may read it. */
#pragma once

#include "core/base/base.h"
#include "core/base/clock.h"

#include <chipd/types.h>

#include <stdatomic.h>

/* A run's outcome is its chipd_status. */
#define OUTCOMES (CHIPD_ERR_DENIED + 1)

/* These are the upper ends of a histogram's buckets. Its last bucket has none. */
static const uint32_t latency_bounds_us[] = {
    10,    25,    50,     100,    250,    500,     1000,    2500,     5000,     10000,
    25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 10000000, 60000000, 600000000};

struct histogram {
    _Atomic uint64_t sum_ns;
    _Atomic uint64_t counts[COUNT_OF(latency_bounds_us) + 1];
};

struct measures {
    _Atomic uint64_t busy_ns; /* how long the device has had work */
    _Atomic uint64_t outcomes[OUTCOMES];
    struct histogram queued;  /* the time until a run goes to the device */
    struct histogram running; /* the time from then until it ends */
};

/* measure_add() adds to a counter that has no other writer, and so needs no locked instruction. */
static inline void measure_add(_Atomic uint64_t *measure, uint64_t amount) {
    atomic_store_explicit(measure, atomic_load_explicit(measure, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* measures_count_outcome() counts a run that has ended. An unknown status counts as CHIPD_ERR_RUN.
 */
static inline void measures_count_outcome(struct measures *measures, chipd_status status) {
    measure_add(&measures->outcomes[status < OUTCOMES ? status : CHIPD_ERR_RUN], 1);
}

/* histogram_add() counts one duration. */
static inline void histogram_add(struct histogram *histogram, uint64_t ns) {
    size_t bucket = 0;
    while (bucket < COUNT_OF(latency_bounds_us) && ns > latency_bounds_us[bucket] * NS_PER_US)
        bucket++;
    measure_add(&histogram->counts[bucket], 1);
    measure_add(&histogram->sum_ns, ns);
}

/* histogram_merge() adds the counts of `more` to `sum`. */
static inline void histogram_merge(struct histogram *sum, const struct histogram *more) {
    measure_add(&sum->sum_ns, more->sum_ns);
    for (size_t i = 0; i < COUNT_OF(sum->counts); i++)
        measure_add(&sum->counts[i], more->counts[i]);
}

/* measures_merge() adds all of `more` to `sum`. */
static inline void measures_merge(struct measures *sum, const struct measures *more) {
    measure_add(&sum->busy_ns, more->busy_ns);
    for (size_t i = 0; i < OUTCOMES; i++)
        measure_add(&sum->outcomes[i], more->outcomes[i]);
    histogram_merge(&sum->queued, &more->queued);
    histogram_merge(&sum->running, &more->running);
}

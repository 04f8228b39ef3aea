/* How runs have fared. One process writes each set, and any may read it. */
#pragma once

#include "core/base/base.h"
#include "core/base/clock.h"

#include <chipd/types.h>

#include <stdatomic.h>

#define OUTCOMES (CHIPD_ERR_DENIED + 1)

/* The upper end of each bucket but the last. */
static const uint32_t latency_bounds_us[] = {
    10,    25,    50,     100,    250,    500,     1000,    2500,     5000,     10000,
    25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 10000000, 60000000, 600000000};

struct histogram {
    _Atomic uint64_t sum_ns, counts[COUNT_OF(latency_bounds_us) + 1];
};

struct measures {
    _Atomic uint64_t busy_ns; /* with work on the device */
    _Atomic uint64_t outcomes[OUTCOMES];
    struct histogram queued, running; /* until a run goes to the device, and from then on */
};

/* Without a locked instruction. */
static inline void measure_add(_Atomic uint64_t *measure, uint64_t amount) {
    atomic_store_explicit(measure, atomic_load_explicit(measure, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline void measures_count_outcome(struct measures *measures, chipd_status status) {
    measure_add(&measures->outcomes[status < OUTCOMES ? status : CHIPD_ERR_RUN], 1);
}

static inline void histogram_add(struct histogram *histogram, uint64_t ns) {
    size_t bucket = 0;
    while (bucket < COUNT_OF(latency_bounds_us) && ns > latency_bounds_us[bucket] * NS_PER_US)
        bucket++;
    measure_add(&histogram->counts[bucket], 1);
    measure_add(&histogram->sum_ns, ns);
}

static inline void histogram_merge(struct histogram *sum, const struct histogram *more) {
    measure_add(&sum->sum_ns, more->sum_ns);
    for (size_t i = 0; i < COUNT_OF(sum->counts); i++)
        measure_add(&sum->counts[i], more->counts[i]);
}

static inline void measures_merge(struct measures *sum, const struct measures *more) {
    measure_add(&sum->busy_ns, more->busy_ns);
    for (size_t i = 0; i < OUTCOMES; i++)
        measure_add(&sum->outcomes[i], more->outcomes[i]);
    histogram_merge(&sum->queued, &more->queued);
    histogram_merge(&sum->running, &more->running);
}

/* The state of a benchmark, which every measure gets.
 *
 * In a measure, chipd and a floor take turns at the same work, on one device. The floor is the
 * plainest other way to do that work. A function named measure_X() adds samples for both sides, or
 * sets `skipped`. It ends the program if any timed work gives a wrong result. */
#pragma once

#include "bench/workloads.h"

#include <chipd/chipd.h>

struct samples {
    double *seconds;
    size_t count, capacity;
};

struct bench {
    chipd_worker *over_channel, *over_nng; /* two connections to one worker */
    size_t rounds;                         /* how many turns each side gets */
    size_t large_bytes;                    /* of a large tensor */

    /* The rest is reset before each measure. */
    size_t bytes_each_way; /* that a measure in GB/s moves; it starts as `large_bytes` */
    struct samples ours, theirs;
    double unfairness;   /* how far from an equal share the farthest of many clients was */
    const char *skipped; /* why the measure could not be taken, or NULL */
};

/* bench_add_samples() adds one sample, in seconds, to each side. */
void bench_add_samples(struct bench *bench, double ours, double theirs);
/* bench_add_round() does the same unless it is round 0, which only warms up. */
void bench_add_round(struct bench *bench, size_t round, double ours, double theirs);
/* bench_is_on_cpu() says whether the worker's device is a CPU. */
bool bench_is_on_cpu(const struct bench *bench);
/* bench_is_on_cuda() says whether the worker's backend is CUDA. */
bool bench_is_on_cuda(const struct bench *bench);
/* bench_connect_to_tenant() returns a connection to a tenant of the benchmark's own, which has
 * nothing to lose in a crash. It lasts until the program ends. */
chipd_worker *bench_connect_to_tenant(const struct bench *bench, size_t number);
/* check_word() ends the program unless timed work has given the right result. */
void check_word(uint32_t got, uint32_t wanted);

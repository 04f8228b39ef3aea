/* taskctl bench: the worker and a floor take turns at the same work, in one run on one device. */
#pragma once

#include "command.h"

#include <chipd/chipd.h>

struct samples {
    double *seconds;
    size_t count, capacity;
};

struct bench {
    chipd_worker *local, *remote; /* over the channel, and over nng */
    size_t rounds;
    size_t large_bytes;
    struct floor *floor; /* started when it is first needed */
    struct samples ours, theirs;
    const char *skipped; /* why the measure could not be taken */
};

void samples_add(struct samples *samples, double seconds);

/* A sample of each side, unless it is round 0, which only warms up. */
void add_round(struct bench *bench, size_t round, double ours, double theirs);
void check_word(uint32_t got, uint32_t wanted);
/* NULL if none has the module, and then the measure is skipped. */
const char *find_python(struct bench *bench, const char *module);

/* bench_copy.c */
void measure_cast(struct bench *bench);
void measure_copy(struct bench *bench);

/* bench_floor.c: has the floor program do the work `count` times, and returns the seconds of each.
 */
const double *floor_measure(struct bench *bench, const char *work, size_t count);

/* bench_runs.c. Each fills the samples of both sides. */
void measure_local(struct bench *bench);
void measure_over_nng(struct bench *bench);
void measure_pipelined(struct bench *bench);
void measure_shared(struct bench *bench);
void measure_stream(struct bench *bench);

/* bench_process.c */
void measure_submit(struct bench *bench);
struct idle_cost {
    double cpu_percent; /* of one core, for the supervisor and the executor together */
    double supervisor_mib;
};
struct idle_cost measure_idle(struct bench *bench);

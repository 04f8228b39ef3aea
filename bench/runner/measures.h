/* The table of measures. To add a measure, write its function and add a row. */
#pragma once

#include "bench/runner/bench.h"

enum unit {
    MICROSECONDS,
    MILLISECONDS,
    RUNS_A_SECOND,
    GB_A_SECOND
};

enum platform {
    OPENCL_GPU,
    OPENCL_CPU,
    CUDA,
    PLATFORMS
};

/* In place of a target, this says that the platform cannot take the measure. */
#define NOT_THERE (-1)

/* The report calls a measure's target its reach. A limit of 0 means that there is none. */
struct measure {
    const char *name;         /* for --only */
    const char *what, *floor; /* what each side does, in the report's words */
    enum unit unit;
    /* If this is set, the ratio is the floor's time over chipd's, and must be at least the target.
     * Otherwise it is the inverse, and must be at most the target. */
    bool ratio_is_speed;
    double target[PLATFORMS];
    void (*take)(struct bench *);
    double max_median; /* in the unit; it holds where the ratio has no target, except on a CPU */
    double max_unfairness; /* see struct bench */
    double max_excess;     /* over the floor, in the unit; it replaces all other limits */
};

extern const struct measure measures[];
extern const size_t measure_count;

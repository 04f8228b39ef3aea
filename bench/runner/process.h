/* The measures of whole processes. */
#pragma once

#include "bench/runner/bench.h"

struct idle_cost {
    double cpu_percent; /* of one core, for the supervisor and the executor together */
    double supervisor_mib;
};

/* process_mib() returns a line of a process's status, such as "VmRSS:", in MiB. */
double process_mib(uint64_t pid, const char *key);
/* measure_submit() times a whole `taskctl submit`, beside a script that uses pyopencl. */
void measure_submit(struct bench *bench);
/* measure_idle() returns what the worker costs while nobody uses it. It takes some seconds. */
struct idle_cost measure_idle(struct bench *bench);

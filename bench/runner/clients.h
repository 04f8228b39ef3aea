/* The measures of many clients at once. */
#pragma once

#include "bench/runner/bench.h"

/* measure_clients() times small runs of many threads of one tenant, beside one thread alone. */
void measure_clients(struct bench *bench);
/* measure_tenants() spreads those threads over several tenants. */
void measure_tenants(struct bench *bench);
/* measure_processes() times many client processes, beside processes with their own contexts. */
void measure_processes(struct bench *bench);
/* bench_serve_as_client() is one of those client processes. It returns when its stdin ends. */
void bench_serve_as_client(const char *url);

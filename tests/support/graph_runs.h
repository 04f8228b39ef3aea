/* Running the orchestrations of graphs.c, on four queues. */
#pragma once

#include "tests/support/worker.h"

/* graph_child() returns one of the kernels that the orchestrations launch. */
chipd_callable *graph_child(const char *entry);
/* graph_named() returns the composite whose orchestration is this entry of graphs.c. */
chipd_callable *graph_named(const char *entry);
/* submit_graph() submits that composite with the arguments x and n, at this level of profile. */
chipd_job *submit_graph(const char *entry, const chipd_tensor *x, int64_t n, uint32_t profile);
/* profile_graph() runs that composite, and returns its profile. That lasts until the next call. */
const chipd_profile_info *profile_graph(const char *entry, const chipd_tensor *x, uint32_t level);
/* count_spans() returns how many of a profile's spans have the name. */
size_t count_spans(const chipd_profile_info *profile, const char *name);
/* skip_if_shuffled() skips the case on the shuffled device, which runs one command at a time. */
void skip_if_shuffled(void);

/* same_ints() requires an array to start with these int32_t. */
#define same_ints(got, ...) \
    assert_memory_equal(got, ((int32_t[]){__VA_ARGS__}), sizeof((int32_t[]){__VA_ARGS__}))

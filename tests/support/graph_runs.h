/* Running the orchestrations of graphs.c, on four queues. */
#pragma once

#include "tests/support/worker.h"

chipd_callable *graph_child(const char *entry);
chipd_callable *graph_named(const char *entry);
chipd_job *submit_graph(const char *entry, const chipd_tensor *x, int64_t n, uint32_t profile);
/* It lasts until the next. */
const chipd_profile_info *profile_graph(const char *entry, const chipd_tensor *x, uint32_t level);
size_t count_spans(const chipd_profile_info *profile, const char *name);
void skip_if_shuffled(void);

#define same_ints(got, ...) \
    assert_memory_equal(got, ((int32_t[]){__VA_ARGS__}), sizeof((int32_t[]){__VA_ARGS__}))

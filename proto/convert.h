/* Between our own structs and their messages. What is made lives in the arena, and a message
 * borrows the strings of its source. Any thread. */
#pragma once

#include "core/base/arena.h"
#include "worker.pb-c.h"

#include <chipd/chipd.h>

/* NULL gives NULL, both ways. */
chipd_status signature_to_message(struct arena *arena, const chipd_signature *signature,
                                  Chipd__Signature **out);
chipd_status signature_from_message(struct arena *arena, const Chipd__Signature *message,
                                    const chipd_signature **out);

struct device_list {
    const chipd_device_info **all;
    size_t count;
    size_t bound;
};

chipd_status devices_to_message(struct arena *arena, const struct device_list *list,
                                Chipd__Devices **out);
chipd_status devices_from_message(struct arena *arena, const Chipd__Devices *message,
                                  struct device_list *out);

/* The message borrows the launch's arrays. */
Chipd__Launch launch_to_message(const chipd_launch *launch);
chipd_status launch_from_message(const Chipd__Launch *message, chipd_launch *out);

/* Every counter, for code that treats them alike. */
// clang-format off
#define EACH_STAT(X) \
    X(uptime_ms) X(supervisor_pid) X(executor_pid) X(executor_restarts) X(connections) \
    X(callables) X(compilations) X(runs_done) X(runs_failed) X(tasks) X(requests_in_flight) \
    X(bytes_uploaded) X(bytes_downloaded) X(device_bytes) X(device_allocations) X(shared_bytes) \
    X(cache_hits) X(runs_replayed) X(residents) X(spare_executors) X(device_lost) X(state) \
    X(graphs_built) X(graph_tasks) X(graph_patches)
// clang-format on

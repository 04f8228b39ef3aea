/* Conversions between chipd's own structs and their messages. What they make lives in the arena,
 * and a message borrows the strings of its source. Any thread. */
#pragma once

#include "core/base/arena.h"
#include "worker.pb-c.h"

#include <chipd/chipd.h>

/* signature_to_message() makes a signature's message. NULL gives NULL. */
chipd_status signature_to_message(struct arena *arena, const chipd_signature *signature,
                                  Chipd__Signature **out);
/* signature_from_message() checks an untrusted message, and makes a signature that borrows nothing
 * from it. NULL gives NULL. */
chipd_status signature_from_message(struct arena *arena, const Chipd__Signature *message,
                                    const chipd_signature **out);

struct device_list {
    const chipd_device_info **all; /* the host's devices, the best first */
    size_t count;
    size_t bound; /* the index of the worker's own */
};

/* devices_to_message() makes a list's message. */
chipd_status devices_to_message(struct arena *arena, const struct device_list *list,
                                Chipd__Devices **out);
/* devices_from_message() copies a list out of a message, and makes its strings printable. It
 * refuses a message without the worker's own device. */
chipd_status devices_from_message(struct arena *arena, const Chipd__Devices *message,
                                  struct device_list *out);

/* launch_to_message() makes a message that borrows the launch's arrays. */
Chipd__Launch launch_to_message(const chipd_launch *launch);
/* launch_from_message() refuses more than three axes, and leaves the other checks to
 * launch_resolve(). NULL gives the default launch. */
chipd_status launch_from_message(const Chipd__Launch *message, chipd_launch *out);

/* EACH_STAT() applies X to the name of every counter that chipd_worker_stats and Stats share. */
// clang-format off
#define EACH_STAT(X) \
    X(uptime_ms) X(supervisor_pid) X(executor_pid) X(executor_restarts) X(connections) \
    X(callables) X(compilations) X(runs_done) X(runs_failed) X(tasks) X(requests_in_flight) \
    X(bytes_uploaded) X(bytes_downloaded) X(device_bytes) X(device_allocations) X(shared_bytes) \
    X(cache_hits) X(runs_replayed) X(residents) X(spare_executors) X(device_lost) X(state) \
    X(graphs_built) X(graph_tasks) X(graph_patches)
// clang-format on

/* The executor is the process that holds the device and serves one tenant's channels.
 *
 * One thread, the event loop, owns all of this and runs no client's code. Compilers and
 * orchestrations run on other threads, which share only the device context and the caches of
 * kernels and graphs. Only start-up and the supervisor's commands see the whole struct. */
#pragma once

#include "daemon/executor/event_loop.h"
#include "daemon/executor/inherit.h"

struct executor {
    struct device_context context;
    struct thread_pool orchestrators;
    /* These compile and pin. They are apart, so that orchestrations cannot hold that up. */
    struct thread_pool loaders;
    struct program_cache programs;
    struct buffer_table buffers;
    struct names names;
    struct scheduler scheduler;
    struct services services;
    struct event_loop loop;
    struct inheritance inheritance;
    bool is_serving; /* it has a tenant, and all that earlier executors have left */
};

/* The driver calls that the floors are made of. A call that fails gives up. */
#pragma once

#include "bench/floor/base.h"

enum kernel {
    TWICE,
    TOUCH,
    COUNT_UP,
    KERNELS
};
#define KERNEL_NAMES \
    { "twice", "touch", "count_up" }

/* How a read waits for its result. */
enum wait {
    NO_WAIT,
    BLOCKING_READ,
    FINISH, /* it waits for the whole queue */
    POLL,   /* it spins on an event */
    POLL_AND_YIELD
};

/* All commands go to one queue and do not wait, unless their comments say otherwise. */
struct driver {
    /* open() finds the worker's device, and builds the kernels. */
    void (*open)(void);
    void *(*create_buffer)(size_t size);
    void *(*allocate_pinned)(size_t size);
    /* bind() sets an argument for the kernel's later launches. CUDA also takes pinned memory. */
    void (*bind)(enum kernel, unsigned index, void *buffer);
    void (*launch)(enum kernel, size_t items);
    void (*zero)(void *buffer, size_t size);
    void (*write)(void *buffer, const void *from, size_t size);
    /* read() waits as its last argument says. */
    void (*read)(void *to, void *buffer, size_t size, enum wait);
    /* read_aside() uses a second queue, so that it can overlap with writes. */
    void (*read_aside)(void *to, void *buffer, size_t size);
    /* finish() waits for both queues. */
    void (*finish)(void);
    /* await_flag() has the queue write a word in host memory, and spins on it. OpenCL lacks it. */
    void (*await_flag)(void);
    /* launch_chain_as_graph() builds its graph at the first call only. OpenCL lacks it. */
    void (*launch_chain_as_graph)(enum kernel, size_t launches);
};

/* is_wanted_device() says whether a device is the worker's. The UUID has 16 bytes. */
bool is_wanted_device(const char *name, const unsigned char *uuid_or_null);

/* The driver calls that the floors are made of. One that fails gives up. */
#pragma once

#include "floor.h"

enum kernel {
    TWICE,
    TOUCH,
    COUNT_UP,
    KERNELS
};
#define KERNEL_NAMES \
    { "twice", "touch", "count_up" }

enum wait {
    NO_WAIT,
    BLOCKING_READ,
    FINISH,
    POLL,
    POLL_AND_YIELD
};

/* All commands go to one queue, except for read_aside(). finish() waits for both. */
struct driver {
    void (*open)(void);
    void *(*create_buffer)(size_t size);
    void *(*allocate_pinned)(size_t size);
    void (*bind)(enum kernel, unsigned index, void *buffer);
    void (*launch)(enum kernel, size_t items);
    void (*zero)(void *buffer, size_t size);
    void (*write)(void *buffer, const void *from, size_t size);
    void (*read)(void *to, void *buffer, size_t size, enum wait);
    void (*read_aside)(void *to, void *buffer, size_t size);
    void (*finish)(void);
    /* Only CUDA has these, and takes pinned memory for a buffer. The second makes its graph once.
     */
    void (*await_flag)(void);
    void (*launch_chain_as_graph)(enum kernel, size_t launches);
};

extern const struct driver opencl_driver, cuda_driver;

bool is_wanted_device(const char *name, const unsigned char *uuid_or_null);

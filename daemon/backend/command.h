/* The typed commands that work on the device's memory. The executor describes each one once, and
 * then either issues it to a queue or has it recorded in a command buffer. A command borrows all
 * that it points to, and only for that call. */
#pragma once

#include "core/callable/bind.h"
#include "core/callable/launch.h"
#include "core/tensor/copy_plan.h"

#define MAX_PATTERN_BYTES 16

struct device_kernel;
struct device_memory;

enum device_command_kind {
    DEVICE_LAUNCH,
    DEVICE_COPY,
    DEVICE_FILL,
    DEVICE_CONVERT,
    DEVICE_JOIN, /* it does nothing; in a command buffer, it joins its edges */
};

/* What one parameter of a kernel gets. */
struct device_argument {
    struct device_memory *memory; /* NULL for a scalar, and for an empty tensor */
    uint64_t offset, size;
    const struct argument *given; /* a scalar's value; an image's type, shape and tag */
};

struct launch_command {
    struct device_kernel *kernel;
    const chipd_launch *shape;               /* as launch_resolve() has made it; not empty */
    const struct device_argument *arguments; /* in the order of the kernel's parameters */
    /* If this is set, every memory has its address, and offsets need not have the device's
     * alignment. */
    bool by_address;
};

/* The two ranges do not overlap. */
struct copy_command {
    struct device_memory *to, *from;
    uint64_t to_offset, from_offset, size;
};

/* The pattern's size is a power of two of at most MAX_PATTERN_BYTES. It divides the offset and the
 * size. */
struct fill_command {
    struct device_memory *memory;
    uint64_t offset, size;
    const void *pattern;
    size_t pattern_size;
};

/* A copy that changes the layout or the type. The plan's addresses count from VIEW_ORIGIN in each
 * memory. */
struct convert_command {
    struct device_memory *to, *from;
    const struct copy_plan *plan;
};

struct device_command {
    enum device_command_kind kind;
    union {
        struct launch_command launch;
        struct copy_command copy;
        struct fill_command fill;
        struct convert_command convert;
    };
};

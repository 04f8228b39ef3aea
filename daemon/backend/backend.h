/* The interface between the executor and a driver.
 *
 * A device has one queue, and runs its commands in order. Commands return before they have run; the
 * host memory that they name must stay until a later fence has passed. Calls must not overlap,
 * except where it says "any thread". */
#pragma once

#include "core/bind.h"
#include "core/copy_plan.h"
#include "core/launch.h"
#include "proto/convert.h"

#include <chipd/chipd.h>

struct device_memory;
struct fence;

/* Backends extend these two. */
struct device {
    const struct device_ops *ops;
    const chipd_device_info *info;
    const char *identity;  /* what its binaries are for */
    uint64_t alignment;    /* of the offsets that a kernel can be given */
    bool uses_host_memory; /* kernels run on pinned memory where it lies, at full speed */
};

struct device_kernel {
    const chipd_signature *signature; /* as compiled; it lives in the arena of kernel_build */
    struct launch_limits limits;
    const char *entry;
    bool prints;
    bool is_slow_to_export; /* so that caching it would cost more than it saves */
};

/* In the order of the kernel's parameters. */
struct device_argument {
    struct device_memory *memory; /* NULL for an empty tensor */
    uint64_t offset, size;
    struct scalar value;
    const struct argument *given; /* for an image's type, shape and tag */
};

struct device_launch {
    const chipd_launch *shape; /* resolved */
    const struct device_argument *arguments;
    struct fence **done;
    struct fence **timer; /* if not NULL, it gets a fence for timer_read() */
};

struct device_ops {
    /* If the device uses host memory, `*host` gets its address; else NULL. */
    chipd_status (*memory_create)(struct device *, uint64_t size, struct device_memory **out,
                                  uint8_t **host);
    /* Any thread. Makes page-aligned host memory fast to transfer. Only if the device uses host
     * memory may the result be named in commands. */
    chipd_status (*memory_pin)(struct device *, void *host, uint64_t size,
                               struct device_memory **out);
    /* Safe while commands use created memory, but not pinned memory. */
    void (*memory_destroy)(struct device *, struct device_memory *);

    /* Any thread, for these three. */
    chipd_status (*kernel_build)(struct device *, const chipd_callable *, struct arena *,
                                 struct device_kernel **out);
    chipd_status (*kernel_export)(struct device *, struct device_kernel *, struct arena *,
                                  const void **binary, size_t *size);
    void (*kernel_destroy)(struct device *, struct device_kernel *);

    /* If `done` is not NULL, a command that is accepted sets it to a fence after itself. That is
     * cheaper than a mark of its own. */
    chipd_status (*write)(struct device *, struct device_memory *to, uint64_t offset,
                          const void *from, uint64_t size, struct fence **done);
    chipd_status (*read)(struct device *, void *to, struct device_memory *from, uint64_t offset,
                         uint64_t size, struct fence **done);
    chipd_status (*copy)(struct device *, struct device_memory *to, uint64_t to_offset,
                         struct device_memory *from, uint64_t from_offset, uint64_t size,
                         struct fence **done);
    chipd_status (*zero)(struct device *, struct device_memory *, uint64_t offset, uint64_t size);
    chipd_status (*launch)(struct device *, struct device_kernel *, const struct device_launch *);
    /* Any thread, until it has succeeded once. The next two need it first. */
    chipd_status (*load_builtins)(struct device *);
    /* The plan's addresses count from VIEW_ORIGIN in each memory. */
    chipd_status (*convert)(struct device *, struct device_memory *to, struct device_memory *from,
                            const struct copy_plan *);
    /* Writes the 8 bytes of the address at which kernels find the memory, if it never moves. */
    chipd_status (*locate)(struct device *, void *to, struct device_memory *);
    chipd_status (*mark)(struct device *, struct fence **done);
    /* Starts the commands that the driver is holding back. */
    void (*flush)(struct device *);

    /* Any thread. CHIPD_PENDING, CHIPD_OK, or an error after which the device is of no more use to
     * this process. */
    chipd_status (*fence_poll)(struct device *, struct fence *);
    /* Any thread, for these too, once the fence has passed. The first gives nanoseconds. The second
     * has all that kernels before the fence have printed written to stdout. */
    uint64_t (*timer_read)(struct device *, struct fence *);
    void (*drain_prints)(struct device *, struct fence *);
    void (*fence_destroy)(struct device *, struct fence *);
};

struct backend {
    /* Lists the devices, the best first, in the arena. */
    chipd_status (*list)(struct arena *, struct device_list *out);
    /* `info` is one of that list. A device stays open until the process ends. */
    chipd_status (*open)(const chipd_device_info *info, struct device **out);
};

extern const struct backend opencl_backend;

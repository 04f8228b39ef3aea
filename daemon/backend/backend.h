/* The interface between the executor and a driver.
 *
 * A queue runs its commands in order, and beside those of other queues. Commands return before they
 * have run; the memory that they name must stay until a later fence has passed. A queue and its
 * fences belong to one thread at a time. Any thread may make the other calls. */
#pragma once

#include "core/callable/bind.h"
#include "core/callable/kernel_traits.h"
#include "core/callable/launch.h"
#include "core/tensor/copy_plan.h"
#include "daemon/backend/tape.h"
#include "proto/convert.h"

#include <chipd/chipd.h>

struct fence;
struct device_graph;

/* Backends extend these four. */
struct device {
    const struct device_ops *ops;
    const chipd_device_info *info;
    const char *identity;  /* what its binaries are for */
    uint64_t alignment;    /* of the offsets that a kernel can be given, except by address */
    uint32_t usual_queues; /* enough to keep it busy with small tasks */
    bool uses_host_memory; /* kernels run on pinned memory where it lies, at full speed */
    bool reaches_pinned;   /* if not, they can still be launched on it, across a bus */
    /* Text that changes whenever the compiler or its headers do, for the keys of cached binaries.
     */
    const char *toolchain;
};

struct device_memory {
    _Atomic uint64_t address; /* 0 until someone has stored what locate() gives */
};

struct device_kernel {
    const chipd_signature *signature; /* as compiled; it lives in the arena of kernel_build */
    struct launch_limits limits;
    const char *entry;
    uint32_t alignment; /* these two are as in struct kernel_traits */
    bool prints;
    bool is_slow_to_export; /* so that caching it would cost more than it saves */
    bool takes_addresses;
};

/* device_kernel_set_traits() stores what is known of the kernel's code. */
static inline void device_kernel_set_traits(struct device_kernel *kernel,
                                            struct kernel_traits traits) {
    kernel->alignment = traits.alignment;
    kernel->prints = traits.prints;
}

enum queue_kind {
    QUEUE_PLAIN,
    QUEUE_PRINTING, /* once a fence has passed, what kernels have printed is on stdout */
    QUEUE_TIMED,    /* that too, and it keeps the times of its commands until they are taken */
    QUEUE_KINDS
};

struct device_queue {
    struct device *device;
    enum queue_kind kind;
    uint64_t timed_commands; /* so far; one call may make several */
    /* While it is set, launches, copies, fills and conversions go there instead, without a fence.
     * Only for a plain queue of a device that has graphs. */
    struct tape *tape;
};

/* In the order of the kernel's parameters. */
struct device_argument {
    struct device_memory *memory; /* NULL for an empty tensor */
    uint64_t offset, size;
    const struct argument *given; /* a scalar's value; an image's type, shape and tag */
};

struct device_launch {
    const chipd_launch *shape; /* resolved */
    const struct device_argument *arguments;
    struct fence **done;
    bool by_address; /* then every memory has its address, and offsets need no alignment */
};

/* Nanoseconds, by the device's clock except for the first. */
struct command_times {
    uint64_t asked; /* by clock_now(), just before `queued` */
    uint64_t queued, start, end;
};

#define MAX_PATTERN_BYTES 16

struct device_ops {
    /* If the device uses host memory, `*host` gets its address; else NULL. */
    chipd_status (*memory_create)(struct device *, uint64_t size, struct device_memory **out,
                                  uint8_t **host);
    /* Makes page-aligned host memory fast to transfer. Only if the device uses host memory may the
     * result be named in commands, or in launches if it reaches it. */
    chipd_status (*memory_pin)(struct device *, void *host, uint64_t size,
                               struct device_memory **out);
    void (*memory_destroy)(struct device *, struct device_memory *);

    chipd_status (*kernel_build)(struct device *, const chipd_callable *, struct arena *,
                                 struct device_kernel **out);
    chipd_status (*kernel_export)(struct device *, struct device_kernel *, struct arena *,
                                  const void **binary, size_t *size);
    void (*kernel_destroy)(struct device *, struct device_kernel *);
    /* convert() and locate() need this to have succeeded once. */
    chipd_status (*load_builtins)(struct device *);
    /* It lasts as long as the device. */
    chipd_status (*queue_create)(struct device *, enum queue_kind, struct device_queue **out);

    /* If `done` is not NULL, a command that is accepted sets it to a fence after itself. That is
     * cheaper than a mark of its own. */
    chipd_status (*write)(struct device_queue *, struct device_memory *to, uint64_t offset,
                          const void *from, uint64_t size, struct fence **done);
    chipd_status (*read)(struct device_queue *, void *to, struct device_memory *from,
                         uint64_t offset, uint64_t size, struct fence **done);
    chipd_status (*copy)(struct device_queue *, struct device_memory *to, uint64_t to_offset,
                         struct device_memory *from, uint64_t from_offset, uint64_t size,
                         struct fence **done);
    /* The pattern is copied. Its size is a power of two that divides the offset and the size. */
    chipd_status (*fill)(struct device_queue *, struct device_memory *, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size);
    chipd_status (*launch)(struct device_queue *, struct device_kernel *,
                           const struct device_launch *);
    /* The plan's addresses count from VIEW_ORIGIN in each memory. */
    chipd_status (*convert)(struct device_queue *, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *);
    /* Writes the 8 bytes of the address at which kernels find the memory, if it never moves. */
    chipd_status (*locate)(struct device_queue *, void *to, struct device_memory *);
    chipd_status (*mark)(struct device_queue *, struct fence **done);
    /* Holds later commands until another queue's fence has passed. That queue has been flushed, and
     * the fence may be destroyed at once. */
    chipd_status (*wait)(struct device_queue *, struct fence *);
    /* Starts the commands that the driver is holding back. */
    void (*flush)(struct device_queue *);

    /* CHIPD_PENDING, CHIPD_OK, or an error after which the device is of no more use to this
     * process. */
    chipd_status (*fence_poll)(struct device_queue *, struct fence *);
    /* Accepts NULL. */
    void (*fence_destroy)(struct device_queue *, struct fence *);
    /* Of the oldest timed command, which has run. */
    struct command_times (*times_take)(struct device_queue *);

    /* A graph is a tape that the driver runs as one command. All NULL if the device has none. */
    chipd_status (*graph_create)(struct device *, const struct tape *, struct device_graph **out);
    /* Gives one command its values from a tape of the same shape, for later launches. */
    chipd_status (*graph_patch)(struct device *, struct device_graph *, const struct tape *,
                                uint32_t index);
    chipd_status (*graph_launch)(struct device_queue *, struct device_graph *);
    /* Its launches have run. Accepts NULL. */
    void (*graph_destroy)(struct device *, struct device_graph *);
    /* Queues the commands one by one. */
    chipd_status (*tape_play)(struct device_queue *, const struct tape *);
};

struct backend {
    /* Lists the devices, the best first, in the arena. */
    chipd_status (*list)(struct arena *, struct device_list *out);
    /* `info` is one of that list. A device stays open until the process ends. */
    chipd_status (*open)(const chipd_device_info *info, struct device **out);
};

extern const struct backend opencl_backend, cuda_backend;

/* choice.c. A backend that the selector names must work. Unless `only_its_own`, the others'
 * devices are listed too, which loads their drivers. */
const struct backend *backend_choose(const char *selector, bool only_its_own);

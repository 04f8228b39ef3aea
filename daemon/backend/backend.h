/* The interface between the executor and a driver.
 *
 * A queue runs its commands in order, and beside those of other queues. Commands return before they
 * have run, so the memory that they name must stay until a later fence has passed. A queue and its
 * fences belong to one thread at a time. Any thread may make the other calls.
 *
 * A backend embeds struct device, device_memory, device_kernel and device_queue as the first member
 * of its own structs. It defines struct fence and device_graph itself. */
#pragma once

#include "core/callable/kernel_traits.h"
#include "daemon/backend/command_buffer.h"
#include "proto/convert.h"

#include <chipd/chipd.h>

#include <assert.h>

struct fence;
struct device_graph;

struct device {
    const struct device_ops *ops;
    const chipd_device_info *info;
    const char *identity;  /* names the device and the driver that its binaries are for */
    uint64_t alignment;    /* of the offsets that a kernel can be given, except by address */
    uint32_t usual_queues; /* enough queues to keep it busy with small tasks */
    bool uses_host_memory; /* kernels run on pinned memory where it lies, at full speed */
    bool reaches_pinned;   /* kernels can be launched on pinned memory, but across a bus */
    /* This text changes whenever the compiler or its headers do. Keys of cached binaries hold it.
     */
    const char *toolchain;
};

struct device_memory {
    _Atomic uint64_t address; /* 0 until someone has stored what locate() gives */
};

struct device_kernel {
    const chipd_signature *signature; /* as compiled; it lives in the arena of kernel_build() */
    struct launch_limits limits;
    const char *entry;
    uint32_t alignment;     /* as in struct kernel_traits */
    bool prints;            /* as in struct kernel_traits */
    bool is_slow_to_export; /* caching it would cost more than it saves */
    bool takes_addresses;   /* it can be launched with `by_address` */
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
    QUEUE_TIMED,    /* it prints too, and keeps the times of its commands until they are taken */
    QUEUE_KINDS
};

struct device_queue {
    struct device *device;
    enum queue_kind kind;
    uint64_t timed_commands; /* how many it has timed so far; one call may make several */
};

/* The arguments of launch(). struct launch_command explains them. */
struct device_launch {
    const chipd_launch *shape;
    const struct device_argument *arguments;
    struct fence **done;
    bool by_address;
};

/* The times of one command, in nanoseconds. */
struct command_times {
    uint64_t asked;              /* by clock_now(), just before `queued` */
    uint64_t queued, start, end; /* by the device's clock */
};

struct device_ops {
    /* ---- Memory ---- */

    /* memory_create() allocates memory on the device, and may block. `*host` gets its address if
     * the device uses host memory, and otherwise NULL. */
    chipd_status (*memory_create)(struct device *, uint64_t size, struct device_memory **out,
                                  uint8_t **host);
    /* memory_pin() makes page-aligned host memory fast to transfer, and may block. Commands may
     * name the result only if the device uses host memory. Launches also may if it reaches it. */
    chipd_status (*memory_pin)(struct device *, void *host, uint64_t size,
                               struct device_memory **out);
    /* memory_destroy() frees or unpins memory whose commands have all run. */
    void (*memory_destroy)(struct device *, struct device_memory *);

    /* ---- Kernels ---- */

    /* kernel_build() compiles and loads a kernel, and blocks. The arena must outlast the kernel. */
    chipd_status (*kernel_build)(struct device *, const chipd_callable *, struct arena *,
                                 struct device_kernel **out);
    /* kernel_export() returns a binary from which the kernel can be built again. The binary lasts
     * while both the arena and the kernel do. */
    chipd_status (*kernel_export)(struct device *, struct device_kernel *, struct arena *,
                                  const void **binary, size_t *size);
    /* kernel_destroy() unloads a kernel whose launches have all run. */
    void (*kernel_destroy)(struct device *, struct device_kernel *);
    /* load_builtins() compiles what convert() and locate() need. It blocks until it has succeeded
     * once. */
    chipd_status (*load_builtins)(struct device *);

    /* ---- Queues and commands. If `done` is not NULL, a command that is accepted sets it to a
     * fence after itself. That is cheaper than a call of mark(). ---- */

    /* queue_create() makes a queue, which lasts as long as the device. */
    chipd_status (*queue_create)(struct device *, enum queue_kind, struct device_queue **out);
    /* write() queues an upload. */
    chipd_status (*write)(struct device_queue *, struct device_memory *to, uint64_t offset,
                          const void *from, uint64_t size, struct fence **done);
    /* read() queues a download. */
    chipd_status (*read)(struct device_queue *, void *to, struct device_memory *from,
                         uint64_t offset, uint64_t size, struct fence **done);
    /* copy() queues what a struct copy_command describes. */
    chipd_status (*copy)(struct device_queue *, struct device_memory *to, uint64_t to_offset,
                         struct device_memory *from, uint64_t from_offset, uint64_t size,
                         struct fence **done);
    /* fill() queues what a struct fill_command describes. It copies the pattern. */
    chipd_status (*fill)(struct device_queue *, struct device_memory *, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size);
    /* launch() queues what a struct launch_command describes. It copies the arguments. */
    chipd_status (*launch)(struct device_queue *, struct device_kernel *,
                           const struct device_launch *);
    /* convert() queues what a struct convert_command describes. */
    chipd_status (*convert)(struct device_queue *, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *);
    /* locate() queues a command that writes the 8 bytes of the address at which kernels find the
     * memory. It fails on a device whose memory may move. */
    chipd_status (*locate)(struct device_queue *, void *to, struct device_memory *);
    /* mark() makes a fence after the queue's commands so far. */
    chipd_status (*mark)(struct device_queue *, struct fence **done);
    /* wait() holds the queue's later commands until another queue's fence has passed. That queue
     * must have been flushed. The fence may be destroyed at once. */
    chipd_status (*wait)(struct device_queue *, struct fence *);
    /* flush() starts the commands that the driver is holding back. */
    void (*flush)(struct device_queue *);

    /* ---- Fences and times ---- */

    /* fence_poll() returns CHIPD_PENDING or CHIPD_OK, and does not wait for commands. After any
     * other result, the device is of no more use to this process. */
    chipd_status (*fence_poll)(struct device_queue *, struct fence *);
    /* fence_destroy() frees a fence of the queue, and accepts NULL. */
    void (*fence_destroy)(struct device_queue *, struct fence *);
    /* times_take() returns the times of the oldest timed command, which must have run. */
    struct command_times (*times_take)(struct device_queue *);

    /* ---- Command buffers and graphs. A graph is a command buffer that the driver runs as one
     * command. These entries are all NULL if the device has no graphs, and they work only with
     * plain queues. ---- */

    /* record() encodes a command other than a join, and appends it to the buffer. It refuses what
     * the command's own entry above would refuse. Equal encodings must mean equal effects, even
     * after memory has been freed and allocated again. */
    chipd_status (*record)(struct device *, const struct device_command *, struct command_buffer *);
    /* play() queues the buffer's commands one by one. The buffer may change at once. */
    chipd_status (*play)(struct device_queue *, const struct command_buffer *);
    /* graph_create() makes a graph of the buffer's commands. It keeps no pointer to the buffer. */
    chipd_status (*graph_create)(struct device *, const struct command_buffer *,
                                 struct device_graph **out);
    /* graph_patch() gives one command the values that it has in a buffer of the graph's shape. That
     * affects only later launches of the graph. */
    chipd_status (*graph_patch)(struct device *, struct device_graph *,
                                const struct command_buffer *, uint32_t index);
    /* graph_launch() queues the whole graph. */
    chipd_status (*graph_launch)(struct device_queue *, struct device_graph *);
    /* graph_destroy() frees a graph whose launches have all run, and accepts NULL. */
    void (*graph_destroy)(struct device *, struct device_graph *);
};

/* device_issue() queues a typed command through its entry of `ops`. A fill and a conversion leave
 * `done` unset. */
static inline chipd_status device_issue(const struct device_ops *ops, struct device_queue *queue,
                                        const struct device_command *command, struct fence **done) {
    switch (command->kind) {
    case DEVICE_LAUNCH:
        return ops->launch(queue, command->launch.kernel,
                           &(struct device_launch){.shape = command->launch.shape,
                                                   .arguments = command->launch.arguments,
                                                   .done = done,
                                                   .by_address = command->launch.by_address});
    case DEVICE_COPY:
        return ops->copy(queue, command->copy.to, command->copy.to_offset, command->copy.from,
                         command->copy.from_offset, command->copy.size, done);
    case DEVICE_FILL:
        return ops->fill(queue, command->fill.memory, command->fill.offset, command->fill.size,
                         command->fill.pattern, command->fill.pattern_size);
    case DEVICE_CONVERT:
        return ops->convert(queue, command->convert.to, command->convert.from,
                            command->convert.plan);
    case DEVICE_JOIN: /* a queue is in order anyway */
        break;
    }
    return CHIPD_OK;
}

struct backend {
    /* list() describes the backend's devices in the arena, the best first. */
    chipd_status (*list)(struct arena *, struct device_list *out);
    /* open() opens a device of that list. It stays open until the process ends. */
    chipd_status (*open)(const chipd_device_info *info, struct device **out);
};

extern const struct backend opencl_backend, cuda_backend;

/* backend_choose() returns the backend for a selector. A backend that the selector names must work.
 * Unless `only_its_own` is set, the other backends' devices are listed too, which loads their
 * drivers. choice.c defines it, and a test's program may link its own instead. */
const struct backend *backend_choose(const char *selector, bool only_its_own);

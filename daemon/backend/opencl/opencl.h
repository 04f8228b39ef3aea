/* What the files of the OpenCL backend share. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120

#include "core/base/list.h"
#include "daemon/backend/analysis/type_name.h"
#include "daemon/backend/backend.h"

#include <CL/cl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct opencl_listing {
    chipd_device_info info;
    cl_platform_id platform;
    cl_device_id id;
    cl_device_type type;
};

#define MAX_ECHOES 1024

struct opencl_device {
    struct device base;
    cl_device_id id;
    cl_context context;
    cl_command_queue pin_queue;
    const char *extensions, *spirv_versions;
    uint64_t local_memory_bytes;
    uint64_t max_block[3];
    const char *newest_standard; /* as an option and a space */
    bool is_cpu, is_pocl, memory_stays_put, compiles_to_ptx;
    /* clSetKernelArgSVMPointer, if the driver lets that point into any buffer. */
    cl_int (*pass_address)(cl_kernel, cl_uint index, uint64_t address);

    atomic_size_t live_fences, slow_fences;
    cl_mem echo_source;       /* of ones */
    _Atomic uint32_t *echoes; /* pinned, or NULL */
    atomic_size_t echoes_taken;

    pthread_mutex_t lock; /* of the samplers, and while a builtin is launched */
    cl_sampler samplers[2 * CHIPD_SAMPLER_LINEAR];
    pthread_rwlock_t cache_lock; /* see opencl_program.c */
    pthread_mutex_t load_lock;
    struct {
        cl_kernel copy_rows, copy_transposed, locate;
        size_t block;
        bool are_loaded;
    } builtins;
};

/* A read that tells when the fences up to a number have passed. */
struct echo {
    _Atomic uint32_t *flag; /* NULL if the queue has none */
    uint64_t sent_after, heard_after;
};

struct opencl_queue {
    struct device_queue base;
    cl_command_queue queue;
    cl_event waits[CHIPD_MAX_QUEUES]; /* for the next command */
    cl_uint wait_count;
    cl_event event; /* these two: of the command that is being queued */
    uint64_t asked;
    struct list spare_fences, timed;
    uint64_t fences_made;
    size_t live_fences, slow_fences;
    struct echo echo;
    cl_mem address; /* for locating, once that is needed */
};

/* What tells one argument from another, so that the same need not be set again. */
struct argument_key {
    uint64_t words[2];
    bool is_known;
};

/* A cl_kernel holds its arguments, so each launch borrows one. On NVIDIA, one that has been given
 * an address takes no buffer again. */
struct instance {
    cl_kernel kernel;
    struct instance *next;
    struct argument_key held[];
};

struct opencl_kernel {
    struct device_kernel base;
    cl_program program;
    const char *known_as;
    bool is_padded;
    uint64_t own_local_bytes;
    pthread_mutex_t lock;
    struct instance *idle[2]; /* the second for launches by address */
};

static inline struct opencl_device *opencl_device_of(struct device *device) {
    return (struct opencl_device *)device;
}

static inline struct opencl_queue *opencl_queue_of(struct device_queue *queue) {
    return (struct opencl_queue *)queue;
}

/* opencl_error.c: sets the message. Running out of memory overrides `status`. */
chipd_status opencl_failure(chipd_status status, cl_int code, const char *doing);

/* opencl_list.c */
chipd_status opencl_list(struct arena *arena, struct device_list *out);

/* opencl_queue.c */
chipd_status opencl_queue_create(struct device *base, enum queue_kind kind,
                                 struct device_queue **out);
/* Then a mark is a better fence than a launch's own. */
bool opencl_is_beside_slow_work(const struct opencl_queue *queue);
chipd_status opencl_mark(struct device_queue *base, struct fence **done);
chipd_status opencl_wait(struct device_queue *base, struct fence *fence);
void opencl_flush(struct device_queue *queue);
chipd_status opencl_fence_poll(struct device_queue *base, struct fence *fence);
void opencl_fence_destroy(struct device_queue *base, struct fence *fence);
struct command_times opencl_times_take(struct device_queue *base);
cl_event *opencl_event_slot(struct opencl_queue *queue, struct fence **done);
chipd_status opencl_enqueued(struct opencl_queue *queue, cl_int code, struct fence **done,
                             const char *doing);
/* Calls a clEnqueue function with these arguments between the queue and the events. */
#define ENQUEUE(on, done, doing, function, ...)                                                   \
    opencl_enqueued(on,                                                                           \
                    function((on)->queue, __VA_ARGS__, (on)->wait_count,                          \
                             (on)->wait_count ? (on)->waits : NULL, opencl_event_slot(on, done)), \
                    done, doing)

/* opencl_builtins.c */
chipd_status opencl_load_builtins(struct device *base);
chipd_status opencl_convert(struct device_queue *base, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan);
chipd_status opencl_locate(struct device_queue *base, void *to, struct device_memory *memory);

/* opencl_program.c. `name` is for the compiler's log. It replaces `*out`, which is to be released
 * after a failure too. */
chipd_status opencl_compile(struct opencl_device *device, const char *name, const char *text,
                            const char *options, cl_program *out);
/* opencl_compile_marked() does the same for a user's kernel. Unless the device compiles to PTX, the
 * program gets the marks of opencl_traits.c. */
chipd_status opencl_compile_marked(struct opencl_device *device, const char *name, const char *text,
                                   const char *options, cl_program *out);
/* Of SPIR-V or a device binary. */
chipd_status opencl_load_binary(struct opencl_device *device, const chipd_callable_info *callable,
                                const char *options, cl_program *out);
chipd_status opencl_kernel_export(struct device *device, struct device_kernel *kernel,
                                  struct arena *arena, const void **bytes, size_t *size);
bool opencl_has_extension(const struct opencl_device *device, const char *name, size_t length);
static inline void release_program(cl_program *program) {
    if (*program)
        clReleaseProgram(*program);
}

/* opencl_kernel.c */
chipd_status opencl_kernel_build(struct device *base, const chipd_callable *callable,
                                 struct arena *arena, struct device_kernel **out);
void opencl_kernel_destroy(struct device *device, struct device_kernel *compiled);
chipd_status opencl_instance_take(struct opencl_kernel *kernel, bool by_address,
                                  struct instance **out);
void opencl_instance_give(struct opencl_kernel *kernel, bool by_address, struct instance *instance);

/* opencl_traits.c. A source that is compiled between these two texts gets extra kernels, called
 * marks, if it prints or declares its alignment. */
extern const char opencl_traits_prologue[], opencl_traits_epilogue[];
#define MARKS_FILE "chipd_marks" /* what a compiler's log calls those texts */
/* opencl_is_mark() says whether a kernel of that name is a mark. */
bool opencl_is_mark(const char *kernel_name);
/* opencl_read_mark() stores in `kernel` what a mark says. It refuses an impossible alignment. */
chipd_status opencl_read_mark(const char *kernel_name, struct device_kernel *kernel);
/* opencl_read_ptx_traits() reads the driver's binary. It returns UNKNOWN_TRAITS unless that is PTX.
 */
struct kernel_traits opencl_read_ptx_traits(struct opencl_device *device,
                                            struct opencl_kernel *kernel);

/* opencl_launch.c */
chipd_status opencl_launch(struct device_queue *queue, struct device_kernel *compiled,
                           const struct device_launch *launch);

/* opencl_image.c. The image is to be released after a failure too. */
chipd_status opencl_image_create(struct opencl_queue *queue, const chipd_parameter *parameter,
                                 const struct device_argument *argument, cl_mem *out);
chipd_status opencl_image_store(struct opencl_queue *queue, const chipd_parameter *parameter,
                                const struct device_argument *argument, cl_mem image);
chipd_status opencl_sampler_get(struct opencl_device *device, uint64_t bits, cl_sampler *out);

/* What a kernel was built from. */
struct opencl_source {
    struct opencl_device *device;
    const char *text; /* NULL for a binary */
    const char *options, *entry;
    const char *preprocessed; /* NULL until opencl_preprocessed() has made it */
};

/* opencl_ask.c */
/* opencl_question_build() compiles `text` with the source's options, and says whether that worked.
 * `*out` is to be released either way. */
bool opencl_question_build(const struct opencl_source *source, const char *text,
                           struct arena *arena, cl_program *out);
/* opencl_question_run() runs the program's kernel chipd_probe once on a copy of `answers`, waits,
 * and copies the result back. It says whether that worked. */
bool opencl_question_run(struct opencl_device *device, cl_program program, void *answers,
                         size_t size);
/* opencl_preprocessed() returns the source as the driver's preprocessor puts it out, or NULL if
 * that cannot be had. The first call may cost a compilation, and keeps the text in the arena. */
const char *opencl_preprocessed(struct opencl_source *source, struct arena *arena);

/* opencl_signature.c */
chipd_status opencl_read_signature(cl_kernel kernel, struct opencl_source *source,
                                   struct arena *arena, const chipd_signature **out);

/* opencl_padding.c: the source with this parameter in every kernel that has none, or NULL. */
#define PADDING_PARAMETER "chipd_no_parameters"
const char *opencl_pad_kernels(const char *source, struct arena *arena);

/* opencl_probe.c. opencl_probe_types() fills in the types that the driver has only named. One that
 * the compiler does not describe, as in a binary, is marked as unknown. */
void opencl_probe_types(struct opencl_source *source, chipd_parameter *parameters, size_t count,
                        struct arena *arena);

/* opencl_memory.c */
chipd_status opencl_memory_create(struct device *device, uint64_t size, struct device_memory **out,
                                  uint8_t **host);
chipd_status opencl_memory_pin(struct device *device, void *host, uint64_t size,
                               struct device_memory **out);
void opencl_memory_destroy(struct device *device, struct device_memory *base);
cl_mem opencl_memory_whole(const struct device_memory *memory);
/* No other memory ever has it. */
uint64_t opencl_memory_serial(const struct device_memory *memory);
/* A reference to a buffer that starts at `offset`. */
chipd_status opencl_memory_view(struct device_memory *memory, uint64_t offset, uint64_t size,
                                cl_mem *out);

/* libchipd: run callables on a worker.
 *
 * A function that can fail returns a chipd_status and leaves a sentence for chipd_error(). A
 * struct that you fill starts with its own size, which its macro sets, and zero means the default
 * for every other field. Functions that destroy accept NULL.
 *
 * Any number of threads may use one worker, one callable, and one argument list that none of them
 * is changing. A job belongs to one thread at a time. */
#ifndef CHIPD_CHIPD_H
#define CHIPD_CHIPD_H

#include <chipd/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CHIPD_API __attribute__((visibility("default")))

typedef struct chipd_args chipd_args;
typedef struct chipd_callable chipd_callable;
typedef struct chipd_group chipd_group;
typedef struct chipd_group_job chipd_group_job;
typedef struct chipd_job chipd_job;
typedef struct chipd_profile chipd_profile;
typedef struct chipd_record chipd_record;
typedef struct chipd_resident chipd_resident;
typedef struct chipd_signature chipd_signature;
typedef struct chipd_worker chipd_worker;

/* ---- Errors ---- */

/* The message of this thread's latest failure. Valid until the thread's next call. */
CHIPD_API const char *chipd_error(void);
/* A stable name such as "build" or "executor_died". */
CHIPD_API const char *chipd_status_name(chipd_status status);

/* Has this thread's calls ask `is_interrupted` about every 50 ms while they wait; NULL ends that.
 * After a true, a run or copy is cancelled and its call returns once it has ended, while
 * connecting, registering and the like fail at once with CHIPD_ERR_CANCELLED. The calls that wait
 * for a job do not ask. The function may call the library, but not to register or disconnect. */
CHIPD_API void chipd_watch_interrupts(bool (*is_interrupted)(void *data), void *data);

/* ---- Element types ---- */

/* NULL, 0 and CHIPD_NO_DTYPE for what is not a plain element type. */
CHIPD_API const char *chipd_dtype_name(chipd_dtype dtype);
CHIPD_API size_t chipd_dtype_size(chipd_dtype dtype);
/* It takes chipd's names, and those of NumPy and PyTorch such as "float32" and "bfloat16". */
CHIPD_API chipd_dtype chipd_dtype_parse(const char *name);
/* Converts one element by the rule for scalars: floats round to nearest even, and a value that
 * does not fit is refused. So is an integer that a float type would change. */
CHIPD_API chipd_status chipd_scalar_convert(chipd_dtype to_type, void *to, chipd_dtype from_type,
                                            const void *from);

/* ---- Records ---- */

/* Flags of a tensor or a field, besides CHIPD_NO_ZERO. */
#define CHIPD_BIG_ENDIAN 2U
#define CHIPD_READ_ONLY 4U /* of a tensor, so that using it as an output is refused */
#define CHIPD_TEXT 8U      /* of an i8 field, whose last axis files then keep as a string */
#define CHIPD_DURABLE 16U  /* of the model of a resident tensor */
/* Of an input. A kernel whose pointer is not const gets a copy of an input, and what it writes
 * there is dropped. With this flag, a write that changes the copy fails the run with CHIPD_ERR_RUN.
 */
#define CHIPD_REFUSE_WRITES 32U

typedef struct chipd_field {
    const char *name;
    uint64_t offset;
    chipd_dtype dtype;
    uint32_t lanes;             /* of a vector such as float3, which takes the room of a float4 */
    const chipd_record *record; /* of a nested record */
    uint32_t flags;
    uint32_t rank; /* of a sub-array, which is dense and in C order */
    const int64_t *shape;
    uint64_t reserved[2]; /* zeros */
} chipd_field;
/* CHIPD_FIELD(struct particle, mass, CHIPD_F32), then any of .lanes = 3 and so on. */
#define CHIPD_FIELD(type, member, ...) \
    { #member, offsetof(type, member), __VA_ARGS__ }

/* Owned by its record. Later versions may add fields at the end. */
typedef struct chipd_record_info {
    uint64_t bytes;
    const chipd_field *fields; /* by rising offset; the bytes that they leave are padding */
    size_t field_count;
    const char *text; /* as chipd_record_parse() takes it */
} chipd_record_info;

/* Whatever is given a record copies it, so it may be destroyed at any time. */
CHIPD_API chipd_status chipd_record_create(const chipd_field *fields, size_t count, size_t bytes,
                                           chipd_record **out);
/* From text such as "{id: i16, at: f32x3, m: f32[2,2]} align 32", laid out as OpenCL C would. */
CHIPD_API chipd_status chipd_record_parse(const char *text, chipd_record **out);
CHIPD_API const chipd_record_info *chipd_record_inspect(const chipd_record *record);
/* Whether the two have the same size and the same fields at the same offsets, byte order aside. */
CHIPD_API bool chipd_record_equal(const chipd_record *a, const chipd_record *b);
CHIPD_API void chipd_record_destroy(chipd_record *record);

/* ---- Signatures ---- */

typedef struct chipd_dimension {
    const char *name; /* of a named size, which all its uses must agree on; else NULL */
    int64_t size;     /* of a fixed size; else -1 */
    bool variadic;    /* stands for any number of axes */
} chipd_dimension;

typedef enum chipd_kind {
    CHIPD_PLAIN = 0,    /* a pointer or a value */
    CHIPD_IMAGE_2D = 1, /* takes [H,W] or [H,W,C]; its `dtype` is what the kernel's calls deal in */
    CHIPD_IMAGE_3D = 2, /* takes [D,H,W] or [D,H,W,C] */
    CHIPD_SAMPLER = 3,
} chipd_kind;

/* Owned by its signature. Later versions may add fields at the end. */
typedef struct chipd_parameter {
    const char *name;
    chipd_direction direction;
    chipd_dtype dtype;
    const char *type_name; /* as the kernel spells it, or NULL */
    uint32_t lanes;        /* elements in the kernel's type: 4 for float4 */
    int32_t rank;          /* entries in `shape`; -1 if the shape is not checked */
    const chipd_dimension *shape;
    const chipd_record *record; /* of a struct; it has no fields if only its size is known */
    uint64_t element_bytes;     /* of the kernel's type: 16 for float3; 0 if it is not known */
    chipd_kind kind;
    bool any_sign; /* the binary does not say whether its integers are signed */
} chipd_parameter;

CHIPD_API size_t chipd_signature_count(const chipd_signature *signature);
/* NULL past the end. */
CHIPD_API const chipd_parameter *chipd_signature_parameter(const chipd_signature *signature,
                                                           size_t index);
/* CHIPD_ERR_ARGUMENT, with a suggestion, if there is none of that name. */
CHIPD_API chipd_status chipd_signature_find(const chipd_signature *signature, const char *name,
                                            const chipd_parameter **out);
/* Whether a tensor of this type, or a struct, may go to the parameter as it is. */
CHIPD_API bool chipd_parameter_takes(const chipd_parameter *parameter, chipd_dtype dtype,
                                     const chipd_record *record);
/* Such as "in a: f32[M,K], out c: f32[M], alpha: f32". */
CHIPD_API const char *chipd_signature_text(const chipd_signature *signature);
/* The shape that the parameter `name` must have, given the tensors and sizes so far in `args`.
 * CHIPD_ERR_NOT_FOUND if the signature leaves it open. */
CHIPD_API chipd_status chipd_signature_shape(const chipd_signature *signature,
                                             const chipd_args *args, const char *name,
                                             uint32_t *rank, int64_t shape[CHIPD_MAX_RANK]);

/* ---- Callables ---- */

typedef enum chipd_format {
    CHIPD_OPENCL_C = 1,      /* a kernel's source */
    CHIPD_SHARED_OBJECT = 2, /* a composite's orchestration */
    CHIPD_SPIRV = 3,
    CHIPD_DEVICE_BINARY = 4, /* as one device's driver has compiled a kernel */
    CHIPD_CUDA_C = 5,        /* CUDA C++ */
    CHIPD_CUDA_BINARY = 6,   /* PTX, a cubin or a fatbin */
} chipd_format;

typedef struct chipd_header {
    const char *name; /* as an #include spells it */
    const char *text;
} chipd_header;

typedef struct chipd_kernel_spec {
    size_t size;
    const void *binary;    /* default: the content of `path` */
    size_t binary_size;    /* 0: `binary` is a C string */
    chipd_format format;   /* default: by its content; CUDA has __global__, or a .cu name */
    const char *name;      /* for messages and build logs, such as "add.cl" */
    const char *entry;     /* default: the only kernel */
    const char *options;   /* for the compiler, such as "-D TILE=16 -I 'my headers'" */
    const char *signature; /* adds directions and shapes to what the compiled kernel reveals */
    /* Headers become part of the callable. They are looked for among these, beside the file that
     * includes them, in the folders of -I, and with a `path`, in its folder and the current one. */
    const char *path;
    const chipd_header *headers;
    size_t header_count;
} chipd_kernel_spec;
#define CHIPD_KERNEL_SPEC(...) \
    (&(chipd_kernel_spec){.size = sizeof(chipd_kernel_spec), __VA_ARGS__})

typedef struct chipd_child {
    int32_t id;
    const char *name; /* default: the kernel's entry, else its name */
    const chipd_callable *kernel;
} chipd_child;

typedef struct chipd_composite_spec {
    size_t size;
    const void *binary; /* a shared object built against <chipd/orchestration.h> */
    size_t binary_size;
    const char *name;
    const char *entry;     /* default: "run" */
    const char *signature; /* default: the entry's CHIPD_SIGNATURE, else nothing is checked */
    const chipd_child *children;
    size_t child_count;
} chipd_composite_spec;
#define CHIPD_COMPOSITE_SPEC(...) \
    (&(chipd_composite_spec){.size = sizeof(chipd_composite_spec), __VA_ARGS__})

/* Owned by its callable. Later versions may add fields at the end. */
typedef struct chipd_callable_info {
    uint8_t hash[CHIPD_HASH_BYTES];
    const void *bytes; /* the callable, serialized */
    size_t size;
    chipd_format format;
    const void *binary;
    size_t binary_size;
    const char *name; /* these three are "" if absent */
    const char *entry;
    const char *options;
    const chipd_signature *signature; /* as declared, or NULL */
    const chipd_child *children;      /* by rising id */
    size_t child_count;
    const char *const *headers; /* the names of those that are in the source */
    size_t header_count;
    const char *device; /* that a device binary is for, with its driver; else "" */
    /* "opencl" or "cuda", if it runs on only one of them; else "". */
    const char *backend;
    const chipd_callable *alternative; /* of a kernel: the one for the other backend, or NULL */
} chipd_callable_info;

/* These copy all that they are given. */
CHIPD_API chipd_status chipd_kernel_create(const chipd_kernel_spec *spec, chipd_callable **out);
/* One kernel that runs on both backends, from one for each. They should take the same arguments. */
CHIPD_API chipd_status chipd_kernel_combine(const chipd_callable *first,
                                            const chipd_callable *second, chipd_callable **out);
CHIPD_API chipd_status chipd_composite_create(const chipd_composite_spec *spec,
                                              chipd_callable **out);
CHIPD_API chipd_status chipd_callable_parse(const void *bytes, size_t size, chipd_callable **out);
CHIPD_API chipd_status chipd_callable_load(const char *path, chipd_callable **out);
/* The file appears whole or not at all. */
CHIPD_API chipd_status chipd_callable_save(const chipd_callable *callable, const char *path);
CHIPD_API const chipd_callable_info *chipd_callable_inspect(const chipd_callable *callable);
/* Whether these bytes begin as a serialized callable does. */
CHIPD_API bool chipd_is_callable(const void *bytes, size_t size);
/* Safe while runs of it are in flight. */
CHIPD_API void chipd_callable_destroy(chipd_callable *callable);

/* ---- Tensors ---- */

/* Elements in ordinary memory, in a shared buffer or in a resident tensor, in any layout and at any
 * address. A kernel sees them dense, C-ordered and native-endian. */
typedef struct chipd_tensor {
    size_t size;
    void *data; /* the element at index 0 on every axis */
    chipd_dtype dtype;
    uint32_t rank;
    const int64_t *shape;
    const int64_t *strides; /* in bytes, of any sign; default: dense, in C order */
    uint32_t flags;
    chipd_dtype cast_to;                /* the type that a kernel sees; default: `dtype` */
    const chipd_record *record;         /* if `dtype` is CHIPD_RECORD */
    const chipd_record *cast_to_record; /* if `cast_to` is */
    chipd_resident *resident;           /* instead of `data` */
    uint64_t offset;                    /* of that element in `resident`, in bytes */
} chipd_tensor;

#define CHIPD_SHAPE(...)                                                               \
    .rank = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), .shape = (int64_t[]) { \
        __VA_ARGS__                                                                    \
    }
/* CHIPD_TENSOR(pixels, CHIPD_U8, height, width) */
#define CHIPD_TENSOR(pointer, type, ...)           \
    (&(chipd_tensor){.size = sizeof(chipd_tensor), \
                     .data = (void *)(pointer),    \
                     .dtype = (type),              \
                     CHIPD_SHAPE(__VA_ARGS__)})
/* CHIPD_RECORDS(particles, particle_record, count) */
#define CHIPD_RECORDS(pointer, type, ...)          \
    (&(chipd_tensor){.size = sizeof(chipd_tensor), \
                     .data = (void *)(pointer),    \
                     .dtype = CHIPD_RECORD,        \
                     .record = (type),             \
                     CHIPD_SHAPE(__VA_ARGS__)})

/* A tensor with room for its own axes. It points into itself, so do not copy it. */
typedef struct chipd_view {
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
    union {
        chipd_tensor tensor;
        uint64_t room[32]; /* for later versions */
    };
} chipd_view;

/* These move no data, and `of` may be the view's own tensor. This one takes `count` indices of an
 * axis, from `start` on and `step` apart; a step may be negative. */
CHIPD_API chipd_status chipd_view_slice(chipd_view *view, const chipd_tensor *of, uint32_t axis,
                                        int64_t start, int64_t count, int64_t step);
/* Axis i of the view is axes[i]. NULL reverses them. */
CHIPD_API chipd_status chipd_view_transpose(chipd_view *view, const chipd_tensor *of,
                                            const uint32_t *axes);
/* One field of each record, followed by the axes of its sub-array and of its lanes. A nested
 * record is borrowed from the outer one. */
CHIPD_API chipd_status chipd_view_field(chipd_view *view, const chipd_tensor *of, const char *name);

/* ---- Arguments ---- */

/* An argument goes to the parameter of its name. Those named NULL fill the parameters that are
 * left, tensors among tensors and scalars among scalars, in order. Using a name again replaces the
 * argument. A list remembers its first failure until it is cleared, and a run with it fails with
 * that error, so it is enough to check the run. A scalar that is named like an axis of the
 * signature may be left out, and then gets that size. */
CHIPD_API chipd_status chipd_args_create(chipd_args **out);
CHIPD_API void chipd_args_destroy(chipd_args *args);
/* Empties the list and keeps its memory. */
CHIPD_API void chipd_args_clear(chipd_args *args);
CHIPD_API chipd_status chipd_args_tensor(chipd_args *args, const char *name, chipd_direction tag,
                                         const chipd_tensor *tensor);
/* A scalar is converted to its parameter's type, and refused if its value does not fit. */
CHIPD_API chipd_status chipd_args_scalar(chipd_args *args, const char *name, chipd_dtype dtype,
                                         const void *value);
CHIPD_API chipd_status chipd_args_int(chipd_args *args, const char *name, int64_t value);
CHIPD_API chipd_status chipd_args_float(chipd_args *args, const char *name, double value);
/* A struct from a tensor of one record, or a vector from a tensor of its lanes, in the caller's
 * memory. It is read at once. One number fills every lane. */
CHIPD_API chipd_status chipd_args_value(chipd_args *args, const char *name,
                                        const chipd_tensor *value);
/* The parameter takes the word's low bytes unconverted. The rest must be zeros or, for a signed
 * integer, its sign. */
CHIPD_API chipd_status chipd_args_word(chipd_args *args, const char *name, uint64_t word);
/* A null pointer. Counts as a tensor for its position. */
CHIPD_API chipd_status chipd_args_null(chipd_args *args, const char *name);
/* The very memory of the tensor that is in the list under the name `other` when it runs. */
CHIPD_API chipd_status chipd_args_same(chipd_args *args, const char *name, const char *other);
/* Bytes of work-group memory. Counts as a scalar for its position. */
CHIPD_API chipd_status chipd_args_local(chipd_args *args, const char *name, uint64_t bytes);

/* ---- Workers ---- */

typedef enum chipd_transport {
    CHIPD_TRANSPORT_AUTO = 0, /* $CHIPD_TRANSPORT; else the channel if it can be had, else nng */
    CHIPD_TRANSPORT_NNG = 1,
    CHIPD_TRANSPORT_CHANNEL = 2, /* as an option: fail rather than fall back */
} chipd_transport;

typedef enum chipd_private {
    CHIPD_PRIVATE_NEVER = 0,
    CHIPD_PRIVATE_IF_NEEDED = 1, /* if no worker is named and the host's default does not suit */
    CHIPD_PRIVATE_ALWAYS = 2,
} chipd_private;

typedef struct chipd_connect_options {
    size_t size;
    /* A path, ipc://PATH or tls+tcp://HOST:PORT. Default: $CHIPD_WORKER, else the host's. */
    const char *url;
    const char *device; /* a selector such as "gpu" that the worker's device must match */
    chipd_transport transport;
    chipd_private start_private; /* a private worker lives as long as the connection */
    /* A label, which gives the user another executor, with its own resident tensors and caches.
     * Default: $CHIPD_TENANT, else "". */
    const char *tenant;
    /* For an operator: a uid, an account on the worker's host, or CN=NAME. The connection then is
     * to that user's tenant, whose work it can list, cancel and reset, and no more. */
    const char *user;
    /* For TLS: the folder of ca.crt, tls.crt and tls.key. Default: $CHIPD_TLS_DIR, else chipd/tls
     * in $XDG_CONFIG_HOME or ~/.config. */
    const char *tls_dir;
    /* "opencl" or "cuda", for a private worker if `device` names neither; see a callable's. */
    const char *backend;
} chipd_connect_options;
#define CHIPD_CONNECT_OPTIONS(...) \
    (&(chipd_connect_options){.size = sizeof(chipd_connect_options), __VA_ARGS__})

typedef enum chipd_state {
    CHIPD_READY = 0,
    CHIPD_STARTING = 1,  /* it is opening its device */
    CHIPD_DRAINING = 2,  /* it refuses new runs, and will stop or release its device */
    CHIPD_NO_DEVICE = 3, /* that is released or lost */
} chipd_state;
/* Such as "ready" or "no device". */
CHIPD_API const char *chipd_state_name(chipd_state state);

/* The three structs below are owned by the library. Later versions may add fields at the end. */
typedef struct chipd_device_info {
    const char *selector; /* such as "opencl:gpu:0" */
    const char *name;
    const char *platform;
    const char *driver;
    const char *uuid; /* "" if the driver gives none */
    uint64_t memory_bytes;
    uint64_t max_buffer_bytes;
    uint32_t compute_units;
} chipd_device_info;

typedef struct chipd_worker_info {
    const char *url;
    const char *version;
    chipd_transport transport; /* the one in use */
    bool is_private;
    const chipd_device_info *device;         /* the worker's own, or the last that it had */
    const chipd_device_info *const *devices; /* all on its host */
    size_t device_count;
    const char *user, *tenant; /* the first is a uid, CN=NAME for a certificate, or anonymous */
    bool is_operator;
    bool is_confined;      /* its executors are */
    uint64_t device_quota; /* bytes */
    uint64_t timeout_ms;   /* of a run that sets none */
    const char *account;   /* the uid's name on the worker's host, if it has one; else as `user` */
    bool is_remote;
} chipd_worker_info;

/* Of one tenant, except where it says otherwise. */
typedef struct chipd_worker_stats {
    uint64_t uptime_ms; /* these two: the worker's */
    uint64_t supervisor_pid;
    uint64_t executor_pid; /* 0 while there is none */
    uint64_t executor_restarts;
    uint64_t connections;
    uint64_t callables;
    uint64_t compilations;
    uint64_t runs_done;
    uint64_t runs_failed;
    uint64_t tasks;
    uint64_t requests_in_flight;
    uint64_t bytes_uploaded; /* moved to and from device memory; what is used in place is not */
    uint64_t bytes_downloaded;
    uint64_t device_bytes; /* held by the pools, in use or not */
    uint64_t device_allocations;
    uint64_t shared_bytes;
    uint64_t cache_hits; /* kernels that came from the disk instead of the compiler */
    uint64_t runs_replayed;
    uint64_t residents;
    uint64_t spare_executors; /* these three: the worker's */
    uint64_t device_lost;     /* 1 while no new executor can open it */
    uint64_t state;           /* a chipd_state */
    uint64_t graphs_built;    /* of the driver's, each for a segment of a composite's tasks */
    uint64_t graph_tasks;     /* that ran by replaying one */
    uint64_t graph_patches;   /* of its commands whose arguments had changed */
} chipd_worker_stats;

/* These two are owned by the library. Later versions may add fields at the end. */
typedef struct chipd_run_info {
    const char *callable; /* its name */
    const char *stage;    /* "queued", "compiling" or "running" */
    uint64_t age_ms;
    uint64_t tasks; /* of a composite: those that have ended */
} chipd_run_info;

typedef struct chipd_tenant_info {
    const char *user, *label;
    const chipd_worker_stats *stats;
    const char *account;
    const chipd_run_info *const *runs; /* the oldest 16 that are in flight */
    size_t run_count;
} chipd_tenant_info;

/* `options` may be NULL. */
CHIPD_API chipd_status chipd_connect(const chipd_connect_options *options, chipd_worker **out);
/* Frees the worker's jobs and shared buffers and closes its resident tensors, without waiting for
 * runs in flight. No other thread may be using any of them. */
CHIPD_API void chipd_disconnect(chipd_worker *worker);
CHIPD_API const chipd_worker_info *chipd_worker_inspect(const chipd_worker *worker);
/* Asks for the worker's counters. `size` is sizeof(chipd_worker_stats). */
CHIPD_API chipd_status chipd_worker_status(chipd_worker *worker, chipd_worker_stats *stats,
                                           size_t size);

/* Calls `visit` for each tenant that the caller may see: its own, or for an operator, all. */
CHIPD_API chipd_status chipd_worker_tenants(chipd_worker *worker,
                                            void (*visit)(const chipd_tenant_info *, void *data),
                                            void *data);
/* Cancels every run and copy that the tenant's connections have sent. One that is still on the
 * device a second later is stopped by replacing the executor, which loses the resident tensors that
 * are not durable. */
CHIPD_API chipd_status chipd_worker_cancel(chipd_worker *worker);
/* The same for every tenant. For operators. */
CHIPD_API chipd_status chipd_worker_cancel_all(chipd_worker *worker);
/* The same for this connection's runs, and gives the connection up: all that waits on it fails. It
 * first waits up to 3 s for the runs to leave the device, and other calls on the connection wait
 * with it. Any thread may call it at any time before chipd_disconnect(), which must still follow.
 */
CHIPD_API void chipd_abandon(chipd_worker *worker);
/* Cancels the tenant's runs, replaces its executor and drops all its resident tensors. */
CHIPD_API chipd_status chipd_worker_reset(chipd_worker *worker);

/* For operators. Refuses new runs, gives the others `drain_ms` to end (0: the worker's drain time),
 * and returns when no context is left on the device. Resident tensors that are not durable are
 * lost. Harmless if it is released already. */
CHIPD_API chipd_status chipd_worker_release(chipd_worker *worker, uint64_t drain_ms);
/* For operators. Opens the device of this selector; with NULL, the one that it had. If that is
 * another, the worker closes all other connections. No other thread may be using this one. */
CHIPD_API chipd_status chipd_worker_bind(chipd_worker *worker, const char *device);

/* Sends and compiles the callable unless the worker has it. `signature`, if not NULL, gets all
 * that runs are checked against (NULL if nothing is), valid until the callable is unregistered. */
CHIPD_API chipd_status chipd_register(chipd_worker *worker, const chipd_callable *callable,
                                      const chipd_signature **signature);
/* The same with a deadline of its own for the compiler. 0 is the worker's. */
CHIPD_API chipd_status chipd_register_within(chipd_worker *worker, const chipd_callable *callable,
                                             uint64_t timeout_ms,
                                             const chipd_signature **signature);
/* A callable like this one whose kernels are binaries for the worker's device and driver. */
CHIPD_API chipd_status chipd_compile_for_device(chipd_worker *worker,
                                                const chipd_callable *callable,
                                                chipd_callable **out);
/* Lets the worker forget the callable. Refused while this connection has runs of it in flight. */
CHIPD_API chipd_status chipd_unregister(chipd_worker *worker, const chipd_callable *callable);

/* Zeroed, page-aligned memory that the worker reaches without a copy through the client. Tensors
 * inside it are recognized by their address. Over plain nng it is ordinary memory. */
CHIPD_API chipd_status chipd_shared_alloc(chipd_worker *worker, size_t bytes, void **out);
/* Safe while runs use the buffer: it goes when they have ended. */
CHIPD_API chipd_status chipd_shared_free(chipd_worker *worker, void *buffer);
/* Has chipd_disconnect() leave the buffer to you as ordinary memory, for munmap() to give back. */
CHIPD_API chipd_status chipd_shared_keep(chipd_worker *worker, void *buffer);

/* Lets runs and copies read a tensor again, in a shared buffer or resident, that is marked or lost.
 * It then holds whatever the failed run left there, or zeros. */
CHIPD_API chipd_status chipd_clear_mark(chipd_worker *worker, const chipd_tensor *tensor);

/* ---- Resident tensors: dense, C-ordered and native-endian, in the device's memory ---- */

/* Reading a part that is marked or lost fails with CHIPD_ERR_DATA_LOST until it is overwritten. */
typedef enum chipd_condition {
    CHIPD_SOUND = 0,
    CHIPD_MARKED = 1, /* a run failed while writing it */
    CHIPD_LOST = 2,   /* with an executor */
} chipd_condition;

/* Later versions may add fields at the end. */
typedef struct chipd_resident_info {
    const char *name; /* "" if it was neither opened by name nor given one */
    uint64_t bytes;
    const chipd_tensor *tensor; /* all of it, to pass to runs and copies or to take views of */
    bool is_durable;
    chipd_condition condition; /* when it was opened or listed */
} chipd_resident_info;

/* A tensor of zeros with the shape of `like` and the type that a kernel would see. `like` needs no
 * data. Unless it gets a name, it goes when it is closed or the connection ends. With
 * CHIPD_DURABLE in the flags of `like`, it outlives the executor: the worker keeps a copy in host
 * memory, which every write to it also goes to. */
CHIPD_API chipd_status chipd_resident_create(chipd_worker *worker, const chipd_tensor *like,
                                             chipd_resident **out);
/* Makes it outlive the connection, for the tenant's clients to open. It takes the name from a
 * tensor that has it. A name has no '@' in front, and is made of letters, digits and _ . - / only.
 */
CHIPD_API chipd_status chipd_resident_name(chipd_resident *resident, const char *name);
CHIPD_API chipd_status chipd_resident_open(chipd_worker *worker, const char *name,
                                           chipd_resident **out);
/* Owned by the resident tensor. */
CHIPD_API const chipd_resident_info *chipd_resident_inspect(const chipd_resident *resident);
/* Where kernels find it until it is lost, to be stored as a u64. CHIPD_ERR_UNSUPPORTED for a
 * durable one, and on a device whose memory may move. */
CHIPD_API chipd_status chipd_resident_address(chipd_resident *resident, uint64_t *address);
/* Both are safe while it is in use. Its memory is freed once it has no name, nobody has it open,
 * and what was submitted before has ended. */
CHIPD_API void chipd_resident_close(chipd_resident *resident);
CHIPD_API chipd_status chipd_resident_remove(chipd_worker *worker, const char *name);
/* Calls `visit` for each named tensor, in the order of the names. What it is shown lasts for that
 * call, and tells the type and shape only. */
CHIPD_API chipd_status chipd_resident_list(chipd_worker *worker,
                                           void (*visit)(const chipd_resident_info *, void *data),
                                           void *data);

/* ---- Copies ---- */

/* Copies between tensors of one shape, with any layouts and types, and waits. Either may be in the
 * caller's memory or resident, on one worker or on two. If they overlap, the source is read first.
 *
 * Floats narrow to nearest even. A float becomes an integer by truncating and saturating, and NaN
 * gives 0. Integers wrap. What is not zero is true. Complex to real is refused. Between records
 * that differ, each field of the destination comes from the one of its name. */
CHIPD_API chipd_status chipd_copy(const chipd_tensor *destination, const chipd_tensor *source);
/* The same as a job of the one worker that holds either tensor or both. Its runs and copies that
 * touch the same memory take effect in the order submitted. */
CHIPD_API chipd_status chipd_copy_submit(const chipd_tensor *destination,
                                         const chipd_tensor *source, void *user_data,
                                         chipd_job **out);
/* Copies `count` elements between offsets in C order, whatever the shapes. */
CHIPD_API chipd_status chipd_copy_elements(chipd_resident *destination, uint64_t destination_offset,
                                           chipd_resident *source, uint64_t source_offset,
                                           uint64_t count);
/* Copies `value`, a tensor of one element in the caller's memory, to every element. */
CHIPD_API chipd_status chipd_fill(const chipd_tensor *destination, const chipd_tensor *value);

/* ---- Runs ---- */

/* Owned by the library. Later versions may add fields at the end. */
typedef struct chipd_run_report {
    const char *printed; /* by its orchestration and then its kernels, and a zero byte */
    size_t printed_size;
    bool printed_more; /* than CHIPD_MAX_PRINTED_BYTES, and the rest was dropped */
    /* If it was profiled: */
    uint64_t device_ns; /* from its first task's start to its last one's end */
    uint64_t profile_id;
    uint64_t upload_ns, upload_bytes; /* these four: of large tensors in ordinary memory */
    uint64_t download_ns, download_bytes;
} chipd_run_report;

typedef struct chipd_run_config {
    size_t size;
    /* For a kernel with neither grid nor block_dim: one work-item per element of the first written
     * tensor. Every tensor without a declared shape must then have as many. A composite takes
     * block_dim only. */
    chipd_launch launch;
    void *user_data;
    /* 1 times each task, which costs it some microseconds; 2 adds dispatch times, transfers and
     * edges; 3 adds the phases of the orchestration's thread. */
    uint32_t profile;
    uint32_t queues; /* that a composite's tasks may spread over; default: up to 8 */
    /* chipd_run() calls it before it returns, after a failure too. */
    void (*on_report)(const chipd_run_report *report, void *user_data);
    /* From the call to the end of its last task, queueing and compiling included. 0 is the worker's
     * own deadline, which counts from when the worker takes the run up. */
    uint64_t timeout_ms;
    int32_t priority; /* among the tenant's runs that wait for the device, higher ones go first */
} chipd_run_config;
#define CHIPD_RUN_CONFIG(...) (&(chipd_run_config){.size = sizeof(chipd_run_config), __VA_ARGS__})

/* Registers the callable if need be, runs it and waits. `args` and `config` may be NULL. */
CHIPD_API chipd_status chipd_run(chipd_worker *worker, const chipd_callable *callable,
                                 const chipd_args *args, const chipd_run_config *config);
/* The same without waiting, except for a first registration. `args` may be changed at once; the
 * tensors' memory must be left alone until the job has ended. Runs that touch the same memory take
 * effect in the order submitted. */
CHIPD_API chipd_status chipd_submit(chipd_worker *worker, const chipd_callable *callable,
                                    const chipd_args *args, const chipd_run_config *config,
                                    chipd_job **out);

#define CHIPD_FOREVER (-1)
/* The run's outcome, or CHIPD_PENDING once the time is up. May be called again. */
CHIPD_API chipd_status chipd_job_wait(chipd_job *job, int64_t timeout_ms);
CHIPD_API chipd_status chipd_job_poll(chipd_job *job);
/* Stops a run, or a copy that has not begun, without waiting. It then ends with CHIPD_ERR_CANCELLED
 * unless it is done first. Any thread may call it until the job is destroyed. */
CHIPD_API chipd_status chipd_job_cancel(chipd_job *job);
/* Of a job that has ended. It lasts as long as the job. */
CHIPD_API const chipd_run_report *chipd_job_report(const chipd_job *job);
CHIPD_API void *chipd_job_user_data(const chipd_job *job);
/* Waits for the job if it has not ended, so the tensors' memory is yours afterwards. */
CHIPD_API void chipd_job_destroy(chipd_job *job);

/* For event loops: a descriptor, owned by the worker, that is readable while chipd_next_ended()
 * has a job to return. Do not read from it. */
CHIPD_API chipd_status chipd_event_fd(chipd_worker *worker, int *fd);
/* The oldest job that has ended and was not yet returned by this, waited for or polled; or NULL. */
CHIPD_API chipd_job *chipd_next_ended(chipd_worker *worker);

/* ---- Groups: one callable on several workers at once ---- */

#define CHIPD_MAX_MEMBERS 1024

/* The group borrows the workers, so destroy it before they are disconnected. They may be used
 * beside it, and any number of threads may use it. */
CHIPD_API chipd_status chipd_group_create(chipd_worker *const *members, size_t count,
                                          chipd_group **out);
/* Cancels its jobs, waits for them and frees them. No other thread may be using any of them. */
CHIPD_API void chipd_group_destroy(chipd_group *group);
/* After a group's call has failed: the index of the member that chipd_error() names, or -1. */
CHIPD_API int32_t chipd_error_member(void);

/* On all members side by side. A `timeout_ms` of 0 is each worker's own deadline. */
CHIPD_API chipd_status chipd_group_register(chipd_group *group, const chipd_callable *callable,
                                            uint64_t timeout_ms);
/* One run on each member, with the list of its index; `args` may be NULL. All lists are checked
 * before any run is sent. Once one run has failed the others are cancelled, whether or not anybody
 * is waiting; what they have finished stays done. No two members may write the same memory. */
CHIPD_API chipd_status chipd_group_submit(chipd_group *group, const chipd_callable *callable,
                                          const chipd_args *const *args,
                                          const chipd_run_config *config, chipd_group_job **out);
/* The same, and waits. It calls `on_report` for each member that got its run, in order. */
CHIPD_API chipd_status chipd_group_run(chipd_group *group, const chipd_callable *callable,
                                       const chipd_args *const *args,
                                       const chipd_run_config *config);
/* Waits until the group has no job in flight, or gives CHIPD_PENDING. It returns the first failure
 * of any of its jobs since it last returned something else than that. */
CHIPD_API chipd_status chipd_group_drain(chipd_group *group, int64_t timeout_ms);

/* These are as for a worker's job. A group's ends when all its runs have, with the first failure.
 */
CHIPD_API chipd_status chipd_group_job_wait(chipd_group_job *job, int64_t timeout_ms);
CHIPD_API chipd_status chipd_group_job_cancel(chipd_group_job *job);
/* NULL for a member that did not get its run. */
CHIPD_API const chipd_run_report *chipd_group_job_report(const chipd_group_job *job, size_t member);
CHIPD_API void *chipd_group_job_user_data(const chipd_group_job *job);
CHIPD_API void chipd_group_job_destroy(chipd_group_job *job);
CHIPD_API chipd_status chipd_group_event_fd(chipd_group *group, int *fd);
CHIPD_API chipd_group_job *chipd_group_next_ended(chipd_group *group);

/* ---- Profiles. Their times are nanoseconds from the start of the run. ---- */

typedef struct chipd_span {
    chipd_span_kind kind;
    int32_t queue;    /* -1 for the orchestration's thread, and for the client's transfers */
    const char *name; /* of the child, or such as "copy" and "upload" */
    int64_t task;     /* counted from 0 in the order submitted; -1 for none */
    uint64_t start_ns, end_ns;
    uint64_t dispatched_ns; /* when the driver got it, from level 2; else its start */
    uint64_t bytes;         /* that it moved */
    uint64_t reserved[2];
} chipd_span;

typedef struct chipd_edge {
    int64_t from, to;
} chipd_edge;

/* Owned by its profile. Later versions may add fields at the end. */
typedef struct chipd_profile_info {
    uint32_t level;
    bool is_cut; /* at 1,048,576 spans or 4,194,304 edges, so that it lacks the later ones */
    uint64_t total_ns;
    const chipd_span *spans; /* by rising start */
    size_t span_count;
    const chipd_edge *edges; /* by rising `to` */
    size_t edge_count;
    const int64_t *critical_path; /* the tasks of the longest way along the edges */
    size_t critical_count;
    uint64_t critical_ns;
} chipd_profile_info;

/* Takes a run's profile from the worker, which keeps a connection's latest 256 within 256 MiB. It
 * may be called from `on_report`. */
CHIPD_API chipd_status chipd_profile_fetch(chipd_worker *worker, const chipd_run_report *report,
                                           chipd_profile **out);
CHIPD_API const chipd_profile_info *chipd_profile_inspect(const chipd_profile *profile);
CHIPD_API void chipd_profile_destroy(chipd_profile *profile);

#ifdef __cplusplus
}
#endif
#endif

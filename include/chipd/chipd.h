/* libchipd runs callables on a worker. A callable is a kernel, or a composite: an orchestration
 * with its kernels. A worker is a chipd daemon, which owns one device.
 *
 * A function that can fail returns a chipd_status, and leaves a message for chipd_error(). A struct
 * that you fill starts with its own size, which its macro sets. Zero means the default for every
 * other field. Functions that destroy accept NULL.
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

typedef struct chipd_args chipd_args;           /* a list of arguments for a run */
typedef struct chipd_callable chipd_callable;   /* a kernel or a composite; it never changes */
typedef struct chipd_group chipd_group;         /* several workers that run the same callables */
typedef struct chipd_group_job chipd_group_job; /* one run on each member of a group */
typedef struct chipd_job chipd_job;             /* a run or a copy that has been submitted */
typedef struct chipd_profile chipd_profile;     /* the times of one run's tasks */
typedef struct chipd_record chipd_record;       /* the layout of a struct, as an element type */
typedef struct chipd_resident chipd_resident;   /* a tensor that stays in the device's memory */
typedef struct chipd_signature chipd_signature; /* the parameters of a callable */
typedef struct chipd_worker chipd_worker;       /* a connection to a worker */

/* ---- Errors ---- */

/* chipd_error() returns the message of this thread's latest failure. The text is valid until the
 * thread's next call of the library. */
CHIPD_API const char *chipd_error(void);

/* chipd_status_name() returns a stable name such as "build" or "executor_died". */
CHIPD_API const char *chipd_status_name(chipd_status status);

/* chipd_watch_interrupts() has this thread's calls ask `is_interrupted` about every 50 ms while
 * they wait. NULL turns that off.
 *
 * Once the answer is true, a run or a copy is cancelled, and its call returns when it has ended.
 * Connecting, registering and the like fail at once with CHIPD_ERR_CANCELLED. The calls that wait
 * for a job do not ask. The function may call the library, but not to register or disconnect. */
CHIPD_API void chipd_watch_interrupts(bool (*is_interrupted)(void *data), void *data);

/* ---- Element types ---- */

/* chipd_dtype_name() returns a name such as "f32". It returns NULL for CHIPD_RECORD, and for what
 * is not an element type. */
CHIPD_API const char *chipd_dtype_name(chipd_dtype dtype);

/* chipd_dtype_size() returns the bytes of one element. It returns 0 for CHIPD_RECORD, and for what
 * is not an element type. */
CHIPD_API size_t chipd_dtype_size(chipd_dtype dtype);

/* chipd_dtype_parse() returns the type that has this name, or CHIPD_NO_DTYPE. It takes chipd's
 * names, and those of NumPy and PyTorch such as "float32" and "bfloat16". */
CHIPD_API chipd_dtype chipd_dtype_parse(const char *name);

/* chipd_scalar_convert() converts one element by the rule for scalars. A float rounds to nearest
 * even. An integer stays exact, even as a float, or is refused. A value that does not fit is
 * refused. */
CHIPD_API chipd_status chipd_scalar_convert(chipd_dtype to_type, void *to, chipd_dtype from_type,
                                            const void *from);

/* ---- Records ---- */

/* These are the flags of tensors and fields, besides CHIPD_NO_ZERO in <chipd/types.h>. */

/* The elements of this tensor or field are big-endian. */
#define CHIPD_BIG_ENDIAN 2U
/* This tensor must not be written, so using it as an output is refused. */
#define CHIPD_READ_ONLY 4U
/* This field of i8 holds text. Files keep its last axis as a string. */
#define CHIPD_TEXT 8U
/* A resident tensor that is made like this tensor is durable; see chipd_resident_create(). */
#define CHIPD_DURABLE 16U
/* A kernel whose pointer is not const gets a copy of an input, and what it writes there is dropped.
 * If the input has this flag, a write that changes the copy fails the run with CHIPD_ERR_RUN. */
#define CHIPD_REFUSE_WRITES 32U

/* A field is one member of a record. */
typedef struct chipd_field {
    const char *name;           /* unique in its record */
    uint64_t offset;            /* in bytes, from the record's start */
    chipd_dtype dtype;          /* the type of its elements */
    uint32_t lanes;             /* of a vector such as float3, which takes the room of a float4 */
    const chipd_record *record; /* the nested record, if `dtype` is CHIPD_RECORD */
    uint32_t flags;             /* any of CHIPD_BIG_ENDIAN and CHIPD_TEXT */
    uint32_t rank;              /* the axes of its sub-array, which is dense and in C order; or 0 */
    const int64_t *shape;       /* the sizes of those axes */
    uint64_t reserved[2];       /* must be zeros */
} chipd_field;

/* CHIPD_FIELD() describes a member of a C struct, as in CHIPD_FIELD(struct particle, mass,
 * CHIPD_F32). Designators such as `.lanes = 3` may follow the type. */
#define CHIPD_FIELD(type, member, ...) \
    { #member, offsetof(type, member), __VA_ARGS__ }

/* This describes a record, which owns it. Later versions may add fields at the end. */
typedef struct chipd_record_info {
    uint64_t bytes;            /* the size of one record */
    const chipd_field *fields; /* by rising offset; the bytes that they leave are padding */
    size_t field_count;        /* entries in `fields` */
    const char *text;          /* as chipd_record_parse() takes it */
} chipd_record_info;

/* chipd_record_create() makes a record of `bytes` from its fields, which may be in any order. Every
 * call that is given a record copies it, so you may destroy it at any time. */
CHIPD_API chipd_status chipd_record_create(const chipd_field *fields, size_t count, size_t bytes,
                                           chipd_record **out);

/* chipd_record_parse() makes a record from text such as "{id: i16, at: f32x3, m: f32[2,2]} align
 * 32". It lays the fields out as OpenCL C would. */
CHIPD_API chipd_status chipd_record_parse(const char *text, chipd_record **out);

/* chipd_record_inspect() returns a description that lasts as long as the record. */
CHIPD_API const chipd_record_info *chipd_record_inspect(const chipd_record *record);

/* chipd_record_equal() says whether two records have the same size, and the same fields at the same
 * offsets. It ignores byte order. */
CHIPD_API bool chipd_record_equal(const chipd_record *a, const chipd_record *b);

/* chipd_record_destroy() frees a record from chipd_record_create() or chipd_record_parse(). */
CHIPD_API void chipd_record_destroy(chipd_record *record);

/* ---- Signatures ---- */

/* A dimension is one entry of a declared shape, such as the M, the 4 or the ... in [M,4,...]. */
typedef struct chipd_dimension {
    const char *name; /* of a named size, which all its uses must agree on; else NULL */
    int64_t size;     /* a fixed size; else -1 */
    bool variadic;    /* it stands for any number of axes */
} chipd_dimension;

/* A kind tells images and samplers from ordinary parameters. */
typedef enum chipd_kind {
    CHIPD_PLAIN = 0,    /* a pointer or a value */
    CHIPD_IMAGE_2D = 1, /* takes [H,W] or [H,W,C]; its `dtype` is what the kernel's calls deal in */
    CHIPD_IMAGE_3D = 2, /* takes [D,H,W] or [D,H,W,C] */
    CHIPD_SAMPLER = 3,  /* takes an integer made of CHIPD_SAMPLER_CLAMP and the like */
} chipd_kind;

/* This describes a parameter. Its signature owns it. Later versions may add fields at the end. */
typedef struct chipd_parameter {
    const char *name;             /* arg0, arg1 and so on if a binary has no names */
    chipd_direction direction;    /* the tag that its argument must have */
    chipd_dtype dtype;            /* CHIPD_NO_DTYPE if the type is not checked or not known */
    const char *type_name;        /* as the kernel spells it, or NULL */
    uint32_t lanes;               /* elements in the kernel's type: 4 for float4 */
    int32_t rank;                 /* entries in `shape`; -1 if the shape is not checked */
    const chipd_dimension *shape; /* as declared */
    const chipd_record *record;   /* of a struct; it has no fields if only its size is known */
    uint64_t element_bytes;       /* of the kernel's type: 16 for float3; 0 if it is not known */
    chipd_kind kind;              /* whether it is an image or a sampler */
    bool any_sign;                /* the binary does not say whether its integers are signed */
} chipd_parameter;

/* chipd_signature_count() returns the number of parameters. NULL has none. */
CHIPD_API size_t chipd_signature_count(const chipd_signature *signature);

/* chipd_signature_parameter() returns the parameter at this index, or NULL past the end. */
CHIPD_API const chipd_parameter *chipd_signature_parameter(const chipd_signature *signature,
                                                           size_t index);

/* chipd_signature_find() gives the parameter of this name. If there is none, it fails with
 * CHIPD_ERR_ARGUMENT, and the message suggests a similar name. */
CHIPD_API chipd_status chipd_signature_find(const chipd_signature *signature, const char *name,
                                            const chipd_parameter **out);

/* chipd_parameter_takes() says whether a tensor or a struct of this type may go to the parameter
 * without a cast. `record` is NULL unless `dtype` is CHIPD_RECORD. */
CHIPD_API bool chipd_parameter_takes(const chipd_parameter *parameter, chipd_dtype dtype,
                                     const chipd_record *record);

/* chipd_signature_text() returns text such as "in a: f32[M,K], out c: f32[M], alpha: f32". The
 * signature owns it. */
CHIPD_API const char *chipd_signature_text(const chipd_signature *signature);

/* chipd_signature_shape() gives the shape that the parameter `name` must have, given the tensors
 * and sizes that are in `args` so far. It fails with CHIPD_ERR_NOT_FOUND if they leave the shape
 * open. */
CHIPD_API chipd_status chipd_signature_shape(const chipd_signature *signature,
                                             const chipd_args *args, const char *name,
                                             uint32_t *rank, int64_t shape[CHIPD_MAX_RANK]);

/* ---- Callables ---- */

/* A format says what a callable's binary is. */
typedef enum chipd_format {
    CHIPD_OPENCL_C = 1,      /* a kernel's source */
    CHIPD_SHARED_OBJECT = 2, /* a composite's orchestration */
    CHIPD_SPIRV = 3,         /* a SPIR-V module for OpenCL */
    CHIPD_DEVICE_BINARY = 4, /* as one device's driver has compiled a kernel */
    CHIPD_CUDA_C = 5,        /* CUDA C++ */
    CHIPD_CUDA_BINARY = 6,   /* PTX, a cubin or a fatbin */
} chipd_format;

/* This is a header file that a kernel's source includes, given in memory. */
typedef struct chipd_header {
    const char *name; /* as an #include spells it */
    const char *text; /* its content */
} chipd_header;

/* This is what chipd_kernel_create() makes a kernel from. */
typedef struct chipd_kernel_spec {
    size_t size;           /* sizeof(chipd_kernel_spec) */
    const void *binary;    /* the source or the binary; default: the content of `path` */
    size_t binary_size;    /* in bytes; 0 if `binary` is a C string */
    chipd_format format;   /* default: by its content; CUDA has __global__, or a .cu name */
    const char *name;      /* for messages and build logs, such as "add.cl" */
    const char *entry;     /* default: the only kernel */
    const char *options;   /* for the compiler, such as "-D TILE=16 -I 'my headers'" */
    const char *signature; /* adds directions and shapes to what the compiled kernel reveals */
    const char *path;      /* the kernel's file */
    /* The headers that the source includes become part of the callable. They are looked for among
     * these, beside the file that includes them, and in the folders of -I. With a `path`, they are
     * also looked for in its folder and in the current one. */
    const chipd_header *headers;
    size_t header_count; /* entries in `headers` */
} chipd_kernel_spec;

/* CHIPD_KERNEL_SPEC() points to a spec with its size set, and the fields that you designate. An
 * example is CHIPD_KERNEL_SPEC(.path = "add.cl"). */
#define CHIPD_KERNEL_SPEC(...) \
    (&(chipd_kernel_spec){.size = sizeof(chipd_kernel_spec), __VA_ARGS__})

/* A child is a kernel of a composite. */
typedef struct chipd_child {
    int32_t id;                   /* by which the orchestration submits it; unique */
    const char *name;             /* default: the kernel's entry, else its name */
    const chipd_callable *kernel; /* must not be a composite */
} chipd_child;

/* This is what chipd_composite_create() makes a composite from. */
typedef struct chipd_composite_spec {
    size_t size;                 /* sizeof(chipd_composite_spec) */
    const void *binary;          /* a shared object built against <chipd/orchestration.h> */
    size_t binary_size;          /* in bytes */
    const char *name;            /* for messages */
    const char *entry;           /* the orchestration's function; default: "run" */
    const char *signature;       /* default: the entry's CHIPD_SIGNATURE, else nothing is checked */
    const chipd_child *children; /* the kernels that it may submit */
    size_t child_count;          /* entries in `children` */
} chipd_composite_spec;

/* CHIPD_COMPOSITE_SPEC() points to a spec with its size set, and the fields that you designate. */
#define CHIPD_COMPOSITE_SPEC(...) \
    (&(chipd_composite_spec){.size = sizeof(chipd_composite_spec), __VA_ARGS__})

/* This describes a callable, which owns it. Later versions may add fields at the end. */
typedef struct chipd_callable_info {
    uint8_t hash[CHIPD_HASH_BYTES];   /* by which a worker knows the callable */
    const void *bytes;                /* the callable, serialized */
    size_t size;                      /* of `bytes` */
    chipd_format format;              /* of `binary` */
    const void *binary;               /* the source, the binary or the shared object */
    size_t binary_size;               /* in bytes */
    const char *name;                 /* for messages, or "" */
    const char *entry;                /* the name of the kernel or function, or "" */
    const char *options;              /* for the compiler, or "" */
    const chipd_signature *signature; /* as declared, or NULL */
    const chipd_child *children;      /* by rising id */
    size_t child_count;               /* entries in `children` */
    const char *const *headers;       /* the names of those that are in the source */
    size_t header_count;              /* entries in `headers` */
    const char *device;               /* that a device binary is for, with its driver; else "" */
    /* This is "opencl" or "cuda" if the callable runs on only that backend, and "" otherwise. */
    const char *backend;
    const chipd_callable *alternative; /* of a kernel: the one for the other backend, or NULL */
} chipd_callable_info;

/* chipd_kernel_create() makes a kernel, and copies all that it is given. It needs no worker: the
 * kernel is compiled when it is registered. */
CHIPD_API chipd_status chipd_kernel_create(const chipd_kernel_spec *spec, chipd_callable **out);

/* chipd_kernel_combine() makes a kernel that runs on both backends, from copies of one kernel for
 * each. The two should take the same arguments. */
CHIPD_API chipd_status chipd_kernel_combine(const chipd_callable *first,
                                            const chipd_callable *second, chipd_callable **out);

/* chipd_composite_create() makes a composite, and copies all that it is given. */
CHIPD_API chipd_status chipd_composite_create(const chipd_composite_spec *spec,
                                              chipd_callable **out);

/* chipd_callable_parse() checks a serialized callable, and makes a callable from a copy of it. */
CHIPD_API chipd_status chipd_callable_parse(const void *bytes, size_t size, chipd_callable **out);

/* chipd_callable_load() reads a file that chipd_callable_save() or `taskctl pack` has written. */
CHIPD_API chipd_status chipd_callable_load(const char *path, chipd_callable **out);

/* chipd_callable_save() writes the serialized callable. The file appears whole or not at all. */
CHIPD_API chipd_status chipd_callable_save(const chipd_callable *callable, const char *path);

/* chipd_callable_inspect() returns a description that lasts as long as the callable. */
CHIPD_API const chipd_callable_info *chipd_callable_inspect(const chipd_callable *callable);

/* chipd_is_callable() says whether the bytes begin as a serialized callable does. */
CHIPD_API bool chipd_is_callable(const void *bytes, size_t size);

/* chipd_callable_destroy() frees a callable. That is safe while runs of it are in flight. */
CHIPD_API void chipd_callable_destroy(chipd_callable *callable);

/* ---- Tensors ---- */

/* A tensor describes elements in ordinary memory, in a shared buffer or in a resident tensor. They
 * may have any layout and any address. A kernel sees them dense, C-ordered and native-endian. */
typedef struct chipd_tensor {
    size_t size;                        /* sizeof(chipd_tensor) */
    void *data;                         /* the element at index 0 on every axis */
    chipd_dtype dtype;                  /* the type of the elements as they are stored */
    uint32_t rank;                      /* the number of axes; 0 for a single element */
    const int64_t *shape;               /* the size of each axis */
    const int64_t *strides;             /* in bytes, of any sign; default: dense, in C order */
    uint32_t flags;                     /* such as CHIPD_NO_ZERO and CHIPD_BIG_ENDIAN */
    chipd_dtype cast_to;                /* the type that a kernel sees; default: `dtype` */
    const chipd_record *record;         /* the layout, if `dtype` is CHIPD_RECORD */
    const chipd_record *cast_to_record; /* the layout, if `cast_to` is CHIPD_RECORD */
    chipd_resident *resident;           /* holds the elements, instead of `data` */
    uint64_t offset;                    /* in bytes: where in `resident` index 0 lies */
} chipd_tensor;

/* CHIPD_SHAPE() sets `rank` and `shape` in a tensor's initializer, as in CHIPD_SHAPE(rows,
 * columns). */
#define CHIPD_SHAPE(...)                                                               \
    .rank = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), .shape = (int64_t[]) { \
        __VA_ARGS__                                                                    \
    }

/* CHIPD_TENSOR() points to a dense tensor, as in CHIPD_TENSOR(pixels, CHIPD_U8, height, width). */
#define CHIPD_TENSOR(pointer, type, ...)           \
    (&(chipd_tensor){.size = sizeof(chipd_tensor), \
                     .data = (void *)(pointer),    \
                     .dtype = (type),              \
                     CHIPD_SHAPE(__VA_ARGS__)})

/* CHIPD_RECORDS() points to a dense tensor of records, as in CHIPD_RECORDS(particles,
 * particle_record, count). */
#define CHIPD_RECORDS(pointer, type, ...)          \
    (&(chipd_tensor){.size = sizeof(chipd_tensor), \
                     .data = (void *)(pointer),    \
                     .dtype = CHIPD_RECORD,        \
                     .record = (type),             \
                     CHIPD_SHAPE(__VA_ARGS__)})

/* A view is a tensor with room for its own axes. It points into itself, so do not copy it. The
 * functions that make a view move no data, and their `of` may be the view's own tensor. */
typedef struct chipd_view {
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK]; /* `tensor` points to these */
    union {
        chipd_tensor tensor; /* pass this to runs and copies */
        uint64_t room[32];   /* for later versions */
    };
} chipd_view;

/* chipd_view_slice() takes `count` indices of one axis, from `start` on and `step` apart. The step
 * may be negative. */
CHIPD_API chipd_status chipd_view_slice(chipd_view *view, const chipd_tensor *of, uint32_t axis,
                                        int64_t start, int64_t count, int64_t step);

/* chipd_view_transpose() reorders the axes. Axis i of the view is axes[i] of `of`. NULL reverses
 * them. */
CHIPD_API chipd_status chipd_view_transpose(chipd_view *view, const chipd_tensor *of,
                                            const uint32_t *axes);

/* chipd_view_field() takes one field of each record. The axes of the field's sub-array and of its
 * lanes follow the tensor's own. If the field is a record, the view borrows that from the outer
 * one. */
CHIPD_API chipd_status chipd_view_field(chipd_view *view, const chipd_tensor *of, const char *name);

/* ---- Arguments ---- */

/* chipd_args_create() makes an empty list of arguments.
 *
 * An argument goes to the parameter of its name, and using a name again replaces the argument.
 * Arguments whose name is NULL fill the parameters that are left, in order: tensors among the
 * tensors, and scalars among the scalars. A scalar that is named like an axis of the signature may
 * be left out, and then gets that axis's size.
 *
 * A list remembers its first failure until it is cleared, and a run with it fails with that error.
 * So it is enough to check the run. */
CHIPD_API chipd_status chipd_args_create(chipd_args **out);

/* chipd_args_destroy() frees the list. */
CHIPD_API void chipd_args_destroy(chipd_args *args);

/* chipd_args_clear() empties the list and forgets its failure. The list keeps its memory. */
CHIPD_API void chipd_args_clear(chipd_args *args);

/* chipd_args_tensor() adds a tensor, whose tag is CHIPD_IN, CHIPD_OUT or CHIPD_INOUT. The list
 * copies the description, and not the elements.
 *
 * An input is never changed: if its parameter is neither const nor declared `in`, the kernel gets a
 * copy. An input may overlap an output, and is read first. Two written tensors may not overlap. */
CHIPD_API chipd_status chipd_args_tensor(chipd_args *args, const char *name, chipd_direction tag,
                                         const chipd_tensor *tensor);

/* chipd_args_scalar() adds one element of `dtype`. The run converts it to its parameter's type as
 * chipd_scalar_convert() does, and fails if it does not fit. */
CHIPD_API chipd_status chipd_args_scalar(chipd_args *args, const char *name, chipd_dtype dtype,
                                         const void *value);

/* chipd_args_int() adds a scalar of type i64. Its parameter must be able to hold it exactly. */
CHIPD_API chipd_status chipd_args_int(chipd_args *args, const char *name, int64_t value);

/* chipd_args_float() adds a scalar of type f64. A parameter that is a narrower float rounds it. */
CHIPD_API chipd_status chipd_args_float(chipd_args *args, const char *name, double value);

/* chipd_args_value() adds a struct from a tensor of one record, or a vector from a tensor of its
 * lanes. One number fills every lane. The tensor must be in the caller's memory, and is read at
 * once. */
CHIPD_API chipd_status chipd_args_value(chipd_args *args, const char *name,
                                        const chipd_tensor *value);

/* chipd_args_word() adds a word whose low bytes the parameter takes unconverted. The other bytes
 * must be zeros or, for a signed integer, its sign. */
CHIPD_API chipd_status chipd_args_word(chipd_args *args, const char *name, uint64_t word);

/* chipd_args_null() adds a null pointer. For its position, it counts as a tensor. */
CHIPD_API chipd_status chipd_args_null(chipd_args *args, const char *name);

/* chipd_args_same() passes a tensor to a second parameter, as the very same memory. That tensor is
 * the one that the list has under the name `other` when it runs. */
CHIPD_API chipd_status chipd_args_same(chipd_args *args, const char *name, const char *other);

/* chipd_args_local() adds a size of work-group memory. For its position, it counts as a scalar. */
CHIPD_API chipd_status chipd_args_local(chipd_args *args, const char *name, uint64_t bytes);

/* ---- Workers ---- */

/* A transport is the way in which runs and copies reach the worker. */
typedef enum chipd_transport {
    CHIPD_TRANSPORT_AUTO = 0,    /* $CHIPD_TRANSPORT; else the channel if it can be had, else nng */
    CHIPD_TRANSPORT_NNG = 1,     /* a socket, with no shared memory */
    CHIPD_TRANSPORT_CHANNEL = 2, /* shared memory; as an option, fail rather than fall back */
} chipd_transport;

/* This says when to start a private worker, which lives as long as the connection. */
typedef enum chipd_private {
    CHIPD_PRIVATE_NEVER = 0,     /* use only a worker that is running */
    CHIPD_PRIVATE_IF_NEEDED = 1, /* if no worker is named and the host's default does not suit */
    CHIPD_PRIVATE_ALWAYS = 2,    /* do not look for a running one */
} chipd_private;

/* These options say which worker chipd_connect() connects to, and as whom. */
typedef struct chipd_connect_options {
    size_t size; /* sizeof(chipd_connect_options) */
    /* The worker's address is a path, ipc://PATH or tls+tcp://HOST:PORT. The default is
     * $CHIPD_WORKER, or else the host's default worker. */
    const char *url;
    const char *device;          /* a selector such as "gpu" that the worker's device must match */
    chipd_transport transport;   /* default: CHIPD_TRANSPORT_AUTO */
    chipd_private start_private; /* default: never */
    /* This label gives the user another executor, with its own resident tensors and caches. The
     * default is $CHIPD_TENANT, or else "". */
    const char *tenant;
    /* An operator may name a uid, an account on the worker's host, or CN=NAME. The connection is
     * then to that user's tenant. It can list, cancel and reset the tenant's work, and no more. */
    const char *user;
    /* This folder has ca.crt, tls.crt and tls.key for TLS. The default is $CHIPD_TLS_DIR, or else
     * chipd/tls in $XDG_CONFIG_HOME or ~/.config. */
    const char *tls_dir;
    /* A private worker uses this backend, "opencl" or "cuda", if `device` names neither. A
     * callable's `backend` fits here. */
    const char *backend;
} chipd_connect_options;

/* CHIPD_CONNECT_OPTIONS() points to options with their size set, and the fields that you
 * designate. */
#define CHIPD_CONNECT_OPTIONS(...) \
    (&(chipd_connect_options){.size = sizeof(chipd_connect_options), __VA_ARGS__})

/* A state says whether a worker takes runs. */
typedef enum chipd_state {
    CHIPD_READY = 0,     /* it takes runs */
    CHIPD_STARTING = 1,  /* it is opening its device */
    CHIPD_DRAINING = 2,  /* it refuses new runs, and will stop or release its device */
    CHIPD_NO_DEVICE = 3, /* its device is released or lost */
} chipd_state;

/* chipd_state_name() returns a name such as "ready" or "no device". */
CHIPD_API const char *chipd_state_name(chipd_state state);

/* This describes a device. The library owns it. Later versions may add fields at the end. */
typedef struct chipd_device_info {
    const char *selector;      /* such as "opencl:gpu:0" */
    const char *name;          /* as the driver gives it */
    const char *platform;      /* the name of the driver's platform */
    const char *driver;        /* the driver's version */
    const char *uuid;          /* "" if the driver gives none */
    uint64_t memory_bytes;     /* all of the device's memory */
    uint64_t max_buffer_bytes; /* the largest single allocation */
    uint32_t compute_units;    /* cores or multiprocessors */
} chipd_device_info;

/* This describes a connection and its worker. The library owns it. Later versions may add fields at
 * the end. */
typedef struct chipd_worker_info {
    const char *url;                         /* the worker's address */
    const char *version;                     /* the worker's release */
    chipd_transport transport;               /* the one in use */
    bool is_private;                         /* this connection started the worker */
    const chipd_device_info *device;         /* the worker's own, or the last that it had */
    const chipd_device_info *const *devices; /* all on its host */
    size_t device_count;                     /* entries in `devices` */
    /* `user` is a uid, CN=NAME for a certificate, or "anonymous". `tenant` is the label. */
    const char *user, *tenant;
    bool is_operator;      /* the user may make the calls that are for operators */
    bool is_confined;      /* the worker's executors run in a sandbox */
    uint64_t device_quota; /* the bytes of device memory that the quota allows */
    uint64_t timeout_ms;   /* of a run that sets none */
    const char *account;   /* the uid's name on the worker's host, if it has one; else as `user` */
    bool is_remote;        /* the connection is over the network */
} chipd_worker_info;

/* These are the counters of one tenant, except where they say "of the worker". Later versions may
 * add fields at the end. */
typedef struct chipd_worker_stats {
    uint64_t uptime_ms;          /* of the worker */
    uint64_t supervisor_pid;     /* of the worker */
    uint64_t executor_pid;       /* 0 while there is none */
    uint64_t executor_restarts;  /* executors that have died or were replaced */
    uint64_t connections;        /* that are open */
    uint64_t callables;          /* that are registered */
    uint64_t compilations;       /* kernels that the compiler has built */
    uint64_t runs_done;          /* runs that have succeeded */
    uint64_t runs_failed;        /* runs that have failed */
    uint64_t tasks;              /* launches of kernels */
    uint64_t requests_in_flight; /* requests that are not answered yet */
    uint64_t bytes_uploaded;     /* moved to device memory; what is used in place does not count */
    uint64_t bytes_downloaded;   /* moved from device memory, counted likewise */
    uint64_t device_bytes;       /* held by the pools, in use or not */
    uint64_t device_allocations; /* allocations that the driver was asked for */
    uint64_t shared_bytes;       /* in shared buffers */
    uint64_t cache_hits;         /* kernels that came from the disk instead of the compiler */
    uint64_t runs_replayed;      /* runs that were run again after an executor's death */
    uint64_t residents;          /* resident tensors */
    uint64_t spare_executors;    /* of the worker: executors that stand by */
    uint64_t device_lost;        /* of the worker: 1 while no new executor can open the device */
    uint64_t state;              /* of the worker: a chipd_state */
    uint64_t graphs_built;  /* the driver's graphs, each for a segment of a composite's tasks */
    uint64_t graph_tasks;   /* tasks that ran by replaying such a graph */
    uint64_t graph_patches; /* commands of such graphs whose arguments had changed */
} chipd_worker_stats;

/* This describes a run in flight. The library owns it. Later versions may add fields at the end. */
typedef struct chipd_run_info {
    const char *callable; /* its name */
    const char *stage;    /* "queued", "compiling" or "running" */
    uint64_t age_ms;      /* how long it has been in flight */
    uint64_t tasks;       /* of a composite: those that have ended */
} chipd_run_info;

/* This describes a tenant. The library owns it. Later versions may add fields at the end. */
typedef struct chipd_tenant_info {
    const char *user, *label;          /* as `user` and `tenant` of chipd_worker_info */
    const chipd_worker_stats *stats;   /* the tenant's counters */
    const char *account;               /* as in chipd_worker_info */
    const chipd_run_info *const *runs; /* the oldest 16 that are in flight */
    size_t run_count;                  /* entries in `runs` */
} chipd_tenant_info;

/* chipd_connect() connects to a worker, and waits for its answer. `options` may be NULL. A
 * connection that is lost stays lost: disconnect, and connect again. */
CHIPD_API chipd_status chipd_connect(const chipd_connect_options *options, chipd_worker **out);

/* chipd_disconnect() ends the connection, without waiting for runs in flight. It frees the
 * connection's jobs and shared buffers, and closes its resident tensors. No other thread may be
 * using any of them. */
CHIPD_API void chipd_disconnect(chipd_worker *worker);

/* chipd_worker_inspect() returns a description that the connection owns. It does not ask the
 * worker. */
CHIPD_API const chipd_worker_info *chipd_worker_inspect(const chipd_worker *worker);

/* chipd_worker_status() asks the worker for its counters. `size` is sizeof(chipd_worker_stats). */
CHIPD_API chipd_status chipd_worker_status(chipd_worker *worker, chipd_worker_stats *stats,
                                           size_t size);

/* chipd_worker_tenants() calls `visit` for each tenant that the caller may see: its own, or for an
 * operator, all. What `visit` is shown lasts for that call. */
CHIPD_API chipd_status chipd_worker_tenants(chipd_worker *worker,
                                            void (*visit)(const chipd_tenant_info *, void *data),
                                            void *data);

/* chipd_worker_cancel() cancels every run and copy that the tenant's connections have sent. If one
 * is still on the device a second later, the worker replaces the executor. That loses the resident
 * tensors that are not durable. */
CHIPD_API chipd_status chipd_worker_cancel(chipd_worker *worker);

/* chipd_worker_cancel_all() is chipd_worker_cancel() for every tenant. Only an operator may call
 * it. */
CHIPD_API chipd_status chipd_worker_cancel_all(chipd_worker *worker);

/* chipd_abandon() cancels this connection's runs as chipd_worker_cancel() does, and gives the
 * connection up, so that all that waits on it fails. It first waits up to 3 s for the runs to leave
 * the device, and other calls on the connection wait with it. Any thread may call it at any time
 * before chipd_disconnect(), which must still follow. */
CHIPD_API void chipd_abandon(chipd_worker *worker);

/* chipd_worker_reset() cancels the tenant's runs, replaces its executor, and drops all its resident
 * tensors. */
CHIPD_API chipd_status chipd_worker_reset(chipd_worker *worker);

/* chipd_worker_release() has the worker let go of its device. Only an operator may call it. The
 * worker refuses new runs, and gives the others `drain_ms` to end, or its own drain time if that is
 * 0. The call returns when no context is left on the device. Resident tensors that are not durable
 * are lost. It is harmless if the device is released already. */
CHIPD_API chipd_status chipd_worker_release(chipd_worker *worker, uint64_t drain_ms);

/* chipd_worker_bind() has the worker open the device of this selector, or with NULL, the one that
 * it had. Only an operator may call it. If the device is another one, the worker closes all other
 * connections. No other thread may be using this one. */
CHIPD_API chipd_status chipd_worker_bind(chipd_worker *worker, const char *device);

/* chipd_register() sends the callable and waits for it to compile, unless the worker has it. If
 * `signature` is not NULL, it gets the signature that runs are checked against, or NULL if nothing
 * is checked. That signature lasts until the callable is unregistered. */
CHIPD_API chipd_status chipd_register(chipd_worker *worker, const chipd_callable *callable,
                                      const chipd_signature **signature);

/* chipd_register_within() is chipd_register() with a timeout for the compiler. 0 means the worker's
 * own. */
CHIPD_API chipd_status chipd_register_within(chipd_worker *worker, const chipd_callable *callable,
                                             uint64_t timeout_ms,
                                             const chipd_signature **signature);

/* chipd_compile_for_device() makes a callable like this one, whose kernels are binaries for the
 * worker's device and driver. The caller destroys it. */
CHIPD_API chipd_status chipd_compile_for_device(chipd_worker *worker,
                                                const chipd_callable *callable,
                                                chipd_callable **out);

/* chipd_unregister() lets the worker forget the callable. It is refused while this connection has
 * runs of the callable in flight. */
CHIPD_API chipd_status chipd_unregister(chipd_worker *worker, const chipd_callable *callable);

/* chipd_shared_alloc() allocates a shared buffer: zeroed, page-aligned memory that the worker
 * reaches without a copy through the client. Tensors inside it are recognized by their address.
 * Over plain nng it is ordinary memory. */
CHIPD_API chipd_status chipd_shared_alloc(chipd_worker *worker, size_t bytes, void **out);

/* chipd_shared_free() frees a shared buffer. That is safe while runs use it: it goes when they have
 * ended. */
CHIPD_API chipd_status chipd_shared_free(chipd_worker *worker, void *buffer);

/* chipd_shared_keep() has chipd_disconnect() leave the buffer to you as ordinary memory. You then
 * free it with munmap(). */
CHIPD_API chipd_status chipd_shared_keep(chipd_worker *worker, void *buffer);

/* chipd_clear_mark() lets runs and copies read a tensor that is marked or lost. The tensor is in a
 * shared buffer or resident. It then holds whatever the failed run left there, or zeros. */
CHIPD_API chipd_status chipd_clear_mark(chipd_worker *worker, const chipd_tensor *tensor);

/* ---- Resident tensors: dense, C-ordered and native-endian, in the device's memory ---- */

/* A condition says whether a tensor's content can be trusted. Reading a part that is marked or lost
 * fails with CHIPD_ERR_DATA_LOST, until that part is overwritten. */
typedef enum chipd_condition {
    CHIPD_SOUND = 0,  /* it may be read */
    CHIPD_MARKED = 1, /* a run failed while writing it */
    CHIPD_LOST = 2,   /* its memory went with an executor that died */
} chipd_condition;

/* This describes a resident tensor. Later versions may add fields at the end. */
typedef struct chipd_resident_info {
    const char *name;           /* "" if it was neither opened by name nor given one */
    uint64_t bytes;             /* its size */
    const chipd_tensor *tensor; /* all of it, to pass to runs and copies or to take views of */
    bool is_durable;            /* it was made with CHIPD_DURABLE */
    chipd_condition condition;  /* when it was opened or listed */
} chipd_resident_info;

/* chipd_resident_create() makes a resident tensor of zeros. It has the shape of `like`, and the
 * type that a kernel would see of that. `like` needs no data. Unless the tensor gets a name, it
 * goes when it is closed or the connection ends.
 *
 * If `like` has the flag CHIPD_DURABLE, the tensor outlives the executor. The worker then keeps a
 * copy in host memory, which every write also goes to. */
CHIPD_API chipd_status chipd_resident_create(chipd_worker *worker, const chipd_tensor *like,
                                             chipd_resident **out);

/* chipd_resident_name() names the tensor, so that it outlives the connection and the tenant's
 * clients can open it. If another tensor has the name, that one loses it. A name is made of
 * letters, digits and _ . - / only, and has no '@' in front. */
CHIPD_API chipd_status chipd_resident_name(chipd_resident *resident, const char *name);

/* chipd_resident_open() opens the tenant's tensor of this name. The caller closes it. */
CHIPD_API chipd_status chipd_resident_open(chipd_worker *worker, const char *name,
                                           chipd_resident **out);

/* chipd_resident_inspect() returns a description that lasts until the tensor is closed. */
CHIPD_API const chipd_resident_info *chipd_resident_inspect(const chipd_resident *resident);

/* chipd_resident_address() gives the address at which kernels find the tensor until it is lost.
 * Store it as a u64. The call fails with CHIPD_ERR_UNSUPPORTED for a durable tensor, and on a
 * device whose memory may move. */
CHIPD_API chipd_status chipd_resident_address(chipd_resident *resident, uint64_t *address);

/* chipd_resident_close() gives up this handle, which is safe while runs use the tensor. The memory
 * is freed once the tensor has no name, nobody has it open, and what was submitted before has
 * ended. */
CHIPD_API void chipd_resident_close(chipd_resident *resident);

/* chipd_resident_remove() takes the name from a tensor, which is safe while it is in use. The
 * memory is then freed as chipd_resident_close() describes. */
CHIPD_API chipd_status chipd_resident_remove(chipd_worker *worker, const char *name);

/* chipd_resident_list() calls `visit` for each named tensor, in the order of the names. What
 * `visit` is shown lasts for that call, and its `tensor` tells only the type and the shape. */
CHIPD_API chipd_status chipd_resident_list(chipd_worker *worker,
                                           void (*visit)(const chipd_resident_info *, void *data),
                                           void *data);

/* ---- Copies ---- */

/* chipd_copy() copies between tensors of one shape, with any layouts and types, and waits. Either
 * may be in the caller's memory or resident, on one worker or on two. If they overlap, the source
 * is read first.
 *
 * If the types differ, it casts. Floats narrow to nearest even. A float becomes an integer by
 * truncating and saturating, and NaN gives 0. Integers wrap. What is not zero is true. Complex to
 * real is refused. Between records that differ, each field of the destination comes from the field
 * of its name. */
CHIPD_API chipd_status chipd_copy(const chipd_tensor *destination, const chipd_tensor *source);

/* chipd_copy_submit() starts such a copy as a job, which the caller destroys. One worker must hold
 * either tensor or both. That worker's runs and copies that touch the same memory take effect in
 * the order submitted. */
CHIPD_API chipd_status chipd_copy_submit(const chipd_tensor *destination,
                                         const chipd_tensor *source, void *user_data,
                                         chipd_job **out);

/* chipd_copy_elements() copies `count` elements between resident tensors, whatever their shapes.
 * The offsets count elements in C order. */
CHIPD_API chipd_status chipd_copy_elements(chipd_resident *destination, uint64_t destination_offset,
                                           chipd_resident *source, uint64_t source_offset,
                                           uint64_t count);

/* chipd_fill() copies `value` to every element. `value` is a tensor of one element in the caller's
 * memory. */
CHIPD_API chipd_status chipd_fill(const chipd_tensor *destination, const chipd_tensor *value);

/* ---- Runs ---- */

/* A report tells what a run has printed, and if it was profiled, what it took. The library owns it.
 * Later versions may add fields at the end. */
typedef struct chipd_run_report {
    const char *printed; /* by its orchestration and then its kernels; a zero byte follows */
    size_t printed_size; /* in bytes, without that one */
    bool printed_more;   /* it printed over CHIPD_MAX_PRINTED_BYTES, and the rest was dropped */
    /* The other fields are for a run that was profiled. */
    uint64_t device_ns;                   /* from its first task's start to its last one's end */
    uint64_t profile_id;                  /* by which chipd_profile_fetch() finds the profile */
    uint64_t upload_ns, upload_bytes;     /* of sending large tensors from ordinary memory */
    uint64_t download_ns, download_bytes; /* of fetching large tensors into ordinary memory */
} chipd_run_report;

/* A config holds the options of one run. */
typedef struct chipd_run_config {
    size_t size; /* sizeof(chipd_run_config) */
    /* A kernel with neither a grid nor a block_dim gets one work-item for each element of the first
     * written tensor. Every tensor without a declared shape must then have as many elements, or the
     * run is refused. A composite takes only block_dim. */
    chipd_launch launch;
    void *user_data; /* for `on_report` and chipd_job_user_data() */
    /* Level 1 times each task, which costs the task some microseconds. Level 2 adds dispatch times,
     * transfers and edges. Level 3 adds the phases of the orchestration's thread. */
    uint32_t profile;
    uint32_t queues; /* that a composite's tasks may spread over; default: up to 8 */
    /* If this is set, chipd_run() calls it before it returns, after a failure too. */
    void (*on_report)(const chipd_run_report *report, void *user_data);
    /* The timeout counts from the call to the end of the last task, queueing and compiling
     * included. 0 means the worker's own, which counts from when the worker takes the run up. */
    uint64_t timeout_ms;
    int32_t priority; /* among the tenant's runs that wait for the device, higher ones go first */
} chipd_run_config;

/* CHIPD_RUN_CONFIG() points to a config with its size set, as in CHIPD_RUN_CONFIG(.launch =
 * {CHIPD_GRID(n)}). */
#define CHIPD_RUN_CONFIG(...) (&(chipd_run_config){.size = sizeof(chipd_run_config), __VA_ARGS__})

/* chipd_run() runs the callable and waits. It registers the callable first if need be. The
 * arguments are checked before any data moves. `args` and `config` may be NULL. */
CHIPD_API chipd_status chipd_run(chipd_worker *worker, const chipd_callable *callable,
                                 const chipd_args *args, const chipd_run_config *config);

/* chipd_submit() starts a run as a job, which the caller destroys. It waits only for a first
 * registration. `args` may be changed at once, but the tensors' memory must be left alone until the
 * job has ended. Runs that touch the same memory take effect in the order submitted. */
CHIPD_API chipd_status chipd_submit(chipd_worker *worker, const chipd_callable *callable,
                                    const chipd_args *args, const chipd_run_config *config,
                                    chipd_job **out);

/* As the `timeout_ms` of a wait, this means no limit. */
#define CHIPD_FOREVER (-1)

/* chipd_job_wait() waits for the job, and returns its outcome. It returns CHIPD_PENDING if the time
 * is up first. It may be called again. */
CHIPD_API chipd_status chipd_job_wait(chipd_job *job, int64_t timeout_ms);

/* chipd_job_poll() returns the job's outcome, or CHIPD_PENDING, without waiting. */
CHIPD_API chipd_status chipd_job_poll(chipd_job *job);

/* chipd_job_cancel() stops a run, or a copy that has not begun, and does not wait. The job then
 * ends with CHIPD_ERR_CANCELLED, unless it is done first. Any thread may call it until the job is
 * destroyed. */
CHIPD_API chipd_status chipd_job_cancel(chipd_job *job);

/* chipd_job_report() returns the report of a job that has ended. It lasts as long as the job. */
CHIPD_API const chipd_run_report *chipd_job_report(const chipd_job *job);

/* chipd_job_user_data() returns the pointer that the job was submitted with. */
CHIPD_API void *chipd_job_user_data(const chipd_job *job);

/* chipd_job_destroy() frees the job. It first waits for the job to end, so the tensors' memory is
 * yours afterwards. */
CHIPD_API void chipd_job_destroy(chipd_job *job);

/* chipd_event_fd() gives a descriptor for event loops. It is readable while chipd_next_ended() has
 * a job to return. The connection owns it, so do not read from it or close it. */
CHIPD_API chipd_status chipd_event_fd(chipd_worker *worker, int *fd);

/* chipd_next_ended() returns the oldest job that has ended, or NULL. It leaves out jobs that it has
 * returned before, and those whose end was seen by waiting or polling. */
CHIPD_API chipd_job *chipd_next_ended(chipd_worker *worker);

/* ---- Groups: one callable on several workers at once ---- */

/* A group may have this many workers. */
#define CHIPD_MAX_MEMBERS 1024

/* chipd_group_create() makes a group of workers. It borrows them, so destroy it before they are
 * disconnected. They may still be used on their own. Any number of threads may use a group. */
CHIPD_API chipd_status chipd_group_create(chipd_worker *const *members, size_t count,
                                          chipd_group **out);

/* chipd_group_destroy() cancels the group's jobs, waits for them, and frees them with the group. No
 * other thread may be using any of them. */
CHIPD_API void chipd_group_destroy(chipd_group *group);

/* chipd_error_member() returns the index of the member that chipd_error() names, or -1. Call it
 * after a group's call has failed. */
CHIPD_API int32_t chipd_error_member(void);

/* chipd_group_register() registers the callable on all members side by side. A `timeout_ms` of 0
 * means each worker's own. */
CHIPD_API chipd_status chipd_group_register(chipd_group *group, const chipd_callable *callable,
                                            uint64_t timeout_ms);

/* chipd_group_submit() starts one run on each member, as one job that the caller destroys. Member i
 * gets the list args[i], and `args` may be NULL. All lists are checked before any run is sent. No
 * two members may write the same memory.
 *
 * Once one run has failed, the others are cancelled, whether or not anybody is waiting. What they
 * have finished stays done. */
CHIPD_API chipd_status chipd_group_submit(chipd_group *group, const chipd_callable *callable,
                                          const chipd_args *const *args,
                                          const chipd_run_config *config, chipd_group_job **out);

/* chipd_group_run() does as chipd_group_submit() does, and waits. It calls `on_report` for each
 * member that got its run, in order. */
CHIPD_API chipd_status chipd_group_run(chipd_group *group, const chipd_callable *callable,
                                       const chipd_args *const *args,
                                       const chipd_run_config *config);

/* chipd_group_drain() waits until the group has no job in flight. It returns CHIPD_PENDING if the
 * time is up first. Otherwise it returns the first failure of any job since the last drain that
 * finished, or CHIPD_OK. */
CHIPD_API chipd_status chipd_group_drain(chipd_group *group, int64_t timeout_ms);

/* chipd_group_job_wait() is chipd_job_wait() for a group's job. That ends when all its runs have,
 * and its outcome is the first failure. */
CHIPD_API chipd_status chipd_group_job_wait(chipd_group_job *job, int64_t timeout_ms);

/* chipd_group_job_cancel() cancels each of the job's runs, as chipd_job_cancel() does. */
CHIPD_API chipd_status chipd_group_job_cancel(chipd_group_job *job);

/* chipd_group_job_report() returns one member's report of a job that has ended. It returns NULL for
 * a member that did not get its run. */
CHIPD_API const chipd_run_report *chipd_group_job_report(const chipd_group_job *job, size_t member);

/* chipd_group_job_user_data() returns the pointer that the job was submitted with. */
CHIPD_API void *chipd_group_job_user_data(const chipd_group_job *job);

/* chipd_group_job_destroy() waits for the job to end, and frees it. */
CHIPD_API void chipd_group_job_destroy(chipd_group_job *job);

/* chipd_group_event_fd() gives a descriptor that is readable while chipd_group_next_ended() has a
 * job to return. The group owns it, so do not read from it or close it. */
CHIPD_API chipd_status chipd_group_event_fd(chipd_group *group, int *fd);

/* chipd_group_next_ended() is chipd_next_ended() for the group's jobs. */
CHIPD_API chipd_group_job *chipd_group_next_ended(chipd_group *group);

/* ---- Profiles. Their times are nanoseconds from the start of the run. ---- */

/* A span is a stretch of time that a run spent on one thing. */
typedef struct chipd_span {
    chipd_span_kind kind; /* what it was spent on */
    int32_t queue;        /* -1 for the orchestration's thread, and for the client's transfers */
    const char *name;     /* of the child, or such as "copy" and "upload" */
    int64_t task;         /* counted from 0 in the order submitted; -1 for none */
    uint64_t start_ns, end_ns; /* when it began and ended */
    uint64_t dispatched_ns;    /* when the driver got it, from level 2; else its start */
    uint64_t bytes;            /* that it moved */
    uint64_t reserved[2];      /* for later versions */
} chipd_span;

/* An edge says that one task had to follow another. */
typedef struct chipd_edge {
    int64_t from, to; /* the task `to` follows the task `from` */
} chipd_edge;

/* This describes a profile, which owns it. Later versions may add fields at the end. */
typedef struct chipd_profile_info {
    uint32_t level;    /* the `profile` of the run's config */
    bool is_cut;       /* at 1,048,576 spans or 4,194,304 edges, so that it lacks the later ones */
    uint64_t total_ns; /* the length of the whole run */
    const chipd_span *spans;      /* by rising start */
    size_t span_count;            /* entries in `spans` */
    const chipd_edge *edges;      /* by rising `to` */
    size_t edge_count;            /* entries in `edges` */
    const int64_t *critical_path; /* the tasks of the longest way along the edges */
    size_t critical_count;        /* entries in `critical_path` */
    uint64_t critical_ns;         /* the length of that way */
} chipd_profile_info;

/* chipd_profile_fetch() takes a run's profile from the worker, and the caller destroys it. The
 * worker keeps a connection's latest 256 profiles, within 256 MiB. It may be called from
 * `on_report`. */
CHIPD_API chipd_status chipd_profile_fetch(chipd_worker *worker, const chipd_run_report *report,
                                           chipd_profile **out);

/* chipd_profile_inspect() returns a description that lasts as long as the profile. */
CHIPD_API const chipd_profile_info *chipd_profile_inspect(const chipd_profile *profile);

/* chipd_profile_destroy() frees a profile. */
CHIPD_API void chipd_profile_destroy(chipd_profile *profile);

#ifdef __cplusplus
}
#endif
#endif

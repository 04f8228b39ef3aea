/* The API of an orchestration: a C function in a shared object that runs inside the worker and
 * submits the kernels of its composite callable. There is no library to link against.
 *
 *     CHIPD_SIGNATURE(run, "in x: f32[N], out y: f32[N]");
 *
 *     int run(chipd_orch *orch) {
 *         chipd_orch_tensor x = chipd_orch_tensor_named(orch, "x");
 *         chipd_orch_tensor y = chipd_orch_tensor_named(orch, "y");
 *         chipd_launch each = {CHIPD_GRID(x.count)};
 *         return CHIPD_SUBMIT(orch, 0, &each, chipd_in(&x), chipd_out(&y));
 *     }
 *
 * Tasks run side by side where the memory that they touch allows it. The result is that of running
 * them one by one in the order submitted.
 *
 * The first call that fails also fails the run, as does a return value other than 0. Later calls do
 * nothing and give zeros or empty tensors, so checking each one is optional, but a long loop should
 * end once `orch->status` is set.
 *
 * Call these from the thread that entered the function, and only until it returns. Several runs may
 * be inside the function at once. */
#ifndef CHIPD_ORCHESTRATION_H
#define CHIPD_ORCHESTRATION_H

#include <chipd/types.h>

#include <stdarg.h>

#ifdef __cplusplus
extern "C" {
#endif

/* This is the version of the interface in this header. */
#define CHIPD_ORCH_API_VERSION 2

#ifndef CHIPD_ORCH_IMPLEMENTATION
/* Tells the worker which version of this header the shared object was built with. */
__attribute__((weak, visibility("default"))) extern const uint32_t chipd_orch_api_version;
const uint32_t chipd_orch_api_version = CHIPD_ORCH_API_VERSION;
#endif

/* CHIPD_ORCH_EXPORT makes a name visible to the worker, from C or C++. */
#ifdef __cplusplus
#define CHIPD_ORCH_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define CHIPD_ORCH_EXPORT extern __attribute__((visibility("default")))
#endif

/* Packing finds a signature's text in the shared object by this marker. */
#define CHIPD_SIGNATURE_MARKER "\177chipd signature of "

/* CHIPD_SIGNATURE() declares the function `entry`, and gives it the signature that runs are checked
 * against. */
#define CHIPD_SIGNATURE(entry, text) CHIPD_SIGNATURE_OF(entry, text)

/* CHIPD_SIGNATURE_OF() does the work of CHIPD_SIGNATURE(), once `entry` is expanded. It defines a
 * pointer to the function, so that a misspelt name does not go unnoticed. */
#define CHIPD_SIGNATURE_OF(entry, text)                                  \
    CHIPD_ORCH_EXPORT int entry(chipd_orch *);                           \
    CHIPD_ORCH_EXPORT int (*const chipd_function_##entry)(chipd_orch *); \
    int (*const chipd_function_##entry)(chipd_orch *) = entry;           \
    CHIPD_ORCH_EXPORT const char chipd_signature_of_##entry[];           \
    const char chipd_signature_of_##entry[] = CHIPD_SIGNATURE_MARKER #entry "\177" text

/* A tensor describes elements on the device. It is a plain value: copy it freely, and do not free
 * it. You may set the type, the rank, the offset, the shape and the strides yourself. A stride of 0
 * repeats an input, for example. Each use checks that the tensor stays inside its memory. */
typedef struct chipd_orch_tensor {
    chipd_dtype dtype;                 /* the type of its elements */
    uint32_t rank;                     /* the number of axes */
    uint64_t count;                    /* of elements; the worker sets it, and never reads it */
    uint64_t element_size;             /* in bytes; the worker sets it, and never reads it */
    const struct chipd_record *record; /* the worker's own description, if it is of records */
    int64_t offset;                    /* in bytes, of the element at index 0 on every axis */
    struct chipd_orch_memory *memory;  /* the worker's; do not change it */
    uint64_t run, serial;              /* the worker's; do not change them */
    int64_t shape[CHIPD_MAX_RANK];     /* the size of each axis */
    int64_t strides[CHIPD_MAX_RANK];   /* in bytes */
} chipd_orch_tensor;

/* A range is what a slice takes of one axis. Make one with chipd_range(), chipd_every(),
 * chipd_all() or chipd_at(). */
typedef struct chipd_orch_range {
    int64_t start, stop; /* `stop` is left out */
    int64_t step;        /* 0: the index `start`, and the axis is dropped */
} chipd_orch_range;

/* A task's number stands for it in chipd_orch_after(). 0 is no task. */
typedef uint64_t chipd_orch_task;

/* This is one argument of a task. Make it with chipd_in(), chipd_int() or their siblings below. It
 * points to its tensor, and does not copy it. */
typedef struct chipd_orch_arg {
    const char *name;    /* its parameter's, or NULL to go by position */
    chipd_direction tag; /* how the task uses it */
    chipd_dtype dtype;   /* of a scalar; CHIPD_NO_DTYPE for a raw word */
    union {
        const chipd_orch_tensor *tensor;
        const void *bytes;
        int64_t i64;
        uint64_t u64;
        double f64;
    } value;     /* the member that `tag` and `dtype` call for */
    size_t size; /* of a struct */
} chipd_orch_arg;

typedef struct chipd_orch chipd_orch;

/* This table holds the worker's side of the functions below. Call those instead. It grows only at
 * the end. */
struct chipd_orch_api {
    void (*tensor)(chipd_orch *, const char *name, size_t index, chipd_orch_tensor *out);
    chipd_status (*scalar)(chipd_orch *, const char *name, size_t index, chipd_dtype, void *value);
    chipd_status (*structure)(chipd_orch *, const char *name, size_t index, void *, size_t size);
    int32_t (*child_named)(chipd_orch *, const char *name);
    const char *(*child_name)(chipd_orch *, int32_t id);
    void (*slice)(chipd_orch *, const chipd_orch_tensor *, const chipd_orch_range *, size_t count,
                  chipd_orch_tensor *out);
    void (*transpose)(chipd_orch *, const chipd_orch_tensor *, const uint32_t *axes,
                      chipd_orch_tensor *out);
    void (*reshape)(chipd_orch *, const chipd_orch_tensor *, uint32_t rank, const int64_t *shape,
                    chipd_orch_tensor *out);
    void (*element)(chipd_orch *, const chipd_orch_tensor *, int64_t index, chipd_orch_tensor *out);
    void (*alloc)(chipd_orch *, chipd_dtype, const struct chipd_record *, uint32_t rank,
                  const int64_t *shape, uint32_t flags, chipd_orch_tensor *out);
    chipd_status (*scope_begin)(chipd_orch *);
    chipd_status (*scope_end)(chipd_orch *);
    chipd_status (*submit)(chipd_orch *, int32_t child, const chipd_launch *,
                           const chipd_orch_arg *args, size_t count);
    chipd_status (*copy)(chipd_orch *, const chipd_orch_tensor *to, const chipd_orch_tensor *from);
    chipd_status (*fill)(chipd_orch *, const chipd_orch_tensor *, const chipd_orch_arg *value);
    chipd_status (*read)(chipd_orch *, const chipd_orch_tensor *, chipd_dtype, void *,
                         size_t count);
    chipd_status (*write)(chipd_orch *, const chipd_orch_tensor *, chipd_dtype, const void *,
                          size_t count);
    chipd_status (*after)(chipd_orch *, chipd_orch_task);
    void (*log)(chipd_orch *, const char *format, va_list values);
    chipd_status (*fail)(chipd_orch *, const char *format, va_list values);
};

/* This is the state of one run, which the orchestration gets as its argument. Only read it. Later
 * versions may add fields at the end. */
struct chipd_orch {
    const struct chipd_orch_api *api; /* for the functions below */
    size_t tensor_count;              /* tensors among the run's arguments */
    size_t scalar_count;              /* scalars among them */
    uint32_t block_dim;               /* the run's, or the device's compute units */
    uint32_t queues;                  /* that the tasks may spread over */
    uint32_t profile;                 /* the run's level of profiling, or 0 */
    /* This is the status of the first call that failed, or CHIPD_OK. In a run that is cancelled,
     * the next task fails. */
    chipd_status status;
    chipd_orch_task last_task; /* of the latest launch, copy, fill, read or write */
};

/* ---- The run's arguments, by name or by position among the tensors or the scalars ---- */

/* chipd_orch_tensor_named() returns the run's tensor of this name. */
static inline chipd_orch_tensor chipd_orch_tensor_named(chipd_orch *orch, const char *name) {
    chipd_orch_tensor tensor;
    orch->api->tensor(orch, name, 0, &tensor);
    return tensor;
}

/* chipd_orch_tensor_at() returns the run's tensor at this index among the tensors. */
static inline chipd_orch_tensor chipd_orch_tensor_at(chipd_orch *orch, size_t index) {
    chipd_orch_tensor tensor;
    orch->api->tensor(orch, NULL, index, &tensor);
    return tensor;
}

/* chipd_orch_scalar_named() converts the run's scalar of this name to `dtype`, and stores it in
 * `value`. A float may be rounded, and an integer must stay exact. A value that does not fit fails
 * the run, and gives 0. CHIPD_NO_DTYPE gives the scalar's bits as a uint64_t. */
static inline chipd_status chipd_orch_scalar_named(chipd_orch *orch, const char *name,
                                                   chipd_dtype dtype, void *value) {
    return orch->api->scalar(orch, name, 0, dtype, value);
}

/* chipd_orch_scalar_at() is chipd_orch_scalar_named() for an index among the scalars. */
static inline chipd_status chipd_orch_scalar_at(chipd_orch *orch, size_t index, chipd_dtype dtype,
                                                void *value) {
    return orch->api->scalar(orch, NULL, index, dtype, value);
}

/* chipd_orch_struct_named() copies a struct that was passed by value. If the struct does not have
 * `size` bytes, the run fails and `value` gets zeros. */
static inline chipd_status chipd_orch_struct_named(chipd_orch *orch, const char *name, void *value,
                                                   size_t size) {
    return orch->api->structure(orch, name, 0, value, size);
}

/* chipd_orch_struct_at() is chipd_orch_struct_named() for an index among the scalars. */
static inline chipd_status chipd_orch_struct_at(chipd_orch *orch, size_t index, void *value,
                                                size_t size) {
    return orch->api->structure(orch, NULL, index, value, size);
}

/* ---- Children ---- */

/* chipd_orch_child_named() returns the id of the one child that has this name, or else of the one
 * whose kernel has it. */
static inline int32_t chipd_orch_child_named(chipd_orch *orch, const char *name) {
    return orch->api->child_named(orch, name);
}

/* chipd_orch_child_name() returns a child's name. It returns NULL if no child has the id, which
 * does not fail the run. */
static inline const char *chipd_orch_child_name(chipd_orch *orch, int32_t id) {
    return orch->api->child_name(orch, id);
}

/* ---- Views. They move no data, and what a task writes to one lands in the original. ---- */

/* chipd_every() takes the indices from `start` to `stop`, `step` apart. As in NumPy, `stop` is left
 * out, and may lie past the axis. Nothing counts from the end: going backwards, a stop of -1 takes
 * index 0 too. */
static inline chipd_orch_range chipd_every(int64_t start, int64_t stop, int64_t step) {
    chipd_orch_range range = {start, stop, step};
    return range;
}

/* chipd_range() takes the indices from `start` up to `stop`, which is left out. */
static inline chipd_orch_range chipd_range(int64_t start, int64_t stop) {
    return chipd_every(start, stop, 1);
}

/* chipd_all() takes the whole axis. */
static inline chipd_orch_range chipd_all(void) {
    return chipd_every(0, INT64_MAX, 1);
}

/* chipd_at() takes one index, and drops the axis. */
static inline chipd_orch_range chipd_at(int64_t index) {
    return chipd_every(index, index, 0);
}

/* chipd_orch_slice() returns a view of the ranges, which are for the first `count` axes. The other
 * axes stay whole. */
static inline chipd_orch_tensor chipd_orch_slice(chipd_orch *orch, const chipd_orch_tensor *of,
                                                 const chipd_orch_range *ranges, size_t count) {
    chipd_orch_tensor view;
    orch->api->slice(orch, of, ranges, count, &view);
    return view;
}

/* CHIPD_SLICE() is chipd_orch_slice() with the ranges written in place, as in CHIPD_SLICE(orch, &a,
 * chipd_at(batch), chipd_range(row, row + 64)). */
#define CHIPD_SLICE(orch, of, ...)                                    \
    chipd_orch_slice((orch), (of), (chipd_orch_range[]){__VA_ARGS__}, \
                     sizeof((chipd_orch_range[]){__VA_ARGS__}) / sizeof(chipd_orch_range))

/* chipd_orch_transpose() returns a view whose axis i is axes[i] of `of`. NULL reverses the axes. */
static inline chipd_orch_tensor chipd_orch_transpose(chipd_orch *orch, const chipd_orch_tensor *of,
                                                     const uint32_t *axes) {
    chipd_orch_tensor view;
    orch->api->transpose(orch, of, axes, &view);
    return view;
}

/* CHIPD_AXES() expands to a rank and a shape, as in chipd_orch_reshape(orch, &a, CHIPD_AXES(rows,
 * -1)). */
#define CHIPD_AXES(...) \
    sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), ((int64_t[]){__VA_ARGS__})

/* chipd_orch_reshape() returns a view of the same elements in C order, with another shape. One size
 * may be -1, for what is left. Strides cannot describe every such view; a flattened transpose is
 * one. That view lasts only for its scope, and each use of it copies all of `of`. */
static inline chipd_orch_tensor chipd_orch_reshape(chipd_orch *orch, const chipd_orch_tensor *of,
                                                   uint32_t rank, const int64_t *shape) {
    chipd_orch_tensor view;
    orch->api->reshape(orch, of, rank, shape, &view);
    return view;
}

/* chipd_orch_element() returns a view of one element, whose index counts in C order. */
static inline chipd_orch_tensor chipd_orch_element(chipd_orch *orch, const chipd_orch_tensor *of,
                                                   int64_t index) {
    chipd_orch_tensor view;
    orch->api->element(orch, of, index, &view);
    return view;
}

/* ---- Intermediates: dense, and zeros unless `flags` has CHIPD_NO_ZERO ---- */

/* chipd_orch_alloc() returns a new intermediate, which lasts for the current scope. */
static inline chipd_orch_tensor chipd_orch_alloc(chipd_orch *orch, chipd_dtype dtype, uint32_t rank,
                                                 const int64_t *shape, uint32_t flags) {
    chipd_orch_tensor tensor;
    orch->api->alloc(orch, dtype, NULL, rank, shape, flags, &tensor);
    return tensor;
}

/* chipd_orch_alloc_like() returns a new intermediate with the model's type and shape. */
static inline chipd_orch_tensor
chipd_orch_alloc_like(chipd_orch *orch, const chipd_orch_tensor *model, uint32_t flags) {
    chipd_orch_tensor tensor;
    orch->api->alloc(orch, model->dtype, model->record, model->rank, model->shape, flags, &tensor);
    return tensor;
}

/* chipd_orch_scope_begin() opens a scope. Scopes nest. An intermediate may be used until its scope
 * ends, or without a scope, until the function returns. */
static inline chipd_status chipd_orch_scope_begin(chipd_orch *orch) {
    return orch->api->scope_begin(orch);
}

/* chipd_orch_scope_end() ends the innermost scope, and waits for nothing. The memory of each of its
 * intermediates is used again as soon as that one's last task has run. */
static inline chipd_status chipd_orch_scope_end(chipd_orch *orch) {
    return orch->api->scope_end(orch);
}

/* ---- Tasks ---- */

/* chipd_in() passes a tensor that the task only reads. NULL passes a null pointer. */
static inline chipd_orch_arg chipd_in(const chipd_orch_tensor *tensor) {
    chipd_orch_arg arg = {NULL, CHIPD_IN, CHIPD_NO_DTYPE, {tensor}, 0};
    return arg;
}

/* chipd_out() passes a tensor that the task writes without reading it. The tensor is not cleared
 * first. */
static inline chipd_orch_arg chipd_out(const chipd_orch_tensor *tensor) {
    chipd_orch_arg arg = {NULL, CHIPD_OUT, CHIPD_NO_DTYPE, {tensor}, 0};
    return arg;
}

/* chipd_inout() passes a tensor that the task reads and writes. */
static inline chipd_orch_arg chipd_inout(const chipd_orch_tensor *tensor) {
    chipd_orch_arg arg = {NULL, CHIPD_INOUT, CHIPD_NO_DTYPE, {tensor}, 0};
    return arg;
}

/* chipd_int() passes an integer. Its parameter must be able to hold it exactly. */
static inline chipd_orch_arg chipd_int(int64_t value) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_I64, {NULL}, 0};
    arg.value.i64 = value;
    return arg;
}

/* chipd_float() passes a number. A parameter that is a narrower float rounds it. */
static inline chipd_orch_arg chipd_float(double value) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_F64, {NULL}, 0};
    arg.value.f64 = value;
    return arg;
}

/* chipd_word() passes a word whose low bytes the parameter takes unconverted. */
static inline chipd_orch_arg chipd_word(uint64_t word) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_NO_DTYPE, {NULL}, 0};
    arg.value.u64 = word;
    return arg;
}

/* chipd_struct() passes a struct by value. Only its size is checked against the kernel's. */
static inline chipd_orch_arg chipd_struct(const void *value, size_t size) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_RECORD, {NULL}, 0};
    arg.value.bytes = value;
    arg.size = size;
    return arg;
}

/* chipd_local() passes a size of work-group memory. */
static inline chipd_orch_arg chipd_local(uint64_t bytes) {
    chipd_orch_arg arg = {NULL, CHIPD_LOCAL, CHIPD_NO_DTYPE, {NULL}, 0};
    arg.value.u64 = bytes;
    return arg;
}

/* chipd_named() makes an argument go to its parameter by name instead of by position. */
static inline chipd_orch_arg chipd_named(const char *name, chipd_orch_arg arg) {
    arg.name = name;
    return arg;
}

/* chipd_orch_submit() checks the arguments against the child's signature, and queues the task. A
 * scalar that is named like an axis of that signature may be left out.
 *
 * `launch` may be NULL. A task with no grid gets the block_dim of its launch, or else that of the
 * run. If neither has one, it gets a work-item for each element of its first output, and is refused
 * if its tensors differ in their numbers of elements.
 *
 * The kernel sees each tensor dense and in C order. A view that is given twice is one piece of
 * memory. Otherwise an input that overlaps an output is read first, and outputs may not overlap. */
static inline chipd_status chipd_orch_submit(chipd_orch *orch, int32_t child,
                                             const chipd_launch *launch, const chipd_orch_arg *args,
                                             size_t count) {
    return orch->api->submit(orch, child, launch, args, count);
}

/* CHIPD_SUBMIT() is chipd_orch_submit() with the arguments written in place. A `launch` that is
 * written in place too needs parentheses if it has commas between its braces. */
#define CHIPD_SUBMIT(orch, child, launch, ...)                                    \
    chipd_orch_submit((orch), (child), (launch), (chipd_orch_arg[]){__VA_ARGS__}, \
                      sizeof((chipd_orch_arg[]){__VA_ARGS__}) / sizeof(chipd_orch_arg))

/* chipd_orch_copy() queues a copy between tensors of one shape, with a cast if their types differ.
 * If they overlap, the source is read first. */
static inline chipd_status chipd_orch_copy(chipd_orch *orch, const chipd_orch_tensor *destination,
                                           const chipd_orch_tensor *source) {
    return orch->api->copy(orch, destination, source);
}

/* chipd_orch_fill() queues a task that sets every element. The value comes from chipd_int(),
 * chipd_float() or chipd_word(), and must fit the type. A tensor of records takes only 0. */
static inline chipd_status chipd_orch_fill(chipd_orch *orch, const chipd_orch_tensor *tensor,
                                           chipd_orch_arg value) {
    return orch->api->fill(orch, tensor, &value);
}

/* chipd_orch_after() has the next launch, copy, fill, read or write follow `task`, which is an
 * earlier `orch->last_task`. Use it for what the tags do not show, such as memory that a kernel
 * reaches by its address. */
static inline chipd_status chipd_orch_after(chipd_orch *orch, chipd_orch_task task) {
    return orch->api->after(orch, task);
}

/* ---- Elements. These wait for the tasks that they must follow, and not for all. ---- */

/* chipd_orch_read() reads all `count` elements of the tensor in C order, cast to `dtype`.
 * CHIPD_RECORD means the tensor's own record. */
static inline chipd_status chipd_orch_read(chipd_orch *orch, const chipd_orch_tensor *tensor,
                                           chipd_dtype dtype, void *values, size_t count) {
    return orch->api->read(orch, tensor, dtype, values, count);
}

/* chipd_orch_write() writes all `count` elements of the tensor in C order, cast from `dtype`.
 * CHIPD_RECORD means the tensor's own record. A single element is written without any waiting. */
static inline chipd_status chipd_orch_write(chipd_orch *orch, const chipd_orch_tensor *tensor,
                                            chipd_dtype dtype, const void *values, size_t count) {
    return orch->api->write(orch, tensor, dtype, values, count);
}

/* chipd_orch_read_int() returns one element, cast to i64. The index counts in C order. */
static inline int64_t chipd_orch_read_int(chipd_orch *orch, const chipd_orch_tensor *tensor,
                                          int64_t index) {
    chipd_orch_tensor element = chipd_orch_element(orch, tensor, index);
    int64_t value;
    chipd_orch_read(orch, &element, CHIPD_I64, &value, 1);
    return value;
}

/* chipd_orch_read_float() returns one element, cast to f64. The index counts in C order. */
static inline double chipd_orch_read_float(chipd_orch *orch, const chipd_orch_tensor *tensor,
                                           int64_t index) {
    chipd_orch_tensor element = chipd_orch_element(orch, tensor, index);
    double value;
    chipd_orch_read(orch, &element, CHIPD_F64, &value, 1);
    return value;
}

/* chipd_orch_write_at() sets one element, to a value as for chipd_orch_fill(). The index counts in
 * C order. */
static inline chipd_status chipd_orch_write_at(chipd_orch *orch, const chipd_orch_tensor *tensor,
                                               int64_t index, chipd_orch_arg value) {
    chipd_orch_tensor element = chipd_orch_element(orch, tensor, index);
    return chipd_orch_fill(orch, &element, value);
}

/* ---- Messages ---- */

/* chipd_orch_log() adds a line to what the run has printed. The client gets that when the run
 * ends. */
__attribute__((format(printf, 2, 3))) static inline void chipd_orch_log(chipd_orch *orch,
                                                                        const char *format, ...) {
    va_list values;
    va_start(values, format);
    orch->api->log(orch, format, values);
    va_end(values);
}

/* chipd_orch_fail() fails the run with this message, and returns a status for the orchestration to
 * return. */
__attribute__((format(printf, 2, 3))) static inline chipd_status
chipd_orch_fail(chipd_orch *orch, const char *format, ...) {
    va_list values;
    va_start(values, format);
    chipd_status status = orch->api->fail(orch, format, values);
    va_end(values);
    return status;
}

#ifdef __cplusplus
}
#endif
#endif

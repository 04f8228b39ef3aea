/* The API of an orchestration: a C function in a shared object that runs inside the worker and
 * submits the kernels of its composite callable. There is no library to link against.
 *
 *     CHIPD_SIGNATURE(run, "in x: f32[N], out y: f32[N]");
 *
 *     int run(chipd_orch *orch) {
 *         const chipd_orch_tensor *x = chipd_orch_tensor_named(orch, "x");
 *         const chipd_orch_tensor *y = chipd_orch_tensor_named(orch, "y");
 *         chipd_launch each = {CHIPD_GRID(x->count)};
 *         return CHIPD_SUBMIT(orch, 0, &each, chipd_in(x), chipd_out(y));
 *     }
 *
 * The first call that fails also fails the run, and later calls do nothing, so checking each one is
 * optional. No call returns NULL: after a failure a tensor is an empty stand-in. A return value
 * other than 0 fails the run too.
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

#define CHIPD_ORCH_API_VERSION 1

#ifndef CHIPD_ORCH_IMPLEMENTATION
/* Tells the worker which version of this header the shared object was built with. */
__attribute__((weak, visibility("default"))) extern const uint32_t chipd_orch_api_version;
const uint32_t chipd_orch_api_version = CHIPD_ORCH_API_VERSION;
#endif

/* Declares the signature of the function `entry`. Packing finds the text by its marker. It is
 * exported so that no linker discards it. */
#define CHIPD_SIGNATURE_MARKER "\177chipd signature of "
#define CHIPD_SIGNATURE(entry, text)                                                       \
    __attribute__((visibility("default"))) extern const char chipd_signature_of_##entry[]; \
    const char chipd_signature_of_##entry[] = CHIPD_SIGNATURE_MARKER #entry "\177" text

/* A tensor on the device, valid for the run. Later versions may add fields at the end. */
typedef struct chipd_orch_tensor {
    chipd_dtype dtype;
    uint32_t rank;
    const int64_t *shape;
    uint64_t count;                    /* of elements */
    uint64_t element_size;             /* in bytes */
    const struct chipd_record *record; /* the worker's own description, if it is of records */
} chipd_orch_tensor;

/* A task's argument. Make one with chipd_in() and its siblings. */
typedef struct chipd_orch_arg {
    const char *name;
    chipd_direction tag;
    chipd_dtype dtype; /* of a scalar; CHIPD_NO_DTYPE for a raw word */
    union {
        const chipd_orch_tensor *tensor;
        const void *bytes;
        int64_t i64;
        uint64_t u64;
        double f64;
    } value;
    size_t size; /* of a struct */
} chipd_orch_arg;

typedef struct chipd_orch chipd_orch;

/* Grows at the end only. Use the functions below instead. */
struct chipd_orch_api {
    const chipd_orch_tensor *(*tensor)(chipd_orch *, const char *name, size_t index);
    chipd_status (*scalar)(chipd_orch *, const char *name, size_t index, chipd_dtype, void *value);
    const chipd_orch_tensor *(*alloc)(chipd_orch *, chipd_dtype, uint32_t rank,
                                      const int64_t *shape, uint32_t flags);
    chipd_status (*submit)(chipd_orch *, int32_t child, const chipd_launch *,
                           const chipd_orch_arg *args, size_t count);
    chipd_status (*fail)(chipd_orch *, const char *format, va_list values);
    const chipd_orch_tensor *(*alloc_like)(chipd_orch *, const chipd_orch_tensor *, uint32_t flags);
    chipd_status (*structure)(chipd_orch *, const char *name, size_t index, void *, size_t size);
};

/* Later versions may add fields at the end. */
struct chipd_orch {
    const struct chipd_orch_api *api;
    size_t tensor_count;
    size_t scalar_count;
    uint32_t block_dim; /* the run's, or the device's compute units */
};

/* ---- The run's arguments, by name or by position among the tensors or the scalars ---- */

static inline const chipd_orch_tensor *chipd_orch_tensor_named(chipd_orch *orch, const char *name) {
    return orch->api->tensor(orch, name, 0);
}

static inline const chipd_orch_tensor *chipd_orch_tensor_at(chipd_orch *orch, size_t index) {
    return orch->api->tensor(orch, NULL, index);
}

/* Converts the scalar to `dtype`; a value that does not fit fails the run. CHIPD_NO_DTYPE gives its
 * bits as a uint64_t. After a failure the value is 0. */
static inline chipd_status chipd_orch_scalar_named(chipd_orch *orch, const char *name,
                                                   chipd_dtype dtype, void *value) {
    return orch->api->scalar(orch, name, 0, dtype, value);
}

static inline chipd_status chipd_orch_scalar_at(chipd_orch *orch, size_t index, chipd_dtype dtype,
                                                void *value) {
    return orch->api->scalar(orch, NULL, index, dtype, value);
}

/* A struct that was passed by value. One of another size fails the run, and leaves zeros. */
static inline chipd_status chipd_orch_struct_named(chipd_orch *orch, const char *name, void *value,
                                                   size_t size) {
    return orch->api->structure(orch, name, 0, value, size);
}

static inline chipd_status chipd_orch_struct_at(chipd_orch *orch, size_t index, void *value,
                                                size_t size) {
    return orch->api->structure(orch, NULL, index, value, size);
}

/* ---- Intermediates: zeros unless `flags` has CHIPD_NO_ZERO, and freed with the run ---- */

static inline const chipd_orch_tensor *chipd_orch_alloc(chipd_orch *orch, chipd_dtype dtype,
                                                        uint32_t rank, const int64_t *shape,
                                                        uint32_t flags) {
    return orch->api->alloc(orch, dtype, rank, shape, flags);
}

/* The model may be a copy of a tensor's description with another shape. */
static inline const chipd_orch_tensor *
chipd_orch_alloc_like(chipd_orch *orch, const chipd_orch_tensor *model, uint32_t flags) {
    return orch->api->alloc_like(orch, model, flags);
}

/* ---- Tasks ---- */

static inline chipd_orch_arg chipd_in(const chipd_orch_tensor *tensor) {
    chipd_orch_arg arg = {NULL, CHIPD_IN, CHIPD_NO_DTYPE, {tensor}, 0};
    return arg;
}

/* The task writes the tensor without reading it. The tag does not clear it. */
static inline chipd_orch_arg chipd_out(const chipd_orch_tensor *tensor) {
    chipd_orch_arg arg = {NULL, CHIPD_OUT, CHIPD_NO_DTYPE, {tensor}, 0};
    return arg;
}

static inline chipd_orch_arg chipd_inout(const chipd_orch_tensor *tensor) {
    chipd_orch_arg arg = {NULL, CHIPD_INOUT, CHIPD_NO_DTYPE, {tensor}, 0};
    return arg;
}

static inline chipd_orch_arg chipd_int(int64_t value) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_I64, {NULL}, 0};
    arg.value.i64 = value;
    return arg;
}

static inline chipd_orch_arg chipd_float(double value) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_F64, {NULL}, 0};
    arg.value.f64 = value;
    return arg;
}

/* The parameter takes the word's low bytes unconverted. */
static inline chipd_orch_arg chipd_word(uint64_t word) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_NO_DTYPE, {NULL}, 0};
    arg.value.u64 = word;
    return arg;
}

/* A struct by value. Only its size is checked against the kernel's. */
static inline chipd_orch_arg chipd_struct(const void *value, size_t size) {
    chipd_orch_arg arg = {NULL, CHIPD_SCALAR, CHIPD_RECORD, {NULL}, 0};
    arg.value.bytes = value;
    arg.size = size;
    return arg;
}

static inline chipd_orch_arg chipd_local(uint64_t bytes) {
    chipd_orch_arg arg = {NULL, CHIPD_LOCAL, CHIPD_NO_DTYPE, {NULL}, 0};
    arg.value.u64 = bytes;
    return arg;
}

/* Binds the argument by name instead of by position. */
static inline chipd_orch_arg chipd_named(const char *name, chipd_orch_arg arg) {
    arg.name = name;
    return arg;
}

/* Checks the arguments against the child's signature and queues the task. The result is that of
 * running tasks one by one in the order submitted. With no grid, or a NULL `launch`, the task gets
 * block_dim work-groups. */
static inline chipd_status chipd_orch_submit(chipd_orch *orch, int32_t child,
                                             const chipd_launch *launch, const chipd_orch_arg *args,
                                             size_t count) {
    return orch->api->submit(orch, child, launch, args, count);
}

#define CHIPD_SUBMIT(orch, child, launch, ...)                                    \
    chipd_orch_submit((orch), (child), (launch), (chipd_orch_arg[]){__VA_ARGS__}, \
                      sizeof((chipd_orch_arg[]){__VA_ARGS__}) / sizeof(chipd_orch_arg))

/* Fails the run with this message. */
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

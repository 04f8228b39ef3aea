/* chipd._native: the C API for the Python package, on Python's stable ABI.
 *
 * Handles are capsules, and what the library describes comes back as tuples; _native.pyi has each
 * function's types. All runs under the GIL, which guards the structs here, except what is inside
 * WITHOUT_GIL. A function that returns NULL or false has set an exception. */
#pragma once

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <chipd/chipd.h>

#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define FUNCTION(name) \
    static PyObject *name(PyObject *module __attribute__((unused)), PyObject *given)
#define METHOD(name) \
    { #name, name, METH_VARARGS, NULL }

static inline void drop(PyObject **object) {
    Py_XDECREF(*object);
}
#define OWNED CLEANUP(drop) PyObject

extern PyMethodDef callable_methods[], connection_methods[], dlpack_methods[], job_methods[],
    memory_methods[], number_methods[], run_methods[], type_methods[], worker_methods[];

/* ---- module.c ---- */

/* What the package has given to setup(). */
extern struct hooks {
    PyObject *make_error, *echo, *tensor_type, *argument_type;
    PyTypeObject *numpy_array_type, *numpy_scalar_type;
} hooks;

/* The exception for the thread's error, not raised. */
PyObject *error_of(chipd_status status, int32_t member);
/* False, having raised it, unless the status is CHIPD_OK. */
bool succeeds(chipd_status status);
/* Returns NULL. The format is PyUnicode_FromFormat()'s. */
PyObject *refuse(chipd_status status, const char *format, ...);

/* Takes the item, which may be NULL after a failure. Then the list goes, and is NULL. */
void list_add(PyObject **list, PyObject *item);
PyObject *numbers_to_tuple(const int64_t *numbers, size_t count);
bool numbers_from_tuple(PyObject *tuple, int64_t numbers[CHIPD_MAX_RANK], uint32_t *count);
/* Zeroed memory in a capsule, whose destructor frees it. */
PyObject *capsule_create(size_t size, const char *name, PyCapsule_Destructor destroy, void *out);

/* ---- types.c and callable.c. The `to_` functions are converters for PyArg_ParseTuple(). ---- */

int to_record_or_null(PyObject *capsule, void *out);
int to_callable(PyObject *capsule, void *out);
/* None for NULL. */
PyObject *record_text(const chipd_record *record);
PyObject *signature_describe(const chipd_signature *signature);
/* Takes it, after a failure too. */
PyObject *callable_wrap(chipd_callable *callable, bool is_made);

/* ---- numbers.c ---- */

struct number {
    chipd_dtype dtype;
    bool is_integer; /* also if it is so large that `dtype` is CHIPD_F64 */
    union {
        double parts[2];
        int64_t as_signed;
        uint64_t as_unsigned;
        bool as_bool;
    };
};

/* is_floating() says whether the type is a float or a complex number. */
static inline bool is_floating(chipd_dtype dtype) {
    return dtype >= CHIPD_F16 && dtype <= CHIPD_F8E5M2;
}
/* number_read() reads a Python number. It returns false, with no exception, for any other object
 * and for an integer that no type holds exactly. */
bool number_read(PyObject *object, struct number *out);
/* number_fits() says whether the type holds the number. A float may round, and an integer not. */
bool number_fits(const struct number *number, chipd_dtype dtype);

/* ---- connection.c ---- */

/* To a worker, or to a group of them. Once it is closed, its last user ends it. */
struct connection {
    chipd_worker *worker;
    chipd_group *group;
    PyObject *members; /* of a group, which is a user of each */
    PyObject *capsule;
    size_t users; /* calls, jobs and groups */
    bool is_closed, is_binding;
};

int to_connection(PyObject *capsule, void *out);
/* Adds a user, even to one that is closed. NULL, with no exception, if it has ended. */
struct connection *connection_hold(struct connection *connection);
/* The same, refusing one that is closed. */
struct connection *connection_enter(struct connection *connection);
/* Accepts NULL. */
void connection_leave(struct connection *const *connection);
#define IN_USE CLEANUP(connection_leave) struct connection
/* Declares `connection`, in use, from the first argument. The rest is as for PyArg_ParseTuple(). */
#define ENTER(format, ...)                                                          \
    struct connection *named_;                                                      \
    IN_USE *connection =                                                            \
        PyArg_ParseTuple(given, "O&" format, to_connection, &named_, ##__VA_ARGS__) \
            ? connection_enter(named_)                                              \
            : NULL;                                                                 \
    if (!connection)                                                                \
    return NULL
struct connection *connection_member(const struct connection *connection, size_t index);

/* Where the library may wait, other threads run, and signals are handled. */
struct wait {
    struct connection *connection;
    PyThreadState *thread;
    PyObject *raised[3]; /* by a signal's handler */
};
void wait_begin(struct wait *wait, struct connection *connection);
bool wait_end(struct wait *wait, chipd_status status);
/* Whether the call has succeeded undisturbed. The connection is in use, or NULL. */
#define WITHOUT_GIL(connection, call)   \
    __extension__({                     \
        struct wait wait_;              \
        wait_begin(&wait_, connection); \
        wait_end(&wait_, (call));       \
    })

#define NONE_AFTER(connection, call) (WITHOUT_GIL(connection, call) ? Py_NewRef(Py_None) : NULL)

/* ---- memory.c ---- */

/* Once it is closed, its last user ends it. */
struct resident {
    chipd_resident *own;
    struct connection *connection;
    size_t users;
    bool is_closed;
};
/* Both have its connection in use too. */
struct resident *resident_enter(PyObject *capsule);
void resident_leave(struct resident *const *pointer);

/* ---- tensor.c ---- */

/* Zeroed, it holds nothing. It points into itself, and borrows from its Python object. */
struct tensor {
    chipd_tensor own;
    Py_buffer buffer;
    struct resident *resident;
    PyObject *on_write; /* tells the memory's owner, such as PyTorch, of a write; or NULL */
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
};

enum reading {
    READ_FAILED,
    READ_DONE,
    READ_UNUSUAL /* no exception: the package must put it in another form */
};

/* From a chipd.Tensor, or from a buffer of a plain type. */
enum reading tensor_read(PyObject *object, struct tensor *out);
/* For one that cannot be unusual. */
bool tensor_require(PyObject *object, struct tensor *out);
void tensor_release(struct tensor *tensor);
/* announce_writes() calls each `on_write` in the list, which may be NULL, unless the status says
 * that the request was refused before it ran. It keeps an exception that is already set. */
void announce_writes(PyObject *on_writes, chipd_status status);

/* ---- arguments.c ---- */

/* A callable with its signature and the config of its runs. */
struct plan {
    const chipd_callable *callable;
    chipd_run_config config;
    PyObject *keeps;   /* the tuple that the rest is borrowed from */
    PyObject *names;   /* of the parameters, in order */
    PyObject *indices; /* by name */
    const char *directions;
    const unsigned char *dtypes; /* a chipd_dtype for each parameter */
    Py_ssize_t count, outs;      /* parameters, and those of them that are declared `out` */
};

/* The arguments of one run. Their memory stays until it is destroyed. */
struct binding {
    chipd_args *args;
    PyObject *positional, *named;
    PyObject *outputs;   /* None, the one that is written, or a tuple in the parameters' order */
    PyObject *on_writes; /* a list, of the written tensors that have one; or NULL */
    size_t buffer_count;
    Py_buffer buffers[];
};

/* Unless `is_whole`, outputs may be missing, and nothing need be written. */
enum reading binding_create(const struct plan *plan, PyObject *positional, PyObject *named,
                            bool is_whole, struct binding **out);
/* Both accept NULL, and leave that. */
void binding_destroy(struct binding **pointer);
void args_release(chipd_args **args);

/* ---- run.c ---- */

PyObject *caller_type_create(void);

/* ---- job.c ---- */

struct job {
    chipd_job *own;
    chipd_group_job *of_group;
    struct connection *connection; /* in use, as long as any of the rest is set */
    PyObject *capsule, *future;
    size_t count;
    struct binding *bindings[];
};

/* With room for so many bindings. It becomes the future's `_job`, and is its own user data. */
struct job *job_create(struct connection *connection, PyObject *future, size_t count);
/* For one that has not been submitted. */
void job_discard(struct job *job);
/* Submits it by the call. */
#define JOB_START(job, call)                                     \
    __extension__({                                              \
        chipd_status status_ = CHIPD_OK;                         \
        IN_USE *held_ = connection_hold((job)->connection);      \
        bool is_started_ = WITHOUT_GIL(held_, status_ = (call)); \
        if (status_)                                             \
            job_discard(job);                                    \
        is_started_;                                             \
    })

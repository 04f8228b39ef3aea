/* Shared buffers, resident tensors and copies. */
#include "binding.h"

#include <sys/mman.h>

#define SHARED "chipd.shared"
#define RESIDENT "chipd.resident"
#define TENSOR CLEANUP(tensor_release) struct tensor

/* ---- Shared buffers. Arrays may outlive the connection, so their memory does. ---- */

struct shared {
    void *start;
    size_t size;
    struct connection *connection;
};

static void destroy_shared(PyObject *capsule) {
    struct shared *shared = PyCapsule_GetPointer(capsule, SHARED);
    struct connection *connection = connection_hold(shared->connection);
    PyThreadState *thread = PyEval_SaveThread();
    if (connection)
        chipd_shared_free(connection->worker, shared->start);
    else if (shared->start)
        munmap(shared->start, shared->size);
    PyEval_RestoreThread(thread);
    connection_leave(&connection);
    Py_DECREF(shared->connection->capsule);
    PyMem_Free(shared);
}

static chipd_status allocate(chipd_worker *worker, struct shared *shared) {
    chipd_status status = chipd_shared_alloc(worker, shared->size, &shared->start);
    return status ? status : chipd_shared_keep(worker, shared->start);
}

FUNCTION(shared_alloc) {
    Py_ssize_t size;
    struct shared *shared = NULL;
    ENTER("n", &size);
    OWNED *capsule = capsule_create(sizeof *shared, SHARED, destroy_shared, &shared);
    if (!capsule)
        return NULL;
    *shared = (struct shared){NULL, (size_t)size, connection};
    Py_INCREF(connection->capsule);
    return WITHOUT_GIL(connection, allocate(connection->worker, shared))
               ? Py_BuildValue("OK", capsule, (uint64_t)(uintptr_t)shared->start)
               : NULL;
}

/* ---- Resident tensors ---- */

static void end_resident(struct resident *resident) {
    IN_USE *connection = resident->own ? connection_hold(resident->connection) : NULL;
    chipd_resident *own = connection ? resident->own : NULL;
    resident->own = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    chipd_resident_close(own);
    PyEval_RestoreThread(thread);
}

static void destroy_resident(PyObject *capsule) {
    struct resident *resident = PyCapsule_GetPointer(capsule, RESIDENT);
    end_resident(resident);
    Py_DECREF(resident->connection->capsule);
    PyMem_Free(resident);
}

struct resident *resident_enter(PyObject *capsule) {
    struct resident *resident = PyCapsule_GetPointer(capsule, RESIDENT);
    if (resident && resident->is_closed)
        refuse(CHIPD_ERR_ARGUMENT, "the resident tensor is closed");
    if (!resident || resident->is_closed || !connection_enter(resident->connection))
        return NULL;
    resident->users++;
    return resident;
}

void resident_leave(struct resident *const *pointer) {
    struct resident *resident = *pointer;
    if (!resident)
        return;
    if (!--resident->users && resident->is_closed)
        end_resident(resident);
    connection_leave(&resident->connection);
}

#define ENTER_RESIDENT(format, ...)                                                           \
    PyObject *capsule_;                                                                       \
    CLEANUP(resident_leave)                                                                   \
    struct resident *resident = PyArg_ParseTuple(given, "O" format, &capsule_, ##__VA_ARGS__) \
                                    ? resident_enter(capsule_)                                \
                                    : NULL;                                                   \
    if (!resident)                                                                            \
    return NULL

static PyObject *describe(const chipd_resident_info *info) {
    const chipd_tensor *tensor = info->tensor;
    return Py_BuildValue("siNNii", info->name, tensor->dtype, record_text(tensor->record),
                         numbers_to_tuple(tensor->shape, tensor->rank), info->is_durable,
                         info->condition);
}

/* By a name, or as a new one that is like a tensor. */
FUNCTION(resident_open) {
    PyObject *which;
    ENTER("O", &which);
    struct resident *resident = NULL;
    OWNED *capsule = capsule_create(sizeof *resident, RESIDENT, destroy_resident, &resident);
    if (!capsule)
        return NULL;
    resident->connection = connection;
    Py_INCREF(connection->capsule);
    const char *name = NULL;
    TENSOR like = {0};
    if (PyUnicode_Check(which) ? !PyArg_Parse(which, "s", &name) : !tensor_require(which, &like))
        return NULL;
    chipd_worker *worker = connection->worker;
    return WITHOUT_GIL(connection, name ? chipd_resident_open(worker, name, &resident->own)
                                        : chipd_resident_create(worker, &like.own, &resident->own))
               ? Py_BuildValue("ON", capsule, describe(chipd_resident_inspect(resident->own)))
               : NULL;
}

FUNCTION(resident_name) {
    const char *name;
    ENTER_RESIDENT("s", &name);
    return NONE_AFTER(resident->connection, chipd_resident_name(resident->own, name));
}

FUNCTION(resident_address) {
    uint64_t address = 0;
    ENTER_RESIDENT("");
    return WITHOUT_GIL(resident->connection, chipd_resident_address(resident->own, &address))
               ? PyLong_FromUnsignedLongLong(address)
               : NULL;
}

FUNCTION(resident_close) {
    PyObject *capsule;
    struct resident *resident =
        PyArg_ParseTuple(given, "O", &capsule) ? PyCapsule_GetPointer(capsule, RESIDENT) : NULL;
    if (!resident)
        return NULL;
    resident->is_closed = true;
    if (!resident->users)
        end_resident(resident);
    Py_RETURN_NONE;
}

FUNCTION(resident_remove) {
    const char *name;
    ENTER("s", &name);
    return NONE_AFTER(connection, chipd_resident_remove(connection->worker, name));
}

static void add_listed(const chipd_resident_info *info, void *list) {
    PyGILState_STATE state = PyGILState_Ensure();
    list_add(list, PyErr_Occurred() ? NULL : describe(info));
    PyGILState_Release(state);
}

FUNCTION(resident_list) {
    ENTER("");
    OWNED *list = PyList_New(0);
    return list && WITHOUT_GIL(connection,
                               chipd_resident_list(connection->worker, add_listed, &list))
               ? Py_XNewRef(list)
               : NULL;
}

/* ---- Copies ---- */

static struct connection *connection_of(const struct tensor *to, const struct tensor *from) {
    const struct resident *resident = to->resident ? to->resident : from->resident;
    return resident ? resident->connection : NULL;
}

FUNCTION(copy) {
    PyObject *destination, *source;
    int fills;
    TENSOR to = {0};
    TENSOR from = {0};
    if (!PyArg_ParseTuple(given, "OOp", &destination, &source, &fills) ||
        !tensor_require(destination, &to) || !tensor_require(source, &from))
        return NULL;
    OWNED *on_writes = to.on_write ? Py_BuildValue("[O]", to.on_write) : NULL;
    if (to.on_write && !on_writes)
        return NULL;
    chipd_status status = CHIPD_OK;
    PyObject *result = NONE_AFTER(connection_of(&to, &from),
                                  status = (fills ? chipd_fill : chipd_copy)(&to.own, &from.own));
    announce_writes(on_writes, status);
    return result;
}

/* Both are chipd.Tensors, which the future keeps. */
FUNCTION(copy_submit) {
    PyObject *destination, *source, *future;
    ENTER("OOO", &destination, &source, &future);
    TENSOR to = {0};
    TENSOR from = {0};
    struct job *job = tensor_require(destination, &to) && tensor_require(source, &from)
                          ? job_create(connection, future, 0)
                          : NULL;
    return job && JOB_START(job, chipd_copy_submit(&to.own, &from.own, job, &job->own))
               ? Py_NewRef(Py_None)
               : NULL;
}

FUNCTION(clear_mark) {
    PyObject *object;
    ENTER("O", &object);
    TENSOR tensor = {0};
    return tensor_require(object, &tensor)
               ? NONE_AFTER(connection, chipd_clear_mark(connection->worker, &tensor.own))
               : NULL;
}

PyMethodDef memory_methods[] = {METHOD(shared_alloc),
                                METHOD(resident_open),
                                METHOD(resident_name),
                                METHOD(resident_address),
                                METHOD(resident_close),
                                METHOD(resident_remove),
                                METHOD(resident_list),
                                METHOD(copy),
                                METHOD(copy_submit),
                                METHOD(clear_mark),
                                {NULL}};

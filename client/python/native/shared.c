/* Shared buffers. */
#include "client/python/native/shared.h"

#include "client/python/native/objects.h"
#include "client/python/native/wait.h"

#include <sys/mman.h>

#define SHARED "chipd.shared"

struct shared {
    void *start; /* NULL if the allocation has failed */
    size_t size;
    struct connection *connection; /* the buffer keeps its capsule, but lets it end */
};

static void shared_destroy(PyObject *capsule) {
    struct shared *shared = PyCapsule_GetPointer(capsule, SHARED);
    struct connection *connection = connection_ref(shared->connection);
    PyThreadState *thread = PyEval_SaveThread();
    /* When the connection ended, the library left the buffer to us as ordinary memory. */
    if (connection)
        chipd_shared_free(connection->worker, shared->start);
    else if (shared->start)
        munmap(shared->start, shared->size);
    PyEval_RestoreThread(thread);
    connection_unref(connection);
    Py_DECREF(shared->connection->capsule);
    PyMem_Free(shared);
}

/* allocate() is called without the GIL. */
static chipd_status allocate(chipd_worker *worker, struct shared *shared) {
    chipd_status status = chipd_shared_alloc(worker, shared->size, &shared->start);
    if (status)
        return status;
    return chipd_shared_keep(worker, shared->start);
}

FUNCTION(shared_alloc, "worker, size, /",
         "Returns a capsule that owns a new shared buffer, and the buffer's address.") {
    IN_USE *connection = NULL;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(given, "O&n", to_open_connection, &connection, &size))
        return NULL;
    struct shared *shared = NULL;
    OWNED *capsule = capsule_create(sizeof *shared, SHARED, shared_destroy, &shared);
    if (!capsule)
        return NULL;
    shared->size = (size_t)size;
    shared->connection = connection;
    Py_INCREF(connection->capsule);
    if (!WITHOUT_GIL(connection, allocate(connection->worker, shared)))
        return NULL;
    return Py_BuildValue("OK", capsule, (uint64_t)(uintptr_t)shared->start);
}

PyMethodDef shared_methods[] = {METHOD(shared_alloc), {NULL}};

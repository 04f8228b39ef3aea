/* The life of a handle to a resident tensor. */
#include "client/python/native/resident.h"

#include "client/python/native/error.h"
#include "client/python/native/objects.h"

#define RESIDENT "chipd.resident"

static void resident_set_state(struct resident *resident, enum resident_state state) {
    assert(state > resident->state);
    resident->state = state;
}

/* resident_end() gives the library's handle back, unless it went with the connection. */
static void resident_end(struct resident *resident) {
    assert(resident->references == 0);
    chipd_resident *handle = resident->handle;
    resident->handle = NULL;
    resident_set_state(resident, RESIDENT_ENDED);
    IN_USE *connection = connection_ref(resident->connection);
    if (!connection)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    chipd_resident_close(handle);
    PyEval_RestoreThread(thread);
}

static void resident_destroy(PyObject *capsule) {
    struct resident *resident = PyCapsule_GetPointer(capsule, RESIDENT);
    if (resident->state != RESIDENT_ENDED)
        resident_end(resident);
    Py_DECREF(resident->connection->capsule);
    PyMem_Free(resident);
}

PyObject *resident_create(struct connection *connection, struct resident **out) {
    PyObject *capsule = capsule_create(sizeof **out, RESIDENT, resident_destroy, out);
    if (!capsule)
        return NULL;
    (*out)->connection = connection;
    Py_INCREF(connection->capsule);
    return capsule;
}

struct resident *resident_ref(PyObject *capsule) {
    struct resident *resident = PyCapsule_GetPointer(capsule, RESIDENT);
    if (!resident)
        return NULL;
    if (resident->state != RESIDENT_OPEN) {
        error_format(CHIPD_ERR_ARGUMENT, "the resident tensor is closed");
        return NULL;
    }
    if (!connection_ref_open(resident->connection))
        return NULL;
    resident->references++;
    return resident;
}

void resident_unref(struct resident *resident) {
    if (!resident)
        return;
    assert(resident->references > 0);
    resident->references--;
    if (resident->references == 0 && resident->state == RESIDENT_CLOSED)
        resident_end(resident);
    connection_unref(resident->connection);
}

FUNCTION(resident_close, "resident, /",
         "Closes a resident tensor, unless it is closed. Calls that are using it go on.") {
    PyObject *capsule;
    if (!PyArg_ParseTuple(given, "O", &capsule))
        return NULL;
    struct resident *resident = PyCapsule_GetPointer(capsule, RESIDENT);
    if (!resident)
        return NULL;
    if (resident->state != RESIDENT_OPEN)
        Py_RETURN_NONE;
    resident_set_state(resident, RESIDENT_CLOSED);
    if (resident->references == 0)
        resident_end(resident);
    Py_RETURN_NONE;
}

PyMethodDef resident_methods[] = {METHOD(resident_close), {NULL}};

/* Making, naming, listing and removing resident tensors. */
#include "client/python/native/resident_functions.h"

#include "client/python/native/objects.h"
#include "client/python/native/record.h"
#include "client/python/native/tensor.h"
#include "client/python/native/wait.h"

static void resident_cleanup(struct resident *const *resident) {
    resident_unref(*resident);
}

/* to_open_resident() takes a reference, for a variable that resident_cleanup() will see. */
static int to_open_resident(PyObject *capsule, void *out) {
    struct resident **resident = out;
    *resident = resident_ref(capsule);
    return *resident != NULL;
}

static PyObject *describe_resident(const chipd_resident_info *info) {
    const chipd_tensor *tensor = info->tensor;
    return Py_BuildValue("siNNii", info->name, tensor->dtype, record_text(tensor->record),
                         tuple_from_integers(tensor->shape, tensor->rank), info->is_durable,
                         info->condition);
}

static bool open_by_name(struct connection *connection, PyObject *text, chipd_resident **out) {
    const char *name;
    if (!PyArg_Parse(text, "s", &name))
        return false;
    return WITHOUT_GIL(connection, chipd_resident_open(connection->worker, name, out));
}

static bool create_like(struct connection *connection, PyObject *model, chipd_resident **out) {
    CLEANUP(tensor_release) struct tensor like = {0};
    if (!tensor_require(model, &like))
        return false;
    return WITHOUT_GIL(connection, chipd_resident_create(connection->worker, &like.view, out));
}

FUNCTION(resident_open, "worker, which, /",
         "Returns a resident tensor's handle and its description. `which` is the name of one\n"
         "that exists, or a tensor that a new one of zeros is to be like.") {
    IN_USE *connection = NULL;
    PyObject *which;
    if (!PyArg_ParseTuple(given, "O&O", to_open_connection, &connection, &which))
        return NULL;
    struct resident *resident = NULL;
    OWNED *capsule = resident_create(connection, &resident);
    if (!capsule)
        return NULL;
    bool is_open = PyUnicode_Check(which) ? open_by_name(connection, which, &resident->handle)
                                          : create_like(connection, which, &resident->handle);
    if (!is_open)
        return NULL;
    return Py_BuildValue("ON", capsule,
                         describe_resident(chipd_resident_inspect(resident->handle)));
}

FUNCTION(resident_name, "resident, name, /", "Gives a resident tensor a name.") {
    CLEANUP(resident_cleanup) struct resident *resident = NULL;
    const char *name;
    if (!PyArg_ParseTuple(given, "O&s", to_open_resident, &resident, &name) ||
        !WITHOUT_GIL(resident->connection, chipd_resident_name(resident->handle, name)))
        return NULL;
    Py_RETURN_NONE;
}

FUNCTION(resident_address, "resident, /", "Returns a resident tensor's address on the device.") {
    CLEANUP(resident_cleanup) struct resident *resident = NULL;
    uint64_t address = 0;
    if (!PyArg_ParseTuple(given, "O&", to_open_resident, &resident) ||
        !WITHOUT_GIL(resident->connection, chipd_resident_address(resident->handle, &address)))
        return NULL;
    return PyLong_FromUnsignedLongLong(address);
}

FUNCTION(resident_remove, "worker, name, /", "Takes its name from a resident tensor.") {
    IN_USE *connection = NULL;
    const char *name;
    if (!PyArg_ParseTuple(given, "O&s", to_open_connection, &connection, &name) ||
        !WITHOUT_GIL(connection, chipd_resident_remove(connection->worker, name)))
        return NULL;
    Py_RETURN_NONE;
}

/* add_resident() appends a description to the list. The library calls it, without the GIL. */
static void add_resident(const chipd_resident_info *info, void *list) {
    PyGILState_STATE state = PyGILState_Ensure();
    list_add(list, PyErr_Occurred() ? NULL : describe_resident(info));
    PyGILState_Release(state);
}

FUNCTION(resident_list, "worker, /", "Returns the descriptions of the named resident tensors.") {
    IN_USE *connection = NULL;
    if (!PyArg_ParseTuple(given, "O&", to_open_connection, &connection))
        return NULL;
    OWNED *list = PyList_New(0);
    if (!list ||
        !WITHOUT_GIL(connection, chipd_resident_list(connection->worker, add_resident, &list)))
        return NULL;
    return Py_XNewRef(list);
}

PyMethodDef resident_function_methods[] = {
    METHOD(resident_open),   METHOD(resident_name), METHOD(resident_address),
    METHOD(resident_remove), METHOD(resident_list), {NULL},
};

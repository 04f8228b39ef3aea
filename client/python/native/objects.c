/* Helpers that make and read Python's lists, tuples and capsules. */
#include "client/python/native/objects.h"

#include "client/python/native/error.h"

void list_add(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item)))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

PyObject *tuple_from_integers(const int64_t *numbers, size_t count) {
    OWNED *list = PyList_New(0);
    for (size_t i = 0; i < count && list; i++)
        list_add(&list, PyLong_FromLongLong(numbers[i]));
    return list ? PyList_AsTuple(list) : NULL;
}

bool tuple_to_axes(PyObject *tuple, int64_t axes[CHIPD_MAX_RANK], uint32_t *rank) {
    Py_ssize_t size = PyTuple_Size(tuple);
    if (size > CHIPD_MAX_RANK) {
        error_format(CHIPD_ERR_LIMIT, "rank %zd is over the limit of %d", size, CHIPD_MAX_RANK);
        return false;
    }
    for (Py_ssize_t i = 0; i < size && !PyErr_Occurred(); i++)
        axes[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    *rank = (uint32_t)size;
    return !PyErr_Occurred();
}

PyObject *capsule_create(size_t size, const char *name, PyCapsule_Destructor destroy, void *out) {
    void *memory = PyMem_Calloc(1, size);
    if (!memory)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(memory, name, destroy);
    if (!capsule) {
        PyMem_Free(memory);
        return NULL;
    }
    memcpy(out, (const void *)&memory, sizeof memory);
    return capsule;
}

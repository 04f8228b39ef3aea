/* What every file of chipd._native needs: Python's stable ABI, libchipd, and a few macros.
 *
 * These rules hold for all modules in this folder:
 * - The library's handles are capsules in Python, and what it describes comes back as tuples.
 *   chipd/_native.pyi has each function's types.
 * - Every function is called with the GIL, unless its comment says otherwise. The GIL guards the
 *   structs here.
 * - A function that returns NULL or false has set an exception, unless its comment says otherwise.
 * - A function that returns a PyObject gives the caller a new reference.
 * - A function named to_X() is a converter for the "O&" of PyArg_ParseTuple(). */
#pragma once

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <chipd/chipd.h>

#include <assert.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))

/* FUNCTION() begins the definition of a function that Python calls. The body finds the tuple of
 * arguments in `given`. `parameters` and `doc` are what help() shows. */
#define FUNCTION(name, parameters, doc)                                             \
    static const char name##_doc[] = #name "($module, " parameters ")\n--\n\n" doc; \
    static PyObject *name(PyObject *module __attribute__((unused)), PyObject *given)
/* METHOD() is the entry for such a function in its file's table. */
#define METHOD(name) \
    { #name, name, METH_VARARGS, name##_doc }

static inline void object_cleanup(PyObject **object) {
    Py_XDECREF(*object);
}
/* `OWNED *x` declares a reference that is released when `x` goes out of scope. It may be NULL. */
#define OWNED CLEANUP(object_cleanup) PyObject

static inline void memory_cleanup(void *variable) {
    PyMem_Free(*(void **)variable);
}
/* FREED marks a pointer that is given to PyMem_Free() when it goes out of scope. */
#define FREED CLEANUP(memory_cleanup)

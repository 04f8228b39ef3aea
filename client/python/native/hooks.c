/* The objects of the Python package that the compiled part needs. */
#include "client/python/native/hooks.h"

struct hooks hooks;

FUNCTION(setup,
         "make_error, echo, tensor_type, argument_type, numpy_array_type, numpy_scalar_type, /",
         "Gives the compiled part the objects of the package that it needs.") {
    struct hooks parsed;
    if (!PyArg_ParseTuple(given, "OOO!O!O!O!", &parsed.make_error, &parsed.echo, &PyType_Type,
                          &parsed.tensor_type, &PyType_Type, &parsed.argument_type, &PyType_Type,
                          &parsed.numpy_array_type, &PyType_Type, &parsed.numpy_scalar_type))
        return NULL;
    Py_INCREF(given); /* The tuple keeps all the hooks alive. */
    hooks = parsed;
    Py_RETURN_NONE;
}

PyMethodDef hooks_methods[] = {METHOD(setup), {NULL}};

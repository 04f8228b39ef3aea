/* The objects of the Python package that the compiled part needs. */
#pragma once

#include "client/python/native/base.h"

struct hooks {
    PyObject *make_error;            /* makes an exception from a code, a message and a member */
    PyObject *echo;                  /* shows what a kernel has printed */
    PyTypeObject *tensor_type;       /* chipd.Tensor */
    PyTypeObject *argument_type;     /* chipd.Argument */
    PyTypeObject *numpy_array_type;  /* numpy.ndarray */
    PyTypeObject *numpy_scalar_type; /* numpy.generic */
};

/* The package sets these through setup() while it is imported. They are never released. */
extern struct hooks hooks;

extern PyMethodDef hooks_methods[];

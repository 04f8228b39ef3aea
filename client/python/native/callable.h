/* Callables and their signatures. */
#pragma once

#include "client/python/native/base.h"

/* to_callable() borrows a capsule's chipd_callable. */
int to_callable(PyObject *capsule, void *out);
/* callable_wrap() takes over a callable that a call in WITHOUT_GIL() was to make, and returns its
 * capsule. `is_made` is the value of that macro. If it is false, callable_wrap() destroys the
 * callable, which exists all the same if a signal came just as the call succeeded. */
PyObject *callable_wrap(chipd_callable *callable, bool is_made);
/* signature_describe() returns a signature's text and its parameters, or None for NULL. */
PyObject *signature_describe(const chipd_signature *signature);

extern PyMethodDef callable_methods[];

/* Helpers that make and read Python's lists, tuples and capsules. */
#pragma once

#include "client/python/native/base.h"

/* list_add() appends the item, and takes over the reference to it. If the item is NULL or cannot be
 * appended, list_add() releases the list and sets it to NULL. It accepts a list that is NULL, so a
 * loop needs only one check. */
void list_add(PyObject **list, PyObject *item);
/* tuple_from_integers() returns a tuple of the numbers. */
PyObject *tuple_from_integers(const int64_t *numbers, size_t count);
/* tuple_to_axes() reads a shape or its strides from a tuple, and sets `rank` to their number. */
bool tuple_to_axes(PyObject *tuple, int64_t axes[CHIPD_MAX_RANK], uint32_t *rank);
/* capsule_create() returns a capsule of `size` zeroed bytes, and stores their address in the
 * pointer that `out` points to. `destroy` must give the bytes to PyMem_Free(). */
PyObject *capsule_create(size_t size, const char *name, PyCapsule_Destructor destroy, void *out);

/* Reading a Python object as a chipd_tensor. */
#pragma once

#include "client/python/native/resident.h"

/* A tensor points into itself, so it must not be copied. It borrows from its Python object. One
 * that is zeroed holds nothing. */
struct tensor {
    chipd_tensor view;         /* what the library is given */
    Py_buffer buffer;          /* held if its `obj` is not NULL */
    struct resident *resident; /* a reference, or NULL */
    PyObject *on_write;        /* tells the memory's owner, such as PyTorch, of a write; or NULL */
    int64_t shape[CHIPD_MAX_RANK], strides[CHIPD_MAX_RANK];
};

/* How the reading of an argument has ended. */
enum reading {
    READ_FAILED, /* an exception is set */
    READ_DONE,
    READ_UNUSUAL, /* no exception is set; the package must put the argument in another form */
};

/* tensor_init() makes a tensor hold nothing. It is for the fast path, which cannot afford to zero
 * the whole struct. */
static inline void tensor_init(struct tensor *tensor) {
    tensor->buffer.obj = NULL;
    tensor->resident = NULL;
    tensor->on_write = NULL;
}
/* tensor_read() reads a chipd.Tensor, or a buffer of a plain type, into a tensor that holds
 * nothing. The caller must release the tensor, whatever the result. */
enum reading tensor_read(PyObject *object, struct tensor *out);
/* tensor_require() is like tensor_read(), but raises TypeError for an object that is unusual. */
bool tensor_require(PyObject *object, struct tensor *out);
/* tensor_release() lets go of the tensor's buffer or its resident tensor. */
void tensor_release(struct tensor *tensor);
/* tensor_announce_writes() calls each `on_write` in the list, which may be NULL. It calls none if
 * the status says that the request was refused before it ran. An exception that is set stays. */
void tensor_announce_writes(PyObject *on_writes, chipd_status status);

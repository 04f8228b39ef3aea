/* The life of a handle to a resident tensor.
 *
 * One thread may close the tensor while another is giving it to the library. So every use holds a
 * reference, and a handle that is closed ends when its last reference goes. */
#pragma once

#include "client/python/native/connection.h"

/* A handle goes through these states in order. One that is collected while open skips CLOSED. */
enum resident_state {
    RESIDENT_OPEN,
    RESIDENT_CLOSED, /* it refuses new uses, and the earlier ones have yet to end */
    RESIDENT_ENDED,  /* the library's handle is gone; the struct stays until its capsule goes */
};

struct resident {
    enum resident_state state;
    chipd_resident *handle;
    struct connection *connection; /* the handle keeps its capsule, but lets it end */
    size_t references;             /* one for each call that is using it */
};

/* resident_create() returns the capsule of a struct whose `handle` the caller then sets. */
PyObject *resident_create(struct connection *connection, struct resident **out);
/* resident_ref() takes a reference to a capsule's resident tensor, and one to its connection. It
 * refuses if either is not open. The caller keeps the capsule alive. */
struct resident *resident_ref(PyObject *capsule);
/* resident_unref() drops both references, and accepts NULL. Other threads may run meanwhile. */
void resident_unref(struct resident *resident);

extern PyMethodDef resident_methods[];

/* Binding the arguments of a Python call to a callable's parameters, as a chipd_args.
 *
 * This is the fast path of a call. It takes numbers, buffers of plain types, and what the package
 * has prepared. It calls all else unusual, and chipd/_preparing.py deals with that. */
#pragma once

#include "client/python/native/plan.h"
#include "client/python/native/tensor.h"

/* The arguments of one run. Their memory stays until the binding is destroyed. */
struct binding {
    chipd_args *args;
    PyObject *positional, *named; /* the call's tuple and dict */
    /* What the call returns: None, the one tensor that is written, or a tuple of several in the
     * parameters' order. Only a whole binding has it. */
    PyObject *outputs;
    PyObject *on_writes; /* a list of the `on_write` of each written tensor that has one; or NULL */
    size_t buffer_count;
    Py_buffer buffers[];
};

enum binding_extent {
    BINDING_WHOLE,   /* the arguments are all of a run's */
    BINDING_PARTIAL, /* outputs may be missing, and nothing need be written */
};

/* binding_create() binds the arguments. Whatever it returns, the caller must destroy `*out`. */
enum reading binding_create(const struct plan *plan, PyObject *positional, PyObject *named,
                            enum binding_extent extent, struct binding **out);
/* binding_destroy() destroys the binding, which may be NULL, and sets the pointer to NULL. */
void binding_destroy(struct binding **pointer);
/* binding_recycle_args() takes over the `args` of a binding, which may be NULL, and keeps it for
 * the next binding. */
void binding_recycle_args(chipd_args *args);

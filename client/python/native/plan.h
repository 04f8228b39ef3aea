/* A plan: what all calls of one chipd.Function share, in the form that the fast path reads. */
#pragma once

#include "client/python/native/base.h"

/* A plan never changes once it is made. */
struct plan {
    PyObject *owner; /* the tuple that the pointers below are borrowed from */
    const chipd_callable *callable;
    chipd_run_config config;

    /* The callable's signature. If it has none, there are no parameters. */
    Py_ssize_t parameter_count;
    Py_ssize_t out_count;            /* of the parameters that are declared `out` */
    PyObject *names;                 /* a tuple of the parameters' names, in order */
    PyObject *indices;               /* a dict from each name to its index */
    const unsigned char *directions; /* a chipd_direction for each parameter */
    const unsigned char *dtypes;     /* a chipd_dtype for each parameter */
};

/* to_plan() borrows a capsule's plan. */
int to_plan(PyObject *capsule, void *out);

extern PyMethodDef plan_methods[];

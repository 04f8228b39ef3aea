/* Turning the library's statuses into the package's exceptions. */
#pragma once

#include "client/python/native/base.h"

/* The member of an error that did not come from one of a group's workers. */
#define NO_MEMBER (-1)

/* An exception that has been put aside with PyErr_Fetch(). */
struct saved_exception {
    PyObject *type, *value, *traceback;
};

/* error_create() returns the exception for the calling thread's chipd_error(), without raising it.
 * `member` is the index of the group's worker that failed, or NO_MEMBER. */
PyObject *error_create(chipd_status status, int32_t member);
/* error_raise() raises the exception that error_create() would return. */
void error_raise(chipd_status status, int32_t member);
/* error_check() returns true for CHIPD_OK. For any other status it raises the library's error. */
bool error_check(chipd_status status);
/* error_format() raises the status's exception with a message of the caller's, and returns NULL.
 * The format is that of PyUnicode_FromFormat(). */
PyObject *error_format(chipd_status status, const char *format, ...);

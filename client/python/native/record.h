/* Element types and records. */
#pragma once

#include "client/python/native/base.h"

/* to_record_or_null() borrows a capsule's chipd_record. It gives NULL for None. */
int to_record_or_null(PyObject *capsule, void *out);
/* record_text() returns the text that chipd_record_parse() takes, or None for NULL. */
PyObject *record_text(const chipd_record *record);

extern PyMethodDef record_methods[];

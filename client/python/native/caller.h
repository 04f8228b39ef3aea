/* The class Caller, which is the base of chipd.Function, so that a usual call runs no Python. */
#pragma once

#include "client/python/native/base.h"

/* caller_type_create() returns the class. */
PyObject *caller_type_create(void);

/* Shared buffers. NumPy's arrays may outlive the connection, so their memory does too. */
#pragma once

#include "client/python/native/base.h"

extern PyMethodDef shared_methods[];

/* Registering callables with a worker, which compiles them. */
#pragma once

#include "client/python/native/base.h"

extern PyMethodDef registration_methods[];

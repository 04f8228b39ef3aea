/* Connecting to a worker, asking it about itself, and operating it. */
#pragma once

#include "client/python/native/base.h"

extern PyMethodDef worker_methods[];

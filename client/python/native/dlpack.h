/* Reading and labelling DLPack capsules. No capsule is consumed, so whoever keeps one keeps its
 * memory. */
#pragma once

#include "client/python/native/base.h"

/* dlpack_add_constants() gives the module those of DLPack's constants that the package uses. */
bool dlpack_add_constants(PyObject *module);

extern PyMethodDef dlpack_methods[];

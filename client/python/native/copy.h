/* Copying and filling tensors, and clearing the mark that a failed write leaves. */
#pragma once

#include "client/python/native/base.h"

extern PyMethodDef copy_methods[];

/* Making, naming, listing and removing resident tensors. */
#pragma once

#include "client/python/native/base.h"

extern PyMethodDef resident_function_methods[];

/* Submitting runs without waiting, and the questions that the package asks to prepare a run.
 * caller.h has the call that waits. */
#pragma once

#include "client/python/native/base.h"

extern PyMethodDef run_methods[];

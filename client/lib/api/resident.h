/* What resident.c offers besides its public calls. */
#pragma once

#include "core/base/list.h"

/* resident_handles_release() frees all handles in a worker's list. It tells the worker nothing. */
void resident_handles_release(struct list *handles);

/* Running a copy's plan in host memory, on the calling thread. */
#pragma once

#include "core/tensor/copy_plan.h"

/* copy_tiles() copies `count` of the plan's tiles, from `first` on. Several threads may copy
 * different tiles of one plan at once. */
void copy_tiles(const struct copy_plan *plan, uint64_t first, uint64_t count);

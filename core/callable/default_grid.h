/* The grid of a run or a task that names none. Pure. */
#pragma once

#include "core/callable/bind.h"

/* default_grid_choose() gives a launch that has neither a grid nor a block_dim one work-item for
 * each element of the first written tensor, or of the first tensor if none is written. It refuses
 * the run if another tensor has another number of elements and no declared shape, since the kernel
 * could then run off its end. It also refuses an offset, and wider elements behind a pointer to
 * bytes. `order` is that of bind_arguments(). */
chipd_status default_grid_choose(const chipd_signature *signature, const struct argument *arguments,
                                 const uint16_t *order, chipd_launch *launch);

/* Holding one argument against its parameter. Pure. */
#pragma once

#include "core/callable/bind.h"

/* All but the shape that a signature declares. Converts a scalar to the parameter's type, in the
 * arena if it is a vector. */
chipd_status parameter_check(const chipd_parameter *parameter, struct argument *argument,
                             struct arena *scratch);

/* The sizes of a tensor that has passed as an image: width, height, depth or 1, and channels. */
void image_sizes(const chipd_parameter *parameter, const struct argument *argument,
                 uint64_t sizes[4]);

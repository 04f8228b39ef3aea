/* The floors' driver calls, in CUDA. */
#pragma once

#include "bench/floor/driver.h"

extern const struct driver cuda_driver;

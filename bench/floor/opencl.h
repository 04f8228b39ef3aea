/* The floors' driver calls, in OpenCL. */
#pragma once

#include "bench/floor/driver.h"

extern const struct driver opencl_driver;

/* OpenCL's declarations, at the version that every driver has. The backend includes <CL/cl.h> only
 * through this file, and finds the two newer calls that it uses with dlsym(). */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>

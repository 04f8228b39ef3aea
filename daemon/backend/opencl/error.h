/* Turning OpenCL's error codes into chipd's errors. */
#pragma once

#include "daemon/backend/opencl/api.h"

#include <chipd/types.h>

/* opencl_failure() sets the thread's error to `doing` and the name of the driver's code. It returns
 * `status`, or CHIPD_ERR_NO_MEMORY if the code says that memory ran out. */
chipd_status opencl_failure(chipd_status status, cl_int code, const char *doing);

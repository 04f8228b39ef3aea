/* Finding the OpenCL devices of all platforms. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/opencl/api.h"

/* A device in the list, with what is needed to open it. */
struct opencl_listing {
    chipd_device_info info;
    cl_platform_id platform;
    cl_device_id id;
    cl_device_type type;
};

/* opencl_list() loads the drivers and lists their devices in the arena, the best first. Each entry
 * is the `info` of a struct opencl_listing. It changes the default attributes of new threads while
 * it runs, so no other thread may start one meanwhile. */
chipd_status opencl_list(struct arena *arena, struct device_list *out);

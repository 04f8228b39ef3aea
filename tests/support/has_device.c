/* has_device SELECTOR exits with 0 if this host has such a device, and with 77 if it has none.
 *
 * It asks the drivers itself, so that no fault of chipd's can pass for an absent device. A driver
 * that reports any other error counts as present, and then the tests fail with that error. */
#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    ABSENT = 77,
    MAX_PLATFORMS = 64,
    /* From cuda.h, which the build may lack. */
    CUDA_ERROR_STUB_LIBRARY = 34,
    CUDA_ERROR_NO_DEVICE = 100
};

static bool cuda_is_absent(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return strstr(dlerror(), "libcuda.so.1: cannot open shared object file: No such file");
    int (*init)(unsigned);
    *(void **)&init = dlsym(driver, "cuInit");
    int code = init ? init(0) : 0;
    return code == CUDA_ERROR_NO_DEVICE || code == CUDA_ERROR_STUB_LIBRARY;
}

static bool opencl_gpu_is_absent(void) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_int code = clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    if (code != CL_SUCCESS)
        return code == CL_PLATFORM_NOT_FOUND_KHR;
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++)
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 0, NULL, &(cl_uint){0}) !=
            CL_DEVICE_NOT_FOUND)
            return false;
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return EXIT_FAILURE;
    if (strncmp(argv[1], "cuda", 4) == 0)
        return cuda_is_absent() ? ABSENT : EXIT_SUCCESS;
    if (strstr(argv[1], "gpu"))
        return opencl_gpu_is_absent() ? ABSENT : EXIT_SUCCESS;
    /* The tests always need the CPU's device, so its absence is a failure. */
    return EXIT_SUCCESS;
}

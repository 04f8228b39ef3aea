/* Stands between a daemon and the real driver, to give the failures that it will not give on
 * demand. */
#define CL_TARGET_OPENCL_VERSION 120

#include "tests/support/shim.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <CL/cl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
const char *nng_version(void);
#pragma GCC visibility pop

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static struct shim *shim;
static bool is_executor;
static atomic_bool has_faulted;
static atomic_bool has_tenant; /* a spare must not use up a failure that is meant for a run */

__attribute__((constructor)) static void start(int argc, char **argv) {
    shim = shim_map(getenv(SHIM_FILE_VARIABLE));
    is_executor = argc > 1 && strcmp(argv[1], "--executor") == 0;
    /* Not for the linker that the driver runs. */
    if (is_executor)
        unsetenv("LD_PRELOAD");
}

static bool must_fail(void) {
    return has_tenant && shim->calls_until_error > 0 && --shim->calls_until_error == 0;
}

#define FALLIBLE(name, parameters, arguments)                            \
    cl_int name parameters {                                             \
        return must_fail() ? CL_OUT_OF_RESOURCES : REAL(name) arguments; \
    }
#define EVENTS cl_uint count, const cl_event *waits, cl_event *event

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
FALLIBLE(clSetKernelArg, (cl_kernel k, cl_uint i, size_t size, const void *value),
         (k, i, size, value))
FALLIBLE(clEnqueueWriteBuffer,
         (cl_command_queue q, cl_mem m, cl_bool wait, size_t at, size_t size, const void *host,
          EVENTS),
         (q, m, wait, at, size, host, count, waits, event))
FALLIBLE(clEnqueueReadBuffer,
         (cl_command_queue q, cl_mem m, cl_bool wait, size_t at, size_t size, void *host, EVENTS),
         (q, m, wait, at, size, host, count, waits, event))
FALLIBLE(clEnqueueFillBuffer,
         (cl_command_queue q, cl_mem m, const void *with, size_t unit, size_t at, size_t size,
          EVENTS),
         (q, m, with, unit, at, size, count, waits, event))
FALLIBLE(clEnqueueNDRangeKernel,
         (cl_command_queue q, cl_kernel k, cl_uint rank, const size_t *offset, const size_t *grid,
          const size_t *block, EVENTS),
         (q, k, rank, offset, grid, block, count, waits, event))
FALLIBLE(clEnqueueNativeKernel,
         (cl_command_queue q, void (*work)(void *), void *data, size_t size, cl_uint buffers,
          const cl_mem *list, const void **places, EVENTS),
         (q, work, data, size, buffers, list, places, count, waits, event))
FALLIBLE(clEnqueueMarkerWithWaitList, (cl_command_queue q, EVENTS), (q, count, waits, event))
FALLIBLE(clEnqueueCopyBuffer,
         (cl_command_queue q, cl_mem a, cl_mem b, size_t from, size_t to, size_t size, EVENTS),
         (q, a, b, from, to, size, count, waits, event))

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids,
                      const char *options, void (*done)(cl_program, void *), void *data) {
    shim->cache_uses++;
    has_faulted |= atomic_exchange(&shim->build_meets_fault, false);
    return has_faulted || must_fail()
               ? CL_OUT_OF_RESOURCES
               : REAL(clBuildProgram)(program, count, ids, options, done, data);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *ids,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *codes, cl_int *code) {
    shim->cache_uses++;
    while (shim->unpacking_waits)
        usleep(1000);
    return REAL(clCreateProgramWithBinary)(context, count, ids, sizes, binaries, codes, code);
}

cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t size, void *value,
                        size_t *got) {
    shim->cache_uses += what == CL_PROGRAM_BINARY_SIZES;
    return REAL(clGetProgramInfo)(program, what, size, value, got);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id id,
                                      cl_command_queue_properties properties, cl_int *code) {
    *code = CL_OUT_OF_RESOURCES;
    return must_fail() ? NULL : REAL(clCreateCommandQueue)(context, id, properties, code);
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void *info, cl_int *code) {
    *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return must_fail() ? NULL : REAL(clCreateSubBuffer)(parent, flags, type, info, code);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *code) {
    if (size == shim->fatal_size)
        abort();
    *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return must_fail() ? NULL : REAL(clCreateBuffer)(context, flags, size, host, code);
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
    ssize_t size = REAL(recvmsg)(fd, message, flags);
    has_tenant = true;
    return size;
}

int eventfd_write(int fd, eventfd_t value) {
    if (is_executor && gettid() == getpid() && atomic_exchange(&shim->crash_on_bell, false))
        raise(SIGKILL);
    return REAL(eventfd_write)(fd, value);
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return shim->no_device ? CL_INVALID_VALUE : REAL(clGetPlatformIDs)(room, platforms, count);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *ids,
                           void (*notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *code) {
    while (shim->context_waits)
        usleep(1000);
    return REAL(clCreateContext)(properties, count, ids, notify, data, code);
}

const char *nng_version(void) {
    return shim->nng_is_old ? "1.9.0" : REAL(nng_version)();
}

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t size, void *value,
                       size_t *got) {
    cl_int code = REAL(clGetDeviceInfo)(id, what, size, value, got);
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY && shim->discrete)
        *(cl_bool *)value = CL_FALSE;
    return code;
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t size, void *value, size_t *got) {
    cl_int code = REAL(clGetEventInfo)(event, what, size, value, got);
    if (shim->events_are_silent)
        *(cl_int *)value = CL_RUNNING;
    if (atomic_exchange(&shim->fault, false) || has_faulted)
        *(cl_int *)value = CL_OUT_OF_RESOURCES;
    return code;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

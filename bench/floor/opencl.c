/* The floors' driver calls, in OpenCL. */
#define CL_TARGET_OPENCL_VERSION 120

#include "bench/floor/opencl.h"

#include "core/base/embed.h"

#include <CL/cl.h>
#include <sched.h>
#include <string.h>

EMBED(kernel_source, "bench/kernels.cl");
EMBED(graph_source, "bench/graphs/kernels.cl");

#define DEVICE_UUID_KHR 0x106A

static struct {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue, aside;
    cl_kernel kernels[KERNELS];
} gpu;

/* The calls that return an object put their status here. */
static cl_int code;

static void check(cl_int result) {
    if (result)
        give_up("OpenCL reports error %d", result);
}

static bool is_wanted(cl_device_id device) {
    char name[256] = "";
    unsigned char uuid[16];
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    for (size_t end = strlen(name); end && name[end - 1] == ' '; end--)
        name[end - 1] = '\0';
    return is_wanted_device(
        name, clGetDeviceInfo(device, DEVICE_UUID_KHR, sizeof uuid, uuid, NULL) ? NULL : uuid);
}

static cl_device_id find_device(void) {
    cl_platform_id platforms[16];
    cl_uint platform_count = 0;
    check(clGetPlatformIDs(COUNT_OF(platforms), platforms, &platform_count));
    for (size_t i = 0; i < platform_count && i < COUNT_OF(platforms); i++) {
        cl_device_id devices[64];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, COUNT_OF(devices), devices, &count);
        for (size_t j = 0; j < count && j < COUNT_OF(devices); j++)
            if (is_wanted(devices[j]))
                return devices[j];
    }
    give_up("this process cannot see the worker's device, %s", settings.device_name);
}

static cl_command_queue create_queue(void) {
    cl_command_queue queue = clCreateCommandQueue(gpu.context, gpu.device, 0, &code);
    check(code);
    return queue;
}

static void open_device(void) {
    gpu.device = find_device();
    gpu.context = clCreateContext(NULL, 1, &gpu.device, NULL, NULL, &code);
    check(code);
    gpu.queue = create_queue();
    cl_program program = clCreateProgramWithSource(
        gpu.context, 2, (const char *[]){kernel_source, graph_source}, NULL, &code);
    check(code);
    check(clBuildProgram(program, 1, &gpu.device, "", NULL, NULL));
    static const char *const names[] = KERNEL_NAMES;
    for (size_t i = 0; i < KERNELS; i++) {
        gpu.kernels[i] = clCreateKernel(program, names[i], &code);
        check(code);
    }
}

static cl_mem create_with(cl_mem_flags flags, size_t size) {
    cl_mem buffer = clCreateBuffer(gpu.context, CL_MEM_READ_WRITE | flags, size, NULL, &code);
    check(code);
    return buffer;
}

static void *create_buffer(size_t size) {
    return create_with(0, size);
}

static void *allocate_pinned(size_t size) {
    void *host = clEnqueueMapBuffer(gpu.queue, create_with(CL_MEM_ALLOC_HOST_PTR, size), CL_TRUE,
                                    CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &code);
    check(code);
    return host;
}

static void bind(enum kernel kernel, unsigned index, void *buffer) {
    check(clSetKernelArg(gpu.kernels[kernel], index, sizeof(cl_mem), &buffer));
}

static void launch(enum kernel kernel, size_t items) {
    check(clEnqueueNDRangeKernel(gpu.queue, gpu.kernels[kernel], 1, NULL, &items, NULL, 0, NULL,
                                 NULL));
}

static void zero(void *buffer, size_t size) {
    check(clEnqueueFillBuffer(gpu.queue, buffer, "", 1, 0, size, 0, NULL, NULL));
}

static void write_buffer(void *buffer, const void *from, size_t size) {
    check(clEnqueueWriteBuffer(gpu.queue, buffer, CL_FALSE, 0, size, from, 0, NULL, NULL));
}

static void poll_event(cl_event event, bool yield) {
    check(clFlush(gpu.queue));
    for (;;) {
        cl_int state;
        check(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
        if (state <= CL_COMPLETE)
            break;
        if (yield)
            sched_yield();
    }
    clReleaseEvent(event);
}

static void read_buffer(void *to, void *buffer, size_t size, enum wait wait) {
    cl_event event = NULL;
    check(clEnqueueReadBuffer(gpu.queue, buffer, wait == BLOCKING_READ, 0, size, to, 0, NULL,
                              wait >= POLL ? &event : NULL));
    if (wait == FINISH)
        check(clFinish(gpu.queue));
    else if (event)
        poll_event(event, wait == POLL_AND_YIELD);
}

static void read_aside(void *to, void *buffer, size_t size) {
    if (!gpu.aside)
        gpu.aside = create_queue();
    check(clEnqueueReadBuffer(gpu.aside, buffer, CL_FALSE, 0, size, to, 0, NULL, NULL));
    check(clFlush(gpu.aside));
    check(clFlush(gpu.queue));
}

static void finish(void) {
    check(clFinish(gpu.queue));
    if (gpu.aside)
        check(clFinish(gpu.aside));
}

const struct driver opencl_driver = {
    .open = open_device,
    .create_buffer = create_buffer,
    .allocate_pinned = allocate_pinned,
    .bind = bind,
    .launch = launch,
    .zero = zero,
    .write = write_buffer,
    .read = read_buffer,
    .read_aside = read_aside,
    .finish = finish,
};

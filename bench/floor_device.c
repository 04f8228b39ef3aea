/* The floors that need the driver. There are several plain ways to write, launch and read, and
 * which is fastest depends on the driver, so each is tried and the best is kept. */
#define CL_TARGET_OPENCL_VERSION 120

#include "embed.h"
#include "floor.h"

#include <CL/cl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

EMBED(kernel_source, "bench/kernels.cl");
EMBED(graph_source, "bench/graphs/kernels.cl");

#define SMALL_WORDS (SMALL_BYTES / sizeof(uint32_t))
#define PIPELINED_RUNS 2048
#define CHAIN_LAUNCHES 65536
#define WORDS_PER_TOUCH 1024
#define DEVICE_UUID_KHR 0x106A

struct small {
    uint32_t in[SMALL_WORDS], out[SMALL_WORDS];
};

struct way {
    bool pinned;
    enum {
        BLOCKING_READ,
        FINISH,
        POLL,
        POLL_AND_YIELD
    } wait;
};

static const struct way ways[] = {
    {false, BLOCKING_READ}, {true, BLOCKING_READ},  {true, FINISH},
    {true, POLL},           {true, POLL_AND_YIELD},
};

static struct {
    cl_context context;
    cl_command_queue queue;
    cl_kernel twice, touch, count_up;
    cl_mem in, out;
    struct small *smalls[2]; /* pageable, and pinned */
} gpu;

static cl_int code;

static void check(cl_int result) {
    if (result)
        give_up("OpenCL reports error %d", result);
}

static bool is_wanted(cl_device_id device) {
    char name[256] = "", uuid[40] = "";
    unsigned char bytes[16];
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    for (size_t end = strlen(name); end && name[end - 1] == ' '; end--)
        name[end - 1] = '\0';
    if (clGetDeviceInfo(device, DEVICE_UUID_KHR, sizeof bytes, bytes, NULL) == CL_SUCCESS)
        for (size_t i = 0, at = 0; i < sizeof bytes; i++)
            at += (size_t)snprintf(uuid + at, sizeof uuid - at, "%s%02x",
                                   i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return strcmp(name, settings.device_name) == 0 && strcmp(uuid, settings.device_uuid) == 0;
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

static cl_mem create_buffer(cl_mem_flags flags, size_t size) {
    cl_mem buffer = clCreateBuffer(gpu.context, CL_MEM_READ_WRITE | flags, size, NULL, &code);
    check(code);
    return buffer;
}

static void *allocate_pinned(size_t size) {
    void *host = clEnqueueMapBuffer(gpu.queue, create_buffer(CL_MEM_ALLOC_HOST_PTR, size), CL_TRUE,
                                    CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &code);
    check(code);
    return host;
}

static void open_device(void) {
    if (gpu.context)
        return;
    cl_device_id device = find_device();
    gpu.context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code);
    gpu.queue = clCreateCommandQueue(gpu.context, device, 0, &code);
    check(code);
    cl_program program = clCreateProgramWithSource(
        gpu.context, 2, (const char *[]){kernel_source, graph_source}, NULL, &code);
    check(code);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    gpu.twice = clCreateKernel(program, "twice", &code);
    check(code);
    gpu.touch = clCreateKernel(program, "touch", &code);
    check(code);
    gpu.count_up = clCreateKernel(program, "count_up", &code);
    check(code);
    gpu.in = create_buffer(0, SMALL_BYTES);
    gpu.out = create_buffer(0, SMALL_BYTES);
    check(clSetKernelArg(gpu.twice, 0, sizeof(cl_mem), &gpu.in));
    check(clSetKernelArg(gpu.twice, 1, sizeof(cl_mem), &gpu.out));
    gpu.smalls[false] = allocate(PIPELINED_RUNS * sizeof(struct small));
    gpu.smalls[true] = allocate_pinned(PIPELINED_RUNS * sizeof(struct small));
}

static void enqueue_small(struct small *small, cl_bool blocking, cl_event *event) {
    size_t items = SMALL_WORDS;
    check(clEnqueueWriteBuffer(gpu.queue, gpu.in, CL_FALSE, 0, SMALL_BYTES, small->in, 0, NULL,
                               NULL));
    check(clEnqueueNDRangeKernel(gpu.queue, gpu.twice, 1, NULL, &items, NULL, 0, NULL, NULL));
    check(clEnqueueReadBuffer(gpu.queue, gpu.out, blocking, 0, SMALL_BYTES, small->out, 0, NULL,
                              event));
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

/* Enqueues all the runs, and waits for the last. */
static double time_runs(const struct way *way, size_t count) {
    static uint32_t next;
    struct small *smalls = gpu.smalls[way->pinned];
    for (size_t i = 0; i < count * SMALL_WORDS; i++)
        smalls[i / SMALL_WORDS].in[i % SMALL_WORDS] = next++;
    double started = seconds_now();
    for (size_t i = 0; i + 1 < count; i++)
        enqueue_small(&smalls[i], CL_FALSE, NULL);
    cl_event event = NULL;
    enqueue_small(&smalls[count - 1], way->wait == BLOCKING_READ,
                  way->wait >= POLL ? &event : NULL);
    if (way->wait == FINISH)
        check(clFinish(gpu.queue));
    else if (event)
        poll_event(event, way->wait == POLL_AND_YIELD);
    double seconds = seconds_now() - started;
    for (size_t i = 0; i < count * SMALL_WORDS; i++)
        if (smalls[i / SMALL_WORDS].out[i % SMALL_WORDS] !=
            2 * smalls[i / SMALL_WORDS].in[i % SMALL_WORDS] + 1)
            give_up("a small run gave a wrong result");
    return seconds / (double)count;
}

static int by_time(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The ways take turns, and the lowest median wins. */
static const struct way *best_way(size_t runs, size_t turns, size_t samples_per_turn) {
    open_device();
    size_t count = turns * samples_per_turn, best = 0;
    double *seconds = allocate(COUNT_OF(ways) * count * sizeof *seconds);
    for (size_t turn = 0; turn < turns; turn++)
        for (size_t way = 0; way < COUNT_OF(ways); way++)
            for (size_t i = 0; i < samples_per_turn; i++)
                seconds[way * count + turn * samples_per_turn + i] = time_runs(&ways[way], runs);
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        qsort(&seconds[way * count], count, sizeof *seconds, by_time);
        if (seconds[way * count + count / 2] < seconds[best * count + count / 2])
            best = way;
    }
    free(seconds);
    return &ways[best];
}

double device_small(void) {
    static const struct way *way;
    if (!way)
        way = best_way(1, 10, 100);
    return time_runs(way, 1);
}

double device_pipelined(void) {
    static const struct way *way;
    if (!way)
        way = best_way(PIPELINED_RUNS, 5, 1);
    return time_runs(way, PIPELINED_RUNS);
}

double device_pinned(void) {
    static uint32_t *words, passes;
    static cl_mem buffer;
    size_t size = settings.large_bytes, items = size / sizeof *words / WORDS_PER_TOUCH;
    if (!words) {
        open_device();
        words = memset(allocate_pinned(size), 0, size);
        buffer = create_buffer(0, size);
        check(clSetKernelArg(gpu.touch, 0, sizeof(cl_mem), &buffer));
    }
    double started = seconds_now();
    check(clEnqueueWriteBuffer(gpu.queue, buffer, CL_FALSE, 0, size, words, 0, NULL, NULL));
    check(clEnqueueNDRangeKernel(gpu.queue, gpu.touch, 1, NULL, &items, NULL, 0, NULL, NULL));
    check(clEnqueueReadBuffer(gpu.queue, buffer, CL_TRUE, 0, size, words, 0, NULL, NULL));
    double seconds = seconds_now() - started;
    passes++;
    for (size_t i = 0; i < items; i++)
        if (words[i * WORDS_PER_TOUCH] != passes)
            give_up("a pinned transfer gave a wrong result");
    return seconds;
}

static double time_chain(size_t launches_per_finish) {
    uint32_t count = 0;
    check(clSetKernelArg(gpu.count_up, 0, sizeof(cl_mem), &gpu.out));
    double started = seconds_now();
    check(clEnqueueFillBuffer(gpu.queue, gpu.out, "", 1, 0, sizeof count, 0, NULL, NULL));
    for (size_t i = 1; i <= CHAIN_LAUNCHES; i++) {
        check(clEnqueueNDRangeKernel(gpu.queue, gpu.count_up, 1, NULL, &(size_t){1}, NULL, 0, NULL,
                                     NULL));
        if (i % launches_per_finish == 0)
            check(clFinish(gpu.queue));
    }
    check(clEnqueueReadBuffer(gpu.queue, gpu.out, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL));
    double seconds = seconds_now() - started;
    if (count != CHAIN_LAUNCHES)
        give_up("a chain gave a wrong result");
    return seconds / CHAIN_LAUNCHES;
}

/* Some drivers slow down as their queue grows. */
double device_chain(void) {
    static size_t launches_per_finish;
    if (!launches_per_finish) {
        open_device();
        time_chain(1024);
        launches_per_finish = time_chain(1024) < time_chain(SIZE_MAX) ? 1024 : SIZE_MAX;
    }
    return time_chain(launches_per_finish);
}

void device_first_result(void) {
    open_device();
    struct small *small = gpu.smalls[false];
    small->in[0] = 20;
    enqueue_small(small, CL_TRUE, NULL);
    if (small->out[0] != 41)
        give_up("the first result is wrong");
}

/* Making OpenCL buffers, and keeping their sub-buffers for reuse. */
#include "daemon/backend/opencl/memory.h"

#include "core/base/error.h"
#include "core/base/map.h"
#include "core/base/pages.h"
#include "daemon/backend/opencl/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* A buffer that has kept more sub-buffers than this drops them all. */
#define MAX_VIEWS 1024

/* Making a sub-buffer costs more than a small run, so they are kept. */
struct sub_buffer {
    struct sub_buffer *smaller; /* an earlier one at the same offset */
    uint64_t size;
    cl_mem buffer;
};

struct opencl_memory {
    struct device_memory base;
    cl_mem buffer;
    void *mapped; /* the mapping that keeps the pages pinned, or NULL */
    void *pages;  /* host memory that this module has allocated, or NULL */
    uint64_t size, serial;
    pthread_mutex_t lock; /* guards the views */
    struct map views;     /* the largest sub-buffer at each offset */
    size_t view_count;
};

static struct opencl_memory *memory_of(const struct device_memory *memory) {
    return (struct opencl_memory *)memory;
}

/* Makes a buffer over the pages at `host`, or in the driver's own memory if that is NULL. */
static chipd_status create(struct device *device, void *host, uint64_t size,
                           struct device_memory **out) {
    static _Atomic uint64_t serials;
    struct opencl_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return FAIL_NO_MEMORY();
    *memory = (struct opencl_memory){.base.address = device->uses_host_memory ? (uintptr_t)host : 0,
                                     .size = size,
                                     .serial = ++serials,
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    cl_int code;
    memory->buffer =
        clCreateBuffer(opencl_device_of(device)->context,
                       CL_MEM_READ_WRITE | (host ? CL_MEM_USE_HOST_PTR : 0), size, host, &code);
    if (code) {
        free(memory);
        opencl_failure(CHIPD_ERR_NO_MEMORY, code, "cannot make a buffer");
        return CHIPD_ERR_NO_MEMORY;
    }
    *out = &memory->base;
    return CHIPD_OK;
}

chipd_status opencl_memory_create(struct device *device, uint64_t size, struct device_memory **out,
                                  uint8_t **host) {
    *host = NULL;
    if (!device->uses_host_memory)
        return create(device, NULL, size, out);
    void *pages = pages_map(size);
    if (!pages)
        return FAIL_NO_MEMORY();
    chipd_status status = create(device, pages, size, out);
    if (status) {
        munmap(pages, size);
        return status;
    }
    memory_of(*out)->pages = pages;
    *host = pages;
    return CHIPD_OK;
}

chipd_status opencl_memory_pin(struct device *device, void *host, uint64_t size,
                               struct device_memory **out) {

    struct device_memory *memory = NULL;
    TRY(create(device, host, size, &memory));
    cl_int code = CL_SUCCESS;
    /* A driver pins the pages while they are mapped. */
    if (!device->uses_host_memory)
        memory_of(memory)->mapped =
            clEnqueueMapBuffer(opencl_device_of(device)->pin_queue, memory_of(memory)->buffer,
                               CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &code);
    if (code) {
        opencl_memory_destroy(device, memory);
        return opencl_failure(CHIPD_ERR_NO_MEMORY, code, "cannot pin memory");
    }
    *out = memory;
    return CHIPD_OK;
}

static void drop_views(struct opencl_memory *memory) {
    struct sub_buffer *view;
    MAP_EACH(view, &memory->views) {
        while (view) {
            struct sub_buffer *smaller = view->smaller;
            clReleaseMemObject(view->buffer);
            free(view);
            view = smaller;
        }
    }
    map_release(&memory->views);
    memory->view_count = 0;
}

void opencl_memory_destroy(struct device *device, struct device_memory *base) {
    struct opencl_memory *memory = memory_of(base);
    if (!memory)
        return;
    drop_views(memory);
    if (memory->mapped) {
        cl_command_queue queue = opencl_device_of(device)->pin_queue;
        clEnqueueUnmapMemObject(queue, memory->buffer, memory->mapped, 0, NULL, NULL);
        clFinish(queue);
    }
    clReleaseMemObject(memory->buffer);
    if (memory->pages)
        munmap(memory->pages, memory->size);
    free(memory);
}

cl_mem opencl_memory_whole(const struct device_memory *memory) {
    return memory_of(memory)->buffer;
}

uint64_t opencl_memory_serial(const struct device_memory *memory) {
    return memory_of(memory)->serial;
}

/* Lends a kept sub-buffer that is large enough, or makes and keeps one. The caller holds the lock.
 */
static chipd_status find_view(struct opencl_memory *memory, uint64_t offset, uint64_t size,
                              cl_mem *out) {
    if (memory->view_count > MAX_VIEWS)
        drop_views(memory);
    struct sub_buffer *known = map_get(&memory->views, offset);
    if (known && known->size >= size) {
        *out = known->buffer;
        return CHIPD_OK;
    }
    cl_int code;
    cl_buffer_region region = {offset, size};
    *out = clCreateSubBuffer(memory->buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, "cannot make a sub-buffer");
    struct sub_buffer *view = malloc(sizeof *view);
    if (!view || map_put(&memory->views, offset, view)) {
        free(view);
        clReleaseMemObject(*out);
        return FAIL_NO_MEMORY();
    }
    *view = (struct sub_buffer){.smaller = known, .size = size, .buffer = *out};
    memory->view_count++;
    return CHIPD_OK;
}

chipd_status opencl_memory_view(struct device_memory *memory, uint64_t offset, uint64_t size,
                                cl_mem *out) {
    pthread_mutex_lock(&memory_of(memory)->lock);
    chipd_status status = find_view(memory_of(memory), offset, size, out);
    if (!status)
        clRetainMemObject(*out);
    pthread_mutex_unlock(&memory_of(memory)->lock);
    return status;
}

/* OpenCL buffers, and the sub-buffers through which kernels see their parts. */
#include "core/error.h"
#include "core/map.h"
#include "core/pages.h"
#include "daemon/backend/opencl.h"

#define MAX_VIEWS 1024

/* Making a sub-buffer costs more than a small run, so they are kept. */
struct sub_buffer {
    struct sub_buffer *smaller; /* at the same offset */
    uint64_t size;
    cl_mem buffer;
};

struct device_memory {
    cl_mem buffer;
    void *mapped;
    struct map views; /* by offset */
    size_t view_count;
};

static chipd_status create(struct device *device, cl_mem_flags flags, void *host, uint64_t size,
                           struct device_memory **out) {
    struct device_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_NO_MEMORY();
    cl_int code;
    memory->buffer = clCreateBuffer(opencl_device_of(device)->context, flags, size, host, &code);
    if (code) {
        free(memory);
        opencl_failure(CHIPD_ERR_NO_MEMORY, code, "cannot make a buffer");
        return CHIPD_ERR_NO_MEMORY;
    }
    *out = memory;
    return CHIPD_OK;
}

struct pages {
    void *start;
    size_t size;
};

/* The driver calls this when the last command that uses the buffer has run. */
static void CL_CALLBACK free_pages(cl_mem buffer, void *data) {
    (void)buffer;
    struct pages *pages = data;
    munmap(pages->start, pages->size);
    free(pages);
}

static chipd_status create_on_host(struct device *device, uint64_t size, struct device_memory **out,
                                   uint8_t **host) {
    struct pages *pages = malloc(sizeof *pages);
    void *start = pages ? pages_map(size) : NULL;
    if (!start) {
        free(pages);
        return FAIL_NO_MEMORY();
    }
    *pages = (struct pages){start, size};
    chipd_status status = create(device, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, start, size, out);
    if (!status && clSetMemObjectDestructorCallback((*out)->buffer, free_pages, pages)) {
        opencl_memory_destroy(device, *out);
        *out = NULL;
        status = FAIL_NO_MEMORY();
    }
    if (status)
        free_pages(NULL, pages);
    else
        *host = start;
    return status;
}

chipd_status opencl_memory_create(struct device *device, uint64_t size, struct device_memory **out,
                                  uint8_t **host) {
    *host = NULL;
    return device->uses_host_memory ? create_on_host(device, size, out, host)
                                    : create(device, CL_MEM_READ_WRITE, NULL, size, out);
}

chipd_status opencl_memory_pin(struct device *device, void *host, uint64_t size,
                               struct device_memory **out) {
    struct device_memory *memory = NULL;
    TRY(create(device, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, host, size, &memory));
    cl_int code = CL_SUCCESS;
    /* A driver pins the pages while they are mapped. */
    if (!device->uses_host_memory)
        memory->mapped =
            clEnqueueMapBuffer(opencl_device_of(device)->pin_queue, memory->buffer, CL_TRUE,
                               CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &code);
    if (code) {
        opencl_memory_destroy(device, memory);
        return opencl_failure(CHIPD_ERR_NO_MEMORY, code, "cannot pin memory");
    }
    *out = memory;
    return CHIPD_OK;
}

static void drop_views(struct device_memory *memory) {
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

void opencl_memory_destroy(struct device *device, struct device_memory *memory) {
    if (!memory)
        return;
    drop_views(memory);
    if (memory->mapped) {
        cl_command_queue queue = opencl_device_of(device)->pin_queue;
        clEnqueueUnmapMemObject(queue, memory->buffer, memory->mapped, 0, NULL, NULL);
        clFinish(queue);
    }
    clReleaseMemObject(memory->buffer);
    free(memory);
}

cl_mem opencl_memory_whole(const struct device_memory *memory) {
    return memory->buffer;
}

chipd_status opencl_memory_view(struct device_memory *memory, uint64_t offset, uint64_t size,
                                cl_mem *out) {
    struct sub_buffer *known = offset ? map_get(&memory->views, offset) : NULL;
    if (!offset || (known && known->size >= size)) {
        *out = known ? known->buffer : memory->buffer;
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
    *view = (struct sub_buffer){known, size, *out};
    memory->view_count++;
    return CHIPD_OK;
}

void opencl_memory_trim(struct device_memory *memory) {
    if (memory->view_count > MAX_VIEWS)
        drop_views(memory);
}

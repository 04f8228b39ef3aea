#include "bench/null_backend.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <string.h>

static chipd_status mark(struct device_queue *queue, struct fence **done) {
    if (done)
        *done = (struct fence *)queue;
    return CHIPD_OK;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
static chipd_status write_memory(struct device_queue *queue, struct device_memory *to,
                                 uint64_t offset, const void *from, uint64_t size,
                                 struct fence **done) {
    return mark(queue, done);
}

static chipd_status read_memory(struct device_queue *queue, void *to, struct device_memory *from,
                                uint64_t offset, uint64_t size, struct fence **done) {
    return mark(queue, done);
}

static chipd_status copy_memory(struct device_queue *queue, struct device_memory *to,
                                uint64_t to_offset, struct device_memory *from,
                                uint64_t from_offset, uint64_t size, struct fence **done) {
    return mark(queue, done);
}

static chipd_status fill(struct device_queue *queue, struct device_memory *memory, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size) {
    return CHIPD_OK;
}

static chipd_status launch(struct device_queue *queue, struct device_kernel *kernel,
                           const struct device_launch *launch) {
    return mark(queue, launch->done);
}

static chipd_status convert(struct device_queue *queue, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan) {
    return CHIPD_OK;
}

static chipd_status locate(struct device_queue *queue, void *to, struct device_memory *memory) {
    memcpy(to, &(uint64_t){UINT64_C(1) << 32}, sizeof(uint64_t));
    return CHIPD_OK;
}

static chipd_status pass(struct device_queue *queue, struct fence *fence) {
    return CHIPD_OK;
}

static void flush(struct device_queue *queue) {
}

static void destroy_fence(struct device_queue *queue, struct fence *fence) {
}
// NOLINTEND(misc-unused-parameters)

/* Nobody is to take its results for the real device's. */
static chipd_status list(struct arena *arena, struct device_list *out) {
    TRY(opencl_backend.list(arena, out));
    for (size_t i = 0; i < out->count; i++) {
        size_t room = strlen(out->all[i]->name) + sizeof "null device, posing as ";
        struct text name = {arena_alloc(arena, room), room, 0};
        if (!name.buffer)
            return FAIL_NO_MEMORY();
        text_add(&name, "null device, posing as %s", out->all[i]->name);
        ((chipd_device_info *)out->all[i])->name = name.buffer;
    }
    return CHIPD_OK;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct device_ops ops;
    TRY(opencl_backend.open(info, out));
    ops = *(*out)->ops;
    ops.write = write_memory;
    ops.read = read_memory;
    ops.copy = copy_memory;
    ops.fill = fill;
    ops.launch = launch;
    ops.convert = convert;
    ops.locate = locate;
    ops.mark = mark;
    ops.wait = ops.fence_poll = pass;
    ops.flush = flush;
    ops.fence_destroy = destroy_fence;
    (*out)->ops = &ops;
    return CHIPD_OK;
}

const struct backend null_backend = {.list = list, .open = open_device};

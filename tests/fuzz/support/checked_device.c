/* The null device, made small, with each command held to the bounds of the memory that it names.
 * With CHIPD_TEST_DISCRETE set, it poses as one with memory of its own. */
#include "bench/null_backend.h"
#include "core/callable/signature.h"
#include "daemon/backend/backend.h"
#include "tests/fuzz/support/fuzz.h"

#define BUFFER_BYTES (4 * MIB)
#define MAX_MEMORIES 65536

static struct device_ops unchecked;
/* Not a map by address, whose collisions would differ from run to run. */
static struct sized {
    const struct device_memory *memory;
    uint64_t size;
} sizes[MAX_MEMORIES];

/* NULL finds a free one. */
static struct sized *entry_of(const struct device_memory *memory) {
    struct sized *entry = sizes;
    while (entry->memory != memory)
        REQUIRE(++entry < sizes + MAX_MEMORIES);
    return entry;
}

static chipd_status note_size(chipd_status status, struct device_memory **memory, uint64_t size) {
    if (!status)
        *entry_of(NULL) = (struct sized){*memory, size};
    return status;
}

static void check_range(const struct device_memory *memory, uint64_t offset, uint64_t size) {
    REQUIRE(memory && range_inside(offset, size, entry_of(memory)->size));
}

static chipd_status create(struct device *device, uint64_t size, struct device_memory **out,
                           uint8_t **host) {
    return note_size(unchecked.memory_create(device, size, out, host), out, size);
}

static chipd_status pin(struct device *device, void *host, uint64_t size,
                        struct device_memory **out) {
    return note_size(unchecked.memory_pin(device, host, size, out), out, size);
}

static void destroy(struct device *device, struct device_memory *memory) {
    entry_of(memory)->memory = NULL;
    unchecked.memory_destroy(device, memory);
}

static chipd_status write_memory(struct device_queue *queue, struct device_memory *to,
                                 uint64_t offset, const void *from, uint64_t size,
                                 struct fence **done) {
    check_range(to, offset, size);
    touch(from, size);
    return unchecked.write(queue, to, offset, from, size, done);
}

static chipd_status read_memory(struct device_queue *queue, void *to, struct device_memory *from,
                                uint64_t offset, uint64_t size, struct fence **done) {
    check_range(from, offset, size);
    memset(to, 0, size);
    return unchecked.read(queue, to, from, offset, size, done);
}

static chipd_status copy_memory(struct device_queue *queue, struct device_memory *to,
                                uint64_t to_offset, struct device_memory *from,
                                uint64_t from_offset, uint64_t size, struct fence **done) {
    check_range(to, to_offset, size);
    check_range(from, from_offset, size);
    REQUIRE(to != from || !ranges_overlap(to_offset, size, from_offset, size));
    return unchecked.copy(queue, to, to_offset, from, from_offset, size, done);
}

static chipd_status fill(struct device_queue *queue, struct device_memory *memory, uint64_t offset,
                         uint64_t size, const void *pattern, size_t pattern_size) {
    check_range(memory, offset, size);
    REQUIRE(pattern_size <= MAX_PATTERN_BYTES && (offset | size) % pattern_size == 0);
    return unchecked.fill(queue, memory, offset, size, pattern, pattern_size);
}

static chipd_status launch(struct device_queue *queue, struct device_kernel *kernel,
                           const struct device_launch *launch) {
    for (size_t i = 0; i < kernel->signature->count; i++) {
        const struct device_argument *argument = &launch->arguments[i];
        if (is_tensor(kernel->signature->parameters[i].direction) && argument->memory)
            check_range(argument->memory, argument->offset, argument->size);
    }
    return unchecked.launch(queue, kernel, launch);
}

static void check_side(const struct device_memory *memory, const struct copy_plan *plan,
                       bool is_source) {
    int64_t first =
                (int64_t)((uintptr_t)(is_source ? plan->from : plan->to) - (uintptr_t)VIEW_ORIGIN),
            end = first + (int64_t)(is_source ? plan->cast.from_size : plan->cast.to_size);
    for (const struct copy_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++) {
        int64_t reach = (axis->size - 1) * (is_source ? axis->from : axis->to);
        *(reach < 0 ? &first : &end) += reach;
    }
    check_range(memory, (uint64_t)first, (uint64_t)(end - first));
}

static chipd_status convert(struct device_queue *queue, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan) {
    if (plan->tile_count) {
        check_side(to, plan, false);
        check_side(from, plan, true);
    }
    return unchecked.convert(queue, to, from, plan);
}

static chipd_status load_no_builtins(struct device *device) {
    (void)device;
    return CHIPD_OK;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    static struct device_ops ops;
    ((chipd_device_info *)info)->max_buffer_bytes = BUFFER_BYTES;
    ((chipd_device_info *)info)->memory_bytes = 16 * BUFFER_BYTES;
    MUST(null_backend.open(info, out));
    ops = unchecked = *(*out)->ops;
    ops.memory_create = create;
    ops.memory_pin = pin;
    ops.memory_destroy = destroy;
    ops.load_builtins = load_no_builtins;
    ops.write = write_memory;
    ops.read = read_memory;
    ops.copy = copy_memory;
    ops.fill = fill;
    ops.launch = launch;
    ops.convert = convert;
    (*out)->ops = &ops;
    (*out)->uses_host_memory = !getenv("CHIPD_TEST_DISCRETE");
    return CHIPD_OK;
}

const struct backend *backend_choose(const char *selector, bool only_its_own) {
    (void)selector, (void)only_its_own;
    static struct backend backend;
    backend = (struct backend){.list = null_backend.list, .open = open_device};
    return &backend;
}

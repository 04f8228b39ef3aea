/* Listing the devices of all OpenCL platforms, ranking them, and giving each its selector. */
#include "daemon/backend/opencl/list.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#define MAX_PLATFORMS 16
#define MAX_DEVICES_PER_PLATFORM 64
#define DEVICE_UUID_KHR 0x106A

/* The kinds of device, the best first. */
static const struct {
    cl_device_type type;
    const char *name;
} kinds[] = {
    {CL_DEVICE_TYPE_GPU, "gpu"},
    {CL_DEVICE_TYPE_ACCELERATOR, "accelerator"},
    {CL_DEVICE_TYPE_CPU, "cpu"},
    {CL_DEVICE_TYPE_ALL, "other"},
};

static size_t kind_of(const struct opencl_listing *device) {
    size_t kind = 0;
    while (kind + 1 < COUNT_OF(kinds) && !(device->type & kinds[kind].type))
        kind++;
    return kind;
}

/* Devices of one kind and one platform keep the driver's order. */
static bool is_better(const struct opencl_listing *a, const struct opencl_listing *b) {
    if (kind_of(a) != kind_of(b))
        return kind_of(a) < kind_of(b);
    return a->platform != b->platform && a->info.compute_units > b->info.compute_units;
}

/* Returns one of the device's texts, without the spaces that some drivers put after it. */
static const char *device_text(struct arena *arena, cl_device_id id, cl_device_info what) {
    char text[256] = "";
    clGetDeviceInfo(id, what, sizeof text - 1, text, NULL);
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ')
        length--;
    return arena_substring(arena, text, length);
}

static const char *device_uuid(struct arena *arena, cl_device_id id) {
    struct text text = TEXT_ON_STACK(40);
    uint8_t uuid[16];
    if (clGetDeviceInfo(id, DEVICE_UUID_KHR, sizeof uuid, uuid, NULL) == CL_SUCCESS)
        text_add_uuid(&text, uuid);
    return arena_string(arena, text.buffer);
}

static struct opencl_listing *describe(struct arena *arena, cl_platform_id platform,
                                       cl_device_id id) {
    char platform_name[256] = "";
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
    struct opencl_listing device = {
        .info.name = device_text(arena, id, CL_DEVICE_NAME),
        .info.platform = arena_string(arena, platform_name),
        .info.driver = device_text(arena, id, CL_DRIVER_VERSION),
        .info.uuid = device_uuid(arena, id),
        .platform = platform,
        .id = id,
    };
    chipd_device_info *info = &device.info;
    clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof device.type, &device.type, NULL);
    clGetDeviceInfo(id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &info->memory_bytes, NULL);
    clGetDeviceInfo(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), &info->max_buffer_bytes,
                    NULL);
    clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint), &info->compute_units, NULL);
    bool is_complete = info->name && info->platform && info->driver && info->uuid;
    return is_complete ? arena_copy(arena, &device, sizeof device) : NULL;
}

static struct opencl_listing *listing_at(const struct device_list *list, size_t index) {
    return (struct opencl_listing *)list->all[index];
}

/* Inserts the platform's devices into the list, each at its rank. */
static chipd_status add_platform(struct arena *arena, cl_platform_id platform,
                                 struct device_list *list) {
    cl_device_id ids[MAX_DEVICES_PER_PLATFORM];
    cl_uint count = 0;
    /* A platform without its hardware is common, and no reason to give up on the others. */
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT_OF(ids), ids, &count) != CL_SUCCESS)
        return CHIPD_OK;
    for (size_t i = 0; i < min_u64(count, COUNT_OF(ids)); i++) {
        struct opencl_listing *device = describe(arena, platform, ids[i]);
        if (!device)
            return FAIL_NO_MEMORY();
        size_t at = list->count++;
        while (at > 0 && is_better(device, listing_at(list, at - 1))) {
            list->all[at] = list->all[at - 1];
            at--;
        }
        list->all[at] = &device->info;
    }
    return CHIPD_OK;
}

static chipd_status list_devices(struct arena *arena, struct device_list *out) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(COUNT_OF(platforms), platforms, &count) != CL_SUCCESS || !count)
        return FAIL(CHIPD_ERR_NO_DEVICE, "no OpenCL driver is installed; for the CPU, Debian's "
                                         "package is pocl-opencl-icd");
    count = (cl_uint)min_u64(count, COUNT_OF(platforms));
    *out = (struct device_list){
        .all = arena_array(arena, (size_t)count * MAX_DEVICES_PER_PLATFORM, sizeof(void *))};
    if (!out->all)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        TRY(add_platform(arena, platforms[i], out));
    if (!out->count)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the OpenCL drivers show no device; PoCL shows none if it "
                                         "cannot write to its cache folder");

    size_t seen[COUNT_OF(kinds)] = {0};
    for (size_t i = 0; i < out->count; i++) {
        struct opencl_listing *device = listing_at(out, i);
        struct text selector = TEXT_ON_STACK(48);
        size_t kind = kind_of(device);
        text_add(&selector, "opencl:%s:%zu", kinds[kind].name, seen[kind]);
        seen[kind]++;
        device->info.selector = arena_string(arena, selector.buffer);
        if (!device->info.selector)
            return FAIL_NO_MEMORY();
    }
    return CHIPD_OK;
}

/* A CPU's driver runs a work-group on one thread. If the kernel has a barrier, the private arrays
 * of all the group's work-items, up to 4,096 of them, lie on that thread's stack together, and the
 * driver neither reports their size nor checks it. So its threads get stacks of this size, and
 * guards as large, lest an overflow reach other memory. Pages cost memory only once they are used.
 */
#define DRIVER_STACK_BYTES ((size_t)1 << 30)

/* A host may limit address space, and then the driver's threads must leave most of it to tensors.
 */
static bool has_room_for_stacks(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur != RLIM_INFINITY ||
        getrlimit(RLIMIT_DATA, &limit) || limit.rlim_cur != RLIM_INFINITY)
        return false;
    /* The kernel ignores MAP_NORESERVE, and so refuses this, where it never overcommits. */
    size_t size = 16 * DRIVER_STACK_BYTES * (size_t)get_nprocs();
    void *probe = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (probe == MAP_FAILED)
        return false;
    munmap(probe, size);
    /* Otherwise it refuses any one mapping that is larger than its memory. */
    struct sysinfo host;
    return !sysinfo(&host) && (uint64_t)host.totalram * host.mem_unit > 2 * DRIVER_STACK_BYTES;
}

/* PoCL starts its threads when its devices are first listed, so that is when they get their stacks.
 */
chipd_status opencl_list(struct arena *arena, struct device_list *out) {
    pthread_attr_t usual, roomy;
    if (!has_room_for_stacks() || pthread_getattr_default_np(&usual))
        return list_devices(arena, out);
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, DRIVER_STACK_BYTES);
    pthread_attr_setguardsize(&roomy, DRIVER_STACK_BYTES);
    pthread_setattr_default_np(&roomy);
    chipd_status status = list_devices(arena, out);
    pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&roomy);
    pthread_attr_destroy(&usual);
    return status;
}

#include "daemon/backend/cuda/driver.h"

#include "core/base/text.h"

#include <dlfcn.h>
#include <string.h>

#define SPELLED(name) #name

struct cuda_driver cu;

chipd_status cuda_failure(chipd_status status, CUresult code, const char *doing) {
    const char *text = NULL;
    cu.cuGetErrorString(code, &text);
    return FAIL(code == CUDA_ERROR_OUT_OF_MEMORY ? CHIPD_ERR_NO_MEMORY : status,
                "%s: the driver reports: %s (%d)", doing, text ? text : "an error", (int)code);
}

/* load_function() stores the address of a function of the library, and says whether it has one. */
static bool load_function(void *library, const char *name, void *pointer) {
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

/* load_functions() fills in `cu`. It returns the name of a function that is missing, or NULL. */
static const char *load_functions(void *library) {
    static const struct {
        const char *name, *symbol; /* the symbol has the version that cuda.h adds */
        void *pointer;
    } functions[] = {
#define ROW(name) {#name, SPELLED(name), (void *)&cu.name},
        EACH_DRIVER_CALL(ROW)
#undef ROW
    };
    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        bool is_found = load_function(library, functions[i].symbol, functions[i].pointer);
        /* This one got a new symbol with CUDA 12.8, and the old one does the same. */
        if (!is_found && strcmp(functions[i].name, "cuEventElapsedTime") == 0)
            is_found = load_function(library, functions[i].name, functions[i].pointer);
        if (!is_found)
            missing = functions[i].name;
    }
    return missing;
}

static chipd_status load_driver(int *version) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CUresult (*get_version)(int *);
    if (!library || !load_function(library, "cuDriverGetVersion", (void *)&get_version))
        return FAIL(CHIPD_ERR_NO_DEVICE, "CUDA takes NVIDIA's driver, which is not installed");
    get_version(version);
    const char *missing = load_functions(library);
    if (missing)
        return FAIL(CHIPD_ERR_NO_DEVICE,
                    "NVIDIA's driver is for CUDA %d.%d and lacks %s; chipd takes 12.4 or newer",
                    *version / 1000, *version / 10 % 100, missing);
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, "CUDA does not start", cu.cuInit(0));
    return CHIPD_OK;
}

static chipd_status describe(struct arena *arena, int index, int version,
                             struct cuda_listing *device) {
    const char *doing = "cannot describe a CUDA device";
    char name[256] = "";
    CUuuid uuid;
    size_t bytes;
    int units;
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing, cu.cuDeviceGet(&device->id, index));
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing, cu.cuDeviceGetName(name, sizeof name - 1, device->id));
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing, cu.cuDeviceGetUuid(&uuid, device->id));
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing, cu.cuDeviceTotalMem(&bytes, device->id));
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, doing,
             cu.cuDeviceGetAttribute(&units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device->id));
    struct text selector = TEXT_ON_STACK(32), driver = TEXT_ON_STACK(32), id = TEXT_ON_STACK(40);
    text_add(&selector, "cuda:gpu:%d", index);
    text_add(&driver, "%d.%d", version / 1000, version / 10 % 100);
    text_add_uuid(&id, (const uint8_t *)uuid.bytes);
    chipd_device_info *info = &device->info;
    *info = (chipd_device_info){.selector = arena_string(arena, selector.buffer),
                                .name = arena_string(arena, name),
                                .platform = "CUDA",
                                .driver = arena_string(arena, driver.buffer),
                                .uuid = arena_string(arena, id.buffer),
                                .memory_bytes = bytes,
                                .max_buffer_bytes = bytes,
                                .compute_units = (uint32_t)units};
    return info->selector && info->name && info->driver && info->uuid ? CHIPD_OK : FAIL_NO_MEMORY();
}

chipd_status cuda_list(struct arena *arena, struct device_list *out) {
    int version = 0, count = 0;
    TRY(load_driver(&version));
    CUDA_TRY(CHIPD_ERR_NO_DEVICE, "cannot count CUDA's devices", cu.cuDeviceGetCount(&count));
    struct cuda_listing *devices = arena_array(arena, (size_t)count, sizeof *devices);
    *out = (struct device_list){arena_array(arena, (size_t)count, sizeof(void *))};
    if (!devices || !out->all)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < count; i++) {
        TRY(describe(arena, i, version, &devices[i]));
        out->all[out->count++] = &devices[i].info;
    }
    return count ? CHIPD_OK : FAIL(CHIPD_ERR_NO_DEVICE, "CUDA shows no device");
}

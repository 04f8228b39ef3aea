/* All backends as one: their devices in one list, and opening a device through the backend that its
 * selector names. A program that links its own backend_choose(), as the benchmark's and the tests'
 * workers do, replaces this file. */
#include "core/base/error.h"
#include "core/callable/selector.h"
#include "daemon/backend/backend.h"

#include <assert.h>
#include <string.h>

#if !CHIPD_CUDA
static chipd_status list_none(struct arena *arena, struct device_list *out) {
    (void)arena;
    (void)out;
    return FAIL(CHIPD_ERR_NO_DEVICE,
                "this chipd was built without CUDA, whose headers were missing");
}

const struct backend cuda_backend = {.list = list_none};
#endif

/* The backends, the best first. A new backend adds its row here. */
static const struct {
    const char *name;
    const struct backend *backend;
} backends[] = {{"opencl", &opencl_backend}, {"cuda", &cuda_backend}};

/* backend_choose() sets these once, before anything is listed. */
static const char *wanted; /* the backend that the selector names, or NULL */
static bool lists_all;

/* Appends one list to another. If memory runs out, `list` stays as it is. */
static void append_devices(struct arena *arena, struct device_list *list,
                           const struct device_list *more) {
    const chipd_device_info **all = arena_array(arena, list->count + more->count, sizeof(void *));
    if (!all)
        return;
    for (size_t i = 0; i < list->count; i++)
        all[i] = list->all[i];
    for (size_t i = 0; i < more->count; i++)
        all[list->count + i] = more->all[i];
    list->all = all;
    list->count += more->count;
}

/* A backend that fails is passed over, unless it is the wanted one. If no device is found at all,
 * the first failure is the error. */
static chipd_status list_all(struct arena *arena, struct device_list *out) {
    struct saved_error first = {0};
    *out = (struct device_list){NULL};
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        struct device_list own;
        bool is_wanted = wanted && strcmp(wanted, backends[i].name) == 0;
        if (!lists_all && !is_wanted)
            continue;
        chipd_status status = backends[i].backend->list(arena, &own);
        if (status && is_wanted) {
            error_clear(&first);
            return status;
        }
        if (status)
            error_save(&first, status);
        else
            append_devices(arena, out, &own);
    }
    chipd_status status = CHIPD_OK;
    if (!out->count)
        status = first.code ? error_restore(&first) : FAIL_NO_MEMORY();
    error_clear(&first);
    return status;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    size_t i = 0;
    while (strcmp(backends[i].name, selector_backend(info->selector)) != 0) {
        i++;
        assert(i < COUNT_OF(backends));
    }
    return backends[i].backend->open(info, out);
}

const struct backend *backend_choose(const char *selector, bool only_its_own) {
    static const struct backend all = {.list = list_all, .open = open_device};
    wanted = selector_backend(selector);
    lists_all = !wanted || !only_its_own;
    return &all;
}

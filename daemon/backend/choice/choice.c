/* The backends as one. chipd-null and the tests' daemon each link a choice of their own. */
#include "core/base/error.h"
#include "core/callable/selector.h"
#include "daemon/backend/backend.h"

#include <string.h>

#if !CHIPD_CUDA
static chipd_status list_none(struct arena *arena, struct device_list *out) {
    (void)arena, (void)out;
    return FAIL(CHIPD_ERR_NO_DEVICE,
                "this chipd was built without CUDA, whose headers were missing");
}

const struct backend cuda_backend = {.list = list_none};
#endif

/* The best first. */
static const struct {
    const char *name;
    const struct backend *backend;
} backends[] = {{"opencl", &opencl_backend}, {"cuda", &cuda_backend}};

static const char *wanted;
static bool lists_all;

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
        const chipd_device_info **all =
            error_save(&first, status) ? NULL
                                       : arena_array(arena, out->count + own.count, sizeof(void *));
        for (size_t j = 0; all && j < out->count + own.count; j++)
            all[j] = j < out->count ? out->all[j] : own.all[j - out->count];
        *out = all ? (struct device_list){all, out->count + own.count} : *out;
    }
    chipd_status status = out->count   ? CHIPD_OK
                          : first.code ? error_restore(&first)
                                       : FAIL_NO_MEMORY();
    error_clear(&first);
    return status;
}

static chipd_status open_device(const chipd_device_info *info, struct device **out) {
    size_t i = 0;
    while (strcmp(backends[i].name, selector_backend(info->selector)) != 0)
        i++;
    return backends[i].backend->open(info, out);
}

const struct backend *backend_choose(const char *selector, bool only_its_own) {
    static const struct backend all = {list_all, open_device};
    wanted = selector_backend(selector);
    lists_all = !wanted || !only_its_own;
    return &all;
}

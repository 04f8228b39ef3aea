/* Looking into a callable, and destroying it. */
#include "core/callable/callable.h"

#include "core/base/error.h"
#include "core/base/nearest.h"
#include "core/base/text.h"

const char *callable_label(const chipd_callable *callable) {
    const chipd_callable_info *info = &callable->info;
    if (*info->name)
        return info->name;
    return *info->entry ? info->entry : "kernel";
}

const char *callable_own_backend(const chipd_callable *kernel) {
    const chipd_callable_info *info = &kernel->info;
    bool is_cuda = info->format == CHIPD_CUDA_C || info->format == CHIPD_CUDA_BINARY ||
                   (info->format == CHIPD_DEVICE_BINARY && strstr(info->device, WITH_CUDA_DRIVER));
    return is_cuda ? "cuda" : "opencl";
}

chipd_status callable_for_backend(const chipd_callable *kernel, const char *backend,
                                  const chipd_callable **out) {
    const char *own = callable_own_backend(kernel);
    *out = strcmp(own, backend) == 0 ? kernel : kernel->info.alternative;
    if (*out)
        return CHIPD_OK;
    return FAIL(CHIPD_ERR_UNSUPPORTED,
                "it is for the backend %s, and this worker uses %s; use a worker with --device %s, "
                "or a private one",
                own, backend, own);
}

chipd_status callable_check_device(const chipd_callable *kernel, const char *identity) {
    if (*kernel->info.device && strcmp(kernel->info.device, identity) != 0)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "it was compiled for %s, and this worker has %s; pack it again from its source",
                    kernel->info.device, identity);
    return CHIPD_OK;
}

static const char *list_children(struct text text, const chipd_callable_info *info) {
    for (size_t i = 0; i < info->child_count; i++)
        text_add(&text, "%s%d (%s)", i ? ", " : "", info->children[i].id, info->children[i].name);
    return info->child_count ? text.buffer : "none";
}

chipd_status callable_find_child(const chipd_callable *callable, int32_t id, size_t *index) {
    const chipd_child *children = callable->info.children;
    size_t count = callable->info.child_count;
    for (size_t low = 0, high = count; low < high;) {
        *index = low + (high - low) / 2;
        if (children[*index].id == id)
            return CHIPD_OK;
        if (children[*index].id < id)
            low = *index + 1;
        else
            high = *index;
    }
    return FAIL(CHIPD_ERR_RUN, "no child has the id %d; the callable has %s", id,
                list_children(TEXT_ON_STACK(512), &callable->info));
}

chipd_status callable_report_name(const chipd_callable *callable, const char *name,
                                  size_t children) {
    return FAIL(CHIPD_ERR_RUN, "%s the name '%s'; the callable has %s",
                children ? "several children have" : "no child has", name,
                list_children(TEXT_ON_STACK(512), &callable->info));
}

const chipd_callable_info *chipd_callable_inspect(const chipd_callable *callable) {
    return callable ? &callable->info : NULL;
}

/* destroy_one() frees a callable and its alternative, but not its children. */
static void destroy_one(chipd_callable *callable) {
    chipd_callable *alternative = (chipd_callable *)callable->info.alternative;
    if (alternative)
        arena_release(&alternative->arena);
    free(alternative);
    arena_release(&callable->arena);
    free(callable);
}

void chipd_callable_destroy(chipd_callable *callable) {
    if (!callable)
        return;
    for (size_t i = 0; i < callable->info.child_count; i++)
        destroy_one((chipd_callable *)callable->info.children[i].kernel);
    destroy_one(callable);
}

chipd_status callable_choose_entry(const char *const *names, size_t count, const char *entry,
                                   size_t *index) {
    struct text all = TEXT_ON_STACK(8 * KIB);
    struct nearest nearest = {entry};
    for (*index = 0; *index < count; ++*index) {
        if (*entry ? strcmp(names[*index], entry) == 0 : count == 1)
            return CHIPD_OK;
        text_add(&all, " %s", names[*index]);
        nearest_consider(&nearest, names[*index]);
    }
    if (!count)
        return FAIL(CHIPD_ERR_BUILD, "the source has no kernel");
    if (!*entry)
        return FAIL(CHIPD_ERR_ARGUMENT, "the source has several kernels, so name one:%s",
                    all.buffer);
    return FAIL(CHIPD_ERR_ARGUMENT, "the source has no kernel '%s'; it has:%s%s%s%s", entry,
                all.buffer, NEAREST_HINT(nearest));
}

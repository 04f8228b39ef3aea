#include "core/callable.h"

#include "core/error.h"
#include "core/text.h"

const char *callable_label(const chipd_callable *callable) {
    const chipd_callable_info *info = &callable->info;
    if (*info->name)
        return info->name;
    return *info->entry ? info->entry : "kernel";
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
    struct text known = TEXT_ON_STACK(512);
    for (size_t i = 0; i < count; i++)
        text_add(&known, "%s%d (%s)", i ? ", " : "", children[i].id, children[i].name);
    return FAIL(CHIPD_ERR_RUN, "no child has the id %d; the callable has %s", id,
                count ? known.buffer : "none");
}

const chipd_callable_info *chipd_callable_inspect(const chipd_callable *callable) {
    return callable ? &callable->info : NULL;
}

static void destroy_one(chipd_callable *callable) {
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

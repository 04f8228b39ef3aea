#include "core/base/error.h"
#include "daemon/backend/analysis/ptx_code.h"
#include "daemon/backend/cuda/symbols.h"

#include <string.h>

chipd_status ptx_list_kernels(const char *ptx, struct arena *arena, struct symbols *out) {
    size_t room = 0;
    for (const char *at = ptx; (at = strstr(at, ".entry")); at++)
        room++;
    *out = (struct symbols){arena_array(arena, room, sizeof(void *))};
    for (const char *at = ptx; out->all && (at = ptx_after_directive(at, "entry"));)
        if (!(out->all[out->count++] = arena_substring(arena, at, ptx_name_length(at))))
            return FAIL_NO_MEMORY();
    return out->all ? CHIPD_OK : FAIL_NO_MEMORY();
}

const char *ptx_shared_array(const char *ptx, const char *symbol, struct arena *arena) {
    struct ptx_range kernel = ptx_find_kernel(ptx, symbol);
    for (const char *at = ptx; (at = ptx_after_directive(at, "extern"));) {
        const char *end = at + strcspn(at, "[;"), *name = end;
        while (name > at && ptx_name_length(name - 1))
            name--;
        size_t length = (size_t)(end - name);
        if (strncmp(at, ".shared", 7) != 0 || !length || !ptx_reaches(ptx, kernel, name, length))
            continue;
        const char *own = arena_substring(arena, name, length);
        return own ? symbol_demangle(own, false, arena) : NULL;
    }
    return NULL;
}

/* A compiler passes a pointer through cvta before it follows it. */
static bool is_followed(struct ptx_range kernel, const char *name, size_t length) {
    const char *use = ptx_find_name((struct ptx_range){name + length, kernel.end}, name, length);
    if (!use)
        return false;
    const char *loaded = memrchr(kernel.start, '%', (size_t)(use - kernel.start));
    size_t size = loaded ? ptx_name_length(loaded + 1) : 0;
    for (const char *at = use;
         size && (at = ptx_find_name((struct ptx_range){at, kernel.end}, loaded + 1, size));
         at += size) {
        const char *line = memrchr(use, '\n', (size_t)(at - use));
        if (line && (strncmp(ptx_past_space(line), "cvta", 4) == 0 || at[-2] == '['))
            return true;
    }
    return false;
}

void ptx_describe_parameter(const char *ptx, const char *symbol, size_t index, size_t bytes,
                            chipd_parameter *parameter) {
    static const chipd_dtype integers[] = {
        [1] = CHIPD_I8, [2] = CHIPD_I16, [4] = CHIPD_I32, [8] = CHIPD_I64};
    struct ptx_range kernel = ptx_find_kernel(ptx, symbol);
    const char *at = kernel.start;
    for (size_t i = 0; at && i <= index; i++)
        at = ptx_after_directive(at, "param");
    if (!at || at >= kernel.end)
        return;
    const char *end = at + strcspn(at, ",)["), *name = end;
    while (name > at && !ptx_name_length(name - 1))
        name--;
    while (name > at && ptx_name_length(name - 1))
        name--;
    if (*end == '[') {
        parameter->direction = CHIPD_SCALAR;
    } else if (strncmp(at, ".f32", 4) == 0 || strncmp(at, ".f64", 4) == 0) {
        parameter->direction = CHIPD_SCALAR;
        parameter->dtype = bytes == 4 ? CHIPD_F32 : CHIPD_F64;
    } else if (bytes == 8 && (ptx_find_name((struct ptx_range){at, end}, "ptr", 3) ||
                              is_followed(kernel, name, ptx_name_length(name)))) {
        parameter->direction = CHIPD_ANY_TAG;
    } else if (*at == '.' && strchr("us", at[1]) && bytes < COUNT_OF(integers)) {
        parameter->direction = CHIPD_SCALAR;
        parameter->dtype = integers[bytes];
        parameter->any_sign = true;
    }
}

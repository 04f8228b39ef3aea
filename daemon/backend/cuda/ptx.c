/* Reading the .entry, .extern and .param directives of PTX. */
#include "daemon/backend/cuda/ptx.h"

#include "core/base/error.h"
#include "daemon/backend/analysis/ptx_code.h"

#include <string.h>

chipd_status ptx_list_kernels(const char *ptx, struct arena *arena, struct symbols *out) {
    size_t room = 0;
    for (const char *at = strstr(ptx, ".entry"); at; at = strstr(at + 1, ".entry"))
        room++;
    *out = (struct symbols){.all = arena_array(arena, room, sizeof(void *))};
    if (!out->all)
        return FAIL_NO_MEMORY();
    for (const char *at = ptx_after_directive(ptx, "entry"); at;
         at = ptx_after_directive(at, "entry")) {
        const char *symbol = arena_substring(arena, at, ptx_name_length(at));
        if (!symbol)
            return FAIL_NO_MEMORY();
        out->all[out->count++] = symbol;
    }
    return CHIPD_OK;
}

const char *ptx_shared_array(const char *ptx, const char *symbol, struct arena *arena) {
    struct ptx_range kernel = ptx_find_kernel(ptx, symbol);
    for (const char *at = ptx_after_directive(ptx, "extern"); at;
         at = ptx_after_directive(at, "extern")) {
        const char *end = at + strcspn(at, "[;");
        const char *name = end;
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

/* Says whether the kernel uses a parameter as an address. It finds the register that the parameter
 * is loaded into. A compiler passes that through cvta, or puts it in brackets. */
static bool is_dereferenced(struct ptx_range kernel, const char *name, size_t length) {
    const char *load = ptx_find_name((struct ptx_range){name + length, kernel.end}, name, length);
    if (!load)
        return false;
    const char *percent = memrchr(kernel.start, '%', (size_t)(load - kernel.start));
    size_t register_length = percent ? ptx_name_length(percent + 1) : 0;
    if (!register_length)
        return false;
    struct ptx_range rest = {load, kernel.end};
    for (;;) {
        const char *use = ptx_find_name(rest, percent + 1, register_length);
        if (!use)
            return false;
        const char *line = memrchr(load, '\n', (size_t)(use - load));
        if (line && (strncmp(ptx_past_space(line), "cvta", 4) == 0 || use[-2] == '['))
            return true;
        rest.start = use + register_length;
    }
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
    const char *end = at + strcspn(at, ",)[");
    const char *name = end;
    while (name > at && !ptx_name_length(name - 1))
        name--;
    while (name > at && ptx_name_length(name - 1))
        name--;
    if (*end == '[') { /* an array of bytes, which is how a struct is passed */
        parameter->direction = CHIPD_SCALAR;
    } else if (strncmp(at, ".f32", 4) == 0 || strncmp(at, ".f64", 4) == 0) {
        parameter->direction = CHIPD_SCALAR;
        parameter->dtype = bytes == 4 ? CHIPD_F32 : CHIPD_F64;
    } else if (bytes == 8 && (ptx_find_name((struct ptx_range){at, end}, "ptr", 3) ||
                              is_dereferenced(kernel, name, ptx_name_length(name)))) {
        parameter->direction = CHIPD_ANY_TAG;
    } else if (*at == '.' && strchr("us", at[1]) && bytes < COUNT_OF(integers)) {
        parameter->direction = CHIPD_SCALAR;
        parameter->dtype = integers[bytes];
        parameter->any_sign = true;
    }
}

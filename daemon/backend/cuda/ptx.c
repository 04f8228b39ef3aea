#include "core/c_tokens.h"
#include "core/error.h"
#include "daemon/backend/cuda/symbols.h"

#include <ctype.h>
#include <string.h>

static size_t name_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_' || at[length] == '$')
        length++;
    return length;
}

static const char *past_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

/* What follows the next such directive that is no comment's, or NULL. */
static const char *after_directive(const char *at, const char *name) {
    const char *start = at;
    for (struct token token; (token = token_next(&at)).kind;)
        if (token_is(token, name) && token.start > start && token.start[-1] == '.')
            return past_space(at);
    return NULL;
}

chipd_status ptx_list_kernels(const char *ptx, struct arena *arena, struct symbols *out) {
    size_t room = 0;
    for (const char *at = ptx; (at = strstr(at, ".entry")); at++)
        room++;
    *out = (struct symbols){arena_array(arena, room, sizeof(void *))};
    for (const char *at = ptx; out->all && (at = after_directive(at, "entry"));)
        if (!(out->all[out->count++] = arena_substring(arena, at, name_length(at))))
            return FAIL_NO_MEMORY();
    return out->all ? CHIPD_OK : FAIL_NO_MEMORY();
}

struct stretch {
    const char *start, *end;
};

/* From after a function's name to the brace that closes it. */
static struct stretch function_at(const char *at) {
    struct stretch function = {at};
    int depth = 0;
    for (struct token token; (token = token_next(&at)).kind;) {
        depth += token_is(token, "{") - token_is(token, "}");
        if (!depth && (token_is(token, "}") || token_is(token, ";")))
            break;
    }
    function.end = at;
    return function;
}

static struct stretch find_kernel(const char *ptx, const char *symbol) {
    for (const char *at = ptx; (at = after_directive(at, "entry"));)
        if (name_length(at) == strlen(symbol) && strncmp(at, symbol, strlen(symbol)) == 0)
            return function_at(at + strlen(symbol));
    return (struct stretch){ptx, ptx};
}

/* Where the name next stands by itself, or NULL. */
static const char *find_name(struct stretch in, const char *name, size_t length) {
    for (const char *at = in.start;
         at < in.end && (at = memmem(at, (size_t)(in.end - at), name, length)); at++)
        if (name_length(at) == length && (at == in.start || !name_length(at - 1)))
            return at;
    return NULL;
}

static bool reaches(const char *ptx, struct stretch kernel, const char *name, size_t length) {
    if (find_name(kernel, name, length))
        return true;
    /* Any function might be among those that it calls. */
    for (const char *at = find_name(kernel, "call", 4) ? ptx : "";
         (at = after_directive(at, "func"));)
        if (find_name(function_at(at), name, length))
            return true;
    return false;
}

const char *ptx_shared_array(const char *ptx, const char *symbol, struct arena *arena) {
    struct stretch kernel = find_kernel(ptx, symbol);
    for (const char *at = ptx; (at = after_directive(at, "extern"));) {
        const char *end = at + strcspn(at, "[;"), *name = end;
        while (name > at && name_length(name - 1))
            name--;
        size_t length = (size_t)(end - name);
        if (strncmp(at, ".shared", 7) != 0 || !length || !reaches(ptx, kernel, name, length))
            continue;
        const char *own = arena_substring(arena, name, length);
        return own ? symbol_demangle(own, false, arena) : NULL;
    }
    return NULL;
}

/* A compiler passes a pointer through cvta before it follows it. */
static bool is_followed(struct stretch kernel, const char *name, size_t length) {
    const char *use = find_name((struct stretch){name + length, kernel.end}, name, length);
    if (!use)
        return false;
    const char *loaded = memrchr(kernel.start, '%', (size_t)(use - kernel.start));
    size_t size = loaded ? name_length(loaded + 1) : 0;
    for (const char *at = use;
         size && (at = find_name((struct stretch){at, kernel.end}, loaded + 1, size)); at += size) {
        const char *line = memrchr(use, '\n', (size_t)(at - use));
        if (line && (strncmp(past_space(line), "cvta", 4) == 0 || at[-2] == '['))
            return true;
    }
    return false;
}

void ptx_describe_parameter(const char *ptx, const char *symbol, size_t index, size_t bytes,
                            chipd_parameter *parameter) {
    static const chipd_dtype integers[] = {
        [1] = CHIPD_I8, [2] = CHIPD_I16, [4] = CHIPD_I32, [8] = CHIPD_I64};
    struct stretch kernel = find_kernel(ptx, symbol);
    const char *at = kernel.start;
    for (size_t i = 0; at && i <= index; i++)
        at = after_directive(at, "param");
    if (!at || at >= kernel.end)
        return;
    const char *end = at + strcspn(at, ",)["), *name = end;
    while (name > at && !name_length(name - 1))
        name--;
    while (name > at && name_length(name - 1))
        name--;
    if (*end == '[') {
        parameter->direction = CHIPD_SCALAR;
    } else if (strncmp(at, ".f32", 4) == 0 || strncmp(at, ".f64", 4) == 0) {
        parameter->direction = CHIPD_SCALAR;
        parameter->dtype = bytes == 4 ? CHIPD_F32 : CHIPD_F64;
    } else if (bytes == 8 && (find_name((struct stretch){at, end}, "ptr", 3) ||
                              is_followed(kernel, name, name_length(name)))) {
        parameter->direction = CHIPD_ANY_TAG;
    } else if (*at == '.' && strchr("us", at[1]) && bytes < COUNT_OF(integers)) {
        parameter->direction = CHIPD_SCALAR;
        parameter->dtype = integers[bytes];
        parameter->any_sign = true;
    }
}

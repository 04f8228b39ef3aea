/* NVIDIA's compiler cannot describe the parameters of a kernel that has none, and fails the whole
 * file. So there such kernels get one that nobody sees. */
#include "core/base/text.h"
#include "core/source/c_tokens.h"
#include "daemon/backend/opencl/opencl.h"

#include <string.h>

static void add_padded(struct text *text, const char *source) {
    const char *at = source;
    bool in_kernel_head = false;
    struct token last[3] = {
        {TOKEN_END, ""}, {TOKEN_END, ""}, {TOKEN_END, ""}}; /* the latest first */
    for (struct token token; (token = token_next(&at)).kind;) {
        const struct token *opening = &last[token_is(last[0], "void")];
        if (in_kernel_head && token_is(token, ")") && token_is(*opening, "(") &&
            opening[1].kind == TOKEN_WORD) {
            const char *cut = opening == last ? token.start : last[0].start;
            text_add(text, "%.*sint " PADDING_PARAMETER, (int)(cut - source), source);
            source = token.start;
        }
        in_kernel_head = token_is(token, "kernel") || token_is(token, "__kernel") ||
                         (in_kernel_head && !token_is(token, "{") && !token_is(token, ";"));
        memmove(&last[1], &last[0], 2 * sizeof *last);
        last[0] = token;
    }
    text_add(text, "%s", source);
}

const char *opencl_pad_kernels(const char *source, struct arena *arena) {
    struct text text = {0};
    add_padded(&text, source);
    text = (struct text){arena_alloc(arena, text.length + 1), text.length + 1, 0};
    if (text.buffer)
        add_padded(&text, source);
    return text.buffer;
}

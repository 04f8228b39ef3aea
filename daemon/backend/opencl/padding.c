/* Finding the empty parameter lists, NAME() and NAME(void), in the heads of kernels. */
#include "daemon/backend/opencl/padding.h"

#include "core/base/text.h"
#include "core/source/c_tokens.h"

#include <string.h>

static void add_padded(struct text *text, const char *source) {
    const char *at = source;
    const char *uncopied = source;
    bool in_kernel_head = false;
    /* These are the three tokens before the current one, the latest first. */
    struct token last[3] = {{TOKEN_END, ""}, {TOKEN_END, ""}, {TOKEN_END, ""}};
    for (struct token token = token_next(&at); token.kind; token = token_next(&at)) {
        bool after_void = token_is(last[0], "void");
        struct token opening = after_void ? last[1] : last[0];
        struct token name = after_void ? last[2] : last[1];
        if (in_kernel_head && token_is(token, ")") && token_is(opening, "(") &&
            name.kind == TOKEN_WORD) {
            const char *cut = after_void ? last[0].start : token.start;
            text_add(text, "%.*sint " PADDING_PARAMETER, (int)(cut - uncopied), uncopied);
            uncopied = token.start;
        }
        if (token_is(token, "kernel") || token_is(token, "__kernel"))
            in_kernel_head = true;
        else if (token_is(token, "{") || token_is(token, ";"))
            in_kernel_head = false;
        last[2] = last[1];
        last[1] = last[0];
        last[0] = token;
    }
    text_add(text, "%s", uncopied);
}

const char *opencl_pad_kernels(const char *source, struct arena *arena) {
    struct text text = {0};
    add_padded(&text, source);
    text = (struct text){arena_alloc(arena, text.length + 1), text.length + 1, 0};
    if (text.buffer)
        add_padded(&text, source);
    return text.buffer;
}

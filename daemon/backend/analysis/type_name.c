/* Reading the element's words, the brackets and the star of a type's name. */
#include "daemon/backend/analysis/type_name.h"

#include "core/base/base.h"
#include "core/source/c_tokens.h"

#include <string.h>

static bool is_qualifier(struct token token) {
    static const char *const words[] = {"const",      "volatile", "__global", "global",
                                        "__constant", "constant", "__local",  "local"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (token_is(token, words[i]))
            return true;
    return false;
}

/* Returns the next token that is not a qualifier. Older compilers write an address space among the
 * words as __attribute__((address_space(1))). */
static struct token next_token(const char **at) {
    for (;;) {
        struct token token = token_next(at);
        const char *end = token_is(token, "__attribute__") ? strstr(*at, ")))") : NULL;
        if (end && strncmp(*at, "((address_space", strlen("((address_space")) == 0)
            *at = end + strlen(")))");
        else if (!is_qualifier(token))
            return token;
    }
}

struct type_name type_name_read(const char *text) {
    static const struct type_name not_understood = {.element = "", .count = 1};
    struct token token = next_token(&text);
    struct type_name name = {.element = token.start, .count = 1};
    for (; token.kind == TOKEN_WORD; token = next_token(&text))
        name.length = (int)(token.start + token.length - name.element);
    for (; token_is(token, "["); token = next_token(&text)) {
        name.count *= strtoull(next_token(&text).start, NULL, 10);
        if (!name.count || !token_is(next_token(&text), "]"))
            return not_understood;
    }
    if (token_is(token, "*"))
        token = next_token(&text);
    return token.kind ? not_understood : name;
}

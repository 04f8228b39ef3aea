/* Small questions about tokens, which the readers of C, CUDA C++ and PTX share. They are pure. */
#pragma once

#include "core/source/c_tokens.h"

#include <string.h>

/* token_is_punctuation() says whether the token is one of the given characters. */
static inline bool token_is_punctuation(struct token token, const char *characters) {
    return token.kind == TOKEN_OTHER && strchr(characters, *token.start);
}

/* token_has_same_text() says whether two tokens are spelled alike. */
static inline bool token_has_same_text(struct token a, struct token b) {
    if (a.length != b.length)
        return false;
    return !a.length || memcmp(a.start, b.start, a.length) == 0;
}

/* token_starts_struct() says whether the token is `struct` or `union`. */
static inline bool token_starts_struct(struct token token) {
    return token_is(token, "struct") || token_is(token, "union");
}

/* token_nesting() returns 1 if the token is `opening`, -1 if it is `closing`, and otherwise 0. */
static inline int token_nesting(struct token token, const char *opening, const char *closing) {
    if (token_is(token, opening))
        return 1;
    return token_is(token, closing) ? -1 : 0;
}

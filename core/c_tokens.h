/* The tokens of C source as it stands, before preprocessing. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_CONDITIONAL, /* a whole #if, #else, #endif or the like, up to its newline */
    TOKEN_DEFINE,      /* the name in a #define */
    TOKEN_OTHER,       /* a number, a literal, or one byte of punctuation */
};

struct token {
    enum token_kind kind;
    const char *start;
    size_t length;
};

/* Skips space, comments and other directives. */
struct token token_next(const char **at);
bool token_is(struct token token, const char *text);

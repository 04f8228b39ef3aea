/* The tokens of C source as it stands, before preprocessing. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_CONDITIONAL, /* a whole #if, #else, #endif or the like, up to its newline */
    TOKEN_DEFINE,      /* the name in a #define */
    TOKEN_DIRECTIVE,   /* any other, likewise whole */
    TOKEN_OTHER,       /* a number, a literal, or one byte of punctuation */
};

struct token {
    enum token_kind kind;
    const char *start;
    size_t length;
};

/* Skips space and comments. */
struct token token_next(const char **at);
/* The same inside a directive, where # and ## are punctuation. */
struct token token_next_before(const char **at, const char *end);
bool token_is(struct token token, const char *text);
/* Of a whole directive: such as "include", and what follows that. */
struct token directive_word(struct token directive);
const char *directive_rest(struct token directive);

const char *past_byte_order_mark(const char *text);
bool source_has_word(const char *source, const char *word);

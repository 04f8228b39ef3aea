/* The tokens of C source as it stands, before preprocessing. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_CONDITIONAL, /* a whole #if, #else, #endif or the like, up to its newline */
    TOKEN_DEFINE,      /* the name in a #define */
    TOKEN_DIRECTIVE,   /* any other directive, up to its newline */
    TOKEN_OTHER,       /* a number, a literal, or one byte of punctuation */
};

/* A token points into the source, and does not end with a zero byte. */
struct token {
    enum token_kind kind;
    const char *start;
    size_t length;
};

/* token_next() skips space and comments, returns the next token, and moves `*at` past it. After a
 * #define, `*at` is past the whole directive. */
struct token token_next(const char **at);
/* token_next_before() is token_next() inside a directive that ends at `end`. There, # and ## are
 * punctuation. */
struct token token_next_before(const char **at, const char *end);
/* token_is() says whether the token is exactly this text. */
bool token_is(struct token token, const char *text);
/* directive_word() returns the word after a directive's #, such as "include". */
struct token directive_word(struct token directive);
/* directive_rest() returns where the text after that word starts, or the directive's end. */
const char *directive_rest(struct token directive);

/* past_byte_order_mark() skips a UTF-8 byte-order mark, if the text starts with one. */
const char *past_byte_order_mark(const char *text);
/* source_has_word() says whether the word is a token of the source, or occurs anywhere in a
 * #define. */
bool source_has_word(const char *source, const char *word);

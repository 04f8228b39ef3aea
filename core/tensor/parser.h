/* The tokens of signatures and records. Every function that reads a token skips the space before
 * it. Pure. */
#pragma once

#include "core/base/arena.h"

#include <chipd/types.h>

struct parser {
    const char *at;      /* the rest of the text */
    struct arena *arena; /* holds what is parsed */
};

/* parser_peek() returns the next token's first byte, or 0 at the end. */
char parser_peek(struct parser *parser);
/* parser_accept() consumes the token if the text goes on with it, and says whether it did. */
bool parser_accept(struct parser *parser, const char *token);
/* parser_expected() returns the error that `what` was expected here. */
chipd_status parser_expected(const struct parser *parser, const char *what);
/* parser_word() consumes a C identifier and copies it to the arena. `what` describes it for the
 * error. */
chipd_status parser_word(struct parser *parser, const char *what, const char **word);
/* parser_at_number() says whether the next token starts with a digit. */
bool parser_at_number(struct parser *parser);
/* parser_number() consumes a decimal number without a sign. */
chipd_status parser_number(struct parser *parser, int64_t *number);

/* word_length() returns the length of the identifier that the text starts with, or 0. */
size_t word_length(const char *text);

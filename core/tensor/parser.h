/* The tokens of signatures and records. Every call skips the space before its token. */
#pragma once

#include "core/base/arena.h"

#include <chipd/types.h>

struct parser {
    const char *at;
    struct arena *arena; /* for what is parsed */
};

/* The next byte; 0 at the end. */
char parser_peek(struct parser *parser);
bool parser_accept(struct parser *parser, const char *token);
/* Always fails. */
chipd_status parser_expected(const struct parser *parser, const char *what);
/* A C identifier. */
chipd_status parser_word(struct parser *parser, const char *what, const char **word);
bool parser_at_number(struct parser *parser);
/* Not negative. */
chipd_status parser_number(struct parser *parser, int64_t *number);

/* The length of the identifier that the text starts with, or 0. */
size_t word_length(const char *text);

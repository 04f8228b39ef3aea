/* The tokenizer that the parsers of signatures and records share. */
#include "core/tensor/parser.h"

#include "core/base/error.h"

#include <errno.h>
#include <string.h>

#define DIGITS "0123456789"
#define WORD_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

size_t word_length(const char *text) {
    return *text >= '0' && *text <= '9' ? 0 : strspn(text, WORD_BYTES);
}

char parser_peek(struct parser *parser) {
    parser->at += strspn(parser->at, " \t\r\n");
    return *parser->at;
}

bool parser_accept(struct parser *parser, const char *token) {
    if (!parser_peek(parser) || strncmp(parser->at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
}

chipd_status parser_expected(const struct parser *parser, const char *what) {
    if (!*parser->at)
        return FAIL(CHIPD_ERR_ARGUMENT, "expected %s at the end", what);
    return FAIL(CHIPD_ERR_ARGUMENT, "expected %s at '%.24s'", what, parser->at);
}

chipd_status parser_word(struct parser *parser, const char *what, const char **word) {
    size_t length = parser_peek(parser) ? word_length(parser->at) : 0;
    if (!length)
        return parser_expected(parser, what);
    *word = arena_substring(parser->arena, parser->at, length);
    parser->at += length;
    return *word ? CHIPD_OK : FAIL_NO_MEMORY();
}

bool parser_at_number(struct parser *parser) {
    return parser_peek(parser) && strspn(parser->at, DIGITS);
}

chipd_status parser_number(struct parser *parser, int64_t *number) {
    if (!parser_at_number(parser))
        return parser_expected(parser, "a number");
    char *end;
    errno = 0;
    *number = strtoll(parser->at, &end, 10);
    if (errno)
        return parser_expected(parser, "a size that fits in 63 bits");
    parser->at = end;
    return CHIPD_OK;
}

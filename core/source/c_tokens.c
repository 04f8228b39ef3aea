/* A tokenizer for C. Each skip_ function returns the end of the thing that starts at `at`, or `at`
 * itself if no such thing starts there. */
#include "core/source/c_tokens.h"

#include "core/tensor/parser.h"

#include <string.h>

/* A splice is a backslash at the end of a line. */
static const char *skip_splice(const char *at) {
    if (at[0] != '\\')
        return at;
    const char *newline = at[1] == '\r' ? at + 2 : at + 1;
    return *newline == '\n' ? newline + 1 : at;
}

static const char *skip_comment(const char *at) {
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    if (at[0] == '/' && at[1] == '/')
        while (*at && *at != '\n')
            at = skip_splice(at) > at ? skip_splice(at) : at + 1;
    return at;
}

static const char *skip_literal(const char *at) {
    char quote = *at;
    if (quote != '"' && quote != '\'')
        return at;
    for (at++; *at && *at != quote && *at != '\n'; at++)
        if (*at == '\\' && at[1])
            at++;
    return *at == quote ? at + 1 : at;
}

static const char *skip_directive(const char *at) {
    while (*at && *at != '\n') {
        const char *end = skip_literal(skip_comment(skip_splice(at)));
        at = end > at ? end : at + 1;
    }
    return at;
}

static const char *skip_space(const char *at) {
    for (;;) {
        const char *next = skip_comment(skip_splice(at + strspn(at, " \t\r\n\f\v")));
        if (next == at)
            return at;
        at = next;
    }
}

static struct token word_at(const char *at, enum token_kind kind) {
    at += strspn(at, " \t");
    return (struct token){kind, at, word_length(at)};
}

/* plain_token_at() reads a token that is not a directive. */
static struct token plain_token_at(const char *start) {
    struct token token = word_at(start, TOKEN_WORD);
    if (token.length)
        return token;
    if (!*start) {
        token.kind = TOKEN_END;
        return token;
    }
    size_t digits = strspn(start, "0123456789");
    size_t literal = (size_t)(skip_literal(start) - start);
    token.kind = TOKEN_OTHER;
    if (digits)
        token.length = digits + word_length(start + digits);
    else
        token.length = literal ? literal : 1;
    return token;
}

struct token token_next(const char **at) {
    const char *start = skip_space(*at);
    if (*start == '#') {
        *at = skip_directive(start);
        struct token word = word_at(start + 1, TOKEN_WORD);
        if (token_is(word, "define"))
            return word_at(word.start + word.length, TOKEN_DEFINE);
        bool branches = strncmp(word.start, "if", 2) == 0 || strncmp(word.start, "el", 2) == 0 ||
                        token_is(word, "endif");
        return (struct token){branches ? TOKEN_CONDITIONAL : TOKEN_DIRECTIVE, start,
                              (size_t)(*at - start)};
    }
    struct token token = plain_token_at(start);
    *at = start + token.length;
    return token;
}

struct token token_next_before(const char **at, const char *end) {
    const char *start = *at < end ? skip_space(*at) : end;
    struct token token = start < end ? plain_token_at(start) : (struct token){TOKEN_END, end, 0};
    if (token_is(token, "#") && start[1] == '#')
        token.length++;
    *at = token.start + token.length;
    return token;
}

bool token_is(struct token token, const char *text) {
    return token.length == strlen(text) && memcmp(token.start, text, token.length) == 0;
}

struct token directive_word(struct token directive) {
    return word_at(directive.start + 1, TOKEN_WORD);
}

const char *directive_rest(struct token directive) {
    struct token word = directive_word(directive);
    const char *rest = skip_space(word.start + word.length),
               *end = directive.start + directive.length;
    return rest < end ? rest : end;
}

const char *past_byte_order_mark(const char *text) {
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

bool source_has_word(const char *source, const char *word) {
    for (;;) {
        struct token token = token_next(&source);
        if (token.kind == TOKEN_END)
            return false;
        if (token.kind == TOKEN_DEFINE) {
            if (memmem(token.start, (size_t)(source - token.start), word, strlen(word)))
                return true;
        } else if (token_is(token, word)) {
            return true;
        }
    }
}

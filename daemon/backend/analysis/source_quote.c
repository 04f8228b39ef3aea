/* Cutting a source into directives and pieces of code that a macro can take as its argument. */
#include "daemon/backend/analysis/source_quote.h"

#include "daemon/backend/analysis/tokens.h"

#include <string.h>

/* Each parenthesis that is open at a directive costs a search to that directive. */
#define MAX_OPEN_AT_DIRECTIVE 64

/* OpenCL C has no variadic macros, so a piece's commas are enclosed in parentheses. These bytes
 * stand outside those, to show which ones to remove. */
#define BEFORE_PIECE "\1"
#define AFTER_PIECE "\2"

static bool is_directive(struct token token) {
    return token.kind == TOKEN_CONDITIONAL || token.kind == TOKEN_DEFINE ||
           token.kind == TOKEN_DIRECTIVE;
}

/* Returns the end of the parentheses whose opening one ends at `at`, or NULL if a directive or the
 * end of the source comes first. */
static const char *past_parentheses(const char *at) {
    long depth = 1;
    while (depth) {
        struct token token = token_next(&at);
        if (!token.kind || is_directive(token))
            return NULL;
        depth += token_nesting(token, "(", ")");
    }
    return at;
}

static void add_directive(struct text *out, struct token directive, const char *end) {
    const char *start = directive.start;
    while (*start != '#')
        start--;
    size_t length = (size_t)(end - start);
    /* Only push_macro and pop_macro bear on the text, and most others may not stand in a string. */
    if (directive.kind != TOKEN_DIRECTIVE || !token_is(directive_word(directive), "pragma") ||
        memmem(start, length, "_macro", strlen("_macro")))
        text_add(out, "%.*s\n", (int)length, start);
}

/* The code that has been read and not yet added. */
struct piece {
    const char *start, *end;
};

static void extend_piece(struct piece *piece, const char *start, const char *end) {
    if (!piece->start)
        piece->start = start;
    piece->end = end;
}

/* Adds the piece, if there is one, as a macro call that yields a string, and empties it. */
static void add_piece(struct text *out, struct piece *piece) {
    if (piece->start)
        text_add(out, "\"" BEFORE_PIECE "\" chipd_expand((%.*s\n)) \"" AFTER_PIECE "\"\n",
                 (int)(piece->end - piece->start), piece->start);
    piece->start = NULL;
}

/* Adds a parenthesis whose partner is beyond a directive, so that it cannot be in a macro's
 * argument. */
static void add_lone_parenthesis(struct text *out, struct piece *piece, struct token token,
                                 bool is_wanted) {
    add_piece(out, piece);
    if (is_wanted)
        text_add(out, "\"%c\"\n", *token.start);
}

bool source_quote(struct text *out, const char *source, size_t from, size_t to) {
    text_add(out, "\n#define _Pragma(text)\n#define chipd_quote(code) #code\n"
                  "#define chipd_expand(code) chipd_quote(code)\n\"\"\n");
    struct piece piece = {NULL};
    size_t statement = 0; /* the offset at which the current statement starts */
    size_t open = 0;      /* the parentheses that will be open at the next directive */
    const char *at = source;
    for (struct token token = token_next(&at); token.kind; token = token_next(&at)) {
        bool is_wanted = statement >= from && statement < to;
        const char *group_end = token_is(token, "(") ? past_parentheses(at) : NULL;
        if (is_directive(token)) {
            add_piece(out, &piece);
            add_directive(out, token, at);
            open = 0;
        } else if (!group_end && (token_is(token, "(") || token_is(token, ")"))) {
            if (token_is(token, "("))
                open++;
            if (open > MAX_OPEN_AT_DIRECTIVE)
                return false;
            add_lone_parenthesis(out, &piece, token, is_wanted);
        } else {
            if (group_end)
                at = group_end;
            if (is_wanted)
                extend_piece(&piece, token.start, at);
            if (token_is(token, ";"))
                statement = (size_t)(token.start - source);
        }
    }
    add_piece(out, &piece);
    return true;
}

void source_unquote(char *string) {
    for (char *at = string; *at; at++) {
        if (*at == *BEFORE_PIECE && at[1])
            memset(at, ' ', 2);
        else if (*at == *AFTER_PIECE && at > string)
            memset(at - 1, ' ', 2);
    }
}

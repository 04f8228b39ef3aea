/* The compiler knows the parameters' types, and only the text has their names. */
#include "core/callable/signature.h"
#include "core/source/c_tokens.h"
#include "daemon/backend/cuda/compile.h"

#include <string.h>

static bool is_one_of(struct token token, const char *words) {
    for (const char *at = words;
         token.length && (at = memmem(at, strlen(at), token.start, token.length)); at++)
        if ((at == words || at[-1] == ' ') && (!at[token.length] || at[token.length] == ' '))
            return true;
    return false;
}

static void skip_parentheses(const char **at) {
    int depth = 1;
    for (struct token token; depth && (token = token_next(at)).kind;)
        depth += token_is(token, "(") - token_is(token, ")");
}

struct definition {
    struct token name;
    const char *parameters; /* after the parenthesis */
};

/* The next kernel that has a body. Its parameters are the last parentheses before that. */
static bool next_definition(const char **at, struct definition *out) {
    struct token token, word = {TOKEN_END};
    bool is_kernel = false;
    int angles = 0;
    while ((token = token_next(at)).kind) {
        if (token_is(token, "__global__")) {
            *out = (struct definition){{TOKEN_END}};
            is_kernel = true;
            angles = 0;
        } else if (is_kernel && token_is(token, "(")) {
            if (!is_one_of(word, "noexcept __attribute__"))
                *out = (struct definition){word, *at};
            skip_parentheses(at);
        } else if (is_kernel && token_is(token, "{") && out->name.kind) {
            return true;
        }
        is_kernel &= !token_is(token, ";");
        angles += token_is(token, "<") - token_is(token, ">");
        word = token.kind == TOKEN_WORD && !angles ? token : word;
    }
    return false;
}

static bool same_token(struct token a, struct token b) {
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

const char *cuda_only_kernel(const char *source, struct arena *arena) {
    struct definition first;
    /* Any other mention may be a macro that defines more. */
    size_t mentions = 0;
    for (const char *at = source; (at = strstr(at, "__global__")); at++)
        mentions++;
    if (mentions != 1 || !next_definition(&source, &first))
        return NULL;
    return arena_substring(arena, first.name.start, first.name.length);
}

bool cuda_may_hide_kernels(const char *source, const char *options) {
    for (struct token token; (token = token_next(&source)).kind;)
        if (token.kind == TOKEN_DEFINE &&
            memmem(token.start, (size_t)(source - token.start), "__global__", strlen("__global__")))
            return true;
    return strstr(options, "__global__");
}

struct spelled {
    struct token name; /* none if it has no name */
    const char *start, *end;
};

/* False after the last. */
static bool read_parameter(const char **at, struct spelled *out) {
    static const char qualifiers[] =
        "const volatile struct class enum typename __restrict__ __restrict __grid_constant__";
    static const char types[] = "void bool char short int long float double signed unsigned";
    *out = (struct spelled){{TOKEN_END}};
    int depth = 0, hidden = 0;
    bool has_type = false, has_default = false;
    for (struct token token, before = {TOKEN_END}; (token = token_next(at)).kind; before = token) {
        if (!depth && !hidden && (token_is(token, ",") || token_is(token, ")")))
            return token_is(token, ",");
        depth += token_is(token, "(") - token_is(token, ")");
        hidden += is_one_of(token, "< [") - is_one_of(token, "> ]");
        has_default |= token_is(token, "=");
        if (has_default)
            continue;
        out->start = out->start ? out->start : token.start;
        out->end = token.start + token.length;
        if (token_is(token, ":") && !hidden)
            out->name = (struct token){TOKEN_END};
        if (token.kind != TOKEN_WORD || hidden || is_one_of(token, qualifiers))
            continue;
        if (has_type && !is_one_of(token, types) && !token_is(before, ":"))
            out->name = token;
        has_type = true;
    }
    return false;
}

/* The declaration without its name, on one line. */
static const char *type_of(const struct spelled *spelled, struct arena *arena) {
    struct text text = TEXT_ON_STACK(CHIPD_MAX_NAME + 1);
    const char *at = spelled->start;
    bool after_word = false;
    for (struct token token; at < spelled->end && (token = token_next(&at)).kind;) {
        if (token.start == spelled->name.start || is_one_of(token, "__restrict__ __restrict const"))
            continue;
        bool is_word = token.kind == TOKEN_WORD;
        text_add(&text, "%s%.*s", is_word && after_word ? " " : "", (int)token.length, token.start);
        after_word = is_word;
    }
    return text_check_name(text.buffer) ? NULL : arena_string(arena, text.buffer);
}

static size_t read_all(const char *at, struct spelled *all, size_t room) {
    size_t count = 0;
    for (bool more = true; more && count < room; count += all[count].start != NULL)
        more = read_parameter(&at, &all[count]);
    return count;
}

static bool agree(const struct spelled *a, const struct spelled *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!a[i].name.kind || !b[i].name.kind || !same_token(a[i].name, b[i].name))
            return false;
    return true;
}

void cuda_name_parameters(const char *source, const char *entry, chipd_parameter *parameters,
                          size_t count, struct arena *arena) {
    size_t length = strcspn(entry, "<");
    const char *colon = memrchr(entry, ':', length), *own = colon ? colon + 1 : entry;
    struct token name = {TOKEN_WORD, own, (size_t)(entry + length - own)};
    struct spelled *found = NULL, *next = NULL;
    for (struct definition definition; count && next_definition(&source, &definition);) {
        next = next ? next : arena_array(arena, count + 1, sizeof *next);
        if (!next || !same_token(definition.name, name) ||
            read_all(definition.parameters, next, count + 1) != count)
            continue;
        /* As where #if chooses between two. */
        if (found && !agree(found, next, count))
            return;
        if (!found)
            found = next, next = NULL;
    }
    for (size_t i = 0; found && i < count; i++) {
        const char *text = found[i].name.kind
                               ? arena_substring(arena, found[i].name.start, found[i].name.length)
                               : NULL;
        parameters[i].name = text ? text : parameters[i].name;
        parameters[i].type_name = type_of(&found[i], arena);
    }
}

/* A loose parser of the heads of __global__ functions. */
#include "daemon/backend/cuda/declarations.h"

#include "core/base/text.h"
#include "core/callable/signature.h"
#include "daemon/backend/analysis/tokens.h"

#include <string.h>

/* Says whether the token is one of the words, which have spaces between them. */
static bool is_one_of(struct token token, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (token_has_same_text(token, (struct token){TOKEN_WORD, words, length}))
            return true;
        words += length;
        words += strspn(words, " ");
    }
    return false;
}

/* Moves `*at` from after an opening parenthesis to after its partner. */
static void skip_parentheses(const char **at) {
    int depth = 1;
    while (depth) {
        struct token token = token_next(at);
        if (!token.kind)
            return;
        depth += token_nesting(token, "(", ")");
    }
}

struct definition {
    struct token name;
    const char *parameters; /* after the parenthesis */
};

/* Finds the next kernel that has a body, and says whether there is one. Its parameters are the last
 * parentheses before the body. */
static bool next_definition(const char **at, struct definition *out) {
    struct token word = {TOKEN_END}; /* the latest one outside angle brackets */
    bool is_kernel = false;
    int angles = 0;
    for (struct token token = token_next(at); token.kind; token = token_next(at)) {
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
        if (token_is(token, ";"))
            is_kernel = false;
        angles += token_nesting(token, "<", ">");
        if (token.kind == TOKEN_WORD && !angles)
            word = token;
    }
    return false;
}

const char *cuda_only_kernel(const char *source, struct arena *arena) {
    struct definition first;
    /* Any other mention may be a macro that defines more. */
    size_t mentions = 0;
    for (const char *at = strstr(source, "__global__"); at; at = strstr(at + 1, "__global__"))
        mentions++;
    if (mentions != 1 || !next_definition(&source, &first))
        return NULL;
    return arena_substring(arena, first.name.start, first.name.length);
}

bool cuda_may_hide_kernels(const char *source, const char *options) {
    for (struct token token = token_next(&source); token.kind; token = token_next(&source))
        if (token.kind == TOKEN_DEFINE &&
            memmem(token.start, (size_t)(source - token.start), "__global__", strlen("__global__")))
            return true;
    return strstr(options, "__global__") != NULL;
}

/* One parameter, as the text has it. */
struct declaration {
    struct token name;       /* of kind TOKEN_END if it has no name */
    const char *start, *end; /* without its default value; NULL if it is empty */
};

/* Reads one parameter, and says whether another follows. */
static bool read_parameter(const char **at, struct declaration *out) {
    static const char qualifiers[] =
        "const volatile struct class enum typename __restrict__ __restrict __grid_constant__";
    static const char types[] = "void bool char short int long float double signed unsigned";
    *out = (struct declaration){{TOKEN_END}};
    int depth = 0;  /* in parentheses */
    int hidden = 0; /* in angle or square brackets, where no word is the name */
    bool has_type = false, has_default = false;
    struct token before = {TOKEN_END};
    for (struct token token = token_next(at); token.kind; token = token_next(at)) {
        bool after_colon = token_is(before, ":");
        before = token;
        if (!depth && !hidden && (token_is(token, ",") || token_is(token, ")")))
            return token_is(token, ",");
        depth += token_nesting(token, "(", ")");
        hidden += token_nesting(token, "<", ">") + token_nesting(token, "[", "]");
        if (token_is(token, "="))
            has_default = true;
        if (has_default)
            continue;
        if (!out->start)
            out->start = token.start;
        out->end = token.start + token.length;
        if (token_is(token, ":") && !hidden)
            out->name = (struct token){TOKEN_END};
        if (token.kind != TOKEN_WORD || hidden || is_one_of(token, qualifiers))
            continue;
        if (has_type && !is_one_of(token, types) && !after_colon)
            out->name = token;
        has_type = true;
    }
    return false;
}

/* Returns the declaration without its name, on one line. It returns NULL if that is not fit to be
 * shown. */
static const char *type_of(const struct declaration *declaration, struct arena *arena) {
    struct text text = TEXT_ON_STACK(CHIPD_MAX_NAME + 1);
    const char *at = declaration->start;
    bool after_word = false;
    while (at < declaration->end) {
        struct token token = token_next(&at);
        if (!token.kind)
            break;
        if (token.start == declaration->name.start ||
            is_one_of(token, "__restrict__ __restrict const"))
            continue;
        bool is_word = token.kind == TOKEN_WORD;
        text_add(&text, "%s%.*s", is_word && after_word ? " " : "", (int)token.length, token.start);
        after_word = is_word;
    }
    return text_check_name(text.buffer) ? NULL : arena_string(arena, text.buffer);
}

/* Reads at most `room` parameters from after an opening parenthesis, and returns their number. */
static size_t read_parameters(const char *at, struct declaration *all, size_t room) {
    size_t count = 0;
    bool has_more = true;
    while (has_more && count < room) {
        has_more = read_parameter(&at, &all[count]);
        if (all[count].start)
            count++;
    }
    return count;
}

static bool have_same_names(const struct declaration *a, const struct declaration *b,
                            size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!a[i].name.kind || !b[i].name.kind || !token_has_same_text(a[i].name, b[i].name))
            return false;
    return true;
}

/* Returns the entry's name without its namespaces and its template arguments. */
static struct token bare_name(const char *entry) {
    size_t length = strcspn(entry, "<");
    const char *colon = memrchr(entry, ':', length);
    const char *start = colon ? colon + 1 : entry;
    return (struct token){TOKEN_WORD, start, (size_t)(entry + length - start)};
}

/* Returns the parameters of the kernel that has this name and `count` of them. It returns NULL if
 * there is no such kernel, or if there are several whose names differ, as where #if chooses between
 * two. */
static const struct declaration *find_parameters(const char *source, struct token name,
                                                 size_t count, struct arena *arena) {
    struct declaration *first = arena_array(arena, count + 1, sizeof *first);
    struct declaration *other = arena_array(arena, count + 1, sizeof *other);
    if (!first || !other)
        return NULL;
    bool is_found = false;
    struct definition definition;
    while (next_definition(&source, &definition)) {
        if (!token_has_same_text(definition.name, name))
            continue;
        if (read_parameters(definition.parameters, is_found ? other : first, count + 1) != count)
            continue;
        if (is_found && !have_same_names(first, other, count))
            return NULL;
        is_found = true;
    }
    return is_found ? first : NULL;
}

void cuda_name_parameters(const char *source, const char *entry, chipd_parameter *parameters,
                          size_t count, struct arena *arena) {
    if (!count)
        return;
    const struct declaration *found = find_parameters(source, bare_name(entry), count, arena);
    if (!found)
        return;
    for (size_t i = 0; i < count; i++) {
        struct token name = found[i].name;
        const char *text = name.kind ? arena_substring(arena, name.start, name.length) : NULL;
        if (text)
            parameters[i].name = text;
        parameters[i].type_name = type_of(&found[i], arena);
    }
}

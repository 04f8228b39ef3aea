/* Following an image from the kernel's parameter through every function that it is passed to. */
#include "daemon/backend/analysis/image_calls.h"

#include "core/base/base.h"
#include "core/source/c_tokens.h"
#include "daemon/backend/analysis/tokens.h"
#include "daemon/backend/analysis/type_name.h"

#define MAX_SITES 256
#define MAX_NESTING 256

/* One of a function's parameters, or the argument of a call in that place. */
struct site {
    struct token function;
    size_t index;
};

struct search {
    struct site sites[MAX_SITES]; /* the parameters that the image reaches */
    size_t site_count;
    unsigned types;   /* a bit for each chipd_dtype that calls on the image deal in */
    bool has_escaped; /* the image went where it could not be followed */
};

/* Returns the next token, without the prefix that PoCL puts before some names. */
static struct token next_token(const char **at) {
    struct token token = token_next(at);
    const char *start = token.kind == TOKEN_WORD ? name_as_written(token.start) : token.start;
    return (struct token){token.kind, start, token.length - (size_t)(start - token.start)};
}

/* Returns the bit of the type that a built-in function deals in, or 0 for any other word. */
static unsigned type_of_call(struct token word) {
    static const struct {
        const char *read, *write;
        chipd_dtype dtype;
    } calls[] = {{"read_imagef", "write_imagef", CHIPD_F32},
                 {"read_imageh", "write_imageh", CHIPD_F32},
                 {"read_imagei", "write_imagei", CHIPD_I32},
                 {"read_imageui", "write_imageui", CHIPD_U32}};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (token_is(word, calls[i].read) || token_is(word, calls[i].write))
            return 1U << calls[i].dtype;
    return 0;
}

/* Notes that the image is an argument of this call. A call of the user's own function is to be
 * followed. */
static void note_call(struct search *search, struct site call) {
    search->types |= type_of_call(call.function);
    if (type_of_call(call.function) ||
        strncmp(call.function.start, "get_image_", strlen("get_image_")) == 0)
        return;
    for (size_t i = 0; i < search->site_count; i++)
        if (token_has_same_text(search->sites[i].function, call.function) &&
            search->sites[i].index == call.index)
            return;
    if (search->site_count == MAX_SITES)
        search->has_escaped = true;
    else
        search->sites[search->site_count++] = call;
}

/* Notes each call that has the name as an argument. `*at` moves from after the body's opening brace
 * to after its closing one. */
static void read_body(struct search *search, const char **at, struct token name) {
    /* For each open bracket, the innermost call around it and which argument has been reached. */
    struct site calls[MAX_NESTING] = {{{TOKEN_END}}};
    size_t depth = 1;
    struct token before = {TOKEN_END};
    while (depth) {
        struct token token = next_token(at);
        if (!token.kind)
            break;
        if (depth == MAX_NESTING) {
            search->has_escaped = true;
        } else if (token_is_punctuation(token, "([{")) {
            bool is_call = token_is(token, "(") && before.kind == TOKEN_WORD;
            calls[depth] = is_call ? (struct site){before} : calls[depth - 1];
            depth++;
        } else if (token_is_punctuation(token, ")]}")) {
            depth--;
        } else if (token_is(token, ",")) {
            calls[depth - 1].index++;
        } else if (token_has_same_text(token, name) && !token_is_punctuation(before, ".>") &&
                   calls[depth - 1].function.kind) {
            note_call(search, calls[depth - 1]);
        }
        before = token;
    }
}

/* Returns the name of one parameter. `*at` moves from after the list's opening parenthesis to after
 * its closing one. */
static struct token read_parameters(const char **at, size_t index) {
    struct token name = {TOKEN_END, ""};
    size_t reached = 0;
    long depth = 1;
    while (depth) {
        struct token token = next_token(at);
        if (!token.kind)
            break;
        depth += token_nesting(token, "(", ")");
        if (depth == 1 && token_is(token, ","))
            reached++;
        if (depth == 1 && reached == index && token.kind == TOKEN_WORD &&
            !token_is(token, "__attribute__"))
            name = token;
    }
    return name;
}

/* Reads every definition of the function, since it may be overloaded. */
static void follow(struct search *search, const char *at, struct site site) {
    bool is_defined = false;
    long depth = 0;
    struct token before = {TOKEN_END, ""};
    struct token name = {TOKEN_END, ""}; /* of the parameter, between its list and the body */
    for (struct token token = next_token(&at); token.kind; token = next_token(&at)) {
        if (!depth && token_is(token, "(") && token_has_same_text(before, site.function)) {
            name = read_parameters(&at, site.index);
        } else if (name.kind && token_is(token, "{")) {
            read_body(search, &at, name);
            is_defined = true;
            name.kind = TOKEN_END;
        } else if (token_is(token, ";")) {
            name.kind = TOKEN_END;
        } else {
            depth += token_nesting(token, "{", "}");
        }
        before = token;
    }
    if (!is_defined)
        search->has_escaped = true;
}

bool image_calls_type(const char *source, const char *entry, size_t index, chipd_dtype *out) {
    struct token kernel = {TOKEN_WORD, entry, strlen(entry)};
    struct search search = {.sites = {{.function = kernel, .index = index}}, .site_count = 1};
    for (size_t i = 0; i < search.site_count && !search.has_escaped; i++)
        follow(&search, source, search.sites[i]);
    if (search.has_escaped) {
        /* Any call in the file may be on this image, which settles it only if they all agree. */
        for (struct token token = next_token(&source); token.kind; token = next_token(&source))
            search.types |= type_of_call(token);
    }
    bool has_several = __builtin_popcount(search.types) > 1;
    *out = search.types && !has_several ? (chipd_dtype)__builtin_ctz(search.types) : CHIPD_NO_DTYPE;
    return !(search.has_escaped && has_several);
}

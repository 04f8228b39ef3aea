#include "daemon/backend/analysis/image_calls.h"

#include "core/base/base.h"
#include "core/source/c_tokens.h"
#include "daemon/backend/analysis/type_name.h"

#define MAX_HOLDERS 256
#define MAX_NESTING 256

/* A function's parameter that the image reaches. */
struct holder {
    struct token function;
    size_t index;
};

struct search {
    struct holder holders[MAX_HOLDERS];
    size_t holder_count;
    unsigned types; /* a bit for each chipd_dtype that calls on the image deal in */
    bool is_lost;   /* the image went where it could not be followed */
};

static struct token next_token(const char **at) {
    struct token token = token_next(at);
    const char *start = token.kind == TOKEN_WORD ? name_as_written(token.start) : token.start;
    return (struct token){token.kind, start, token.length - (size_t)(start - token.start)};
}

static bool is_any(struct token token, const char *punctuation) {
    return token.kind == TOKEN_OTHER && strchr(punctuation, *token.start);
}

static bool is_same(struct token a, struct token b) {
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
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

static void note_call(struct search *search, struct holder call) {
    search->types |= type_of_call(call.function);
    if (type_of_call(call.function) ||
        strncmp(call.function.start, "get_image_", strlen("get_image_")) == 0)
        return;
    for (size_t i = 0; i < search->holder_count; i++)
        if (is_same(search->holders[i].function, call.function) &&
            search->holders[i].index == call.index)
            return;
    if (search->holder_count == MAX_HOLDERS)
        search->is_lost = true;
    else
        search->holders[search->holder_count++] = call;
}

/* Notes each call that has the name as an argument. `*at` moves from after the body's opening brace
 * to after its closing one. */
static void read_body(struct search *search, const char **at, struct token name) {
    /* For each open bracket, the innermost call around it and which argument has been reached. */
    struct holder calls[MAX_NESTING] = {{{TOKEN_END}}};
    size_t depth = 1;
    struct token before = {TOKEN_END};
    for (struct token token; depth && (token = next_token(at)).kind; before = token) {
        if (depth == MAX_NESTING) {
            search->is_lost = true;
        } else if (is_any(token, "([{")) {
            bool is_call = token_is(token, "(") && before.kind == TOKEN_WORD;
            calls[depth] = is_call ? (struct holder){before} : calls[depth - 1];
            depth++;
        } else if (is_any(token, ")]}")) {
            depth--;
        } else if (token_is(token, ",")) {
            calls[depth - 1].index++;
        } else if (is_same(token, name) && !is_any(before, ".>") &&
                   calls[depth - 1].function.kind) {
            note_call(search, calls[depth - 1]);
        }
    }
}

/* Returns the name of one parameter. `*at` moves from after the list's opening parenthesis to after
 * its closing one. */
static struct token read_parameters(const char **at, size_t index) {
    struct token name = {TOKEN_END, ""};
    size_t reached = 0;
    long depth = 1;
    for (struct token token; depth && (token = next_token(at)).kind;) {
        depth += token_is(token, "(") - token_is(token, ")");
        reached += depth == 1 && token_is(token, ",");
        if (depth == 1 && reached == index && token.kind == TOKEN_WORD &&
            !token_is(token, "__attribute__"))
            name = token;
    }
    return name;
}

/* Reads every definition of the function, since it may be overloaded. */
static void follow(struct search *search, const char *at, struct holder holder) {
    bool is_defined = false;
    long depth = 0;
    struct token before = {TOKEN_END, ""}, name = before;
    for (struct token token; (token = next_token(&at)).kind; before = token) {
        if (!depth && token_is(token, "(") && is_same(before, holder.function)) {
            name = read_parameters(&at, holder.index);
        } else if (name.kind && token_is(token, "{")) {
            read_body(search, &at, name);
            is_defined = true;
            name.kind = TOKEN_END;
        } else if (token_is(token, ";")) {
            name.kind = TOKEN_END;
        } else {
            depth += token_is(token, "{") - token_is(token, "}");
        }
    }
    search->is_lost |= !is_defined;
}

bool image_calls_type(const char *source, const char *entry, size_t index, chipd_dtype *out) {
    struct search search = {{{{TOKEN_WORD, entry, strlen(entry)}, index}}, 1};
    for (size_t i = 0; i < search.holder_count && !search.is_lost; i++)
        follow(&search, source, search.holders[i]);
    /* Then any call in the file may be on this image, which settles it only if they all agree. */
    for (struct token token; search.is_lost && (token = next_token(&source)).kind;)
        search.types |= type_of_call(token);
    bool has_several = search.types & (search.types - 1);
    *out = search.types && !has_several ? (chipd_dtype)__builtin_ctz(search.types) : CHIPD_NO_DTYPE;
    return !(search.is_lost && has_several);
}

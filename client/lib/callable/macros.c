/* A table of every #define and #undef so far, and a macro expander that follows C's rules. */
#include "client/lib/callable/macros.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"

#include <limits.h>
#include <string.h>

#define MAX_STEPS ((size_t)1 << 24)
#define MAX_SCRATCH_BYTES MIB
#define MAX_NESTING 64
#define MAX_MACRO_PARAMETERS 32

/* One #define or #undef. */
struct macro {
    struct token name;
    const char *end;      /* NULL for an #undef */
    size_t depth, branch; /* the index and the number of the branch in which it stands */
    bool is_default;
    struct macro *earlier; /* in its bucket */
};

/* ---- The table ---- */

static bool tokens_equal(struct token a, struct token b) {
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static struct macro **bucket_of(struct macros *macros, struct token name) {
    size_t hash = 0;
    for (size_t i = 0; i < name.length; i++)
        hash = hash * 31 + (unsigned char)name.start[i];
    return &macros->buckets[hash % MACRO_BUCKETS];
}

static const char *past_name(const struct macro *macro) {
    return macro->name.start + macro->name.length;
}

static bool is_function_like(const struct macro *macro) {
    return *past_name(macro) == '(';
}

chipd_status macros_define(struct macros *macros, struct token name, const char *end,
                           bool is_default) {
    struct macro **bucket = bucket_of(macros, name);
    size_t depth = macros->branches->count - 1;
    struct macro macro = {.name = name,
                          .end = end,
                          .depth = depth,
                          .branch = macros->branches->open[depth],
                          .is_default = is_default,
                          .earlier = *bucket};
    struct macro *kept = arena_copy(macros->arena, &macro, sizeof macro);
    if (!kept)
        return FAIL_NO_MEMORY();
    *bucket = kept;
    return CHIPD_OK;
}

chipd_status macros_undefine(struct macros *macros, struct token name) {
    return macros_define(macros, name, NULL, false);
}

/* find_latest() returns the latest entry with this name, from `macro` back, or NULL. */
static const struct macro *find_latest(struct macros *macros, const struct macro *macro,
                                       struct token name) {
    for (; macro && macros->steps < MAX_STEPS; macro = macro->earlier) {
        macros->steps++;
        if (tokens_equal(macro->name, name))
            return macro;
    }
    return NULL;
}

/* EACH_DEFINITION() goes through the entries for a name, the latest first. */
#define EACH_DEFINITION(macro, macros, name)                                                     \
    for (const struct macro *macro = find_latest(macros, *bucket_of(macros, name), name); macro; \
         macro = find_latest(macros, macro->earlier, name))

/* is_certain() says whether a compiler that gets to the present place must have obeyed the entry.
 */
static bool is_certain(const struct macros *macros, const struct macro *macro) {
    return !macro->is_default && macro->depth < macros->branches->count &&
           macros->branches->open[macro->depth] == macro->branch;
}

static bool definitions_agree(struct macros *macros, const struct macro *a, const struct macro *b) {
    const char *in_a = past_name(a), *in_b = past_name(b);
    struct token token;
    do {
        macros->steps++;
        token = token_next_before(&in_a, a->end);
        if (!tokens_equal(token, token_next_before(&in_b, b->end)))
            return false;
    } while (token.kind);
    return is_function_like(a) == is_function_like(b);
}

/* look_up() sets `*out` to the definition that holds here, or to NULL if there is none. It returns
 * false if only the compiler could choose among several. */
static bool look_up(struct macros *macros, struct token name, const struct macro **out) {
    const struct macro *latest_certain = NULL;
    bool may_be_undefined = false;
    EACH_DEFINITION(macro, macros, name) {
        if (!macro->end)
            may_be_undefined = true;
        if (is_certain(macros, macro)) {
            latest_certain = macro;
            break;
        }
    }
    *out = NULL;
    EACH_DEFINITION(macro, macros, name) {
        /* A default has no effect if the name is certainly defined already. */
        bool counts = macro->end && (!macro->is_default || !latest_certain || may_be_undefined);
        if (counts && *out && !definitions_agree(macros, *out, macro))
            return false;
        if (counts)
            *out = macro;
        if (macro == latest_certain)
            break;
    }
    return true;
}

static bool forwards(const struct macro *macro, const char *callee) {
    const char *at = past_name(macro);
    struct token tokens[8];
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        tokens[i] = token_next_before(&at, macro->end);
    if (!is_function_like(macro))
        return token_is(tokens[0], callee) && !tokens[1].kind;
    /* The tokens must be: ( x ) callee ( x ) */
    return token_is(tokens[3], callee) && tokens_equal(tokens[1], tokens[5]) &&
           token_is(tokens[6], ")") && !tokens[7].kind;
}

bool macros_forwards(struct macros *macros, struct token name, const char *callee) {
    EACH_DEFINITION(macro, macros, name)
        if (macro->end && forwards(macro, callee))
            return true;
    return false;
}

/* ---- Lists of tokens ---- */

/* The macros that a token has come out of, which do not expand in it again. */
struct origin {
    struct token name;
    const struct origin *outer;
};

/* A token in a list. */
struct piece {
    struct token token;
    bool follows_space;
    bool is_final; /* it is never expanded */
    const struct origin *origin;
    struct piece *next;
};

struct pieces {
    struct piece *first, *last;
};

/* The state of one macros_expand(). Once it has failed, every step gives up. */
struct expander {
    struct macros *macros;
    struct arena scratch;
    unsigned nesting;
    bool has_failed;
};

/* copy_to_scratch() returns NULL if the expansion has failed, or fails now. */
static void *copy_to_scratch(struct expander *self, const void *bytes, size_t size) {
    if (self->macros->steps >= MAX_STEPS)
        self->has_failed = true;
    if (self->has_failed)
        return NULL;
    self->macros->steps++;
    void *kept = arena_copy(&self->scratch, bytes, size);
    self->has_failed = !kept;
    return kept;
}

static void append(struct expander *self, struct pieces *list, struct piece piece) {
    piece.next = NULL;
    struct piece *kept = copy_to_scratch(self, &piece, sizeof piece);
    if (!kept)
        return;
    if (list->last)
        list->last->next = kept;
    else
        list->first = kept;
    list->last = kept;
}

static struct piece *read_pieces(struct expander *self, const char *at, const char *end) {
    struct pieces list = {NULL};
    while (!self->has_failed) {
        const char *before = at;
        struct token token = token_next_before(&at, end);
        if (token.kind == TOKEN_END)
            break;
        append(self, &list, (struct piece){.token = token, .follows_space = token.start > before});
    }
    return list.first;
}

static bool piece_is(const struct piece *piece, const char *text) {
    return piece && token_is(piece->token, text);
}

/* join_pieces() makes one token of a list, with `quote` on both sides. */
static struct token join_pieces(struct expander *self, const struct piece *first,
                                const char *quote) {
    struct text text = TEXT_ON_STACK(PATH_MAX);
    text_add(&text, "%s", quote);
    for (const struct piece *at = first; at; at = at->next) {
        const char *space = at != first && at->follows_space ? " " : "";
        text_add(&text, "%s%.*s", space, (int)at->token.length, at->token.start);
        self->macros->steps++;
    }
    text_add(&text, "%s", quote);
    if (text.length >= text.capacity)
        self->has_failed = true;
    const char *kept = copy_to_scratch(self, text.buffer, text.length + 1);
    if (!kept)
        return (struct token){TOKEN_OTHER, "", 0};
    return (struct token){word_length(kept) == text.length ? TOKEN_WORD : TOKEN_OTHER, kept,
                          text.length};
}

/* ---- Expanding ---- */

/* One use of a function-like macro. */
struct invocation {
    struct token parameters[MAX_MACRO_PARAMETERS];
    struct pieces arguments[MAX_MACRO_PARAMETERS];
    size_t count;
    bool is_variadic;
};

/* read_parameters() starts at a definition's opening parenthesis, and returns the macro's body. */
static const struct piece *read_parameters(struct expander *self, const struct piece *at,
                                           struct invocation *call) {
    for (; at && !piece_is(at, ")"); at = at->next) {
        bool starts_dots = piece_is(at, ".") && !call->is_variadic;
        if (starts_dots)
            call->is_variadic = true;
        if (at->token.kind != TOKEN_WORD && !starts_dots)
            continue;
        if (call->count == MAX_MACRO_PARAMETERS)
            break;
        call->parameters[call->count++] =
            starts_dots ? (struct token){TOKEN_WORD, "__VA_ARGS__", strlen("__VA_ARGS__")}
                        : at->token;
    }
    if (!piece_is(at, ")"))
        self->has_failed = true;
    return at ? at->next : NULL;
}

/* read_arguments() starts after a use's opening parenthesis, and returns the closing one. It
 * returns NULL if the arguments do not fit the parameters. */
static struct piece *read_arguments(struct expander *self, struct piece *at,
                                    struct invocation *call) {
    size_t index = 0;
    for (int depth = 0; at && (depth || !piece_is(at, ")")); at = at->next) {
        if (piece_is(at, "("))
            depth++;
        else if (piece_is(at, ")"))
            depth--;
        if (index >= call->count)
            return NULL;
        bool takes_the_rest = call->is_variadic && index + 1 == call->count;
        if (!depth && piece_is(at, ",") && !takes_the_rest)
            index++;
        else
            append(self, &call->arguments[index], *at);
    }
    size_t required = call->is_variadic ? call->count - 1 : call->count;
    return index + 1 >= required ? at : NULL;
}

/* argument_for() returns the argument for the parameter that the piece names, or NULL if it names
 * none. */
static const struct pieces *argument_for(const struct invocation *call, const struct piece *piece) {
    for (size_t i = 0; piece && i < call->count; i++)
        if (tokens_equal(call->parameters[i], piece->token))
            return &call->arguments[i];
    return NULL;
}

/* add_operand() appends what one token of a body has become. With `pastes`, its start joins the
 * list's last token. */
static void add_operand(struct expander *self, struct pieces *list, const struct piece *operand,
                        bool follows_space, bool pastes) {
    for (const struct piece *at = operand; at; at = at->next) {
        struct piece piece = *at;
        piece.next = NULL;
        if (at == operand)
            piece.follows_space = follows_space && !pastes;
        if (at == operand && pastes && list->last) {
            struct piece left = {.token = list->last->token, .next = &piece};
            list->last->token = join_pieces(self, &left, "");
            list->last->is_final = false;
        } else {
            append(self, list, piece);
        }
    }
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_NESTING deep

static struct piece *expand(struct expander *self, struct piece *input);

/* substitute() returns a macro's body with the arguments put in, and with # and ## carried out. */
static struct pieces substitute(struct expander *self, const struct piece *body,
                                const struct invocation *call) {
    struct pieces list = {NULL};
    bool after_paste = false;
    bool has_left = false; /* a ## would have a token on its left to paste to */
    for (const struct piece *at = body; at && !self->has_failed; at = at->next) {
        if (piece_is(at, "##")) {
            after_paste = true;
            continue;
        }
        struct piece single = {.token = at->token, .follows_space = at->follows_space};
        const struct piece *operand = &single;
        const struct pieces *stringized = piece_is(at, "#") ? argument_for(call, at->next) : NULL;
        const struct pieces *argument = argument_for(call, at);
        if (stringized) {
            single.token = join_pieces(self, stringized->first, "\"");
            at = at->next;
        } else if (argument) {
            bool is_pasted = after_paste || piece_is(at->next, "##");
            operand = is_pasted ? argument->first : expand(self, argument->first);
        }
        add_operand(self, &list, operand, single.follows_space, after_paste && has_left);
        has_left = operand || (after_paste && has_left);
        after_paste = false;
    }
    return list;
}

/* replace_use() returns the input with the macro's use at its start replaced. */
static struct piece *replace_use(struct expander *self, struct piece *use,
                                 const struct macro *macro) {
    struct invocation call = {.count = 0};
    const struct piece *body = read_pieces(self, past_name(macro), macro->end);
    struct piece *last = use;
    if (is_function_like(macro)) {
        body = read_parameters(self, body, &call);
        last = read_arguments(self, use->next->next, &call);
    }
    if (!last) {
        self->has_failed = true;
        return NULL;
    }
    struct pieces list = substitute(self, body, &call);
    if (!list.first)
        return last->next;
    const struct origin *origin =
        copy_to_scratch(self, &(struct origin){macro->name, last->origin}, sizeof *origin);
    for (struct piece *at = list.first; at; at = at->next)
        at->origin = origin;
    list.first->follows_space = use->follows_space;
    list.last->next = last->next;
    return list.first;
}

static bool comes_from_itself(struct expander *self, const struct piece *piece) {
    for (const struct origin *at = piece->origin; at; at = at->outer) {
        if (tokens_equal(at->name, piece->token))
            return true;
        self->macros->steps++;
    }
    return false;
}

/* expand() returns a new list with all macros expanded. It leaves the input as it is, since an
 * argument may be used again. */
static struct piece *expand(struct expander *self, struct piece *input) {
    struct pieces output = {NULL};
    self->nesting++;
    if (self->nesting > MAX_NESTING)
        self->has_failed = true;
    while (input && !self->has_failed) {
        struct piece piece = *input;
        const struct macro *macro = NULL;
        if (piece.token.kind != TOKEN_WORD || comes_from_itself(self, input))
            piece.is_final = true;
        if (!piece.is_final && !look_up(self->macros, piece.token, &macro)) {
            self->has_failed = true;
        } else if (macro && (!is_function_like(macro) || piece_is(input->next, "("))) {
            input = replace_use(self, input, macro);
        } else {
            append(self, &output, piece);
            input = input->next;
        }
    }
    self->nesting--;
    return output.first;
}

// NOLINTEND(misc-no-recursion)

chipd_status macros_expand(struct macros *macros, const char *start, const char *end,
                           const char **out) {
    struct expander self = {.macros = macros, .scratch.limit = MAX_SCRATCH_BYTES};
    const struct piece *expanded = expand(&self, read_pieces(&self, start, end));
    struct token text = join_pieces(&self, expanded, "");
    *out = arena_substring(macros->arena, text.start, text.length);
    arena_release(&self.scratch);
    return *out ? CHIPD_OK : FAIL_NO_MEMORY();
}

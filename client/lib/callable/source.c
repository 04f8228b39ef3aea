/* Copying a source and its headers into one text, and rewriting the directives that name files. */
#include "client/lib/callable/source.h"

#include "client/lib/callable/macros.h"
#include "client/lib/callable/source_files.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"

#include <stdio.h>
#include <string.h>

#define MAX_WHOLE_BYTES (64 * MIB)
#define MAX_DEPTH 64
/* A header that includes itself, directly or not, and has no guard, is put in this many times. */
#define MAX_RECURSION 3

struct expansion {
    struct arena *arena;
    struct source_files files;
    struct branches branches;
    struct macros macros;
    FILE *out;
    bool has_changed; /* the output differs from the source */
};

/* How far a file has been copied to the output. */
struct cursor {
    const char *at;
    size_t line;
};

/* ---- Writing ---- */

static void write_line_directive(struct expansion *self, size_t line, const char *name) {
    struct text directive = TEXT_ON_STACK(LINE_DIRECTIVE_BYTES);
    text_add_line_directive(&directive, line, name);
    fputs(directive.buffer, self->out);
}

static void skip_to(struct cursor *cursor, const char *end) {
    for (; cursor->at < end; cursor->at++)
        if (*cursor->at == '\n')
            cursor->line++;
}

static void copy_to(struct expansion *self, struct cursor *cursor, const char *end) {
    if (end > cursor->at)
        fwrite(cursor->at, 1, (size_t)(end - cursor->at), self->out);
    skip_to(cursor, end);
}

/* replace_part() puts text in the place of a part of a directive, which keeps its number of lines.
 */
static void replace_part(struct expansion *self, struct cursor *cursor, const char *start,
                         const char *end, const char *text) {
    copy_to(self, cursor, start);
    size_t line = cursor->line;
    skip_to(cursor, end);
    fputs(text, self->out);
    for (; line < cursor->line; line++)
        fputs("\\\n", self->out);
    self->has_changed = true;
}

/* ---- Directives ---- */

/* find_operand() looks for the header that the operand of an #include or a __has_include names. It
 * sets `*spelled` to NULL if the operand names no file, and `*out` to NULL if that is not found. */
static chipd_status find_operand(struct expansion *self, const struct source_file *from,
                                 const char *at, const char *end, const char **spelled,
                                 struct source_file **out) {
    *spelled = NULL;
    *out = NULL;
    if (*at != '"' && *at != '<')
        TRY(macros_expand(&self->macros, at, end, &at));
    bool is_quoted = *at == '"';
    if (!is_quoted && *at != '<')
        return CHIPD_OK;
    size_t length = strcspn(at + 1, is_quoted ? "\"\n" : ">\n");
    if (!length)
        return CHIPD_OK;
    *spelled = arena_substring(self->arena, at + 1, length);
    if (!*spelled)
        return FAIL_NO_MEMORY();
    return source_files_find(&self->files, from, *spelled, is_quoted, out);
}

/* follow_branch() opens a branch at an #if, closes one at an #endif, and does both at an #else or
 * an #elif. The outermost `outer_count` branches are another file's, and are never closed. */
static chipd_status follow_branch(struct branches *branches, struct token token,
                                  size_t outer_count) {
    const char *word = directive_word(token).start;
    if (strncmp(word, "if", 2) != 0) {
        if (branches->count <= outer_count)
            return CHIPD_OK;
        branches->count--;
    }
    if (strncmp(word, "endif", 5) == 0)
        return CHIPD_OK;
    if (branches->count == MAX_OPEN_BRANCHES)
        return FAIL(CHIPD_ERR_LIMIT, "#if nests deeper than the limit of %d", MAX_OPEN_BRANCHES);
    branches->last++;
    branches->open[branches->count++] = branches->last;
    return CHIPD_OK;
}

/* would_be_skipped() says whether the compiler must have seen the header by now, and would not read
 * it again. */
static bool would_be_skipped(const struct expansion *self, const struct source_file *header) {
    if (!header->has_guard && !header->has_pragma_once)
        return false;
    for (size_t i = 0; i < self->branches.count; i++)
        if (self->branches.open[i] == header->put_in_branch)
            return true;
    return header->open_count != 0;
}

/* closing_parenthesis() finds the one that matches the parenthesis before `at`, or returns NULL. */
static const char *closing_parenthesis(const char *at, const char *end) {
    int depth = 1;
    for (;;) {
        struct token token = token_next_before(&at, end);
        if (token.kind == TOKEN_END)
            return NULL;
        if (token_is(token, "("))
            depth++;
        else if (token_is(token, ")"))
            depth--;
        if (!depth)
            return token.start;
    }
}

/* asks_for_include() says whether a word is __has_include, or stands for it in a condition. */
static bool asks_for_include(struct expansion *self, struct token word, bool is_definition) {
    if (token_is(word, "__has_include") || token_is(word, "__has_include_next"))
        return true;
    return !is_definition && macros_forwards(&self->macros, word, "__has_include");
}

/* answer_has_include() replaces each __has_include in a directive with its answer. The compiler has
 * none of the files, so it would always say no. A question that cannot be answered here becomes the
 * call of a macro that does not exist, which is an error if the compiler gets there. */
static chipd_status answer_has_include(struct expansion *self, const struct source_file *file,
                                       struct token directive, const char *end,
                                       struct cursor *cursor) {
    bool is_definition = directive.kind == TOKEN_DEFINE;
    const char *at = is_definition ? directive.start + directive.length : directive_rest(directive);
    for (struct token word = token_next_before(&at, end); word.kind;
         word = token_next_before(&at, end)) {
        const char *inside = at;
        if (word.kind != TOKEN_WORD || !token_is(token_next_before(&inside, end), "(") ||
            !asks_for_include(self, word, is_definition))
            continue;
        const char *closing = closing_parenthesis(inside, end);
        if (!closing)
            break;
        struct token operand = token_next_before(&inside, closing);
        const char *spelled = NULL;
        struct source_file *header = NULL;
        /* In a definition, a word may mean something else at each use. */
        bool may_vary = is_definition && operand.kind == TOKEN_WORD;
        if (!may_vary && !token_is(word, "__has_include_next"))
            TRY(find_operand(self, file, operand.start, closing, &spelled, &header));
        const char *answer = "chipd_cannot_answer_this_has_include()";
        if (spelled)
            answer = header ? "1 " : "0 ";
        at = closing + 1;
        replace_part(self, cursor, word.start, at, answer);
    }
    return CHIPD_OK;
}

/* is_ifndef() says whether the directive is an #ifndef of this name. */
static bool is_ifndef(struct token directive, struct token name) {
    if (directive.kind != TOKEN_CONDITIONAL || !token_is(directive_word(directive), "ifndef"))
        return false;
    const char *rest = directive_rest(directive);
    return word_length(rest) == name.length && memcmp(rest, name.start, name.length) == 0;
}

/* note_macro() records the token if it is a #define or an #undef, which ends at `end`. */
static chipd_status note_macro(struct expansion *self, struct token previous, struct token token,
                               const char *end) {
    if (token.kind == TOKEN_DEFINE)
        return macros_define(&self->macros, token, end, is_ifndef(previous, token));
    if (token.kind != TOKEN_DIRECTIVE || !token_is(directive_word(token), "undef"))
        return CHIPD_OK;
    const char *rest = directive_rest(token);
    return macros_undefine(&self->macros, token_next_before(&rest, end));
}

/* may_be_in_toolkit() says whether a header that is not here may be one of the CUDA toolkit's,
 * which the worker has. */
static bool may_be_in_toolkit(const struct expansion *self, const char *operand,
                              const char *spelled) {
    if (self->files.spec->format != CHIPD_CUDA_C || *spelled == '/' || strstr(spelled, ".."))
        return false;
    return *operand == '<' || strncmp(spelled, "cuda", 4) == 0 ||
           strncmp(spelled, "device_", 7) == 0;
}

/* ---- Files ---- */

// NOLINTBEGIN(misc-no-recursion): at most MAX_DEPTH deep

static chipd_status write_file(struct expansion *self, struct source_file *file, unsigned depth);

/* In one text, `#pragma once` means nothing, so such a header gets a guard. */
static chipd_status write_header(struct expansion *self, struct source_file *header,
                                 unsigned depth) {
    ptrdiff_t index = header - self->files.all;
    if (header->has_pragma_once)
        fprintf(self->out, "#ifndef chipd_once_%td\n#define chipd_once_%td\n", index, index);
    write_line_directive(self, 1, header->name);
    TRY(write_file(self, header, depth));
    fputs(header->has_pragma_once ? "\n\n#endif" : "\n", self->out);
    return CHIPD_OK;
}

/* write_include() writes what takes the place of an #include, up to its newline. */
static chipd_status write_include(struct expansion *self, const struct source_file *from,
                                  struct token directive, unsigned depth) {
    const char *operand = directive_rest(directive);
    const char *end = directive.start + directive.length;
    const char *spelled;
    struct source_file *header;
    TRY(find_operand(self, from, operand, end, &spelled, &header));
    if (!spelled)
        fprintf(
            self->out,
            "#error chipd cannot tell which file this is, since its macros must give one name in "
            "quotes whichever way each #if goes: %.*s",
            (int)(end - operand), operand);
    else if (!header && may_be_in_toolkit(self, operand, spelled))
        fprintf(self->out, "#include <%s>", spelled);
    else if (!header)
        fprintf(self->out, "#error \"%s\" was not found; name its folder with -I", spelled);
    else if (would_be_skipped(self, header))
        return CHIPD_OK;
    else if (depth == MAX_DEPTH || header->open_count == MAX_RECURSION)
        fprintf(self->out, "#error \"%s\" is included too deeply", spelled);
    else
        return write_header(self, header, depth + 1);
    return CHIPD_OK;
}

/* rewrite_directive() replaces an #include, drops a `#pragma once`, and keeps a conditional. It
 * then numbers the lines afresh, since the compiler may have skipped an earlier #line. */
static chipd_status rewrite_directive(struct expansion *self, const struct source_file *file,
                                      struct token token, struct cursor *cursor, unsigned depth) {
    const char *end = token.start + token.length;
    copy_to(self, cursor, token.kind == TOKEN_CONDITIONAL ? end : token.start);
    skip_to(cursor, end);
    if (token_is(directive_word(token), "include"))
        TRY(write_include(self, file, token, depth));
    fputs("\n", self->out);
    write_line_directive(self, cursor->line + 1, file->name);
    if (*cursor->at == '\n')
        skip_to(cursor, cursor->at + 1);
    self->has_changed = true;
    if (ftell(self->out) > (long)MAX_WHOLE_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "with its headers, the source is over the limit of %zu MiB",
                    MAX_WHOLE_BYTES / MIB);
    return CHIPD_OK;
}

static chipd_status write_file(struct expansion *self, struct source_file *file, unsigned depth) {
    struct cursor cursor = {.at = file->text, .line = 1};
    bool has_included = false;
    size_t outer_count = self->branches.count;
    file->open_count++;
    file->put_in_branch = self->branches.open[outer_count - 1];
    const char *at = file->text;
    struct token previous = {.kind = TOKEN_END};
    /* A guard counts as no branch, since the compiler has seen what is in it, now or before. */
    if (file->has_guard)
        previous = token_next(&at);
    for (struct token token = token_next(&at); token.kind; token = token_next(&at)) {
        bool is_include =
            token.kind == TOKEN_DIRECTIVE && token_is(directive_word(token), "include");
        bool is_branch = token.kind == TOKEN_CONDITIONAL;
        TRY(note_macro(self, previous, token, at));
        if (is_branch || token.kind == TOKEN_DEFINE)
            TRY(answer_has_include(self, file, token, at, &cursor));
        if (is_branch)
            TRY(follow_branch(&self->branches, token, outer_count));
        if (is_include)
            has_included = true;
        if (is_include || token_is_pragma_once(token) || (is_branch && has_included))
            TRY(rewrite_directive(self, file, token, &cursor, depth));
        previous = token;
    }
    fputs(cursor.at, self->out);
    file->open_count--;
    return CHIPD_OK;
}

// NOLINTEND(misc-no-recursion)

/* write_source() writes the definitions that cannot be options, and then the source. */
static chipd_status write_source(struct expansion *self, const struct build_options *options) {
    struct source_file *source = &self->files.all[0];
    for (size_t i = 0; i < options->define_count; i++) {
        const char *define = options->defines[i].text;
        struct token name = {TOKEN_DEFINE, define, word_length(define)};
        TRY(macros_define(&self->macros, name, define + strlen(define), false));
        if (options->defines[i].goes_in_source) {
            fprintf(self->out, "#define %s\n", define);
            self->has_changed = true;
        }
    }
    if (self->has_changed)
        write_line_directive(self, 1, source->name);
    return write_file(self, source, 0);
}

/* list_headers() leaves out those that only a __has_include has asked for. */
static chipd_status list_headers(const struct source_files *files, struct whole_source *out) {
    out->headers = arena_array(files->arena, files->count, sizeof(void *));
    if (!out->headers)
        return FAIL_NO_MEMORY();
    for (size_t i = 1; i < files->count; i++)
        if (files->all[i].put_in_branch)
            out->headers[out->header_count++] = files->all[i].name;
    return CHIPD_OK;
}

chipd_status source_make_whole(struct arena *arena, const chipd_kernel_spec *spec, const char *name,
                               const char *text, const struct build_options *options,
                               struct whole_source *out) {
    struct expansion self = {.arena = arena,
                             .branches = {.open = {1}, .count = 1, .last = 1},
                             .macros = {.arena = arena, .branches = &self.branches}};
    TRY(source_files_init(&self.files, arena, spec, options, name, text));
    char *written = NULL;
    size_t size = 0;
    self.out = open_memstream(&written, &size);
    if (!self.out)
        return FAIL_NO_MEMORY();
    chipd_status status = write_source(&self, options);
    bool is_complete = fclose(self.out) == 0;
    *out = (struct whole_source){.text = text};
    if (self.has_changed && is_complete)
        out->text = arena_string(arena, written);
    free(written);
    TRY(status);
    if (!is_complete || !out->text)
        return FAIL_NO_MEMORY();
    return list_headers(&self.files, out);
}

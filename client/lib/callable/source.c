#include "client/lib/callable/source.h"

#include "client/lib/callable/macros.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_WHOLE_BYTES (64 * MIB)
#define MAX_HEADERS 4096
#define MAX_DEPTH 64
/* Of a header that includes itself, directly or not, and has no guard. */
#define MAX_RECURSION 3

struct file {
    const char *name;     /* for the compiler's messages */
    const char *identity; /* its real path, or its name if it was given as text */
    const char *folder;   /* where its own #include "..." looks first; NULL for text */
    const char *text;
    bool has_pragma_once, has_guard;
    unsigned open;        /* how often it is being put in just now */
    size_t put_in_branch; /* the latest, or 0 */
};

struct expansion {
    struct arena *arena;
    const chipd_kernel_spec *spec;
    const struct build_options *options;
    FILE *out;
    struct file *files; /* the source first */
    size_t file_count;
    struct branches branches;
    struct macros macros;
    bool has_changed;
};

chipd_status source_text_from(struct arena *arena, const void *bytes, size_t size,
                              const char **text) {
    char *copy = arena_substring(arena, bytes, size);
    if (!copy)
        return FAIL_NO_MEMORY();
    bool has_mark = strncmp(copy, "\xff\xfe", 2) == 0 || strncmp(copy, "\xfe\xff", 2) == 0;
    bool has_gaps =
        size >= 4 && !copy[0] != !copy[1] && !copy[0] == !copy[2] && !copy[1] == !copy[3];
    if (has_mark || has_gaps)
        return FAIL(CHIPD_ERR_CALLABLE,
                    "it is not UTF-8 text; save it as UTF-8 rather than UTF-16");
    if (strlen(copy) != size)
        return FAIL(CHIPD_ERR_CALLABLE, "it is neither a binary that chipd knows nor UTF-8 text");
    /* A compiler ends a line at a lone CR, so the search for directives has to as well. */
    for (char *at = copy; (at = strchr(at, '\r')); at++)
        if (at[1] != '\n')
            *at = '\n';
    *text = copy;
    return CHIPD_OK;
}

/* ---- Finding headers ---- */

static const char *join(struct arena *arena, const char *folder, size_t length, const char *name) {
    size_t size = length + strlen(name) + 2;
    struct text path = {arena_alloc(arena, size), size, 0};
    if (path.buffer)
        text_add(&path, "%.*s%s%s", (int)length, folder,
                 length && folder[length - 1] != '/' ? "/" : "", name);
    return path.buffer;
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/* Whether all of it stands in one #ifndef NAME, which it defines at once. */
static bool is_guarded(const char *text) {
    struct token opening = token_next(&text), name = token_next(&text);
    if (opening.kind != TOKEN_CONDITIONAL || name.kind != TOKEN_DEFINE ||
        !memmem(opening.start, opening.length, name.start, name.length) ||
        !(token_is(directive_word(opening), "ifndef") ||
          memchr(opening.start, '!', opening.length)))
        return false;
    int depth = 1;
    for (struct token token; depth && (token = token_next(&text)).kind;) {
        if (token.kind != TOKEN_CONDITIONAL)
            continue;
        const char *word = directive_word(token).start;
        if (depth == 1 && strncmp(word, "el", 2) == 0)
            return false;
        depth += (*word == 'i') - (strncmp(word, "endif", 5) == 0);
    }
    return !depth && !token_next(&text).kind;
}

static bool is_pragma_once(struct token token) {
    if (token.kind != TOKEN_DIRECTIVE || !token_is(directive_word(token), "pragma"))
        return false;
    const char *rest = directive_rest(token);
    return token_is(token_next(&rest), "once");
}

static chipd_status add_file(struct expansion *self, struct file file, struct file **out) {
    if (!file.name || !file.identity)
        return FAIL_NO_MEMORY();
    if (self->file_count > MAX_HEADERS)
        return FAIL(CHIPD_ERR_LIMIT, "the headers are over the limit of %d", MAX_HEADERS);
    file.text = past_byte_order_mark(file.text);
    file.has_guard = is_guarded(file.text);
    const char *at = file.text;
    for (struct token token; (token = token_next(&at)).kind;)
        file.has_pragma_once |= is_pragma_once(token);
    *out = &self->files[self->file_count++];
    **out = file;
    return text_check_name(file.name);
}

static struct file *known_file(const struct expansion *self, const char *identity) {
    for (struct file *file = self->files; file < self->files + self->file_count; file++)
        if (strcmp(file->identity, identity) == 0)
            return file;
    return NULL;
}

/* Leaves `*out` NULL if it is not there. */
static chipd_status look_in(struct expansion *self, const char *folder, const char *spelled,
                            const char *name, struct file **out) {
    const char *path = join(self->arena, folder, *spelled == '/' ? 0 : strlen(folder), spelled);
    char real[PATH_MAX], *bytes;
    const char *text;
    struct stat facts;
    size_t size;
    if (!path || !realpath(path, real) || stat(real, &facts) || !S_ISREG(facts.st_mode) ||
        (*out = known_file(self, real)))
        return path ? CHIPD_OK : FAIL_NO_MEMORY();
    TRY(file_read_whole(self->arena, path, &bytes, &size));
    TRY_IN(source_text_from(self->arena, bytes, size, &text), "the header %s", path);
    return add_file(self,
                    (struct file){name, arena_string(self->arena, real),
                                  arena_substring(self->arena, path, folder_length(path)), text},
                    out);
}

static chipd_status look_among_given(struct expansion *self, const char *name, struct file **out) {
    for (size_t i = 0; !*out && i < self->spec->header_count; i++) {
        const chipd_header *header = self->spec->headers ? &self->spec->headers[i] : NULL;
        if (!header || !header->name || !header->text)
            return FAIL(CHIPD_ERR_ARGUMENT, "the header at index %zu needs a name and a text", i);
        if (strcmp(header->name, name) != 0 || (*out = known_file(self, name)))
            continue;
        const char *text;
        TRY_IN(source_text_from(self->arena, header->text, strlen(header->text), &text),
               "the header %s", name);
        TRY(add_file(self, (struct file){header->name, header->name, NULL, text}, out));
    }
    return CHIPD_OK;
}

/* Names are as they are spelled, so that a callable is the same wherever its files lie. */
static chipd_status find_header(struct expansion *self, const struct file *from,
                                const char *spelled, bool quoted, struct file **out) {
    const char *beside =
        join(self->arena, from->name,
             *spelled == '/' || from == self->files ? 0 : folder_length(from->name), spelled);
    if (!beside)
        return FAIL_NO_MEMORY();
    *out = NULL;
    TRY(look_among_given(self, quoted ? beside : spelled, out));
    TRY(look_among_given(self, spelled, out));
    if (!*out && quoted && from->folder)
        TRY(look_in(self, from->folder, spelled, beside, out));
    for (size_t i = 0; !*out && i < self->options->folder_count; i++)
        TRY(look_in(self, self->options->folders[i], spelled, spelled, out));
    /* Where a program that compiled the file itself would have found it. */
    if (!*out && self->files->folder)
        TRY(look_in(self, self->files->folder, spelled, spelled, out));
    if (!*out && (self->files->folder || *spelled == '/'))
        TRY(look_in(self, "", spelled, spelled, out));
    return CHIPD_OK;
}

/* For the operand of an #include or a __has_include. Leaves `*spelled` NULL if it names no file. */
static chipd_status find_operand(struct expansion *self, const struct file *from, const char *at,
                                 const char *end, const char **spelled, struct file **out) {
    *spelled = NULL;
    *out = NULL;
    if (*at != '"' && *at != '<')
        TRY(macros_expand(&self->macros, at, end, &at));
    size_t length = *at == '"' || *at == '<' ? strcspn(at + 1, *at == '"' ? "\"\n" : ">\n") : 0;
    if (!length)
        return CHIPD_OK;
    *spelled = arena_substring(self->arena, at + 1, length);
    return *spelled ? find_header(self, from, *spelled, *at == '"', out) : FAIL_NO_MEMORY();
}

/* ---- Putting them in ---- */

static void write_line_directive(struct expansion *self, size_t line, const char *name) {
    struct text directive = TEXT_ON_STACK(LINE_DIRECTIVE_BYTES);
    text_add_line_directive(&directive, line, name);
    fputs(directive.buffer, self->out);
}

static chipd_status follow_branch(struct expansion *self, struct token token) {
    const char *word = directive_word(token).start;
    struct branches *branches = &self->branches;
    branches->count -= *word == 'e' && branches->count > 1;
    if (strncmp(word, "endif", 5) == 0)
        return CHIPD_OK;
    if (branches->count == MAX_OPEN_BRANCHES)
        return FAIL(CHIPD_ERR_LIMIT, "#if nests deeper than the limit of %d", MAX_OPEN_BRANCHES);
    branches->open[branches->count++] = ++branches->last;
    return CHIPD_OK;
}

/* Whether the compiler must have seen it by now, and would skip it. */
static bool would_be_skipped(const struct expansion *self, const struct file *file) {
    bool was_seen = file->open;
    for (size_t i = 0; i < self->branches.count; i++)
        was_seen |= self->branches.open[i] == file->put_in_branch;
    return was_seen && (file->has_guard || file->has_pragma_once);
}

/* How far a file has been written. */
struct cursor {
    const char *at;
    size_t line;
};

static void pass(struct expansion *self, struct cursor *cursor, const char *end, bool written) {
    if (written && end > cursor->at)
        fwrite(cursor->at, 1, (size_t)(end - cursor->at), self->out);
    for (; cursor->at < end; cursor->at++)
        cursor->line += *cursor->at == '\n';
}

/* The parenthesis that closes the one before `at`, or NULL. */
static const char *closing_parenthesis(const char *at, const char *end) {
    int depth = 1;
    for (struct token token; (token = token_next_before(&at, end)).kind;)
        if (!(depth += token_is(token, "(") - token_is(token, ")")))
            return token.start;
    return NULL;
}

/* Puts text in the place of a part of a directive, which keeps its number of lines. */
static void replace_part(struct expansion *self, struct cursor *cursor, const char *start,
                         const char *end, const char *text) {
    pass(self, cursor, start, true);
    size_t line = cursor->line;
    pass(self, cursor, end, false);
    fputs(text, self->out);
    for (; line < cursor->line; line++)
        fputs("\\\n", self->out);
    self->has_changed = true;
}

/* The compiler has none of the files, so it would always say no. A question that cannot be answered
 * here becomes the call of a macro that does not exist, which is an error if it is reached. */
static chipd_status answer_has_include(struct expansion *self, const struct file *file,
                                       struct token directive, const char *end,
                                       struct cursor *cursor) {
    bool is_definition = directive.kind == TOKEN_DEFINE;
    const char *at = is_definition ? directive.start + directive.length : directive_rest(directive);
    for (struct token word; (word = token_next_before(&at, end)).kind;) {
        const char *inside = at, *spelled = NULL;
        bool is_next = token_is(word, "__has_include_next");
        if (word.kind != TOKEN_WORD || !token_is(token_next_before(&inside, end), "(") ||
            !(is_next || token_is(word, "__has_include") ||
              (!is_definition && macros_forwards(&self->macros, word, "__has_include"))))
            continue;
        const char *closing = closing_parenthesis(inside, end);
        if (!closing)
            break;
        struct token operand = token_next_before(&inside, closing);
        struct file *header = NULL;
        /* In a definition, a word may mean something else at each use. */
        if (!is_next && !(is_definition && operand.kind == TOKEN_WORD))
            TRY(find_operand(self, file, operand.start, closing, &spelled, &header));
        replace_part(self, cursor, word.start, at = closing + 1,
                     !spelled ? "chipd_cannot_answer_this_has_include()"
                     : header ? "1 "
                              : "0 ");
    }
    return CHIPD_OK;
}

static bool is_ifndef(struct token directive, struct token name) {
    if (directive.kind != TOKEN_CONDITIONAL || !token_is(directive_word(directive), "ifndef"))
        return false;
    const char *rest = directive_rest(directive);
    return word_length(rest) == name.length && memcmp(rest, name.start, name.length) == 0;
}

static chipd_status note_macro(struct expansion *self, struct token before, struct token token,
                               const char *end) {
    if (token.kind == TOKEN_DEFINE)
        return macros_define(&self->macros, token, end, is_ifndef(before, token));
    if (token.kind != TOKEN_DIRECTIVE || !token_is(directive_word(token), "undef"))
        return CHIPD_OK;
    const char *rest = directive_rest(token);
    return macros_undefine(&self->macros, token_next_before(&rest, end));
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_DEPTH deep

static chipd_status expand(struct expansion *self, struct file *file, unsigned depth);

/* Takes the place of the directive, up to its newline. */
static chipd_status include(struct expansion *self, const struct file *from, struct token directive,
                            unsigned depth) {
    const char *operand = directive_rest(directive), *end = directive.start + directive.length,
               *spelled;
    struct file *header;
    TRY(find_operand(self, from, operand, end, &spelled, &header));
    if (!spelled) {
        fprintf(
            self->out,
            "#error chipd cannot tell which file this is, since its macros must give one name in "
            "quotes whichever way each #if goes: %.*s",
            (int)(end - operand), operand);
        return CHIPD_OK;
    }
    if (header && would_be_skipped(self, header))
        return CHIPD_OK;
    /* It may be one of the CUDA toolkit's, which the worker has. */
    if (!header && self->spec->format == CHIPD_CUDA_C && !strstr(spelled, "..") &&
        *spelled != '/' &&
        (*operand == '<' || strncmp(spelled, "cuda", 4) == 0 ||
         strncmp(spelled, "device_", 7) == 0)) {
        fprintf(self->out, "#include <%s>", spelled);
        return CHIPD_OK;
    }
    if (!header || depth == MAX_DEPTH || header->open == MAX_RECURSION) {
        fprintf(self->out, "#error \"%s\" %s", spelled,
                header ? "is included too deeply" : "was not found; name its folder with -I");
        return CHIPD_OK;
    }
    if (header->has_pragma_once)
        fprintf(self->out, "#ifndef chipd_once_%td\n#define chipd_once_%td\n", header - self->files,
                header - self->files);
    write_line_directive(self, 1, header->name);
    TRY(expand(self, header, depth + 1));
    fputs(header->has_pragma_once ? "\n\n#endif" : "\n", self->out);
    return CHIPD_OK;
}

/* The lines after a directive are numbered afresh, since a #line before it may have been skipped.
 */
static chipd_status rewrite(struct expansion *self, const struct file *file, struct token token,
                            struct cursor *cursor, unsigned depth) {
    pass(self, cursor, token.start, true);
    pass(self, cursor, token.start + token.length, token.kind == TOKEN_CONDITIONAL);
    if (token_is(directive_word(token), "include"))
        TRY(include(self, file, token, depth));
    fputs("\n", self->out);
    write_line_directive(self, cursor->line + 1, file->name);
    pass(self, cursor, cursor->at + (*cursor->at == '\n'), false);
    self->has_changed = true;
    if (ftell(self->out) > (long)MAX_WHOLE_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "with its headers, the source is over the limit of %zu MiB",
                    MAX_WHOLE_BYTES / MIB);
    return CHIPD_OK;
}

static chipd_status expand(struct expansion *self, struct file *file, unsigned depth) {
    struct cursor cursor = {file->text, 1};
    bool has_included = false;
    size_t branches_before = self->branches.count;
    file->open++;
    file->put_in_branch = self->branches.open[self->branches.count - 1];
    const char *at = file->text;
    /* A guard is no branch: what is in it has been seen, now or before. */
    struct token before = file->has_guard ? token_next(&at) : (struct token){TOKEN_END};
    for (struct token token; (token = token_next(&at)).kind; before = token) {
        bool is_include =
            token.kind == TOKEN_DIRECTIVE && token_is(directive_word(token), "include");
        bool is_branch = token.kind == TOKEN_CONDITIONAL;
        TRY(note_macro(self, before, token, at));
        if (is_branch || token.kind == TOKEN_DEFINE)
            TRY(answer_has_include(self, file, token, at, &cursor));
        if (is_branch &&
            (self->branches.count > branches_before || *directive_word(token).start == 'i'))
            TRY(follow_branch(self, token));
        has_included |= is_include;
        if (is_include || is_pragma_once(token) || (is_branch && has_included))
            TRY(rewrite(self, file, token, &cursor, depth));
    }
    fputs(cursor.at, self->out);
    file->open--;
    return CHIPD_OK;
}

// NOLINTEND(misc-no-recursion)

static chipd_status expand_source(struct expansion *self, const char *name, const char *text) {
    const char *path = self->spec->path;
    char real[PATH_MAX];
    struct file *source = NULL;
    TRY(add_file(
        self,
        (struct file){name, path && realpath(path, real) ? arena_string(self->arena, real) : "",
                      path ? arena_substring(self->arena, path, folder_length(path)) : NULL, text},
        &source));
    for (size_t i = 0; i < self->options->define_count; i++) {
        const char *define = self->options->defines[i].text;
        TRY(macros_define(&self->macros, (struct token){TOKEN_DEFINE, define, word_length(define)},
                          define + strlen(define), false));
        if (self->options->defines[i].goes_in_source) {
            fprintf(self->out, "#define %s\n", define);
            self->has_changed = true;
        }
    }
    if (self->has_changed)
        write_line_directive(self, 1, name);
    return expand(self, source, 0);
}

chipd_status source_make_whole(struct arena *arena, const chipd_kernel_spec *spec, const char *name,
                               const char *text, const struct build_options *options,
                               struct whole_source *out) {
    char *whole = NULL;
    size_t size = 0;
    struct expansion self = {arena,
                             spec,
                             options,
                             .files = arena_alloc(arena, (MAX_HEADERS + 1) * sizeof *self.files),
                             .branches = {{1}, 1, 1},
                             .macros = {arena, &self.branches}};
    if (!self.files || !(self.out = open_memstream(&whole, &size)))
        return FAIL_NO_MEMORY();
    chipd_status status = expand_source(&self, name, text);
    bool is_whole = fclose(self.out) == 0;
    *out = (struct whole_source){self.has_changed && is_whole ? arena_string(arena, whole) : text,
                                 arena_array(arena, self.file_count, sizeof(void *)), 0};
    free(whole);
    TRY(status);
    if (!is_whole || !out->text || !out->headers)
        return FAIL_NO_MEMORY();
    for (size_t i = 1; i < self.file_count; i++)
        if (self.files[i].put_in_branch)
            out->headers[out->header_count++] = self.files[i].name;
    return CHIPD_OK;
}

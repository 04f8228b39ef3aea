/* Finding and reading a kernel's headers. */
#include "client/lib/callable/source_files.h"

#include "client/lib/callable/file.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/parser.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_HEADERS 4096

/* ---- Text ---- */

/* UTF-16 starts with a byte order mark, or else every other byte of it is zero. */
static bool looks_like_utf16(const char *text, size_t size) {
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
        return true;
    if (size < 4)
        return false;
    bool is_little_endian = text[0] && !text[1] && text[2] && !text[3];
    bool is_big_endian = !text[0] && text[1] && !text[2] && text[3];
    return is_little_endian || is_big_endian;
}

chipd_status source_text_from(struct arena *arena, const void *bytes, size_t size,
                              const char **text) {
    char *copy = arena_substring(arena, bytes, size);
    if (!copy)
        return FAIL_NO_MEMORY();
    if (looks_like_utf16(copy, size))
        return FAIL(CHIPD_ERR_CALLABLE,
                    "it is not UTF-8 text; save it as UTF-8 rather than UTF-16");
    if (strlen(copy) != size)
        return FAIL(CHIPD_ERR_CALLABLE, "it is neither a binary that chipd knows nor UTF-8 text");
    /* A compiler ends a line at a lone CR, so the search for directives has to as well. */
    for (char *at = strchr(copy, '\r'); at; at = strchr(at + 1, '\r'))
        if (at[1] != '\n')
            *at = '\n';
    *text = copy;
    return CHIPD_OK;
}

/* opens_guard() says whether two directives are `#ifndef NAME`, or its like, and `#define NAME`. */
static bool opens_guard(struct token test, struct token name) {
    if (test.kind != TOKEN_CONDITIONAL || name.kind != TOKEN_DEFINE)
        return false;
    if (!memmem(test.start, test.length, name.start, name.length))
        return false;
    return token_is(directive_word(test), "ifndef") || memchr(test.start, '!', test.length);
}

/* is_guarded() says whether all of the text stands in one include guard. */
static bool is_guarded(const char *text) {
    struct token test = token_next(&text);
    struct token name = token_next(&text);
    if (!opens_guard(test, name))
        return false;
    for (int depth = 1; depth;) {
        struct token token = token_next(&text);
        if (token.kind == TOKEN_END)
            return false;
        if (token.kind != TOKEN_CONDITIONAL)
            continue;
        const char *word = directive_word(token).start;
        if (strncmp(word, "if", 2) == 0)
            depth++;
        else if (strncmp(word, "endif", 5) == 0)
            depth--;
        else if (depth == 1 && strncmp(word, "el", 2) == 0)
            return false;
    }
    return token_next(&text).kind == TOKEN_END;
}

bool token_is_pragma_once(struct token token) {
    if (token.kind != TOKEN_DIRECTIVE || !token_is(directive_word(token), "pragma"))
        return false;
    const char *rest = directive_rest(token);
    return token_is(token_next(&rest), "once");
}

static bool has_pragma_once(const char *text) {
    for (struct token token = token_next(&text); token.kind; token = token_next(&text))
        if (token_is_pragma_once(token))
            return true;
    return false;
}

/* ---- Paths ---- */

/* join_path() puts `name` after the first `length` bytes of `folder`. It returns NULL if memory
 * runs out. */
static const char *join_path(struct arena *arena, const char *folder, size_t length,
                             const char *name) {
    size_t size = length + strlen(name) + 2;
    struct text path = {.buffer = arena_alloc(arena, size), .capacity = size};
    if (!path.buffer)
        return NULL;
    const char *slash = length && folder[length - 1] != '/' ? "/" : "";
    text_add(&path, "%.*s%s%s", (int)length, folder, slash, name);
    return path.buffer;
}

/* folder_length() returns the length of the path up to and with its last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/* ---- The set ---- */

/* add_file() takes a NULL name or identity to mean that memory has run out. */
static chipd_status add_file(struct source_files *files, struct source_file file,
                             struct source_file **out) {
    if (!file.name || !file.identity)
        return FAIL_NO_MEMORY();
    if (files->count > MAX_HEADERS)
        return FAIL(CHIPD_ERR_LIMIT, "the headers are over the limit of %d", MAX_HEADERS);
    file.text = past_byte_order_mark(file.text);
    file.has_guard = is_guarded(file.text);
    file.has_pragma_once = has_pragma_once(file.text);
    *out = &files->all[files->count++];
    **out = file;
    return text_check_name(file.name);
}

chipd_status source_files_init(struct source_files *files, struct arena *arena,
                               const chipd_kernel_spec *spec, const struct build_options *options,
                               const char *name, const char *text) {
    *files = (struct source_files){.arena = arena, .spec = spec, .options = options};
    files->all = arena_alloc(arena, (MAX_HEADERS + 1) * sizeof *files->all);
    if (!files->all)
        return FAIL_NO_MEMORY();
    struct source_file source = {.name = name, .identity = "", .text = text};
    if (spec->path) {
        char real[PATH_MAX];
        if (realpath(spec->path, real))
            source.identity = arena_string(arena, real);
        source.folder = arena_substring(arena, spec->path, folder_length(spec->path));
    }
    struct source_file *added;
    return add_file(files, source, &added);
}

static struct source_file *find_known(const struct source_files *files, const char *identity) {
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->all[i].identity, identity) == 0)
            return &files->all[i];
    return NULL;
}

/* look_in_folder() leaves `*out` alone if the header is not there. A new one gets `name`. */
static chipd_status look_in_folder(struct source_files *files, const char *folder,
                                   const char *spelled, const char *name,
                                   struct source_file **out) {
    struct arena *arena = files->arena;
    const char *path = join_path(arena, folder, *spelled == '/' ? 0 : strlen(folder), spelled);
    if (!path)
        return FAIL_NO_MEMORY();
    char real[PATH_MAX];
    struct stat info;
    if (!realpath(path, real) || stat(real, &info) || !S_ISREG(info.st_mode))
        return CHIPD_OK;
    *out = find_known(files, real);
    if (*out)
        return CHIPD_OK;
    char *bytes;
    size_t size;
    TRY(file_read_whole(arena, path, &bytes, &size));
    struct source_file file = {.name = name,
                               .identity = arena_string(arena, real),
                               .folder = arena_substring(arena, path, folder_length(path))};
    TRY_IN(source_text_from(arena, bytes, size, &file.text), "the header %s", path);
    return add_file(files, file, out);
}

/* look_among_given() searches the headers that the spec has as text. */
static chipd_status look_among_given(struct source_files *files, const char *name,
                                     struct source_file **out) {
    const chipd_kernel_spec *spec = files->spec;
    for (size_t i = 0; i < spec->header_count; i++) {
        const chipd_header *header = spec->headers ? &spec->headers[i] : NULL;
        if (!header || !header->name || !header->text)
            return FAIL(CHIPD_ERR_ARGUMENT, "the header at index %zu needs a name and a text", i);
        if (strcmp(header->name, name) != 0)
            continue;
        *out = find_known(files, name);
        if (*out)
            return CHIPD_OK;
        struct source_file file = {.name = header->name, .identity = header->name};
        TRY_IN(source_text_from(files->arena, header->text, strlen(header->text), &file.text),
               "the header %s", name);
        return add_file(files, file, out);
    }
    return CHIPD_OK;
}

chipd_status source_files_find(struct source_files *files, const struct source_file *from,
                               const char *spelled, bool is_quoted, struct source_file **out) {
    const struct source_file *source = &files->all[0];
    bool is_absolute = *spelled == '/';
    /* A header is named as it is spelled, so that a callable is the same wherever its files lie. */
    size_t prefix = is_absolute || from == source ? 0 : folder_length(from->name);
    const char *beside = join_path(files->arena, from->name, prefix, spelled);
    if (!beside)
        return FAIL_NO_MEMORY();
    *out = NULL;
    if (is_quoted)
        TRY(look_among_given(files, beside, out));
    if (!*out)
        TRY(look_among_given(files, spelled, out));
    if (!*out && is_quoted && from->folder)
        TRY(look_in_folder(files, from->folder, spelled, beside, out));
    for (size_t i = 0; !*out && i < files->options->folder_count; i++)
        TRY(look_in_folder(files, files->options->folders[i], spelled, spelled, out));
    /* A program that compiled the file itself would have found it in one of the last two places. */
    if (!*out && source->folder)
        TRY(look_in_folder(files, source->folder, spelled, spelled, out));
    if (!*out && (source->folder || is_absolute))
        TRY(look_in_folder(files, "", spelled, spelled, out));
    return CHIPD_OK;
}

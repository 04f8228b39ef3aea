/* The files that make up one kernel: its source, and the headers that have been found for it. Each
 * is read once. Any thread may use a set of its own. */
#pragma once

#include "client/lib/callable/build_options.h"
#include "core/source/c_tokens.h"

struct source_file {
    const char *name;     /* for the compiler's messages */
    const char *identity; /* its real path, or its name if it was given as text */
    const char *folder; /* where its own #include "..." looks first; NULL if it was given as text */
    const char *text;
    bool has_pragma_once, has_guard;
    /* source.c keeps these. */
    unsigned open_count;  /* how many inclusions of it are in progress */
    size_t put_in_branch; /* the branch in which it was last included, or 0 if it has not been */
};

struct source_files {
    struct arena *arena;
    const chipd_kernel_spec *spec;
    const struct build_options *options;
    struct source_file *all; /* the source comes first */
    size_t count;
};

/* source_text_from() copies a source's bytes into the arena, as a string whose lines end in LF or
 * CRLF. It refuses bytes that are not text, and names UTF-16 if they are that. */
chipd_status source_text_from(struct arena *arena, const void *bytes, size_t size,
                              const char **text);

/* token_is_pragma_once() says whether the token is the directive `#pragma once`. */
bool token_is_pragma_once(struct token token);

/* source_files_init() makes a set that holds the source. It borrows all its arguments, and the set
 * lives in the arena. */
chipd_status source_files_init(struct source_files *files, struct arena *arena,
                               const chipd_kernel_spec *spec, const struct build_options *options,
                               const char *name, const char *text);

/* source_files_find() looks for the header that the file `from` spells so, in quotes or in angle
 * brackets. It adds the header to the set if it is new. It sets `*out` to NULL if there is none. */
chipd_status source_files_find(struct source_files *files, const struct source_file *from,
                               const char *spelled, bool is_quoted, struct source_file **out);

/* Making a kernel's source whole, so that a worker needs none of the caller's files. Any thread. */
#pragma once

#include "core/base/arena.h"

#include <chipd/chipd.h>

#include <stdio.h>

struct build_define {
    const char *text;    /* "NAME VALUE" */
    bool goes_in_source; /* since no driver would take it as an option */
};

/* Build options, taken apart. */
struct build_options {
    const char *for_compiler;
    const char **folders; /* of -I */
    size_t folder_count;
    struct build_define *defines;
    size_t define_count;
};

/* build_options.c. Words are split and quoted as in a shell. */
chipd_status build_options_parse(struct arena *arena, const char *text, struct build_options *out);

/* source_text_from() copies a source's bytes as a string whose lines end in LF or CRLF. It refuses
 * bytes that are not text, and names UTF-16. */
chipd_status source_text_from(struct arena *arena, const void *bytes, size_t size,
                              const char **text);

struct whole_source {
    const char *text;
    const char **headers; /* the names of those that went into it */
    size_t header_count;
};

/* source.c: puts each header in the place of its #include, between #line directives. A header that
 * is not found becomes an #error, which counts only if the compiler gets there. Each __has_include
 * becomes its answer. */
chipd_status source_make_whole(struct arena *arena, const chipd_kernel_spec *spec, const char *name,
                               const char *text, const struct build_options *options,
                               struct whole_source *out);

/* callable_io.c: a whole file, with a zero byte after it. */
chipd_status file_read_whole(struct arena *arena, const char *path, char **bytes, size_t *size);

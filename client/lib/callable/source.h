/* Putting a kernel's headers into its source, so that a worker needs none of the caller's files.
 * Any thread may do that. */
#pragma once

#include "client/lib/callable/build_options.h"

struct whole_source {
    const char *text;
    const char **headers; /* the names of the headers that went into the text */
    size_t header_count;
};

/* source_make_whole() puts each header in the place of its #include, between #line directives. A
 * header that is not found becomes an #error, which counts only if the compiler gets there. Each
 * __has_include becomes its answer. The result lives in the arena, and may be `text` itself. */
chipd_status source_make_whole(struct arena *arena, const chipd_kernel_spec *spec, const char *name,
                               const char *text, const struct build_options *options,
                               struct whole_source *out);

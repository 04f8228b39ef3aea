/* Taking a kernel's build options apart. Any thread may do that. */
#pragma once

#include "core/base/arena.h"

#include <chipd/chipd.h>

/* What one -D has defined. */
struct build_define {
    const char *text;    /* "NAME VALUE" */
    bool goes_in_source; /* no driver would take it as an option, so it becomes a #define */
};

struct build_options {
    const char *for_compiler; /* the options without -I, and without what goes in the source */
    const char **folders;     /* those that -I has named */
    size_t folder_count;
    struct build_define *defines;
    size_t define_count;
};

/* build_options_parse() splits and unquotes words as a shell does. The result lives in the arena.
 */
chipd_status build_options_parse(struct arena *arena, const char *text, struct build_options *out);

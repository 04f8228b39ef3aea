/* The macros that a source has defined so far, for finding out which header an #include names.
 * Conditions are the compiler's to decide, so a macro whose definition depends on one cannot be
 * expanded. This module does no I/O. */
#pragma once

#include "core/base/arena.h"
#include "core/source/c_tokens.h"

#include <chipd/types.h>

#define MAX_OPEN_BRANCHES 256
#define MACRO_BUCKETS 1024

/* The branches of #if around a place in the source. Each branch has a number of its own. The whole
 * source counts as the outermost, with the number 1. */
struct branches {
    size_t open[MAX_OPEN_BRANCHES]; /* the outermost first */
    size_t count;
    size_t last; /* the highest number so far */
};

/* To make an empty table, set `arena` and `branches`, and zero the rest. */
struct macros {
    struct arena *arena;
    const struct branches *branches; /* those around the place that has been reached */
    struct macro *buckets[MACRO_BUCKETS];
    size_t steps; /* the work of all look-ups and expansions together, which has a limit */
};

/* macros_define() records a definition, which runs from its name to `end`. It borrows that text.
 * `is_default` says that the definition stands right under an #ifndef of its own name. */
chipd_status macros_define(struct macros *macros, struct token name, const char *end,
                           bool is_default);

/* macros_undefine() records an #undef. */
chipd_status macros_undefine(struct macros *macros, struct token name);

/* macros_forwards() says whether any definition of the name is just `callee`, or just hands its one
 * argument on to `callee`. */
bool macros_forwards(struct macros *macros, struct token name, const char *callee);

/* macros_expand() expands the text from `start` to `end` into the table's arena. The result is ""
 * if a macro is in doubt or is misused, or if the work is over the limit. */
chipd_status macros_expand(struct macros *macros, const char *start, const char *end,
                           const char **out);

/* The macros that a source has defined so far, for finding out which header it names. Conditions
 * are the compiler's to decide, so a macro whose definition depends on one cannot be expanded.
 * Pure. */
#pragma once

#include "core/base/arena.h"
#include "core/source/c_tokens.h"

#include <chipd/types.h>

#define MAX_OPEN_BRANCHES 256
#define MACRO_BUCKETS 1024

/* The branches of #if around a place. Each has a number of its own; the whole source is the first.
 */
struct branches {
    size_t open[MAX_OPEN_BRANCHES], count, last;
};

struct macros {
    struct arena *arena;
    const struct branches *branches; /* around the place that has been reached */
    struct macro *buckets[MACRO_BUCKETS];
    size_t steps; /* of all expansions together */
};

/* The definition runs from its name to `end`, and is borrowed. A default stands under an #ifndef of
 * its own name. */
chipd_status macros_define(struct macros *macros, struct token name, const char *end,
                           bool is_default);
chipd_status macros_undefine(struct macros *macros, struct token name);
/* Whether one of its definitions is only `callee`, or only hands its argument on to that. */
bool macros_forwards(struct macros *macros, struct token name, const char *callee);
/* Gives "" if a macro is in doubt or misused, or if it takes too long. */
chipd_status macros_expand(struct macros *macros, const char *start, const char *end,
                           const char **out);

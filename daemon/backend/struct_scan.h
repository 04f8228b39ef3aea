/* Finding the structs that C source defines, and the names of their members. That is all that
 * cannot be asked of a compiler. It does not expand macros, so it may miss some or be wrong; a
 * compiler then has the last word. Pure. */
#pragma once

#include "core/arena.h"
#include "core/map.h"

#include <chipd/types.h>

#define MAX_SCANNED_STRUCTS 256
#define MAX_SCANNED_MEMBERS 4096

/* Each conditional directive starts a region of the source. The first is number 0. */

struct scanned_member {
    const char *name;
    size_t owner; /* among the structs */
    size_t region;
    unsigned rank; /* as many as it is declared with brackets */
    bool is_pointer, in_union;
};

struct scanned_struct {
    const char *type; /* "struct tag" or a typedef's name, or NULL if it has neither */
    size_t region;
    const struct scanned_member *holder; /* if it is defined inside an earlier one */
};

struct struct_scan {
    struct scanned_struct *structs;
    struct scanned_member *members;
    size_t struct_count, member_count;
};

/* Those that one of the wanted words (type_reach.h) names. What is past the limits is left out. */
chipd_status struct_scan(const char *source, const struct map *wanted, struct arena *arena,
                         struct struct_scan *out);

/* Finding the structs and unions that preprocessed C defines, and the names of their members. That
 * is all that cannot be asked of a compiler, which then confirms each and gives its layout. Pure.
 */
#pragma once

#include "core/base/arena.h"
#include "core/base/map.h"

#include <chipd/types.h>

#define MAX_SCANNED_STRUCTS 256
#define MAX_SCANNED_MEMBERS 4096

struct scanned_member {
    const char *name;
    size_t owner; /* among the structs */
    bool is_pointer, in_union;
};

struct scanned_struct {
    const char *type; /* "struct tag" or a typedef's name, or NULL if it has neither */
    bool is_union;
    const struct scanned_member
        *holder; /* if it has no name, and is defined inside an earlier one */
};

struct struct_scan {
    struct scanned_struct *structs;
    struct scanned_member *members;
    size_t struct_count, member_count;
};

/* struct_scan() finds those that one of the wanted words (type_reach.h) names. It fails if they are
 * over the limits. */
chipd_status struct_scan(const char *source, const struct map *wanted, struct arena *arena,
                         struct struct_scan *out);

/* Finding the structs and unions that preprocessed C defines, and the names of their members. That
 * is all that cannot be asked of a compiler, which then confirms each and gives its layout. This
 * module is pure.
 */
#pragma once

#include "core/base/arena.h"
#include "core/base/map.h"

#include <chipd/types.h>

#define MAX_SCANNED_STRUCTS 256
#define MAX_SCANNED_MEMBERS 4096

struct scanned_member {
    const char *name;
    size_t owner; /* the index of its struct */
    bool is_pointer;
    bool in_union; /* it is in a union without a name, whose members count as the owner's */
};

struct scanned_struct {
    const char *type; /* "struct tag" or a typedef's name, or NULL if it has neither */
    bool is_union;
    /* If it has no name and is defined inside an earlier struct, this is the member that has its
     * type. Otherwise it is NULL. */
    const struct scanned_member *holder;
};

struct struct_scan {
    struct scanned_struct *structs;
    struct scanned_member *members;
    size_t struct_count, member_count;
};

/* struct_scan() finds the structs that one of the wanted words (see type_reach.h) names, with those
 * that are defined inside them. The result lives in the arena. It fails if they are over the
 * limits. */
chipd_status struct_scan(const char *source, const struct map *wanted, struct arena *arena,
                         struct struct_scan *out);

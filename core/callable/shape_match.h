/* Matching tensors to declared shapes such as [M,K] or [B...,N], so that each name means one thing
 * throughout a run. Pure. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/dtype.h"

/* A match starts as `{.scratch = arena}`. It borrows the names and shapes that it is shown. */
struct shape_match {
    struct arena *scratch;
    struct named_size *known; /* the names that are settled so far */
};

/* shape_match_add() checks a tensor against its parameter's declared shape, if it has one. It
 * settles the names that are new. `type` is only for the message. */
chipd_status shape_match_add(struct shape_match *match, const chipd_parameter *parameter,
                             struct type type, uint32_t rank, const int64_t *shape);
/* shape_match_add_size() checks or settles a name from a scalar that is named like an axis. */
chipd_status shape_match_add_size(struct shape_match *match, const char *name, int64_t size);
/* shape_match_find_size() gives a name's size. It returns false unless the name is settled as a
 * single axis. */
bool shape_match_find_size(const struct shape_match *match, const char *name, int64_t *size);
/* shape_match_resolve() gives the parameter's shape from the settled names. It returns
 * CHIPD_ERR_NOT_FOUND if they leave the shape open. */
chipd_status shape_match_resolve(const struct shape_match *match, const chipd_parameter *parameter,
                                 uint32_t *rank, int64_t *shape);

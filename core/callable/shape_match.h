/* Matching tensors to declared shapes such as [M,K] or [B...,N], so that each name means one thing
 * throughout a run. Borrows the names and shapes that it is shown. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/dtype.h"

struct shape_match {
    struct arena *scratch;
    struct named_size *known;
};

chipd_status shape_match_add(struct shape_match *match, const chipd_parameter *parameter,
                             struct type type, uint32_t rank, const int64_t *shape);
/* A scalar that is named like an axis. */
chipd_status shape_match_add_size(struct shape_match *match, const char *name, int64_t size);
bool shape_match_find_size(const struct shape_match *match, const char *name, int64_t *size);
/* CHIPD_ERR_NOT_FOUND if the tensors so far do not settle the parameter's shape. */
chipd_status shape_match_resolve(const struct shape_match *match, const chipd_parameter *parameter,
                                 uint32_t *rank, int64_t *shape);

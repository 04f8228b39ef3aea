/* An orchestration's tensors: checking one, and making one from another. An orchestration can
 * change every field of a tensor, so each use checks it again. Only the orchestration's thread
 * calls these functions. */
#pragma once

#include "daemon/executor/graph/storage.h"

/* An operand is a tensor that has been checked, as one task uses it. */
struct operand {
    storage *storage;
    struct view view; /* in that storage, from VIEW_ORIGIN */
    uint64_t bytes;
    bool writes, is_dense;
    struct region *region; /* the tracker's, while the task is being submitted */
};

/* tensor_type() returns the type of a tensor's elements. An orchestration that sets another dtype
 * need not clear the record. */
static inline struct type tensor_type(const chipd_orch_tensor *tensor) {
    return (struct type){tensor->dtype, tensor->dtype == CHIPD_RECORD ? tensor->record : NULL};
}

/* operand_from_tensor() checks that the tensor is live, lies inside its storage, and may be used in
 * that way. The operand borrows the tensor's shape and strides. */
chipd_status operand_from_tensor(const struct storage_table *table, const chipd_orch_tensor *tensor,
                                 bool writes, struct operand *out);

/* tensor_make_dense() makes a tensor in C order at the start of a storage. */
void tensor_make_dense(const struct storage_table *table, storage *of, struct type type,
                       uint32_t rank, const int64_t *shape, chipd_orch_tensor *out);
/* tensor_slice() applies the ranges to the first axes. A range with a step of 0 drops its axis. */
chipd_status tensor_slice(const struct storage_table *table, const chipd_orch_tensor *of,
                          const chipd_orch_range *ranges, size_t count, chipd_orch_tensor *out);
/* tensor_transpose() permutes the axes, or reverses them if `axes` is NULL. */
chipd_status tensor_transpose(const struct storage_table *table, const chipd_orch_tensor *of,
                              const uint32_t *axes, chipd_orch_tensor *out);
/* tensor_reshape() gives the elements another shape, in which one size may be -1. If strides cannot
 * express that, the result has a new STORAGE_RESHAPED in the innermost scope. */
chipd_status tensor_reshape(struct storage_table *table, const chipd_orch_tensor *of, uint32_t rank,
                            const int64_t *shape, chipd_orch_tensor *out);
/* tensor_element() makes a view of rank 0 of the element at an index in C order. */
chipd_status tensor_element(const struct storage_table *table, const chipd_orch_tensor *of,
                            int64_t index, chipd_orch_tensor *out);

/* Binding a run's arguments to the parameters of a signature. Pure. */
#pragma once

#include "core/callable/argument.h"
#include "core/callable/signature.h"

/* bind_report_overlap() returns the error for two written tensors that share memory. `first` and
 * `second` are their indices. */
chipd_status bind_report_overlap(const struct argument *arguments, size_t first, size_t second);

/* bind_check_counts() refuses more tensors or scalars than a run may have. */
chipd_status bind_check_counts(size_t tensors, size_t scalars);

/* bind_arguments() checks the arguments against the signature, and sets order[p] to the index of
 * parameter p's argument. It converts each scalar to its parameter's type, for which it may use
 * `scratch`. With a NULL signature, the order is the given one. `order` must have room for
 * `count`. */
chipd_status bind_arguments(const chipd_signature *signature, struct argument *arguments,
                            size_t count, uint16_t *order, struct arena *scratch);

/* bind_supply_sizes() appends the scalars that were left out and are named like an axis, each with
 * that axis's size. It raises `*count`. `arguments` must have room for all parameters. */
chipd_status bind_supply_sizes(const chipd_signature *signature, struct argument *arguments,
                               size_t *count, struct arena *scratch);
/* bind_resolve_same() gives each argument that has `same_as` the description of that other one. */
chipd_status bind_resolve_same(struct argument *arguments, size_t count);

/* bind_infer_shape() works out the shape of the parameter `name` from the arguments so far. It
 * returns CHIPD_ERR_NOT_FOUND if they leave the shape open. */
chipd_status bind_infer_shape(const chipd_signature *signature, const struct argument *arguments,
                              size_t count, const char *name, uint32_t *rank, int64_t *shape);

/* bind_may_be_written() says whether a bound argument is an input that the signature does not keep
 * from being written. A composite may have no signature. */
static inline bool bind_may_be_written(const chipd_signature *signature,
                                       const struct argument *argument) {
    if (signature)
        return argument->writable_through != NULL;
    return argument->tag == CHIPD_IN && argument->bytes && !argument->same_as;
}

/* Holding arguments against a signature. Pure. */
#pragma once

#include "core/scalar.h"
#include "core/signature.h"

struct argument {
    const char *name; /* NULL: by position */
    chipd_direction tag;
    /* A tensor, whose type and shape type_tensor_bytes() has accepted. A struct by value has a type
     * too, unless it comes as bare bytes. */
    struct type type;
    uint32_t rank;
    const int64_t *shape;
    uint64_t bytes;
    /* A scalar, or the bytes of local memory as a word: */
    struct scalar value;
};

/* For messages: "'name'", or the position counted from 1. */
const char *argument_label(struct text text, const char *name, size_t index);
#define ARGUMENT_LABEL(name, index) argument_label(TEXT_ON_STACK(80), name, index)
/* The error for two written tensors that share memory. */
chipd_status bind_report_overlap(const struct argument *arguments, size_t first, size_t second);

/* Refuses more tensors or scalars than a run may have. */
chipd_status bind_check_counts(size_t tensors, size_t scalars);

/* Sets order[p] to the index of parameter p's argument, and converts each scalar to its
 * parameter's type. With no signature the order is the given one. `order` has room for `count`. */
chipd_status bind_arguments(const chipd_signature *signature, struct argument *arguments,
                            size_t count, uint16_t *order, struct arena *scratch);

/* The shape that follows for one parameter from the arguments that are there. */
chipd_status bind_infer_shape(const chipd_signature *signature, const struct argument *arguments,
                              size_t count, const char *name, uint32_t *rank, int64_t *shape);

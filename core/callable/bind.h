/* Holding arguments against a signature. Pure. */
#pragma once

#include "core/callable/signature.h"
#include "core/tensor/scalar.h"

struct argument {
    const char *name; /* NULL: by position */
    chipd_direction tag;
    /* A tensor, whose type and shape type_tensor_bytes() has accepted. A struct by value has a type
     * too, unless it comes as bare bytes. */
    struct type type;
    uint32_t rank;
    const int64_t *shape;
    uint64_t bytes;
    bool is_null;
    uint16_t
        same_as; /* the position, from 1, of the argument whose description and memory it has */
    /* A scalar, or the bytes of local memory as a word. A vector has rank 1 and a type too, and
     * borrows its lanes as a struct does its bytes. */
    struct scalar value;
    /* Of an input, once it is bound: a parameter through which a kernel could write it, since that
     * is neither const nor declared `in`. NULL if there is none. */
    const chipd_parameter *writable_through;
};

/* For messages: "'name'", or the position counted from 1. */
const char *argument_label(struct text text, const char *name, size_t index);
#define ARGUMENT_LABEL(name, index) argument_label(TEXT_ON_STACK(80), name, index)
/* The error for two written tensors that share memory. */
chipd_status bind_report_overlap(const struct argument *arguments, size_t first, size_t second);

/* argument_may_hold_addresses() says whether the argument's type has room for the address of a
 * resident tensor: it is a record, bytes, or a 64-bit integer. */
bool argument_may_hold_addresses(const struct argument *argument);

/* Refuses more tensors or scalars than a run may have. */
chipd_status bind_check_counts(size_t tensors, size_t scalars);

/* Sets order[p] to the index of parameter p's argument, and converts each scalar to its
 * parameter's type. With no signature the order is the given one. `order` has room for `count`. */
chipd_status bind_arguments(const chipd_signature *signature, struct argument *arguments,
                            size_t count, uint16_t *order, struct arena *scratch);

/* Adds the scalars that were left out and are named like an axis, each with that axis's size.
 * `arguments` has room for all parameters. */
chipd_status bind_supply_sizes(const chipd_signature *signature, struct argument *arguments,
                               size_t *count, struct arena *scratch);
/* Gives each argument that has `same_as` the description of that other one. */
chipd_status bind_resolve_same(struct argument *arguments, size_t count);

/* The shape that follows for one parameter from the arguments that are there. */
chipd_status bind_infer_shape(const chipd_signature *signature, const struct argument *arguments,
                              size_t count, const char *name, uint32_t *rank, int64_t *shape);

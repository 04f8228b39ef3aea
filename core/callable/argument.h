/* One argument of a run or a task, and its check against its parameter. Pure. */
#pragma once

#include "core/callable/parameter.h"
#include "core/tensor/scalar.h"

/* An argument describes a value, and does not say where a tensor's elements are. It borrows all
 * that it points to. */
struct argument {
    const char *name; /* NULL if it goes by position */
    chipd_direction tag;
    /* A tensor has a type and a shape that type_tensor_bytes() has accepted. A struct by value has
     * a type too, unless it comes as bare bytes. A vector has a type and rank 1. */
    struct type type;
    uint32_t rank;
    const int64_t *shape;
    uint64_t bytes; /* of the dense tensor */
    bool is_null;   /* it is a null pointer */
    /* If not 0, this is the position, from 1, of the argument whose memory this one is too. */
    uint16_t same_as;
    /* This is a scalar's value, or the size of local memory as a word. A vector or a struct borrows
     * its bytes. */
    struct scalar value;
    /* bind_arguments() sets this for an input that a kernel could write, because its parameter is
     * neither const nor declared `in`. It is that parameter, or NULL if there is none. */
    const chipd_parameter *writable_through;
};

/* argument_label() writes the name in quotes into `text`, or without a name, the position counted
 * from 1. It returns the text's buffer. */
const char *argument_label(struct text text, const char *name, size_t index);
/* ARGUMENT_LABEL() is argument_label() with a buffer that lasts to the end of the block. */
#define ARGUMENT_LABEL(name, index) argument_label(TEXT_ON_STACK(80), name, index)

/* argument_may_hold_addresses() says whether the argument's type has room for the address of a
 * resident tensor: it is a record, bytes, or a 64-bit integer. */
bool argument_may_hold_addresses(const struct argument *argument);

/* argument_check() checks an argument's tag and type against its parameter. It leaves a declared
 * shape to shape_match.h. It converts a scalar to the parameter's type, and a vector's lanes then
 * live in `scratch`. */
chipd_status argument_check(const chipd_parameter *parameter, struct argument *argument,
                            struct arena *scratch);

/* image_sizes() gives the width, the height, the depth or 1, and the channels of a tensor that
 * argument_check() has accepted as an image. */
void image_sizes(const chipd_parameter *parameter, const struct argument *argument,
                 uint64_t sizes[4]);

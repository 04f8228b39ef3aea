/* The type and the shape of an output that the command line leaves open.
 *
 * They follow an input, the model, so that the kernel sees as many of its own elements in both. A
 * float2 is one element, whether the tensor holds it as a c64, as two f32 or as a record. Every
 * `parameter` is NULL if there is no signature. */
#pragma once

#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <chipd/chipd.h>

struct model_input {
    const struct array *array; /* NULL if the run has no input. */
    const chipd_parameter *parameter;
    struct element_type cast_to; /* No type if the kernel gets the input as it is. */
};

/* bare_output_type() chooses an output's type. It returns none if nothing says what that is. */
struct element_type bare_output_type(const chipd_parameter *parameter,
                                     const struct model_input *model);
/* bare_output_shape() gives an output, which has its type, as many of the kernel's elements as the
 * model has. */
void bare_output_shape(struct array *output, const chipd_parameter *parameter,
                       const struct model_input *model);
/* kernel_element_bytes() returns the size of what the kernel counts as one element of a tensor. A
 * pointer to bytes says nothing about that, so there it is the tensor's own element. */
size_t kernel_element_bytes(const chipd_parameter *parameter, struct element_type type);

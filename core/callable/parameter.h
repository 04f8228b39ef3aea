/* One parameter of a signature: its direction, its kind, and the types that it takes. Pure. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/dtype.h"

/* is_tensor() says whether a direction or a tag is that of a tensor. */
static inline bool is_tensor(chipd_direction direction) {
    return direction != CHIPD_SCALAR && direction != CHIPD_LOCAL;
}

/* is_read() says whether a tensor with this tag brings its content to the run. */
static inline bool is_read(chipd_direction tag) {
    return tag == CHIPD_IN || tag == CHIPD_INOUT;
}

/* is_written() says whether a tensor with this tag is a result of the run. */
static inline bool is_written(chipd_direction tag) {
    return tag == CHIPD_OUT || tag == CHIPD_INOUT;
}

/* parameter_type() returns the type of the parameter's elements. */
static inline struct type parameter_type(const chipd_parameter *parameter) {
    return (struct type){parameter->dtype, parameter->record};
}

/* is_image() says whether the parameter is an image of 2 or 3 dimensions. */
static inline bool is_image(const chipd_parameter *parameter) {
    return parameter->kind == CHIPD_IMAGE_2D || parameter->kind == CHIPD_IMAGE_3D;
}

/* parameter_make_unknown() marks a parameter whose type the compiler did not describe, such as a
 * struct whose members it did not tell. The parameter then takes only bytes, or what a signature
 * declares. An image of unknown type takes only the types that a device stores in just one way.
 * `bytes` is the type's size, or 0 if that is unknown too. */
void parameter_make_unknown(chipd_parameter *parameter, uint64_t bytes);
/* parameter_is_unknown() says whether parameter_make_unknown() has marked the parameter. A pointer
 * to void is not unknown. */
static inline bool parameter_is_unknown(const chipd_parameter *parameter) {
    return !parameter->dtype && parameter->type_name && parameter->element_bytes;
}
/* parameter_make_image() makes the parameter an image of rank 2 or 3. */
void parameter_make_image(chipd_parameter *parameter, uint32_t rank, bool read_only);
/* parameter_make_sampler() makes the parameter a sampler, which is passed as a u32. */
void parameter_make_sampler(chipd_parameter *parameter);
/* parameter_default_name() returns "arg0", "arg1" and so on, for a parameter that a binary does not
 * name. A declared signature may then rename it. It returns NULL without memory. */
const char *parameter_default_name(struct arena *arena, size_t index);

/* direction_name() returns "in", "scalar" and so on, or NULL for what is not a direction. */
const char *direction_name(chipd_direction direction);

/* parameter_check_type() refuses a type that the kernel cannot take at this parameter. The message
 * holds only what there is to say besides the two types, and may be empty. */
chipd_status parameter_check_type(const chipd_parameter *parameter, struct type type);
/* parameter_points_to_bytes() says whether the parameter is a kernel's pointer to char or uchar. A
 * signature may give such a pointer any type. */
bool parameter_points_to_bytes(const chipd_parameter *parameter);
/* text_add_parameter_type() appends the type and the declared shape, as in "f32[M,K]". */
void text_add_parameter_type(struct text *text, const chipd_parameter *parameter);

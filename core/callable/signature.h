/* Signatures: immutable once made, and owned by the arena that they were made in. */
#pragma once

#include "core/base/arena.h"
#include "core/base/text.h"

#include <chipd/chipd.h>

#define MAX_PARAMETERS (CHIPD_MAX_TENSORS + CHIPD_MAX_SCALARS)

struct chipd_signature {
    size_t count;
    const chipd_parameter *parameters;
    const char *text;
    bool names_sizes; /* a scalar of it is named like an axis */
};

static inline bool is_tensor(chipd_direction direction) {
    return direction != CHIPD_SCALAR && direction != CHIPD_LOCAL;
}

static inline bool is_read(chipd_direction tag) {
    return tag == CHIPD_IN || tag == CHIPD_INOUT;
}

static inline bool is_written(chipd_direction tag) {
    return tag == CHIPD_OUT || tag == CHIPD_INOUT;
}

static inline struct type parameter_type(const chipd_parameter *parameter) {
    return (struct type){parameter->dtype, parameter->record};
}

static inline bool is_image(const chipd_parameter *parameter) {
    return parameter->kind == CHIPD_IMAGE_2D || parameter->kind == CHIPD_IMAGE_3D;
}

/* A parameter's type is unknown if the kernel has one that the compiler did not describe, such as a
 * struct whose members it did not tell. It then takes only bytes, or what a signature declares.
 * An image of unknown type takes only the types that a device stores in just one way.
 * parameter_make_unknown() marks it so. `bytes` is the type's size, or 0 if that is unknown too. */
void parameter_make_unknown(chipd_parameter *parameter, uint64_t bytes);
/* parameter_is_unknown() says whether it is so marked. A pointer to void is not. */
static inline bool parameter_is_unknown(const chipd_parameter *parameter) {
    return !parameter->dtype && parameter->type_name && parameter->element_bytes;
}
void parameter_make_image(chipd_parameter *parameter, uint32_t rank, bool read_only);
void parameter_make_sampler(chipd_parameter *parameter);
/* For one that a binary does not name. A declared signature may then name it. NULL without memory.
 */
const char *parameter_default_name(struct arena *arena, size_t index);

/* "in", "scalar" and so on; NULL for what is not a direction. */
const char *direction_name(chipd_direction direction);

/* Checks the parameters and copies them deeply. */
chipd_status signature_create(struct arena *arena, const chipd_parameter *parameters, size_t count,
                              const chipd_signature **out);
/* From text such as "in a: f32[M,K], alpha: f32". */
chipd_status signature_parse(struct arena *arena, const char *text, const chipd_signature **out);
/* Holds a declared signature against the compiled kernel's, and keeps all that either says. */
chipd_status signature_merge(struct arena *arena, const chipd_signature *compiled,
                             const chipd_signature *declared, const chipd_signature **out);

/* The index of the parameter, or -1. */
int signature_find(const chipd_signature *signature, const char *name);
/* Whether the parameter is a number that is named like an axis. */
bool signature_names_size(const chipd_signature *signature, const chipd_parameter *parameter);
/* The error for a name that it lacks. */
chipd_status signature_report_unknown(const chipd_signature *signature, const char *name);
/* Whether the kernel can make sense of this type at this parameter. If not, the message is what
 * there is to say besides the two types, and may be empty. */
chipd_status parameter_check_type(const chipd_parameter *parameter, struct type type);
/* Whether it is a kernel's pointer to char or uchar, which a signature may give any type. */
bool parameter_points_to_bytes(const chipd_parameter *parameter);
/* Adds "f32[M,K]". */
void text_add_parameter_type(struct text *text, const chipd_parameter *parameter);

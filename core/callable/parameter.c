/* Describing parameters, and the rules for which element types a kernel's type takes. */
#include "core/callable/parameter.h"

#include "core/base/error.h"
#include "core/tensor/record_match.h"

#include <inttypes.h>
#include <string.h>

const char *direction_name(chipd_direction direction) {
    static const char *const names[] = {
        [CHIPD_SCALAR] = "scalar", [CHIPD_IN] = "in",       [CHIPD_OUT] = "out",
        [CHIPD_INOUT] = "inout",   [CHIPD_LOCAL] = "local", [CHIPD_ANY_TAG] = "tensor",
    };
    return (size_t)direction < COUNT_OF(names) ? names[direction] : NULL;
}

void parameter_make_image(chipd_parameter *parameter, uint32_t rank, bool read_only) {
    parameter->kind = rank == 2 ? CHIPD_IMAGE_2D : CHIPD_IMAGE_3D;
    parameter->type_name = rank == 2 ? "image2d_t" : "image3d_t";
    parameter->direction = read_only ? CHIPD_IN : CHIPD_ANY_TAG;
}

void parameter_make_unknown(chipd_parameter *parameter, uint64_t bytes) {
    parameter->dtype = CHIPD_NO_DTYPE;
    parameter->record = NULL;
    parameter->lanes = 1;
    parameter->element_bytes = max_u64(bytes, 1);
    if (!parameter->type_name)
        parameter->type_name = "struct";
}

void parameter_make_sampler(chipd_parameter *parameter) {
    parameter->kind = CHIPD_SAMPLER;
    parameter->type_name = "sampler_t";
    parameter->direction = CHIPD_SCALAR;
    parameter->dtype = CHIPD_U32;
}

const char *parameter_default_name(struct arena *arena, size_t index) {
    struct text name = TEXT_ON_STACK(32);
    text_add(&name, "arg%zu", index);
    return arena_string(arena, name.buffer);
}

void text_add_parameter_type(struct text *text, const chipd_parameter *parameter) {
    text_add(text, "%s", type_label(parameter_type(parameter)));
    if (parameter->rank < 0)
        return;
    text_add(text, "[");
    for (int32_t i = 0; i < parameter->rank; i++) {
        const chipd_dimension *axis = &parameter->shape[i];
        text_add(text, "%s", i ? "," : "");
        if (axis->size >= 0)
            text_add(text, "%" PRId64, axis->size);
        else if (axis->variadic)
            text_add(text, "%s...", axis->name ? axis->name : "");
        else
            text_add(text, "%s", axis->name ? axis->name : "_");
    }
    text_add(text, "]");
}

static bool is_bytes(chipd_dtype dtype) {
    return dtype == CHIPD_U8 || dtype == CHIPD_I8;
}

bool parameter_points_to_bytes(const chipd_parameter *parameter) {
    return is_bytes(parameter->dtype) && parameter->lanes == 1 && parameter->type_name &&
           is_tensor(parameter->direction) && !parameter->kind;
}

/* takes_other_kind() decides between a record and a plain type. A pointer to a struct takes raw
 * bytes, or the type of all its members. A pointer to either of those takes the record. */
static bool takes_other_kind(const chipd_parameter *parameter, struct type type) {
    if (parameter->record)
        return is_bytes(type.dtype) || record_is_made_of(parameter->record, type.dtype);
    return is_bytes(parameter->dtype) ||
           (record_is_made_of(type.record, parameter->dtype) &&
            (parameter->lanes == 1 || type_size(type) == parameter->element_bytes));
}

static bool is_integer(chipd_dtype dtype) {
    return dtype >= CHIPD_I8 && dtype <= CHIPD_U64;
}

/* image_takes() says whether the kernel's calls on an image can deal in the type. Calls that deal
 * in floats see small integers as fractions. */
static bool image_takes(const chipd_parameter *parameter, chipd_dtype dtype) {
    bool as_floats =
        dtype == CHIPD_F32 || dtype == CHIPD_F16 || (dtype >= CHIPD_I8 && dtype <= CHIPD_U16);
    bool as_integers = dtype >= CHIPD_I8 && dtype <= CHIPD_U32;
    if (is_integer(parameter->dtype))
        return as_integers && dtype_of(dtype)->kind == dtype_of(parameter->dtype)->kind;
    return as_floats || (!parameter->dtype && as_integers);
}

static bool takes_plain(const chipd_parameter *parameter, chipd_dtype dtype) {
    /* As in C, a pointer to char is one to any bytes. */
    bool is_raw =
        parameter->dtype == CHIPD_I8 && parameter->lanes == 1 && is_tensor(parameter->direction);
    return is_raw || dtype_passes_for(dtype, parameter->dtype, parameter->lanes) ||
           (parameter->any_sign &&
            dtype_passes_for(dtype, dtype_with_other_sign(parameter->dtype), parameter->lanes));
}

chipd_status parameter_check_type(const chipd_parameter *parameter, struct type type) {
    if (is_image(parameter) && parameter_is_unknown(parameter) && type.dtype >= CHIPD_I8 &&
        type.dtype <= CHIPD_U16)
        return FAIL(
            CHIPD_ERR_ARGUMENT,
            "the binary does not show whether it takes this image's elements as fractions or "
            "as integers; give them 32 bits, or give the kernel as OpenCL C");
    if (is_image(parameter)) {
        if (image_takes(parameter, type.dtype))
            return CHIPD_OK;
        return FAIL(CHIPD_ERR_ARGUMENT, "the kernel's calls on the image cannot deal in that type");
    }
    if (parameter_is_unknown(parameter) &&
        !(is_tensor(parameter->direction) && is_bytes(type.dtype)))
        return FAIL(
            CHIPD_ERR_ARGUMENT,
            "the compiler does not say what is in the kernel's type, so nothing can be checked "
            "against it; declare the type of '%s' in a signature",
            parameter->name);
    if (parameter->record && type.record)
        return record_check_layout(type.record, parameter->record);
    if (!parameter->dtype || parameter->dtype == type.dtype)
        return CHIPD_OK;
    bool taken;
    if (parameter->record || type.record)
        taken = is_tensor(parameter->direction) && takes_other_kind(parameter, type);
    else
        taken = takes_plain(parameter, type.dtype);
    /* Only a compiled kernel's parameter has a type_name. A declared type is meant exactly. */
    return taken && parameter->type_name ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "%s", "");
}

bool chipd_parameter_takes(const chipd_parameter *parameter, chipd_dtype dtype,
                           const chipd_record *record) {
    struct type type = {dtype, record};
    return parameter && !type_check(type) && !parameter_check_type(parameter, type);
}

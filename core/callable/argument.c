/* There is one check for each kind of parameter: tensors, images, structs, vectors, samplers and
 * numbers. */
#include "core/callable/argument.h"

#include "core/base/error.h"

#include <inttypes.h>
#include <string.h>

const char *argument_label(struct text text, const char *name, size_t index) {
    if (name)
        text_add(&text, "'%s'", name);
    else
        text_add(&text, "%zu", index + 1);
    return text.buffer;
}

bool argument_may_hold_addresses(const struct argument *argument) {
    if (argument->tag == CHIPD_LOCAL || argument->is_null)
        return false;
    if (argument->tag == CHIPD_SCALAR)
        return scalar_size(&argument->value) >= sizeof(uint64_t) &&
               argument->value.dtype != CHIPD_F64;
    chipd_dtype dtype = argument->type.dtype;
    return dtype == CHIPD_RECORD || dtype == CHIPD_U64 || dtype == CHIPD_I64 || dtype == CHIPD_U8 ||
           dtype == CHIPD_I8;
}

/* report_mismatch() returns the error "DETAIL; got ..., wanted ...". `detail` may be "". */
static chipd_status report_mismatch(const chipd_parameter *parameter,
                                    const struct argument *argument, const char *detail) {
    struct text got = TEXT_ON_STACK(512), wanted = TEXT_ON_STACK(512);
    text_add(&got, "%s", direction_name(argument->tag));
    if (is_tensor(argument->tag)) {
        text_add(&got, " ");
        text_add_tensor(&got, argument->type, argument->rank, argument->shape);
    } else if (argument->type.record) {
        text_add(&got, " %s", type_label(argument->type));
    }
    text_add(&wanted, "%s ", direction_name(parameter->direction));
    text_add_parameter_type(&wanted, parameter);
    if (parameter->type_name)
        text_add(&wanted, " (the kernel takes %s)", parameter->type_name);
    return FAIL(CHIPD_ERR_ARGUMENT, "%s%sgot %s, wanted %s", detail, *detail ? "; " : "",
                got.buffer, wanted.buffer);
}

static chipd_status check_tensor(const chipd_parameter *parameter,
                                 const struct argument *argument) {
    if (parameter_check_type(parameter, argument->type)) {
        chipd_status status = report_mismatch(parameter, argument, chipd_error());
        if (!parameter_points_to_bytes(parameter))
            return status;
        return FAIL(status, "%s; to pass its bytes unconverted, declare '%s %s: %s' in a signature",
                    chipd_error(), direction_name(argument->tag), parameter->name,
                    type_label(argument->type));
    }
    if (parameter->lanes == 3 && !argument->type.record && argument->rank &&
        argument->shape[argument->rank - 1] == 3) {
        struct text why = TEXT_ON_STACK(256);
        text_add(&why,
                 "a row of 3 has %zu bytes, and a vector of 3 has %" PRIu64
                 "; pad the rows to 4, or use vload3",
                 3 * type_size(argument->type), parameter->element_bytes);
        return report_mismatch(parameter, argument, why.buffer);
    }
    size_t element = parameter->element_bytes;
    if (element && argument->bytes % element) {
        chipd_status status = report_mismatch(parameter, argument, "");
        return FAIL(status, "%s, in a multiple of %zu elements", chipd_error(),
                    element / type_size(argument->type));
    }
    return CHIPD_OK;
}

static chipd_status check_struct(const chipd_parameter *parameter,
                                 const struct argument *argument) {
    if (argument->type.record) {
        if (parameter_check_type(parameter, argument->type))
            return report_mismatch(parameter, argument, chipd_error());
        return CHIPD_OK;
    }
    if (argument->value.dtype != CHIPD_RECORD || argument->rank)
        return report_mismatch(parameter, argument,
                               argument->rank ? "a struct takes a record, not an array of numbers"
                                              : "a struct cannot be filled with a number");
    if (scalar_size(&argument->value) != parameter->element_bytes)
        return FAIL(CHIPD_ERR_ARGUMENT, "got %zu bytes, and the kernel's struct has %zu",
                    scalar_size(&argument->value), parameter->element_bytes);
    return CHIPD_OK;
}

void image_sizes(const chipd_parameter *parameter, const struct argument *argument,
                 uint64_t sizes[4]) {
    uint32_t rank = parameter->kind == CHIPD_IMAGE_2D ? 2 : 3;
    assert(is_image(parameter) && argument->rank >= rank);
    for (uint32_t i = 0; i < 3; i++)
        sizes[i] = i < rank ? (uint64_t)argument->shape[rank - 1 - i] : 1;
    sizes[3] = argument->rank > rank ? (uint64_t)argument->shape[rank] : 1;
}

static chipd_status check_image(const chipd_parameter *parameter, const struct argument *argument) {
    uint32_t rank = parameter->kind == CHIPD_IMAGE_2D ? 2 : 3;
    if (parameter_check_type(parameter, argument->type))
        return report_mismatch(parameter, argument, chipd_error());
    int64_t channels = 0;
    if (argument->rank == rank)
        channels = 1;
    else if (argument->rank == rank + 1)
        channels = argument->shape[rank];
    if ((channels == 1 || channels == 2 || channels == 4) && argument->bytes)
        return CHIPD_OK;
    return report_mismatch(
        parameter, argument,
        rank == 2 ? "an image is [H,W], or [H,W,C] with 1, 2 or 4 channels, and not empty"
                  : "an image is [D,H,W], or [D,H,W,C] with 1, 2 or 4 channels, and not empty");
}

/* convert() converts a number to the parameter's type. If the binary does not show the type's sign,
 * either sign will do. */
static chipd_status convert(const chipd_parameter *parameter, struct scalar *value) {
    if (parameter->any_sign &&
        !scalar_convert(value, dtype_with_other_sign(parameter->dtype), value))
        return CHIPD_OK;
    return scalar_convert(value, parameter->dtype, value);
}

/* fill_vector() makes a vector from its lanes, from one number for all of them, or from a complex
 * number for two. */
static chipd_status fill_vector(const chipd_parameter *parameter, struct argument *argument,
                                struct arena *scratch) {
    chipd_dtype dtype = argument->rank ? argument->type.dtype : argument->value.dtype;
    const uint8_t *given = scalar_bytes(&argument->value);
    size_t count = argument->rank ? (size_t)argument->shape[0] : 1;
    if (!dtype_of(dtype)) {
        bool is_bare_bytes = dtype && !argument->type.record;
        if (is_bare_bytes && scalar_size(&argument->value) == parameter->element_bytes)
            return CHIPD_OK;
        return FAIL(CHIPD_ERR_ARGUMENT, "a %s takes %u numbers", parameter->type_name,
                    parameter->lanes);
    }
    if (dtype_of(dtype)->part) {
        dtype = dtype_of(dtype)->part;
        count *= 2;
    }
    if (count != 1 && count != parameter->lanes)
        return FAIL(CHIPD_ERR_ARGUMENT, "got %zu numbers, and a %s takes %u", count,
                    parameter->type_name ? parameter->type_name : dtype_label(parameter->dtype),
                    parameter->lanes);
    size_t from_size = chipd_dtype_size(dtype), to_size = chipd_dtype_size(parameter->dtype);
    uint8_t *lanes = arena_array(scratch, lanes_room(parameter->lanes), to_size);
    if (!lanes)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < parameter->lanes; i++) {
        struct scalar lane = {dtype, .bytes = {0}};
        memcpy(lane.bytes, given + i % count * from_size, from_size);
        TRY(convert(parameter, &lane));
        if (parameter->lanes == 1) {
            argument->value = lane;
            return CHIPD_OK;
        }
        memcpy(lanes + i * to_size, lane.bytes, to_size);
    }
    argument->value =
        (struct scalar){CHIPD_RECORD, .borrowed = {lanes, lanes_room(parameter->lanes) * to_size}};
    return CHIPD_OK;
}

static chipd_status check_sampler(const chipd_parameter *parameter, struct argument *argument) {
    TRY(convert(parameter, &argument->value));
    uint64_t addressing = argument->value.word & ~(CHIPD_SAMPLER_NORMALIZED | CHIPD_SAMPLER_LINEAR);
    if (addressing > CHIPD_SAMPLER_MIRRORED_REPEAT)
        return FAIL(CHIPD_ERR_ARGUMENT, "%" PRIu64 " is not a sampler", argument->value.word);
    if (addressing >= CHIPD_SAMPLER_REPEAT && !(argument->value.word & CHIPD_SAMPLER_NORMALIZED))
        return FAIL(CHIPD_ERR_ARGUMENT, "a sampler that repeats needs normalized coordinates");
    return CHIPD_OK;
}

static chipd_status check_scalar(const chipd_parameter *parameter, struct argument *argument,
                                 struct arena *scratch) {
    if (parameter->record)
        return check_struct(parameter, argument);
    /* Drivers take any size for a type that they do not name, so a guess would go unnoticed. */
    if (parameter->type_name && !parameter->dtype)
        return FAIL(
            CHIPD_ERR_UNSUPPORTED,
            "the compiler does not say what %s is; declare it in a signature, as in '%s: f32' or "
            "'%s: {a: i32, b: f32}'",
            parameter->type_name, parameter->name, parameter->name);
    if (parameter->kind == CHIPD_SAMPLER)
        return check_sampler(parameter, argument);
    if (parameter->dtype && (parameter->lanes > 1 || argument->rank))
        return fill_vector(parameter, argument, scratch);
    return parameter->dtype ? convert(parameter, &argument->value) : CHIPD_OK;
}

static bool tag_suits(const chipd_parameter *parameter, const struct argument *argument) {
    /* An argument that is another's memory has that one's tag. That is harmless if this parameter
     * only reads the memory, or if the memory is written anyway. */
    if (argument->same_as && is_tensor(parameter->direction) &&
        (parameter->direction == CHIPD_IN || is_written(argument->tag)))
        return true;
    if (parameter->direction == CHIPD_ANY_TAG)
        return is_tensor(argument->tag);
    return parameter->direction == argument->tag;
}

chipd_status argument_check(const chipd_parameter *parameter, struct argument *argument,
                            struct arena *scratch) {
    if (argument->is_null && is_tensor(parameter->direction))
        return is_image(parameter) ? FAIL(CHIPD_ERR_ARGUMENT, "an image cannot be null") : CHIPD_OK;
    if (!tag_suits(parameter, argument))
        return report_mismatch(parameter, argument, "");
    if (is_tensor(argument->tag) && is_image(parameter))
        return check_image(parameter, argument);
    if (is_tensor(argument->tag))
        return check_tensor(parameter, argument);
    if (argument->tag == CHIPD_LOCAL)
        return argument->value.word ? CHIPD_OK
                                    : FAIL(CHIPD_ERR_ARGUMENT, "local memory cannot have 0 bytes");
    return check_scalar(parameter, argument, scratch);
}

/* The layout of an array, and access to its elements. */
#include "client/taskctl/values/array.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/type.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

size_t array_measure(struct array *array, const char *what) {
    int64_t bytes = (int64_t)type_bytes(array->type);
    assert(array->rank <= CHIPD_MAX_RANK);
    bool overflow = false, empty = false;
    for (uint32_t i = 0; i < array->rank; i++) {
        overflow |= __builtin_mul_overflow(bytes, array->shape[i], &bytes);
        empty |= array->shape[i] == 0;
    }
    if (overflow && !empty)
        fail(CHIPD_ERR_LIMIT, "%s: the size of %s overflows 63 bits", what, array_describe(array));
    array->count = (size_t)bytes / type_bytes(array->type);
    return (size_t)bytes;
}

void array_allocate(struct array *array, const char *what) {
    array->type = type_native(array->type);
    array->data = allocate(array_measure(array, what));
    array->resident = NULL;
    array->offset = 0;
    array->big_endian = false;
    array_set_strides(array, false);
}

void array_set_strides(struct array *array, bool fortran_order) {
    uint64_t stride = array->count ? type_bytes(array->type) : 0;
    for (uint32_t i = 0; i < array->rank; i++) {
        uint32_t axis = fortran_order ? i : array->rank - 1 - i;
        array->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)array->shape[axis];
    }
}

void array_shift(struct array *array, int64_t bytes) {
    if (array->resident)
        array->offset += (uint64_t)bytes;
    else
        array->data += bytes;
}

chipd_tensor array_as_tensor(const struct array *array) {
    return (chipd_tensor){.size = sizeof(chipd_tensor),
                          .data = array->data,
                          .dtype = array->type.dtype,
                          .record = array->type.record,
                          .rank = array->rank,
                          .shape = array->shape,
                          .strides = array->strides,
                          .flags = array->big_endian ? CHIPD_BIG_ENDIAN : 0,
                          .resident = array->resident,
                          .offset = array->offset};
}

struct array array_from_tensor(const chipd_tensor *tensor) {
    struct array array = {.type = {tensor->dtype, tensor->record},
                          .rank = tensor->rank,
                          .big_endian = tensor->flags & CHIPD_BIG_ENDIAN,
                          .data = tensor->data,
                          .resident = tensor->resident,
                          .offset = tensor->offset};
    for (uint32_t i = 0; i < tensor->rank; i++)
        array.shape[i] = tensor->shape[i];
    array_measure(&array, "a tensor");
    array_set_strides(&array, false);
    for (uint32_t i = 0; tensor->strides && i < tensor->rank; i++)
        array.strides[i] = tensor->strides[i];
    return array;
}

bool array_is_contiguous(const struct array *array) {
    struct array dense = *array;
    array_set_strides(&dense, false);
    for (uint32_t i = 0; i < array->rank; i++)
        if (array->shape[i] > 1 && array->strides[i] != dense.strides[i])
            return false;
    return array->data && !array->big_endian &&
           type_native(array->type).record == array->type.record;
}

bool shapes_agree(const struct array *a, const struct array *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

struct array array_field(const struct array *array, const char *name, const char *what) {
    chipd_tensor whole = array_as_tensor(array);
    chipd_view view;
    check_in(what, chipd_view_field(&view, &whole, name));
    return array_from_tensor(&view.tensor);
}

long double complex array_at(const struct array *array, size_t index) {
    assert(index < array->count);
    const uint8_t *element = array->data + index * type_bytes(array->type);
/* The common types are read here for speed, and the 64-bit integers because a double would
 * round them. The elements may be unaligned. */
#define AS(type)                               \
    {                                          \
        type value;                            \
        memcpy(&value, element, sizeof value); \
        return value;                          \
    }
    switch (array->type.dtype) {
    case CHIPD_BOOL:
        return *element != 0;
    case CHIPD_U8:
        return *element;
    case CHIPD_I32:
        AS(int32_t)
    case CHIPD_I64:
        AS(int64_t)
    case CHIPD_U64:
        AS(uint64_t)
    case CHIPD_F32:
        AS(float)
    case CHIPD_F64:
        AS(double)
    default:
        break;
    }
#undef AS
    double parts[2] = {0, 0};
    check(chipd_scalar_convert(CHIPD_C128, parts, array->type.dtype, element));
    return __builtin_complex((long double)parts[0], (long double)parts[1]);
}

const char *array_describe(const struct array *array) {
    const char *sizes = "";
    for (uint32_t i = 0; i < array->rank; i++)
        sizes = format("%s%s%" PRId64, sizes, i ? "," : "", array->shape[i]);
    return format("%s[%s]", type_text(array->type), sizes);
}

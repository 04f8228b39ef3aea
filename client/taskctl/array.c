#include "array.h"

#include "outcome.h"

#include <inttypes.h>
#include <string.h>

size_t array_measure(struct array *array, const char *what) {
    int64_t bytes = (int64_t)chipd_dtype_size(array->dtype);
    bool overflow = false, empty = false;
    for (uint32_t i = 0; i < array->rank; i++) {
        overflow |= __builtin_mul_overflow(bytes, array->shape[i], &bytes);
        empty |= array->shape[i] == 0;
    }
    if (overflow && !empty)
        fail(CHIPD_ERR_LIMIT, "%s: the size of %s overflows 63 bits", what, array_describe(array));
    array->count = (size_t)bytes / chipd_dtype_size(array->dtype);
    return (size_t)bytes;
}

void array_allocate(struct array *array, const char *what) {
    array->data = allocate(array_measure(array, what));
    array->big_endian = false;
    array_set_strides(array, false);
}

void array_set_strides(struct array *array, bool fortran_order) {
    uint64_t stride = array->count ? chipd_dtype_size(array->dtype) : 0;
    for (uint32_t i = 0; i < array->rank; i++) {
        uint32_t axis = fortran_order ? i : array->rank - 1 - i;
        array->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)array->shape[axis];
    }
}

chipd_tensor array_as_tensor(const struct array *array) {
    return (chipd_tensor){sizeof(chipd_tensor),
                          array->data,
                          array->dtype,
                          array->rank,
                          array->shape,
                          array->strides,
                          array->big_endian ? CHIPD_BIG_ENDIAN : 0,
                          CHIPD_NO_DTYPE};
}

struct array array_plain(const struct array *array, chipd_dtype dtype, const char *what) {
    struct array plain = *array;
    array_set_strides(&plain, false);
    if (dtype == array->dtype && !array->big_endian &&
        memcmp(plain.strides, array->strides, array->rank * sizeof *plain.strides) == 0)
        return plain;
    plain.dtype = dtype;
    array_allocate(&plain, what);
    chipd_tensor to = array_as_tensor(&plain), from = array_as_tensor(array);
    chipd_status status = chipd_copy(&to, &from);
    if (status)
        fail(status, "%s: %s", what, chipd_error());
    return plain;
}

long double complex array_at(const struct array *array, size_t index) {
    const uint8_t *element = array->data + index * chipd_dtype_size(array->dtype);
#define AS(type)                               \
    {                                          \
        type value;                            \
        memcpy(&value, element, sizeof value); \
        return value;                          \
    }
    switch (array->dtype) {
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
    check(chipd_scalar_convert(CHIPD_C128, parts, array->dtype, element));
    return __builtin_complex((long double)parts[0], (long double)parts[1]);
}

const char *array_describe(const struct array *array) {
    const char *sizes = "";
    for (uint32_t i = 0; i < array->rank; i++)
        sizes = format("%s%s%" PRId64, sizes, i ? "," : "", array->shape[i]);
    return format("%s[%s]", chipd_dtype_name(array->dtype), sizes);
}

void array_put_layout(json_object *object, const struct array *array) {
    put_text(object, "dtype", chipd_dtype_name(array->dtype));
    json_object *shape = put(object, "shape", json_object_new_array());
    for (uint32_t i = 0; i < array->rank; i++)
        append(shape, json_object_new_int64(array->shape[i]));
}

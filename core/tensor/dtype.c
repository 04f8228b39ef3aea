/* The table of element types, and the other names that they go by. */
#include "core/tensor/dtype.h"

#include "core/base/error.h"
#include "core/tensor/record.h"

#include <inttypes.h>
#include <string.h>

static const struct dtype dtypes[] = {
    [CHIPD_BOOL] = {"bool", 1, .kind = DTYPE_BOOL, .carrier = CHIPD_U8},
    [CHIPD_I8] = {"i8", 1, .kind = DTYPE_SIGNED},
    [CHIPD_U8] = {"u8", 1, .kind = DTYPE_UNSIGNED},
    [CHIPD_I16] = {"i16", 2, .kind = DTYPE_SIGNED},
    [CHIPD_U16] = {"u16", 2, .kind = DTYPE_UNSIGNED},
    [CHIPD_I32] = {"i32", 4, .kind = DTYPE_SIGNED},
    [CHIPD_U32] = {"u32", 4, .kind = DTYPE_UNSIGNED},
    [CHIPD_I64] = {"i64", 8, .kind = DTYPE_SIGNED},
    [CHIPD_U64] = {"u64", 8, .kind = DTYPE_UNSIGNED},
    [CHIPD_F16] = {"f16", 2, .kind = DTYPE_FLOAT, .exponent_bits = 5, .fraction_bits = 10,
                   .carrier = CHIPD_U16},
    [CHIPD_BF16] = {"bf16", 2, .kind = DTYPE_FLOAT, .exponent_bits = 8, .fraction_bits = 7,
                    .carrier = CHIPD_U16},
    [CHIPD_F32] = {"f32", 4, .kind = DTYPE_FLOAT, .exponent_bits = 8, .fraction_bits = 23},
    [CHIPD_F64] = {"f64", 8, .kind = DTYPE_FLOAT, .exponent_bits = 11, .fraction_bits = 52},
    [CHIPD_C64] = {"c64", 8, .kind = DTYPE_COMPLEX, .part = CHIPD_F32},
    [CHIPD_C128] = {"c128", 16, .kind = DTYPE_COMPLEX, .part = CHIPD_F64},
    [CHIPD_F8E4M3] = {"f8e4m3", 1, .kind = DTYPE_FLOAT, .exponent_bits = 4, .fraction_bits = 3,
                      .carrier = CHIPD_U8},
    [CHIPD_F8E5M2] = {"f8e5m2", 1, .kind = DTYPE_FLOAT, .exponent_bits = 5, .fraction_bits = 2,
                      .carrier = CHIPD_U8},
};

const struct dtype *dtype_of(chipd_dtype dtype) {
    /* The numbers that are no plain type have no row, or an empty one. */
    return (size_t)dtype < COUNT_OF(dtypes) && dtypes[dtype].name ? &dtypes[dtype] : NULL;
}

const char *dtype_label(chipd_dtype dtype) {
    return dtype_of(dtype) ? dtypes[dtype].name : "any";
}

const char *chipd_dtype_name(chipd_dtype dtype) {
    return dtype_of(dtype) ? dtypes[dtype].name : NULL;
}

size_t chipd_dtype_size(chipd_dtype dtype) {
    return dtype_of(dtype) ? dtypes[dtype].size : 0;
}

/* The names that NumPy, ml_dtypes and PyTorch have for the same types. Those that mean different
 * types to different readers are left out: float, int, long, and NumPy's f8. */
static const char *const other_names[][3] = {
    [CHIPD_BOOL] = {"bool_"},
    [CHIPD_I8] = {"int8", "i1"},
    [CHIPD_U8] = {"uint8", "u1"},
    [CHIPD_I16] = {"int16", "i2"},
    [CHIPD_U16] = {"uint16", "u2"},
    [CHIPD_I32] = {"int32", "i4"},
    [CHIPD_U32] = {"uint32", "u4"},
    [CHIPD_I64] = {"int64"},
    [CHIPD_U64] = {"uint64"},
    [CHIPD_F16] = {"float16", "f2", "half"},
    [CHIPD_BF16] = {"bfloat16"},
    [CHIPD_F32] = {"float32", "f4"},
    [CHIPD_F64] = {"float64", "double"},
    [CHIPD_C64] = {"complex64", "c8"},
    [CHIPD_C128] = {"complex128", "c16"},
    [CHIPD_F8E4M3] = {"float8_e4m3fn"},
    [CHIPD_F8E5M2] = {"float8_e5m2"},
};
_Static_assert(COUNT_OF(other_names) == COUNT_OF(dtypes), "each type has a row in both tables");

/* Python prints a type with its module in front, as in torch.float32. */
static const char *without_module(const char *name) {
    static const char *const modules[] = {"torch.", "numpy.", "np.", "ml_dtypes."};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (strncmp(name, modules[i], strlen(modules[i])) == 0)
            return name + strlen(modules[i]);
    return name;
}

chipd_dtype chipd_dtype_parse(const char *name) {
    if (!name)
        return CHIPD_NO_DTYPE;
    name = without_module(name);
    for (size_t i = 1; i < COUNT_OF(dtypes); i++) {
        if (dtypes[i].name && strcmp(name, dtypes[i].name) == 0)
            return (chipd_dtype)i;
        for (size_t j = 0; j < COUNT_OF(other_names[i]) && other_names[i][j]; j++)
            if (strcmp(name, other_names[i][j]) == 0)
                return (chipd_dtype)i;
    }
    return CHIPD_NO_DTYPE;
}

bool dtype_passes_for(chipd_dtype given, chipd_dtype wanted, uint32_t lanes) {
    const struct dtype *type = dtype_of(given);
    return type && (given == wanted || wanted == type->carrier ||
                    (wanted == type->part && lanes % 2 == 0) ||
                    (given == CHIPD_BOOL && wanted == CHIPD_I8));
}

_Static_assert((CHIPD_I8 ^ 1) == CHIPD_U8 && (CHIPD_I64 ^ 1) == CHIPD_U64, "signs come in pairs");

chipd_dtype dtype_with_other_sign(chipd_dtype dtype) {
    return dtype >= CHIPD_I8 && dtype <= CHIPD_U64 ? (chipd_dtype)(dtype ^ 1) : dtype;
}

chipd_status type_check(struct type type) {
    if ((type.dtype == CHIPD_RECORD) != (type.record != NULL))
        return FAIL(CHIPD_ERR_ARGUMENT, "the type CHIPD_RECORD and a record go together");
    if (!type.record && !dtype_of(type.dtype))
        return FAIL(CHIPD_ERR_ARGUMENT, "%d is not an element type", (int)type.dtype);
    return CHIPD_OK;
}

size_t type_size(struct type type) {
    return type.record ? type.record->info.bytes : chipd_dtype_size(type.dtype);
}

const char *type_label(struct type type) {
    return type.record ? type.record->info.text : dtype_label(type.dtype);
}

void text_add_tensor(struct text *text, struct type type, uint32_t rank, const int64_t *shape) {
    text_add(text, "%s[", type_label(type));
    for (uint32_t i = 0; i < rank; i++)
        text_add(text, "%s%" PRId64, i ? "," : "", shape[i]);
    text_add(text, "]");
}

bool type_equal(struct type a, struct type b) {
    return a.record && b.record ? record_identical(a.record, b.record) : a.dtype == b.dtype;
}

chipd_status type_tensor_bytes(struct type type, size_t rank, const int64_t *shape,
                               uint64_t *bytes) {
    TRY(type_check(type));
    if (rank > CHIPD_MAX_RANK)
        return FAIL(CHIPD_ERR_LIMIT, "rank %zu is over the limit of %d", rank, CHIPD_MAX_RANK);
    if (rank && !shape)
        return FAIL(CHIPD_ERR_ARGUMENT, "a tensor of rank %zu needs a shape", rank);
    int64_t total = (int64_t)type_size(type);
    bool empty = false, overflow = false;
    for (size_t i = 0; i < rank; i++) {
        if (shape[i] < 0)
            return FAIL(CHIPD_ERR_ARGUMENT, "axis %zu has the negative size %" PRId64, i, shape[i]);
        empty |= shape[i] == 0;
        overflow |= __builtin_mul_overflow(total, shape[i], &total);
    }
    if (overflow && !empty) {
        struct text tensor = TEXT_ON_STACK(256);
        text_add_tensor(&tensor, type, (uint32_t)rank, shape);
        return FAIL(CHIPD_ERR_LIMIT, "the size of %s overflows 63 bits", tensor.buffer);
    }
    *bytes = (uint64_t)total;
    return CHIPD_OK;
}

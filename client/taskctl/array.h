/* Arrays. A mistake ends the command, with `what` in the message.
 */
#pragma once

#include <chipd/chipd.h>
#include <complex.h>
#include <json-c/json_object.h>

/* Elements. A larger array is printed in summary, and left out of JSON. */
#define SMALL_ARRAY 1000

struct array {
    chipd_dtype dtype;
    uint32_t rank;
    int64_t shape[CHIPD_MAX_RANK];
    int64_t strides[CHIPD_MAX_RANK];
    bool big_endian;
    size_t count;
    uint8_t *data;
};

static inline bool dtype_is_complex(chipd_dtype dtype) {
    return dtype == CHIPD_C64 || dtype == CHIPD_C128;
}

/* Or bool. */
static inline bool dtype_is_integer(chipd_dtype dtype) {
    return dtype >= CHIPD_BOOL && dtype <= CHIPD_U64;
}

/* array.c. Sets `count` from the type and shape, and returns the bytes. */
size_t array_measure(struct array *array, const char *what);
/* The same, and gives it zeros. */
void array_allocate(struct array *array, const char *what);
void array_set_strides(struct array *array, bool fortran_order);
chipd_tensor array_as_tensor(const struct array *array);
/* A dense, C-ordered, native-endian copy, or the array itself if it is that already. Printing,
 * comparing, saving and array_at() need such a one. */
struct array array_plain(const struct array *array, chipd_dtype dtype, const char *what);
/* Exact, for every type. */
long double complex array_at(const struct array *array, size_t index);
/* Such as "f32[2,3]". */
const char *array_describe(const struct array *array);
/* Adds "dtype" and "shape". */
void array_put_layout(json_object *object, const struct array *array);

/* literal.c. Without a type, a number is an i64 if it is whole and an f64 if not. */
struct number {
    chipd_dtype dtype;
    _Alignas(8) uint8_t bytes[16];
};
struct number number_parse(const char *text, chipd_dtype dtype, const char *what);
/* From "[[1,2],[3,4]]". */
struct array literal_parse(const char *text, chipd_dtype dtype, const char *what);
/* From "f32:4x8" or "4x8", with no data. False if the text has another form. */
bool layout_parse(const char *text, struct array *array, const char *what);

/* view.c: the array that a tensor such as a.npy[::-1,:4].T or f32:4x8 stands for. */
struct array array_named(const char *text, const char *what);

/* npy.c */
bool npy_recognize(const void *bytes, size_t size);
/* The array lies in the bytes. */
struct array npy_parse(char *bytes, size_t size, const char *path);
void npy_check_savable(const struct array *array, const char *path);
void npy_save(const struct array *array, const char *path);

/* print.c. As NumPy prints it. */
const char *array_format(const struct array *array);
/* One element, in the fewest digits that tell it from its neighbours. */
const char *array_format_element(const struct array *array, size_t index);
/* A small array as nested lists. A complex number is a pair; what is not finite is "nan", "inf" or
 * "-inf". */
json_object *array_to_json(const struct array *array);

/* compare.c. NULL if they agree, as for NumPy's isclose, or else how they differ. */
const char *array_compare(const struct array *got, const struct array *wanted, double rtol,
                          double atol);

/* An array: a type, a shape and strides, over elements in memory, in a stream or on a worker.
 *
 * The struct is only a view, and is passed and copied freely. The elements last as long as the
 * command. */
#pragma once

#include "client/taskctl/values/type.h"

#include <chipd/chipd.h>
#include <complex.h>

/* An array of more elements is printed in summary, and left out of JSON. */
#define SMALL_ARRAY 1000

/* Elements that can be read only once, in C order, such as those of a compressed file. */
struct stream {
    void (*read)(struct stream *, void *bytes, size_t size);
};

struct array {
    struct element_type type;
    uint32_t rank;
    int64_t shape[CHIPD_MAX_RANK];
    int64_t strides[CHIPD_MAX_RANK]; /* In bytes. */
    bool big_endian;
    size_t count; /* The number of elements, which array_measure() sets. */

    /* At most one of these three has the elements. Only array_load(), array_copy() and array_emit()
     * take a stream. */
    uint8_t *data;
    struct stream *stream;
    chipd_resident *resident;
    uint64_t offset; /* The first element's place in `resident`, in bytes. */

    /* If the elements are only bits, as u8 or u16, this is what their file calls their type. */
    const char *stored_as;
    bool needs_type; /* The file does not say what the bits are, so the user has to. */
};

/* array_measure() sets `count` from the shape, and returns the size in bytes. It fails if that
 * overflows. */
size_t array_measure(struct array *array, const char *what);
/* array_allocate() gives an array that has its type and shape new contiguous elements, all zero. */
void array_allocate(struct array *array, const char *what);
/* array_set_strides() sets dense strides. The array must have been measured. */
void array_set_strides(struct array *array, bool fortran_order);
/* array_shift() moves the array's first element by so many bytes. */
void array_shift(struct array *array, int64_t bytes);

/* array_as_tensor() describes the array to the library. The result points into `*array`. */
chipd_tensor array_as_tensor(const struct array *array);
/* array_from_tensor() returns an array over a tensor's own elements. */
struct array array_from_tensor(const chipd_tensor *tensor);

/* array_is_contiguous() says whether the array is dense, C-ordered, native-endian and in memory. */
bool array_is_contiguous(const struct array *array);
/* shapes_agree() says whether two arrays have the same rank and sizes. */
bool shapes_agree(const struct array *a, const struct array *b);
/* array_field() returns a view of one field of an array of records. */
struct array array_field(const struct array *array, const char *name, const char *what);
/* array_at() returns an element of a contiguous array of numbers. The value is exact for every
 * type. */
long double complex array_at(const struct array *array, size_t index);
/* array_describe() returns the type and the shape, such as "f32[2,3]". */
const char *array_describe(const struct array *array);

/* Arrays, here or on a worker. A mistake ends the command, with `what` in the message. */
#pragma once

#include "command.h"

#include <chipd/chipd.h>
#include <complex.h>
#include <json-c/json_object.h>

/* Elements. A larger array is printed in summary, and left out of JSON. */
#define SMALL_ARRAY 1000

struct element_type {
    chipd_dtype dtype;
    const chipd_record *record;
};

/* Elements that can be had only once, in C order, such as those of a compressed file. */
struct stream {
    void (*read)(struct stream *, void *bytes, size_t size);
};

struct array {
    struct element_type type;
    uint32_t rank;
    int64_t shape[CHIPD_MAX_RANK];
    int64_t strides[CHIPD_MAX_RANK];
    bool big_endian;
    size_t count;
    /* One of these three has the elements. Only array_load(), array_copy() and array_emit() take a
     * stream. */
    uint8_t *data;
    struct stream *stream;
    chipd_resident *resident;
    uint64_t offset; /* in that */
    /* If the elements are only bits, as u8 or u16, this is what their file calls their type. */
    const char *stored_as;
    bool needs_type; /* the file does not say what the bits are, so the user has to */
};

static inline bool dtype_is_complex(chipd_dtype dtype) {
    return dtype == CHIPD_C64 || dtype == CHIPD_C128;
}

/* dtype_real_part() gives the type of a complex number's parts, or else the type itself. */
static inline chipd_dtype dtype_real_part(chipd_dtype dtype) {
    if (!dtype_is_complex(dtype))
        return dtype;
    return dtype == CHIPD_C64 ? CHIPD_F32 : CHIPD_F64;
}

/* Or bool. */
static inline bool dtype_is_integer(chipd_dtype dtype) {
    return dtype >= CHIPD_BOOL && dtype <= CHIPD_U64;
}

/* type.c */
size_t type_bytes(struct element_type type);
const char *type_text(struct element_type type);
/* Byte order aside. */
bool types_agree(struct element_type a, struct element_type b);
struct element_type type_native(struct element_type type);
/* From "f32" or "{a: i16, b: f32}". */
struct element_type type_parse(const char *text, const char *what);
/* It lasts as long as the command. */
const chipd_record *record_from(const chipd_field *fields, size_t count, size_t bytes,
                                const char *what);
/* NULL if it has none of that name. */
const chipd_field *field_of(const chipd_record *record, const char *name);
/* Whether it has bytes of which only their number is known, as of a union. */
bool record_hides_members(const chipd_record *record);
/* With its sub-array and its lanes. */
size_t field_size(const chipd_field *field);

/* struct_text.c: the OpenCL C typedefs of a struct with this layout. */
const char *record_as_struct(const chipd_record *record, const char *name);

/* array.c. Sets `count` from the type and shape, and returns the bytes. */
size_t array_measure(struct array *array, const char *what);
/* The same, and gives it zeros. */
void array_allocate(struct array *array, const char *what);
void array_set_strides(struct array *array, bool fortran_order);
/* Moves its first element by so many bytes. */
void array_shift(struct array *array, int64_t bytes);
chipd_tensor array_as_tensor(const struct array *array);
struct array array_from_tensor(const chipd_tensor *tensor);
bool array_is_plain(const struct array *array);
bool shapes_agree(const struct array *a, const struct array *b);
/* A dense, C-ordered, native-endian copy in memory, or the array itself if it is that already.
 * array_at() and array_format_element() need such a one. */
struct array array_plain(const struct array *array, const char *what);
/* The same with one axis. */
struct array array_flat(const struct array *array, const char *what);
struct array array_field(const struct array *array, const char *name, const char *what);
/* Exact, for every plain type. */
long double complex array_at(const struct array *array, size_t index);
/* Such as "f32[2,3]". */
const char *array_describe(const struct array *array);
/* Adds "dtype" and "shape", and "record" if it has one. */
void array_put_layout(json_object *object, const struct array *array);

/* bits.c. array_state_type() gives an array of bits this type, if they can be of it. */
void array_state_type(struct array *array, chipd_dtype dtype);
/* array_require_type() refuses an array whose type has yet to be stated. */
void array_require_type(const struct array *array, const char *what);
/* array_require_numbers() refuses any array of bits, whose values a cast would get wrong. */
void array_require_numbers(const struct array *array, const char *what);

/* parts.c: moving arrays of any size in parts, with a progress bar. */
struct array array_load(struct array array, const char *what);
void array_copy(const struct array *to, const struct array *from, const char *what);
/* Passes on the elements as dense, C-ordered and of this type. */
void array_emit(const struct array *array, struct element_type type, const char *what,
                void (*write)(void *sink, const void *bytes, size_t size), void *sink);

/* number.c. Without a type, a number is an i64 if it is whole and an f64 if not. */
struct number {
    chipd_dtype dtype;
    _Alignas(8) uint8_t bytes[16];
};
bool number_recognize(const char *text);
struct number number_parse(const char *text, chipd_dtype dtype, const char *what);
/* number_parse_as_pair() gives the two parts of a complex number as a vector of a real type. */
struct array number_parse_as_pair(const char *text, chipd_dtype dtype, const char *what);

/* literal.c. From "[[1,2],[3,4]]". */
struct array literal_parse(const char *text, chipd_dtype dtype, const char *what);
/* size_check_spelling() refuses a size that could be read in two ways, as 0x2 and 024 can. */
void size_check_spelling(const char *size, bool follows_x, const char *what);
/* From "f32:4x8", "f32:4,8" or "4x8", with no data. False if the text has another form. */
bool layout_parse(const char *text, struct array *array, const char *what);

/* struct_literal.c: one record from "0.5,4", "{0.5,{1,2}}" or "dt=0.5,n=4". */
bool struct_literal_recognize(const char *text);
struct array struct_literal_parse(const char *text, const chipd_record *record, const char *what);

/* view.c: applies what follows a tensor's name, such as [::-1,:4].T or ['mass']. */
struct array array_view(struct array array, const char *suffixes, const char *what);
/* Cuts the last of those off the text. False if there is none. */
bool strip_suffix(char *text);

/* print.c. As NumPy prints it. */
const char *array_format(const struct array *array);

/* cells.c. The elements of a flat array, lined up as NumPy does. */
const char **array_format_cells(const struct array *array);
/* One element of a plain type, in the fewest digits that tell it from its neighbours. */
const char *array_format_element(const struct array *array, size_t index);
/* The same for one part of a float or a complex. */
const char *format_shortest(double value, chipd_dtype dtype, bool plus);

/* values_json.c: adds "values", as nested lists, if the array is small and JSON is wanted. A
 * complex number is a pair, a record is an object, and what is not finite is "nan", "inf" or
 * "-inf". */
void array_put_values(json_object *object, const struct array *array);

/* compare.c. NULL if they agree, as for NumPy's isclose, or else how they differ. */
const char *array_compare(const struct array *got, const struct array *wanted, double rtol,
                          double atol);

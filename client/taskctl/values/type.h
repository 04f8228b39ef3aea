/* The types of elements: numbers, and records of them. */
#pragma once

#include <chipd/chipd.h>

/* A zeroed one means that the type is not known. */
struct element_type {
    chipd_dtype dtype;
    const chipd_record *record; /* NULL unless `dtype` is CHIPD_RECORD. */
};

/* dtype_is_complex() says whether an element has a real and an imaginary part. */
static inline bool dtype_is_complex(chipd_dtype dtype) {
    return dtype == CHIPD_C64 || dtype == CHIPD_C128;
}

/* dtype_real_part() returns the type of a complex number's parts, or else the type itself. */
static inline chipd_dtype dtype_real_part(chipd_dtype dtype) {
    if (!dtype_is_complex(dtype))
        return dtype;
    return dtype == CHIPD_C64 ? CHIPD_F32 : CHIPD_F64;
}

/* dtype_is_integer() says whether the type is an integer or bool. */
static inline bool dtype_is_integer(chipd_dtype dtype) {
    return dtype >= CHIPD_BOOL && dtype <= CHIPD_U64;
}

/* type_bytes() returns the size of one element. */
size_t type_bytes(struct element_type type);
/* type_text() returns the type as type_parse() reads it. */
const char *type_text(struct element_type type);
/* types_agree() says whether two types are equal apart from byte order. */
bool types_agree(struct element_type a, struct element_type b);
/* type_native() returns the type with every field in the host's byte order. */
struct element_type type_native(struct element_type type);
/* type_parse() reads a type such as "f32" or "{a: i16, b: f32}", or fails. */
struct element_type type_parse(const char *text, const char *what);

/* record_create_for_command() makes a record that lasts as long as the command. */
const chipd_record *record_create_for_command(const chipd_field *fields, size_t count, size_t bytes,
                                              const char *what);
/* record_find_field() returns the field of this name, or NULL. */
const chipd_field *record_find_field(const chipd_record *record, const char *name);
/* record_hides_members() says whether the record has a part of which only the size is known, as a
 * union is. */
bool record_hides_members(const chipd_record *record);
/* field_size() returns the bytes of a field, with all its axes and lanes. */
size_t field_size(const chipd_field *field);

/* A record describes a struct as an element type. It is immutable once made, and the arena that it
 * was made in owns it. Pure. */
#pragma once

#include "core/base/arena.h"
#include "core/tensor/dtype.h"

/* This limit lets a record's text fit in a message beside others. */
#define MAX_RECORD_TEXT_BYTES (64 * KIB)

struct chipd_record {
    chipd_record_info info; /* a field's lanes are 1 or more */
    uint64_t alignment;     /* of its most aligned field, or 1 if it is packed */
    size_t total_fields;    /* those of nested records included */
    unsigned depth;         /* 1 if no field is a record */
    bool has_big_endian;    /* some field is, at any depth */
};

/* record_make() checks the fields and sorts them into a new record of `bytes`. The record borrows
 * their names, shapes and nested records. */
chipd_status record_make(struct arena *arena, const chipd_field *fields, size_t count,
                         uint64_t bytes, const chipd_record **out);

enum record_order {
    RECORD_AS_IT_IS,
    RECORD_NATIVE /* without the flag CHIPD_BIG_ENDIAN on any field */
};

/* record_copy() copies a record and all that it points to into the arena. NULL gives NULL. */
chipd_status record_copy(struct arena *arena, const chipd_record *record, enum record_order order,
                         const chipd_record **out);
/* record_identical() says whether the records are equal, and in the same byte order too. */
bool record_identical(const chipd_record *a, const chipd_record *b);
/* record_find() returns the field of this name, or NULL. `guess` is the index to try first. */
const chipd_field *record_find(const chipd_record *record, const char *name, size_t guess);

/* field_type() returns the type of the field's elements. */
static inline struct type field_type(const chipd_field *field) {
    return (struct type){field->dtype, field->record};
}

/* field_item_bytes() returns the size of one item of the field's sub-array, with all its lanes. The
 * field must have passed field_check(), here and in the three functions below. */
uint64_t field_item_bytes(const chipd_field *field);
/* field_items() returns the number of items in the field's sub-array, or 1 if it has none. */
uint64_t field_items(const chipd_field *field);
/* field_alignment() returns the alignment that OpenCL C gives the field. */
uint64_t field_alignment(const chipd_field *field);
/* field_bytes() returns the size of the whole field. */
static inline uint64_t field_bytes(const chipd_field *field) {
    return field_item_bytes(field) * field_items(field);
}
/* field_check() checks a field's type, shape, lanes and flags. It does not look at the name or the
 * offset. */
chipd_status field_check(const chipd_field *field);

/* Records: immutable once made, and owned by the arena that they were made in. Pure. */
#pragma once

#include "core/base/text.h"
#include "core/tensor/parser.h"

/* So that a record's text fits in a message beside others. */
#define MAX_RECORD_TEXT_BYTES (64 * KIB)

struct chipd_record {
    chipd_record_info info; /* a field's lanes are 1 or more */
    uint64_t alignment;     /* of its most aligned field, or 1 if it is packed */
    size_t total_fields;    /* those of nested records included */
    unsigned depth;
    bool has_big_endian;
};

/* Checks and sorts the fields. It borrows what they point to. */
chipd_status record_make(struct arena *arena, const chipd_field *fields, size_t count,
                         uint64_t bytes, const chipd_record **out);

enum record_order {
    RECORD_AS_IT_IS,
    RECORD_NATIVE
};

/* Copies deeply. NULL gives NULL. */
chipd_status record_copy(struct arena *arena, const chipd_record *record, enum record_order order,
                         const chipd_record **out);
/* Equal, and in the same byte order. */
bool record_identical(const chipd_record *a, const chipd_record *b);
/* NULL if there is none. `guess` is the index to try first. */
const chipd_field *record_find(const chipd_record *record, const char *name, size_t guess);

static inline struct type field_type(const chipd_field *field) {
    return (struct type){field->dtype, field->record};
}

/* These need a field that field_check() has accepted. An item is one of the sub-array's. */
uint64_t field_item_bytes(const chipd_field *field);
uint64_t field_items(const chipd_field *field);
uint64_t field_alignment(const chipd_field *field);
static inline uint64_t field_bytes(const chipd_field *field) {
    return field_item_bytes(field) * field_items(field);
}
/* All but its offset. */
chipd_status field_check(const chipd_field *field);

/* record_text.c */
chipd_status record_parse(struct arena *arena, const char *text, const chipd_record **out);
bool parser_at_record(struct parser *parser);
chipd_status record_parse_at(struct parser *parser, const chipd_record **out);
void text_add_record(struct text *text, const chipd_record *record);

/* record_match.c: whether a kernel that declares `wanted` finds its members in `given`. Members go
 * by offset, so names may differ, but a name that both have must be at one place. */
chipd_status record_check_layout(const chipd_record *given, const chipd_record *wanted);
/* Whether it is an array of this type, but for names and the idle lane of a float3. */
bool record_is_made_of(const chipd_record *record, chipd_dtype dtype);

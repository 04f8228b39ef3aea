/* Checking, copying and comparing records, and writing their text. record_parse.h has the text's
 * grammar. */
#include "core/tensor/record.h"

#include "core/base/error.h"
#include "core/tensor/parser.h"

#include <inttypes.h>
#include <string.h>

// NOLINTBEGIN(misc-no-recursion): as deep as records nest

uint64_t field_item_bytes(const chipd_field *field) {
    return type_size(field_type(field)) * lanes_room(field->lanes ? field->lanes : 1);
}

uint64_t field_items(const chipd_field *field) {
    uint64_t count = 1;
    for (uint32_t i = 0; i < field->rank; i++)
        count *= (uint64_t)field->shape[i];
    return count;
}

/* field_alignment() treats a complex number as a vector of two, as a kernel does. */
uint64_t field_alignment(const chipd_field *field) {
    return field->record ? field->record->alignment : field_item_bytes(field);
}

chipd_status field_check(const chipd_field *field) {
    uint64_t bytes;
    uint32_t lanes = field->lanes;
    TRY(type_tensor_bytes(field_type(field), field->rank, field->shape, &bytes));
    if (field->reserved[0] || field->reserved[1])
        return FAIL(CHIPD_ERR_UNSUPPORTED, "it sets what libchipd " CHIPD_VERSION " reserves");
    if (lanes > 1 && (field->record || dtype_of(field->dtype)->part))
        return FAIL(CHIPD_ERR_ARGUMENT, "only a real type can have lanes");
    if (lanes > 4 && lanes != 8 && lanes != 16)
        return FAIL(CHIPD_ERR_ARGUMENT, "a vector has 2, 3, 4, 8 or 16 lanes, not %u", lanes);
    if (field->flags & ~(field->record ? 0 : CHIPD_BIG_ENDIAN | CHIPD_TEXT))
        return FAIL(CHIPD_ERR_ARGUMENT, "it cannot have the flags 0x%x", field->flags);
    if (field->flags & CHIPD_TEXT && (field->dtype != CHIPD_I8 || !field->rank || lanes > 1))
        return FAIL(CHIPD_ERR_ARGUMENT, "text is a sub-array of i8");
    if (!bytes)
        return FAIL(CHIPD_ERR_ARGUMENT, "it has no elements");
    if (bytes > CHIPD_MAX_RECORD_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "%" PRIu64 " bytes are over the limit of %zu for a record",
                    bytes, CHIPD_MAX_RECORD_BYTES);
    return CHIPD_OK;
}

/* insert_field() checks the field, and inserts it by its offset among the `count` that are
 * there. */
static chipd_status insert_field(chipd_field *fields, size_t count, chipd_field field,
                                 uint64_t bytes) {
    TRY(text_check_name(field.name));
    TRY(field_check(&field));
    if (!range_inside(field.offset, field_bytes(&field), bytes))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "its %" PRIu64 " bytes at offset %" PRIu64
                    " reach outside a record of %" PRIu64,
                    field_bytes(&field), field.offset, bytes);
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, field.name) == 0)
            return FAIL(CHIPD_ERR_ARGUMENT, "two fields have that name");
    if (!field.lanes)
        field.lanes = 1;
    if (chipd_dtype_size(field.dtype) == 1)
        field.flags &= ~CHIPD_BIG_ENDIAN;
    for (; count && fields[count - 1].offset > field.offset; count--)
        fields[count] = fields[count - 1];
    fields[count] = field;
    return CHIPD_OK;
}

/* summarize_fields() works out the record's alignment, depth and byte order. It refuses fields that
 * overlap, and a record that is over a limit. */
static chipd_status summarize_fields(chipd_record *record) {
    bool packed = false;
    for (size_t i = 0; i < record->info.field_count; i++) {
        const chipd_field *field = &record->info.fields[i];
        if (i && field[-1].offset + field_bytes(&field[-1]) > field->offset)
            return FAIL(CHIPD_ERR_ARGUMENT, "the fields '%s' and '%s' overlap", field[-1].name,
                        field->name);
        packed |= (field->offset | record->info.bytes) % field_alignment(field) != 0;
        record->alignment = max_u64(record->alignment, field_alignment(field));
        record->has_big_endian |= (field->flags & CHIPD_BIG_ENDIAN) != 0;
        if (field->record) {
            record->has_big_endian |= field->record->has_big_endian;
            record->total_fields += field->record->total_fields;
            record->depth = (unsigned)max_u64(record->depth, field->record->depth + 1);
        }
    }
    if (packed)
        record->alignment = 1;
    if (record->total_fields > CHIPD_MAX_RECORD_FIELDS)
        return FAIL(CHIPD_ERR_LIMIT, "%zu fields are over the limit of %d", record->total_fields,
                    CHIPD_MAX_RECORD_FIELDS);
    if (record->depth > CHIPD_MAX_RECORD_DEPTH)
        return FAIL(CHIPD_ERR_LIMIT, "records nest deeper than the limit of %d",
                    CHIPD_MAX_RECORD_DEPTH);
    return CHIPD_OK;
}

static void add_name(struct text *text, const char *name) {
    if (word_length(name) == strlen(name)) {
        text_add(text, "%s", name);
        return;
    }
    text_add(text, "\"");
    for (; *name; name++)
        text_add(text, "%s%c", strchr("\"\\", *name) ? "\\" : "", *name);
    text_add(text, "\"");
}

static void add_field(struct text *text, const chipd_field *field) {
    add_name(text, field->name);
    text_add(text, ": %s%s", field->flags & CHIPD_BIG_ENDIAN ? ">" : "",
             field->flags & CHIPD_TEXT ? "text" : type_label(field_type(field)));
    if (field->lanes > 1)
        text_add(text, "x%u", field->lanes);
    for (uint32_t i = 0; i < field->rank; i++)
        text_add(text, "%s%" PRId64 "%s", i ? "," : "[", field->shape[i],
                 i + 1 == field->rank ? "]" : "");
}

/* text_add_record() leaves out the offsets and the size wherever the parser would work out the
 * same. */
static void text_add_record(struct text *text, const chipd_record *record) {
    bool packed = false;
    for (size_t i = 0; i < record->info.field_count; i++)
        packed |= field_alignment(&record->info.fields[i]) > record->alignment;
    text_add(text, "%s{", packed ? "packed " : "");
    uint64_t end = 0;
    for (size_t i = 0; i < record->info.field_count; i++) {
        const chipd_field *field = &record->info.fields[i];
        text_add(text, "%s", i ? ", " : "");
        add_field(text, field);
        if (field->offset != align_up(end, packed ? 1 : field_alignment(field)))
            text_add(text, " @%" PRIu64, field->offset);
        end = field->offset + field_bytes(field);
    }
    text_add(text, "}");
    if (record->info.bytes != align_up(end, record->alignment))
        text_add(text, " size %" PRIu64, record->info.bytes);
}

static chipd_status write_text(struct arena *arena, chipd_record *record) {
    struct text text = {0};
    text_add_record(&text, record);
    if (text.length > MAX_RECORD_TEXT_BYTES)
        return FAIL(CHIPD_ERR_LIMIT, "the record's text has %zu bytes, and the limit is %zu",
                    text.length, MAX_RECORD_TEXT_BYTES);
    text = (struct text){arena_alloc(arena, text.length + 1), text.length + 1, 0};
    if (!text.buffer)
        return FAIL_NO_MEMORY();
    text_add_record(&text, record);
    record->info.text = text.buffer;
    return CHIPD_OK;
}

chipd_status record_make(struct arena *arena, const chipd_field *fields, size_t count,
                         uint64_t bytes, const chipd_record **out) {
    if (!bytes || bytes > CHIPD_MAX_RECORD_BYTES)
        return FAIL(bytes ? CHIPD_ERR_LIMIT : CHIPD_ERR_ARGUMENT,
                    "a record has 1 to %zu bytes, not %" PRIu64, CHIPD_MAX_RECORD_BYTES, bytes);
    if (count > CHIPD_MAX_RECORD_FIELDS)
        return FAIL(CHIPD_ERR_LIMIT, "%zu fields are over the limit of %d", count,
                    CHIPD_MAX_RECORD_FIELDS);
    chipd_record *record = arena_alloc(arena, sizeof *record);
    chipd_field *sorted = arena_array(arena, count, sizeof *sorted);
    if (!record || !sorted)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++) {
        if (!fields[i].name || !*fields[i].name)
            return FAIL(CHIPD_ERR_ARGUMENT, "field %zu has no name", i + 1);
        TRY_IN(insert_field(sorted, i, fields[i], bytes), "field '%.64s'", fields[i].name);
    }
    *record = (chipd_record){
        .info = {.bytes = bytes, .fields = sorted, .field_count = count},
        .alignment = 1,
        .total_fields = count,
        .depth = 1,
    };
    TRY(summarize_fields(record));
    TRY(write_text(arena, record));
    *out = record;
    return CHIPD_OK;
}

chipd_status record_copy(struct arena *arena, const chipd_record *record, enum record_order order,
                         const chipd_record **out) {
    *out = NULL;
    if (!record)
        return CHIPD_OK;
    chipd_record *copy = arena_copy(arena, record, sizeof *copy);
    chipd_field *fields =
        arena_copy(arena, record->info.fields, record->info.field_count * sizeof *fields);
    const char *text = arena_string(arena, record->info.text);
    if (!copy || !fields || !text)
        return FAIL_NO_MEMORY();
    copy->info.text = text;
    copy->info.fields = fields;
    for (chipd_field *field = fields; field < fields + record->info.field_count; field++) {
        field->name = arena_string(arena, field->name);
        field->shape = arena_copy(arena, field->shape, field->rank * sizeof *field->shape);
        if (!field->name || !field->shape)
            return FAIL_NO_MEMORY();
        if (order == RECORD_NATIVE)
            field->flags &= ~CHIPD_BIG_ENDIAN;
        TRY(record_copy(arena, field->record, order, &field->record));
    }
    if (order == RECORD_NATIVE && record->has_big_endian) {
        copy->has_big_endian = false;
        TRY(write_text(arena, copy));
    }
    *out = copy;
    return CHIPD_OK;
}

/* same_fields() compares two records. Of their fields' flags, it compares only those in `flags`. */
static bool same_fields(const chipd_record *a, const chipd_record *b, uint32_t flags) {
    if (a->info.bytes != b->info.bytes || a->info.field_count != b->info.field_count)
        return false;
    for (size_t i = 0; a != b && i < a->info.field_count; i++) {
        const chipd_field *x = &a->info.fields[i], *y = &b->info.fields[i];
        if (x->offset != y->offset || x->dtype != y->dtype || x->lanes != y->lanes ||
            (x->flags ^ y->flags) & flags || x->rank != y->rank || strcmp(x->name, y->name) != 0 ||
            (x->rank && memcmp(x->shape, y->shape, x->rank * sizeof *x->shape) != 0) ||
            (x->record && !same_fields(x->record, y->record, flags)))
            return false;
    }
    return true;
}

// NOLINTEND(misc-no-recursion)

bool record_identical(const chipd_record *a, const chipd_record *b) {
    return same_fields(a, b, CHIPD_BIG_ENDIAN);
}

bool chipd_record_equal(const chipd_record *a, const chipd_record *b) {
    return a && b && same_fields(a, b, 0);
}

const chipd_field *record_find(const chipd_record *record, const char *name, size_t guess) {
    for (size_t i = 0; i < record->info.field_count; i++) {
        const chipd_field *field = &record->info.fields[(guess + i) % record->info.field_count];
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}

/* Holding a caller's record against a kernel's struct. */
#include "core/base/error.h"
#include "core/tensor/record.h"

#include <inttypes.h>
#include <string.h>

// NOLINTBEGIN(misc-no-recursion): as deep as records nest

/* The fields around a byte, from the outermost in. The last is of a plain type. */
struct path {
    const chipd_field *fields[CHIPD_MAX_RECORD_DEPTH];
    size_t depth;
    uint64_t start, end; /* of the unbroken elements there */
};

static const chipd_field *field_at(const chipd_record *record, uint64_t offset) {
    size_t low = 0;
    for (size_t high = record->info.field_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (record->info.fields[middle].offset > offset)
            high = middle;
        else
            low = middle + 1;
    }
    const chipd_field *field = low ? &record->info.fields[low - 1] : NULL;
    return field && offset < field->offset + field_bytes(field) ? field : NULL;
}

/* The innermost field, or NULL for padding. The idle lane of a float3 counts as its own. */
static const chipd_field *follow(const chipd_record *record, uint64_t offset, struct path *path) {
    *path = (struct path){.depth = 0};
    for (const chipd_field *field; (field = field_at(record, offset - path->start));) {
        path->fields[path->depth++] = field;
        path->start += field->offset;
        path->end = path->start + field_bytes(field);
        if (!(record = field->record))
            return field;
        path->start += (offset - path->start) / record->info.bytes * record->info.bytes;
    }
    return NULL;
}

static const char *path_label(struct text text, const struct path *path) {
    for (size_t i = 0; i < path->depth; i++)
        text_add(&text, "%s%s", i ? "." : "", path->fields[i]->name);
    return text.buffer;
}
#define PATH_LABEL(path) path_label(TEXT_ON_STACK(256), path)

/* A struct may spell out as a member what a record leaves as padding, or fills with anything. */
static bool is_filler(const chipd_field *field) {
    static const char *const names[] = {"pad", "padding", "reserved", "unused"};
    const char *name = field->name + strspn(field->name, "_");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = strlen(names[i]);
        if (strncmp(name, names[i], length) == 0 &&
            !name[length + strspn(name + length, "_0123456789")])
            return true;
    }
    return false;
}

static bool fits(const chipd_field *given, const struct path *at, const chipd_field *wanted,
                 uint64_t offset) {
    if (given->flags & CHIPD_TEXT || (wanted->dtype == CHIPD_BOOL && given->dtype != CHIPD_BOOL))
        return chipd_dtype_size(wanted->dtype) == 1 && chipd_dtype_size(given->dtype) == 1;
    return (offset - at->start) % chipd_dtype_size(wanted->dtype) == 0 &&
           dtype_passes_for(given->dtype, wanted->dtype, 2);
}

static chipd_status check_elements(const chipd_record *given, const struct path *member,
                                   uint64_t offset, uint64_t end) {
    const chipd_field *wanted = member->fields[member->depth - 1];
    for (struct path at; offset < end; offset = at.end) {
        const chipd_field *field = follow(given, offset, &at);
        if (!field)
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "the record has padding at offset %" PRIu64
                        ", where the kernel's struct has '%s' (%s)",
                        offset, PATH_LABEL(member), dtype_label(wanted->dtype));
        if (!fits(field, &at, wanted, offset))
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "the field '%s' is %s at offset %" PRIu64
                        ", and the kernel's struct has '%s' (%s) at offset %" PRIu64,
                        PATH_LABEL(&at), dtype_label(field->dtype), at.start, PATH_LABEL(member),
                        dtype_label(wanted->dtype), offset);
    }
    return CHIPD_OK;
}

/* Whether the record has a sub-array of records just there, so that one item speaks for all. */
static bool repeats(const chipd_record *record, uint64_t start, const chipd_field *wanted) {
    for (const chipd_field *field; (field = field_at(record, start)) && field->record;) {
        record = field->record;
        if (field->offset == start && field_bytes(field) == field_bytes(wanted) &&
            record->info.bytes == wanted->record->info.bytes)
            return true;
        start = (start - field->offset) % record->info.bytes;
    }
    return false;
}

static chipd_status check_members(const chipd_record *given, const chipd_record *wanted,
                                  uint64_t base, struct path *member) {
    for (size_t i = 0; i < wanted->info.field_count; i++) {
        const chipd_field *field = &wanted->info.fields[i];
        if (is_filler(field))
            continue;
        member->fields[member->depth++] = field;
        bool unbroken = !field->record && field->lanes != 3;
        uint64_t step = unbroken ? field_bytes(field) : field_item_bytes(field);
        uint64_t start = base + field->offset, end = start + field_bytes(field);
        if (field->record && repeats(given, start, field))
            end = start + step;
        for (uint64_t at = start; at < end; at += step)
            TRY(field->record
                    ? check_members(given, field->record, at, member)
                    : check_elements(given, member, at, at + (unbroken ? step : step / 4 * 3)));
        member->depth--;
    }
    return CHIPD_OK;
}

static chipd_status check_names(const chipd_record *given, const chipd_record *wanted,
                                struct path *member) {
    for (size_t i = 0; i < wanted->info.field_count; i++) {
        const chipd_field *own = &wanted->info.fields[i], *field = record_find(given, own->name, i);
        if (!field || is_filler(own))
            continue;
        member->fields[member->depth++] = own;
        if (field->offset != own->offset)
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "the field '%s' is at offset %" PRIu64 ", and at %" PRIu64
                        " in the kernel's struct",
                        PATH_LABEL(member), field->offset, own->offset);
        if (field->record && own->record)
            TRY(check_names(field->record, own->record, member));
        member->depth--;
    }
    return CHIPD_OK;
}

chipd_status record_check_layout(const chipd_record *given, const chipd_record *wanted) {
    if (given->info.bytes != wanted->info.bytes)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "the record has %" PRIu64 " bytes, and the kernel's struct has %" PRIu64 "%s",
                    given->info.bytes, wanted->info.bytes,
                    given->alignment < wanted->alignment &&
                            strncmp(given->info.text, "packed", strlen("packed")) == 0
                        ? " (cast it, or in NumPy give align=True)"
                        : "");
    if (chipd_record_equal(given, wanted))
        return CHIPD_OK;
    TRY(check_names(given, wanted, &(struct path){.depth = 0}));
    return check_members(given, wanted, 0, &(struct path){.depth = 0});
}

bool record_is_made_of(const chipd_record *record, chipd_dtype dtype) {
    uint64_t covered = 0;
    for (size_t i = 0; i < record->info.field_count; i++) {
        const chipd_field *field = &record->info.fields[i];
        if (field->record ? !record_is_made_of(field->record, dtype)
                          : !dtype_passes_for(dtype, field->dtype, 2) &&
                                !dtype_passes_for(field->dtype, dtype, 2))
            return false;
        covered += field_bytes(field);
    }
    /* With no fields, nothing is known against it. */
    return !covered || covered == record->info.bytes;
}

// NOLINTEND(misc-no-recursion)

/* The check walks the members of the kernel's struct, and looks up what the record has at each
 * one's offset. */
#include "core/tensor/record_match.h"

#include "core/base/error.h"

#include <inttypes.h>
#include <string.h>

// NOLINTBEGIN(misc-no-recursion): as deep as records nest

/* A path lists the fields that contain a byte, from the outermost in. The last is of a plain
 * type. */
struct path {
    const chipd_field *fields[CHIPD_MAX_RECORD_DEPTH];
    size_t depth;
    uint64_t start, end; /* the bytes of that last field, counted from the outermost record */
};

/* field_at() returns the field that holds the byte, or NULL for padding. */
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

/* find_path() returns the innermost field that holds the byte, or NULL for padding. The unused lane
 * of a float3 belongs to its field. */
static const chipd_field *find_path(const chipd_record *record, uint64_t offset,
                                    struct path *path) {
    *path = (struct path){.depth = 0};
    for (;;) {
        const chipd_field *field = field_at(record, offset - path->start);
        if (!field)
            return NULL;
        assert(path->depth < COUNT_OF(path->fields));
        path->fields[path->depth++] = field;
        path->start += field->offset;
        path->end = path->start + field_bytes(field);
        if (!field->record)
            return field;
        record = field->record;
        path->start += (offset - path->start) / record->info.bytes * record->info.bytes;
    }
}

static const char *path_label(struct text text, const struct path *path) {
    for (size_t i = 0; i < path->depth; i++)
        text_add(&text, "%s%s", i ? "." : "", path->fields[i]->name);
    return text.buffer;
}
#define PATH_LABEL(path) path_label(TEXT_ON_STACK(256), path)

/* is_padding_member() says whether a member's name marks it as padding, as "_pad0" does. A record
 * may have anything in its place, or nothing. */
static bool is_padding_member(const chipd_field *field) {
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

static bool element_fits(const chipd_field *given, const struct path *at, const chipd_field *wanted,
                         uint64_t offset) {
    if (given->flags & CHIPD_TEXT || (wanted->dtype == CHIPD_BOOL && given->dtype != CHIPD_BOOL))
        return chipd_dtype_size(wanted->dtype) == 1 && chipd_dtype_size(given->dtype) == 1;
    return (offset - at->start) % chipd_dtype_size(wanted->dtype) == 0 &&
           dtype_passes_for(given->dtype, wanted->dtype, 2);
}

/* check_elements() checks that the record's bytes [offset, end) suit the plain type of `member`. */
static chipd_status check_elements(const chipd_record *given, const struct path *member,
                                   uint64_t offset, uint64_t end) {
    const chipd_field *wanted = member->fields[member->depth - 1];
    for (struct path at; offset < end; offset = at.end) {
        const chipd_field *field = find_path(given, offset, &at);
        if (!field)
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "the record has padding at offset %" PRIu64
                        ", where the kernel's struct has '%s' (%s)",
                        offset, PATH_LABEL(member), dtype_label(wanted->dtype));
        if (!element_fits(field, &at, wanted, offset))
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "the field '%s' is %s at offset %" PRIu64
                        ", and the kernel's struct has '%s' (%s) at offset %" PRIu64,
                        PATH_LABEL(&at), dtype_label(field->dtype), at.start, PATH_LABEL(member),
                        dtype_label(wanted->dtype), offset);
    }
    return CHIPD_OK;
}

/* has_matching_sub_array() says whether the record has a sub-array of records with the place and
 * the sizes of `wanted`. Checking one item then checks all. */
static bool has_matching_sub_array(const chipd_record *record, uint64_t start,
                                   const chipd_field *wanted) {
    for (;;) {
        const chipd_field *field = field_at(record, start);
        if (!field || !field->record)
            return false;
        record = field->record;
        if (field->offset == start && field_bytes(field) == field_bytes(wanted) &&
            record->info.bytes == wanted->record->info.bytes)
            return true;
        start = (start - field->offset) % record->info.bytes;
    }
}

static chipd_status check_members(const chipd_record *given, const chipd_record *wanted,
                                  uint64_t base, struct path *member) {
    for (size_t i = 0; i < wanted->info.field_count; i++) {
        const chipd_field *field = &wanted->info.fields[i];
        if (is_padding_member(field))
            continue;
        member->fields[member->depth++] = field;
        bool unbroken = !field->record && field->lanes != 3;
        uint64_t step = unbroken ? field_bytes(field) : field_item_bytes(field);
        uint64_t start = base + field->offset, end = start + field_bytes(field);
        if (field->record && has_matching_sub_array(given, start, field))
            end = start + step;
        /* The fourth lane of a float3 may hold anything. */
        uint64_t used = unbroken ? step : step / 4 * 3;
        for (uint64_t at = start; at < end; at += step) {
            if (field->record)
                TRY(check_members(given, field->record, at, member));
            else
                TRY(check_elements(given, member, at, at + used));
        }
        member->depth--;
    }
    return CHIPD_OK;
}

/* check_names() refuses a name that the two have at different offsets. */
static chipd_status check_names(const chipd_record *given, const chipd_record *wanted,
                                struct path *member) {
    for (size_t i = 0; i < wanted->info.field_count; i++) {
        const chipd_field *own = &wanted->info.fields[i], *field = record_find(given, own->name, i);
        if (!field || is_padding_member(own))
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
        if (field->record) {
            if (!record_is_made_of(field->record, dtype))
                return false;
        } else if (!dtype_passes_for(dtype, field->dtype, 2) &&
                   !dtype_passes_for(field->dtype, dtype, 2)) {
            return false;
        }
        covered += field_bytes(field);
    }
    /* With no fields, nothing is known against it. */
    return !covered || covered == record->info.bytes;
}

// NOLINTEND(misc-no-recursion)

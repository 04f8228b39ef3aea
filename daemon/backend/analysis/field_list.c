/* Growing the list, and merging the fields that overlap. */
#include "daemon/backend/analysis/field_list.h"

#include <string.h>

bool field_list_add(struct field_list *list, chipd_field field) {
    if (field_check(&field) || list->count == CHIPD_MAX_RECORD_FIELDS)
        return false;
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 8;
        chipd_field *more = arena_array(list->arena, capacity, sizeof *more);
        if (!more)
            return false;
        if (list->count)
            memcpy(more, list->fields, list->count * sizeof *more);
        list->fields = more;
        list->capacity = capacity;
    }
    list->fields[list->count++] = field;
    return true;
}

bool field_list_add_untyped(struct field_list *list, const char *name, uint64_t offset,
                            uint64_t bytes) {
    chipd_field untyped = {.name = name, .offset = offset, .dtype = CHIPD_RECORD};
    uint64_t end = offset + bytes;
    for (; list->count; list->count--) {
        const chipd_field *last = &list->fields[list->count - 1];
        if (last->offset + field_bytes(last) <= untyped.offset)
            break;
        end = max_u64(end, last->offset + field_bytes(last));
        untyped.name = last->name;
        untyped.offset = min_u64(untyped.offset, last->offset);
    }
    if (record_make(list->arena, NULL, 0, end - untyped.offset, &untyped.record))
        return false;
    return field_list_add(list, untyped);
}

/* Collecting the members of a kernel's struct as the fields of a record. This module is pure. */
#pragma once

#include "core/tensor/record.h"

/* A zeroed list, with its arena, is empty. The fields live in that arena. */
struct field_list {
    struct arena *arena;
    chipd_field *fields; /* by rising offset */
    size_t count, capacity;
};

/* field_list_add() appends a field. It returns false if the field is not valid, if there are too
 * many, or if memory runs out. */
bool field_list_add(struct field_list *list, chipd_field field);
/* field_list_add_untyped() appends bytes that have no one type, such as a union's or a bit-field's,
 * as a record without fields. Earlier fields that they overlap become part of it. */
bool field_list_add_untyped(struct field_list *list, const char *name, uint64_t offset,
                            uint64_t bytes);

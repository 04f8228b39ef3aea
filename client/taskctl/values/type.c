/* Element types: their sizes, their names and their records. */
#include "client/taskctl/values/type.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"

#include <string.h>

size_t type_bytes(struct element_type type) {
    return type.record ? chipd_record_inspect(type.record)->bytes : chipd_dtype_size(type.dtype);
}

const char *type_text(struct element_type type) {
    return type.record ? chipd_record_inspect(type.record)->text : chipd_dtype_name(type.dtype);
}

bool types_agree(struct element_type a, struct element_type b) {
    return a.record ? chipd_record_equal(a.record, b.record) : a.dtype == b.dtype;
}

const chipd_field *record_find_field(const chipd_record *record, const char *name) {
    const chipd_record_info *info = chipd_record_inspect(record);
    for (size_t i = 0; i < info->field_count; i++)
        if (strcmp(info->fields[i].name, name) == 0)
            return &info->fields[i];
    return NULL;
}

bool record_hides_members(const chipd_record *record) {
    return strstr(chipd_record_inspect(record)->text, "{}");
}

size_t field_size(const chipd_field *field) {
    size_t size = type_bytes((struct element_type){field->dtype, field->record});
    for (uint32_t i = 0; i < field->rank; i++)
        size *= (size_t)field->shape[i];
    /* A vector of three lanes takes the room of four. */
    return size * (field->lanes == 3 ? 4 : field->lanes);
}

static void destroy_record(void *record) {
    chipd_record_destroy(record);
}

/* keep() takes over a record until the command ends, and returns it. */
static const chipd_record *keep(chipd_record *record) {
    at_end(destroy_record, record);
    return record;
}

const chipd_record *record_create_for_command(const chipd_field *fields, size_t count, size_t bytes,
                                              const char *what) {
    chipd_record *record = NULL;
    check_in(what, chipd_record_create(fields, count, bytes, &record));
    return keep(record);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as records nest
struct element_type type_native(struct element_type type) {
    const chipd_record_info *info = chipd_record_inspect(type.record);
    /* A record's text marks each big-endian field with '>'. */
    if (!info || !strchr(info->text, '>'))
        return type;
    chipd_field *fields = allocate(info->field_count * sizeof *fields);
    for (size_t i = 0; i < info->field_count; i++) {
        fields[i] = info->fields[i];
        fields[i].flags &= ~CHIPD_BIG_ENDIAN;
        fields[i].record =
            type_native((struct element_type){CHIPD_RECORD, fields[i].record}).record;
    }
    type.record = record_create_for_command(fields, info->field_count, info->bytes, "a record");
    return type;
}

struct element_type type_parse(const char *text, const char *what) {
    if (strchr(text, '{')) {
        chipd_record *record = NULL;
        check_in(what, chipd_record_parse(text, &record));
        return (struct element_type){CHIPD_RECORD, keep(record)};
    }
    if (strcmp(text, "f8") == 0)
        fail_usage("%s: f8 is ambiguous; write f64 for NumPy's, or f8e4m3 or f8e5m2 for one byte",
                   what);
    if (strcmp(text, "float") == 0 || strcmp(text, "int") == 0 || strcmp(text, "long") == 0)
        fail_usage("%s: the size of %s differs between languages; write %c32 or %c64", what, text,
                   *text == 'f' ? 'f' : 'i', *text == 'f' ? 'f' : 'i');
    if (!chipd_dtype_parse(text))
        fail_usage("%s: '%s' is not an element type such as f32, i64 or {a: i16, b: f32}", what,
                   text);
    return (struct element_type){chipd_dtype_parse(text), NULL};
}

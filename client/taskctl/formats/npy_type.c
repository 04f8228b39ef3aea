/* Translating between NumPy's descriptions of types and chipd's. */
#include "client/taskctl/formats/npy_type.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <stdlib.h>
#include <string.h>

static const char *const codes[] = {
    [CHIPD_BOOL] = "b1", [CHIPD_I8] = "i1",    [CHIPD_U8] = "u1",  [CHIPD_I16] = "i2",
    [CHIPD_U16] = "u2",  [CHIPD_I32] = "i4",   [CHIPD_U32] = "u4", [CHIPD_I64] = "i8",
    [CHIPD_U64] = "u8",  [CHIPD_F16] = "f2",   [CHIPD_F32] = "f4", [CHIPD_F64] = "f8",
    [CHIPD_C64] = "c8",  [CHIPD_C128] = "c16",
};

/* lane_name() returns pyopencl's name for a lane. It has a vector as a record of such fields,
 * with x, y, z and w as their titles. */
static const char *lane_name(uint32_t lane, uint32_t lanes) {
    return lane == lanes ? "padding0" : format("s%u", lane);
}

/* ---- Reading ---- */

static _Noreturn void fail_unreadable(const char *path) {
    fail(CHIPD_ERR_FILE, "%s is not a sound .npy file: its element type cannot be read", path);
}

/* read_code() returns the type for a code such as '<f4', or fails. `field` may be NULL. */
static chipd_dtype read_code(const char *spelled, const char *path, const char *field) {
    const char *code = spelled + strspn(spelled, "<>|=");
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i] && strcmp(codes[i], code) == 0)
            return (chipd_dtype)i;
    const char *holder = field ? format("%s: the field '%s'", path, field) : path;
    if (*code == 'O')
        fail(CHIPD_ERR_UNSUPPORTED, "%s holds pickled Python objects, not numbers", holder);
    if (*code == 'U' || *code == 'S')
        fail(CHIPD_ERR_UNSUPPORTED, "%s holds text ('%s'), not numbers", holder, spelled);
    if (*code == 'V' || strcmp(code, "f1") == 0)
        fail(CHIPD_ERR_UNSUPPORTED, "%s holds raw bytes ('%s'), not numbers", holder, spelled);
    fail(CHIPD_ERR_UNSUPPORTED, "%s has the element type '%s', which chipd lacks%s", holder,
         spelled, *code == 'M' || *code == 'm' ? "; view times as int64" : "");
}

/* turn_into_vector() makes a field a vector if its record is pyopencl's form of one. */
static void turn_into_vector(chipd_field *field) {
    const chipd_record_info *info = chipd_record_inspect(field->record);
    uint32_t count = (uint32_t)info->field_count;
    if (count < 2 || count > 16 || count & (count - 1))
        return;
    chipd_field first = info->fields[0];
    uint32_t lanes = count == 4 && strcmp(info->fields[3].name, lane_name(3, 3)) == 0 ? 3 : count;
    for (uint32_t i = 0; i < count; i++) {
        const chipd_field *lane = &info->fields[i];
        if (strcmp(lane->name, lane_name(i, lanes)) != 0 || lane->dtype != first.dtype ||
            lane->flags != first.flags || lane->rank || lane->record || lane->lanes > 1 ||
            dtype_is_complex(lane->dtype) || info->bytes != count * chipd_dtype_size(lane->dtype))
            return;
    }
    field->record = NULL;
    field->dtype = first.dtype;
    field->flags = first.flags;
    field->lanes = lanes;
}

/* add_axis() gives a field one more axis, and multiplies `*bytes` by its size. */
static void add_axis(chipd_field *field, int64_t size, size_t *bytes, const char *path) {
    if (size < 0 || field->rank == CHIPD_MAX_RANK)
        fail_unreadable(path);
    if (__builtin_mul_overflow(*bytes, size, bytes) || *bytes > CHIPD_MAX_RECORD_BYTES)
        fail(CHIPD_ERR_LIMIT, "%s: its records are over the limit of %zu bytes", path,
             CHIPD_MAX_RECORD_BYTES);
    ((int64_t *)field->shape)[field->rank++] = size;
}

/* item_of() returns an item of a list. It returns NULL past the end, and for anything but a
 * list. */
static json_object *item_of(json_object *list, size_t index) {
    return json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, index)
                                                      : NULL;
}

// NOLINTBEGIN(misc-no-recursion): the header's depth is limited

/* read_field() reads (name, type) or (name, type, shape), and returns the field's bytes. */
static size_t read_field(json_object *entry, chipd_field *field, const char *path) {
    json_object *name = item_of(entry, 0), *type = item_of(entry, 1), *shape = item_of(entry, 2);
    /* A field with a title has (title, name) in place of its name. */
    if (item_of(name, 1))
        name = item_of(name, 1);
    if (!json_object_is_type(name, json_type_string) || !type)
        fail_unreadable(path);
    field->name = json_object_get_string(name);
    field->shape = allocate(CHIPD_MAX_RANK * sizeof *field->shape);
    const char *spelled =
        json_object_is_type(type, json_type_string) ? json_object_get_string(type) : NULL;
    const char *code = spelled ? spelled + strspn(spelled, "<>|=") : "";
    bool is_bytes = *code == 'V' || *code == 'S';
    if (is_bytes) {
        if (!code[1] || code[1 + strspn(code + 1, "0123456789")])
            fail_unreadable(path);
        field->dtype = *code == 'S' ? CHIPD_I8 : CHIPD_U8;
        field->flags = *code == 'S' ? CHIPD_TEXT : 0;
    } else if (spelled) {
        field->dtype = read_code(spelled, path, field->name);
        field->flags = *spelled == '>' ? CHIPD_BIG_ENDIAN : 0;
    } else {
        field->dtype = CHIPD_RECORD;
        field->record = npy_type_from(type, &(bool){false}, path).record;
    }
    size_t bytes = type_bytes((struct element_type){field->dtype, field->record});
    if (field->record)
        turn_into_vector(field);
    if (json_object_is_type(shape, json_type_int))
        add_axis(field, json_object_get_int64(shape), &bytes, path);
    for (size_t i = 0; item_of(shape, i); i++)
        add_axis(field, json_object_get_int64(item_of(shape, i)), &bytes, path);
    if (is_bytes)
        add_axis(field, strtoll(code + 1, NULL, 10), &bytes, path);
    return bytes;
}

bool npy_type_is_lost(json_object *descr, struct array *array) {
    if (!json_object_is_type(descr, json_type_string))
        return false;
    const char *spelled = json_object_get_string(descr), *code = spelled + strspn(spelled, "<>|=");
    if (strcmp(code, "V2") != 0 && strcmp(code, "V1") != 0 && strcmp(code, "f1") != 0)
        return false;
    array->type = (struct element_type){code[1] == '2' ? CHIPD_U16 : CHIPD_U8};
    array->big_endian = *spelled == '>';
    array->stored_as = code;
    array->needs_type = true;
    return true;
}

struct element_type npy_type_from(json_object *descr, bool *big_endian, const char *path) {
    if (json_object_is_type(descr, json_type_string)) {
        *big_endian = *json_object_get_string(descr) == '>';
        return (struct element_type){read_code(json_object_get_string(descr), path, NULL), NULL};
    }
    if (!item_of(descr, 0))
        fail_unreadable(path);
    chipd_field *fields = allocate(json_object_array_length(descr) * sizeof *fields);
    size_t count = 0, offset = 0;
    for (size_t i = 0; item_of(descr, i); i++) {
        fields[count] = (chipd_field){.offset = offset};
        offset += read_field(item_of(descr, i), &fields[count], path);
        bool is_padding = !*fields[count].name;
        if (!is_padding)
            count++;
    }
    return (struct element_type){CHIPD_RECORD,
                                 record_create_for_command(fields, count, offset, path)};
}

/* ---- Writing ---- */

static const char *quote(const char *name) {
    char *quoted = allocate(2 * strlen(name) + 3), *end = quoted;
    *end++ = '\'';
    for (; *name; name++) {
        if (*name == '\'' || *name == '\\')
            *end++ = '\\';
        *end++ = *name;
    }
    *end = '\'';
    return quoted;
}

static const char *add_entry(const char *list, const char *entry) {
    return format("%s%s%s", list, *list ? ", " : "", entry);
}

static const char *vector_text(const char *type, uint32_t lanes) {
    const char *list = "";
    for (uint32_t i = 0; i < (lanes == 3 ? 4 : lanes); i++) {
        const char *name = quote(lane_name(i, lanes));
        if (i < 4 && i < lanes)
            name = format("('%c', %s)", "xyzw"[i], name);
        list = add_entry(list, format("(%s, %s)", name, type));
    }
    return format("[%s]", list);
}

static const char *describe(struct element_type type, bool is_field, const char *path);

static const char *field_text(const chipd_field *field, const char *path) {
    uint32_t rank = field->rank;
    const char *type;
    if (field->flags & CHIPD_TEXT) {
        /* The last axis of a text is its length. */
        rank--;
        type = format("'|S%lld'", (long long)field->shape[rank]);
    } else {
        type = describe((struct element_type){field->dtype, field->record}, true,
                        format("%s, for its field '%s'", path, field->name));
    }
    const char *shape = "";
    for (uint32_t i = 0; i < rank; i++)
        shape = add_entry(shape, format("%lld", (long long)field->shape[i]));
    return format("(%s, %s%s)", quote(field->name),
                  field->lanes > 1 ? vector_text(type, field->lanes) : type,
                  rank ? format(", (%s%s)", shape, rank == 1 ? "," : "") : "");
}

/* describe() returns a type's description. Each gap between a record's fields becomes a field
 * with no name. */
static const char *describe(struct element_type type, bool is_field, const char *path) {
    const chipd_record_info *info = chipd_record_inspect(type.record);
    if (!info && (type.dtype >= COUNT_OF(codes) || !codes[type.dtype]))
        fail(CHIPD_ERR_UNSUPPORTED,
             "cannot save %s: NumPy's files cannot hold %s; use .safetensors, or cast it to f32",
             path, type_text(type));
    if (!info)
        return format("'%c%s'", type_bytes(type) > 1 ? '<' : '|', codes[type.dtype]);
    if (!info->field_count && is_field)
        return format("'|V%zu'", type_bytes(type));
    const char *list = "";
    for (size_t i = 0, end = 0; i <= info->field_count; i++) {
        size_t next = i < info->field_count ? info->fields[i].offset : info->bytes;
        if (next > end)
            list = add_entry(list, format("('', '|V%zu')", next - end));
        if (i < info->field_count) {
            list = add_entry(list, field_text(&info->fields[i], path));
            end = next + field_size(&info->fields[i]);
        }
    }
    return format("[%s]", list);
}

// NOLINTEND(misc-no-recursion)

const char *npy_type_text(struct element_type type, const char *path) {
    return describe(type, false, path);
}

void npy_type_check(struct element_type type, const char *path) {
    npy_type_text(type, path);
}

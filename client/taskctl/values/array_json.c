/* The layout and the elements of an array as JSON. */
#include "client/taskctl/values/array_json.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/cells.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <math.h>
#include <string.h>

/* Even a few records can be too large to show. */
#define MAX_BYTES (256 << 10)

static json_object *real_to_json(long double value, chipd_dtype dtype) {
    const char *text = format_shortest((double)value, dtype, false);
    return isfinite(value) ? json_object_new_double_s((double)value, text)
                           : json_object_new_string(text);
}

static json_object *number_to_json(const struct array *array, size_t index) {
    chipd_dtype dtype = array->type.dtype;
    long double complex value = array_at(array, index);
    if (dtype == CHIPD_BOOL)
        return json_object_new_boolean(creall(value) != 0);
    if (dtype_is_integer(dtype))
        return creall(value) < 0 ? json_object_new_int64((int64_t)creall(value))
                                 : json_object_new_uint64((uint64_t)creall(value));
    if (!dtype_is_complex(dtype))
        return real_to_json(creall(value), dtype);
    json_object *pair = json_object_new_array();
    append(pair, real_to_json(creall(value), dtype));
    append(pair, real_to_json(cimagl(value), dtype));
    return pair;
}

// NOLINTBEGIN(misc-no-recursion): as deep as there are axes and records

static json_object *axes_to_json(const struct array *plain, uint32_t axis, size_t *next);

static json_object *record_to_json(const struct array *plain, size_t index) {
    const chipd_record_info *info = chipd_record_inspect(plain->type.record);
    struct array one = {plain->type, .count = 1, .data = plain->data + index * info->bytes};
    json_object *object = json_object_new_object();
    for (const chipd_field *field = info->fields; field < info->fields + info->field_count;
         field++) {
        struct array view = array_field(&one, field->name, field->name);
        view = array_to_contiguous(&view, field->name);
        put(object, field->name, axes_to_json(&view, 0, &(size_t){0}));
    }
    return object;
}

/* axes_to_json() returns the elements from `*next` on as nested lists, and moves `*next` past
 * them. */
static json_object *axes_to_json(const struct array *plain, uint32_t axis, size_t *next) {
    if (axis == plain->rank) {
        size_t index = (*next)++;
        return plain->type.record ? record_to_json(plain, index) : number_to_json(plain, index);
    }
    json_object *list = json_object_new_array();
    for (int64_t i = 0; plain->count && i < plain->shape[axis]; i++)
        append(list, axes_to_json(plain, axis + 1, next));
    return list;
}

// NOLINTEND(misc-no-recursion)

void array_put_layout(json_object *object, const struct array *array) {
    put_text(object, "dtype", array->type.record ? "record" : type_text(array->type));
    if (array->type.record)
        put_text(object, "record", type_text(array->type));
    json_object *shape = put(object, "shape", json_object_new_array());
    for (uint32_t i = 0; i < array->rank; i++)
        append(shape, json_object_new_int64(array->shape[i]));
}

void array_put_values(json_object *object, const struct array *array) {
    if (!output_is_json() || array->count > SMALL_ARRAY ||
        array->count * type_bytes(array->type) > MAX_BYTES)
        return;
    struct array plain = array_to_contiguous(array, "the values");
    put(object, "values", axes_to_json(&plain, 0, &(size_t){0}));
}

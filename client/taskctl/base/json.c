/* Short ways to build JSON with json-c. */
#include "client/taskctl/base/json.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/text.h"
#include "core/base/printable.h"

#include <math.h>

static void release_json(void *object) {
    json_object_put(object);
}

json_object *json_for_command(json_object *object) {
    at_end(release_json, object);
    return object;
}

json_object *put(json_object *object, const char *key, json_object *value) {
    json_object_object_add(object, key, value);
    return value;
}

json_object *append(json_object *array, json_object *value) {
    json_object_array_add(array, value);
    return value;
}

void put_text(json_object *object, const char *key, const char *text) {
    put(object, key,
        json_object_new_string(is_utf8(text) ? text : make_printable(format("%s", text))));
}

void put_count(json_object *object, const char *key, uint64_t count) {
    put(object, key, json_object_new_uint64(count));
}

void put_flag(json_object *object, const char *key, bool flag) {
    put(object, key, json_object_new_boolean(flag));
}

void put_number(json_object *object, const char *key, double number) {
    put(object, key,
        isfinite(number) ? json_object_new_double_s(number, format("%.6g", number)) : NULL);
}

/* Short ways to build JSON with json-c. */
#pragma once

#include <json-c/json_object.h>
#include <stdbool.h>
#include <stdint.h>

/* json_for_command() has the object released when the command ends, and returns it. It accepts
 * NULL. */
json_object *json_for_command(json_object *object);

/* put() stores the value under the key. The object then owns the value, which put() returns so that
 * the caller can fill it. */
json_object *put(json_object *object, const char *key, json_object *value);
/* append() adds the value to the end of the array, which then owns it. It returns the value. */
json_object *append(json_object *array, json_object *value);
/* put_text() stores a copy of a string. A string that is not UTF-8 is made printable first. */
void put_text(json_object *object, const char *key, const char *text);
/* put_count() stores an unsigned integer. */
void put_count(json_object *object, const char *key, uint64_t count);
/* put_flag() stores true or false. */
void put_flag(json_object *object, const char *key, bool flag);
/* put_number() stores a number to six digits, or null if the number is not finite. */
void put_number(json_object *object, const char *key, double number);

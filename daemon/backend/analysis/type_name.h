/* Taking apart a parameter's type as a driver spells it, such as "const __global float[4]*". This
 * module is pure.
 */
#pragma once

#include <stdint.h>
#include <string.h>

struct type_name {
    const char *element; /* "float", without a zero byte after it */
    int length;          /* of `element`; 0 if the form of the name is not understood */
    uint64_t count;      /* the product of the sizes in brackets; 1 without any */
};

/* type_name_read() skips qualifiers and address spaces, and returns the rest. The result points
 * into the text. */
struct type_name type_name_read(const char *text);

/* name_as_written() drops the prefix that PoCL's macros put before every name that a built-in
 * function has, such as `dot` or `step`. */
static inline const char *name_as_written(const char *name) {
    return strncmp(name, "_cl_", strlen("_cl_")) == 0 ? name + strlen("_cl_") : name;
}

/* Taking apart a parameter's type as a driver spells it, such as "const __global float[4]*". Pure.
 */
#pragma once

#include <stdint.h>

struct type_name {
    const char *element; /* "float", without a zero byte after it */
    int length;          /* of that; 0 if the name has a form that is not understood */
    uint64_t count;      /* of elements in the brackets together; 1 without any */
};

struct type_name type_name_read(const char *text);

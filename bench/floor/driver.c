/* What the two drivers share. */
#include "bench/floor/driver.h"

#include <stdio.h>
#include <string.h>

bool is_wanted_device(const char *name, const unsigned char *uuid_or_null) {
    char text[40] = "";
    size_t length = 0;
    for (size_t i = 0; uuid_or_null && i < 16; i++) {
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%02x",
                                   starts_group ? "-" : "", uuid_or_null[i]);
    }
    return strcmp(name, settings.device_name) == 0 && strcmp(text, settings.device_uuid) == 0;
}

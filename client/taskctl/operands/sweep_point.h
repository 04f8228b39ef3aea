/* One point of a sweep: a value for each --sweep option. */
#pragma once

#include <stddef.h>
#include <string.h>

enum setting_kind {
    SETTING_MACRO,
    SETTING_SCALAR, /* A scalar parameter of the kernel. */
    SETTING_SIZE,   /* "grid", "block", or a name that only sizes use. */
};

struct setting {
    const char *name, *value;
    enum setting_kind kind;
};

struct sweep_point {
    struct setting *settings;
    size_t count;
};

/* sweep_point_find() returns the setting of this name, or NULL. `point` may be NULL. */
static inline const struct setting *sweep_point_find(const struct sweep_point *point,
                                                     const char *name) {
    for (size_t i = 0; point && i < point->count; i++)
        if (strcmp(point->settings[i].name, name) == 0)
            return &point->settings[i];
    return NULL;
}

/* What one turn of --sweep adds to the command line. */
#pragma once

#include <stddef.h>
#include <string.h>

enum setting_kind {
    SETTING_MACRO,
    SETTING_SCALAR, /* of the kernel */
    SETTING_SIZE,   /* "grid", "block", or a name that only sizes use */
};

struct setting {
    const char *name, *value;
    enum setting_kind kind;
};

struct variant {
    struct setting *settings;
    size_t count;
};

/* NULL if it has none of that name, or is NULL itself. */
static inline const struct setting *variant_find(const struct variant *variant, const char *name) {
    for (size_t i = 0; variant && i < variant->count; i++)
        if (strcmp(variant->settings[i].name, name) == 0)
            return &variant->settings[i];
    return NULL;
}

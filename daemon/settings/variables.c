/* Looking up each setting's variable. */
#include "daemon/settings/variables.h"

#include "core/base/error.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static void name_variable(const struct setting *setting, char *name, size_t size) {
    snprintf(name, size, "CHIPD_%s", setting->name);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper(*at));
}

/* A list that is not kept as one text, such as that of addresses, is added item by item. */
static chipd_status add_value(struct assignments *out, struct arena *arena,
                              const struct setting *setting, const char *name, const char *value) {
    if (setting->type->is_text || !setting->type->separator)
        return assignments_add(out, arena, setting, value, name, "");
    const char separators[] = {setting->type->separator, '\0'};
    char *rest = arena_string(arena, value);
    if (!rest)
        return FAIL_NO_MEMORY();
    while (rest) {
        const char *item = strsep(&rest, separators);
        TRY(assignments_add(out, arena, setting, item, name, ""));
    }
    return CHIPD_OK;
}

chipd_status variables_read(bool is_private, struct arena *arena, struct assignments *out) {
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (setting->scope == SETTING_FLAG_ONLY || (is_private && setting->is_for_service))
            continue;
        char name[64];
        name_variable(setting, name, sizeof name);
        const char *value = getenv(name);
        if (value && *value)
            TRY(add_value(out, arena, setting, name, value));
    }
    return CHIPD_OK;
}

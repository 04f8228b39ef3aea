/* The table of settings. Flags, variables, the file's keys, the help and the manual all come from
 * it, so a new setting is a field in struct settings and a row in table.c. */
#pragma once

#include "daemon/settings/settings.h"
#include "daemon/settings/values.h"

enum setting_scope {
    SETTING_RELOADED,  /* A reload changes it. */
    SETTING_FIXED,     /* Only a restart changes it. */
    SETTING_BOOTSTRAP, /* It says which file or section to read, so the file cannot set it. */
    SETTING_FLAG_ONLY, /* It says what the program is to do, and has no variable either. */
};

struct setting {
    const char *name;
    const char *value_name; /* The help shows this word, such as "TIME". A switch has none. */
    enum setting_scope scope;
    const struct setting_type *type;
    size_t offset;             /* It locates the field in struct settings. */
    const char *default_value; /* It is parsed like any other value, and may be NULL. */
    const char *help;          /* A setting without it is not shown. */
    bool is_for_service;       /* A private worker ignores the setting's variable. */
};

#define MAX_SETTINGS 48

/* The table ends with a row that has no name. */
extern const struct setting setting_table[];

/* setting_find() looks a setting up by name. For an unknown name, the error suggests a near one. */
chipd_status setting_find(const char *name, const struct setting **out);

/* setting_parse() parses a value into the setting's field. `text` must last as long as
 * `settings`. */
chipd_status setting_parse(const struct setting *setting, const char *text,
                           struct settings *settings);

/* setting_field() returns the address of the setting's field. */
static inline void *setting_field(const struct setting *setting, const struct settings *settings) {
    return (char *)settings + setting->offset;
}

/* setting_is_read_early() returns whether a setting is needed before the file can be read. */
static inline bool setting_is_read_early(const struct setting *setting) {
    return setting->scope == SETTING_BOOTSTRAP || setting->scope == SETTING_FLAG_ONLY;
}

/* The table of settings. Flags, variables, the file's keys, the help and the manual come from it.
 */
#pragma once

#include "daemon/settings/settings.h"

struct setting_type {
    chipd_status (*read)(const struct setting_type *, const char *text, void *field,
                         struct arena *arena);
    size_t size; /* of its field */
    bool is_text;
    bool is_path;   /* a relative one in a file starts from that file's folder */
    char separator; /* of the items in one value; a list that is a text adds up over all sources */
    uint64_t least, most;
};

enum setting_scope {
    SETTING_RELOADED,
    SETTING_FIXED,   /* until a restart */
    SETTING_OUTSIDE, /* the file: it says which to read */
    SETTING_ONLY_A_FLAG,
};

struct setting {
    const char *name, *value; /* as the help shows them; a flag has no value */
    enum setting_scope scope;
    const struct setting_type *type;
    size_t offset;
    const char *usual, *help;
    bool is_for_service; /* a private worker does not look at its variable */
};

#define MAX_SETTINGS 48
/* It ends with one that has no name. */
extern const struct setting setting_table[];
#define EACH_SETTING(row) for (const struct setting *row = setting_table; row->name; row++)

/* Refuses an unknown one, with a suggestion. */
chipd_status setting_find(const char *name, const struct setting **out);

static inline void *setting_field(const struct setting *setting, const struct settings *settings) {
    return (char *)settings + setting->offset;
}

/* A value that a source gives. */
struct assignment {
    const struct setting *setting;
    const char *text;
    const char *origin;  /* such as "chipd.conf:12: spares" or "--spares" */
    const char *section; /* of the file; else "" */
    struct assignment *next;
};

/* sources.c and file.c. Each gives a list in the arena, in the source's order. */
chipd_status flags_read(int argc, char **argv, struct arena *arena, struct assignment **out);
chipd_status environment_read(bool is_private, struct arena *arena, struct assignment **out);
chipd_status config_file_read(const char *path, struct arena *arena, struct assignment **out);
/* Copies it and its texts to where `*end` points, and moves that on. */
chipd_status assignment_append(struct assignment ***end, struct assignment assignment,
                               struct arena *arena);

/* help.c */
void print_help(void);
void print_manual(void);

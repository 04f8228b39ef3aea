/* The tables of verbs and options. Parsing, help, manual pages and completion all come from them.
 */
#pragma once

#include "command.h"

struct option_usage {
    const char *name;
    const char *value; /* NULL for a flag */
    const char *help;
    bool repeats;
};

extern const struct option_usage option_table[OPTION_COUNT];
/* It ends with one that has no name. */
extern const struct verb verb_table[];

/* help.c. With no verb, it lists them. */
void print_help(const struct verb *verb);
/* Ends the command if there is none. */
const struct verb *verb_named(const char *name);

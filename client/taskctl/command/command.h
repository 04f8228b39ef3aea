/* A verb, and a command line that has been parsed. */
#pragma once

#include "client/taskctl/command/options.h"

#include <stdbool.h>
#include <stddef.h>

struct command;

/* OPTION_LIST() makes the `options` of a verb. Their order does not matter. */
#define OPTION_LIST(...) ((const enum option_id[]){__VA_ARGS__, OPTION_COUNT})

/* All that the parser, the help, the manual pages and the completion know of a verb. */
struct verb {
    const char *name;
    const char *operands; /* As the help shows them. */
    size_t min_operands, max_operands;
    const char *summary, *example;
    const enum option_id *options; /* The options that it takes. OPTION_COUNT ends the list. */
    bool takes_several_workers;    /* --worker may be given more than once. */
    /* run() does the work. It returns only if it has succeeded. */
    void (*run)(const struct command *);
};

/* One occurrence of an option on the command line. */
struct given_option {
    enum option_id option;
    const char *value; /* "" for a flag. */
};

struct command {
    char **argv;                     /* As main() got it. */
    const struct verb *const *verbs; /* All verbs of the program. NULL ends the list. */
    const struct verb *verb;
    const char **operands;
    size_t operand_count;
    struct given_option *given; /* Every option, in order. */
    size_t given_count;
    /* The last value of each option. It is NULL if the option is absent, and "" for a flag. */
    const char *values[OPTION_COUNT];
};

/* verb_takes() says whether the verb accepts this option. */
bool verb_takes(const struct verb *verb, enum option_id option);
/* verb_find() returns the verb of this name. If there is none, it fails with a suggestion. */
const struct verb *verb_find(const struct verb *const *verbs, const char *name);

/* command_seconds() returns an option's time, such as 500ms, in seconds. It returns 0 if the option
 * is absent, and fails if the value is no time. */
double command_seconds(const struct command *command, enum option_id option);

/* The text of --help. */
#include "client/taskctl/command/help.h"

#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"

#include <stdio.h>

static void print_verbs(const struct verb *const *verbs) {
    puts("Usage: taskctl VERB [OPTION]...\n\n" TASKCTL_PURPOSE ".\n");
    for (size_t i = 0; verbs[i]; i++)
        printf("  %-12s%s\n", verbs[i]->name, verbs[i]->summary);
    puts("\nFor a verb's options and an example: taskctl VERB --help");
}

static void print_usage(const struct verb *verb) {
    printf("Usage: taskctl %s [OPTION]... %s\n\n%s.\n\n", verb->name, verb->operands,
           verb->summary);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (verb_takes(verb, id))
            printf("  %-24s%s\n", option_synopsis(id), option_table[id].help);
    printf("\nExample:\n  %s\n", verb->example);
}

void help_print(const struct command *command) {
    if (command->verb)
        print_usage(command->verb);
    else
        print_verbs(command->verbs);
}

/* `taskctl manual`, which prints manual pages in roff. The build installs what it prints. */
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/help.h"
#include "client/taskctl/command/options.h"

#include <chipd/chipd.h>
#include <ctype.h>
#include <stdio.h>

/* roff() escapes the bytes that roff would change. */
static const char *roff(const char *text) {
    return text_escape(text, "\\-'", (const char *[]){"\\e", "\\-", "\\(aq"});
}

static void print_heading(const char *name, const char *summary) {
    char *title = format("%s", name);
    for (char *at = title; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    printf(".TH %s 1 \"\" \"chipd " CHIPD_VERSION "\"\n.SH NAME\n%s \\- %c%s\n", roff(title),
           roff(name), tolower(*summary), roff(summary + 1));
}

static void print_overview(const struct verb *const *verbs) {
    print_heading("taskctl", TASKCTL_PURPOSE);
    puts(".SH SYNOPSIS\n.B taskctl\nVERB [OPTION]...\n.SH VERBS");
    for (size_t i = 0; verbs[i]; i++)
        printf(".TP\n.BR taskctl\\-%s (1)\n%s.\n", verbs[i]->name, roff(verbs[i]->summary));
    puts(".SH ENVIRONMENT\n.TP\n.B CHIPD_WORKER\nThe worker's socket or address.\nIf none is named "
         "and the "
         "host has none, a private one serves the call.\n"
         ".TP\n.B CHIPD_TLS_DIR\nThe folder of ca.crt, tls.crt and tls.key.\n"
         ".TP\n.B NO_COLOR\nTurns colour off on a terminal too.\n.SH EXIT STATUS");
    static const char *const meanings[] = {"Done.",
                                           "A result is not the expected one.",
                                           "Bad usage, file or argument.",
                                           "A build failed.",
                                           "The run failed, or data was lost.",
                                           "The time ran out, or the run was cancelled.",
                                           "The worker is unreachable or refusing."};
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        printf(".TP\n.B %zu\n%s\n", i, meanings[i]);
}

static void run_manual(const struct command *command) {
    if (!command->operand_count) {
        print_overview(command->verbs);
        return;
    }
    const struct verb *verb = verb_find(command->verbs, command->operands[0]);
    print_heading(format("taskctl-%s", verb->name), verb->summary);
    printf(".SH SYNOPSIS\n.B taskctl %s\n[OPTION]...%s%s\n.SH OPTIONS\n", verb->name,
           *verb->operands ? " " : "", roff(verb->operands));
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (verb_takes(verb, id))
            printf(".TP\n.B %s\n%s%s\n", roff(option_synopsis(id)), roff(option_table[id].help),
                   option_table[id].repeats ? "\n(may be given again)" : "");
    printf(".SH EXAMPLE\n.nf\n%s\n.fi\n.SH SEE ALSO\n.BR taskctl (1)\n", roff(verb->example));
}

const struct verb manual_verb = {
    .name = "manual",
    .operands = "[VERB]",
    .max_operands = 1,
    .summary = "Print a manual page",
    .example = "taskctl manual submit | man -l -",
    .options = OPTION_LIST(OPTION_HELP),
    .run = run_manual,
};

/* --help, taskctl manual and taskctl completion. */
#include "core/base/nearest.h"
#include "outcome.h"
#include "usage.h"

#include <ctype.h>
#include <string.h>

#define PURPOSE "Run kernels and callables on a chipd worker"

#define EACH_VERB(item) for (const struct verb *item = verb_table; item->name; item++)
#define EACH_OPTION(option, verb)                                                                \
    for (const struct option_usage *option = option_table; option < option_table + OPTION_COUNT; \
         option++)                                                                               \
        if (verb->options >> (option - option_table) & 1)

const struct verb *verb_named(const char *name) {
    struct nearest nearest = {name};
    EACH_VERB(verb) {
        if (strcmp(verb->name, name) == 0)
            return verb;
        nearest_consider(&nearest, verb->name);
    }
    fail_usage("unknown verb '%s' (taskctl --help lists them)%s%s%s", name, NEAREST_HINT(nearest));
}

static const char *spelled(const struct option_usage *option) {
    return option->value ? format("%s %s", option->name, option->value) : option->name;
}

void print_help(const struct verb *verb) {
    if (!verb) {
        puts("Usage: taskctl VERB [OPTION]...\n\n" PURPOSE ".\n");
        EACH_VERB(each)
            printf("  %-12s%s\n", each->name, each->summary);
        puts("\nFor a verb's options and an example: taskctl VERB --help");
        return;
    }
    printf("Usage: taskctl %s [OPTION]... %s\n\n%s.\n\n", verb->name, verb->operands,
           verb->summary);
    EACH_OPTION(option, verb)
        printf("  %-24s%s\n", spelled(option), option->help);
    printf("\nExample:\n  %s\n", verb->example);
}

/* Each of the `special` bytes gets its replacement. */
static const char *escaped(const char *text, const char *special, const char *const *replacements) {
    struct growing_text out;
    text_begin(&out);
    for (const char *found; *text; text++)
        if ((found = strchr(special, *text)))
            fputs(replacements[found - special], out.out);
        else
            fputc(*text, out.out);
    return text_end(&out);
}

/* ---- Manual pages ---- */

static const char *roff(const char *text) {
    return escaped(text, "\\-'", (const char *[]){"\\e", "\\-", "\\(aq"});
}

static void print_heading(const char *name, const char *summary) {
    char *title = format("%s", name);
    for (char *at = title; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    printf(".TH %s 1 \"\" \"chipd " CHIPD_VERSION "\"\n.SH NAME\n%s \\- %c%s\n", roff(title),
           roff(name), tolower(*summary), roff(summary + 1));
}

static void print_overview(void) {
    print_heading("taskctl", PURPOSE);
    puts(".SH SYNOPSIS\n.B taskctl\nVERB [OPTION]...\n.SH VERBS");
    EACH_VERB(verb)
        printf(".TP\n.BR taskctl\\-%s (1)\n%s.\n", verb->name, roff(verb->summary));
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

void verb_manual(const struct command *command) {
    if (!command->operand_count) {
        print_overview();
        return;
    }
    const struct verb *verb = verb_named(command->operands[0]);
    print_heading(format("taskctl-%s", verb->name), verb->summary);
    printf(".SH SYNOPSIS\n.B taskctl %s\n[OPTION]...%s%s\n.SH OPTIONS\n", verb->name,
           *verb->operands ? " " : "", roff(verb->operands));
    EACH_OPTION(option, verb)
        printf(".TP\n.B %s\n%s%s\n", roff(spelled(option)), roff(option->help),
               option->repeats ? "\n(may be given again)" : "");
    printf(".SH EXAMPLE\n.nf\n%s\n.fi\n.SH SEE ALSO\n.BR taskctl (1)\n", roff(verb->example));
}

/* ---- Completion ---- */

static const char *verb_names(void) {
    const char *names = "";
    EACH_VERB(verb)
        names = format("%s%s%s", names, *names ? " " : "", verb->name);
    return names;
}

/* Where it offers nothing, bash offers files, after an = too. */
static void print_for_bash(void) {
    printf("_taskctl() {\n    local word=${COMP_WORDS[COMP_CWORD]} words=\n"
           "    if ((COMP_CWORD == 1)); then\n        words='%s'\n"
           "    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in\n",
           verb_names());
    EACH_VERB(verb) {
        printf("        %s) words='", verb->name);
        EACH_OPTION(option, verb)
            printf("%s ", option->name);
        puts("' ;;");
    }
    printf("        esac\n    elif [[ ${COMP_WORDS[1]} == manual ]]; then\n        words='%s'\n"
           "    elif [[ ${COMP_WORDS[1]} == completion ]]; then\n        words='bash zsh'\n    fi\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
           "complete -o default -F _taskctl taskctl\n",
           verb_names());
}

static const char *for_zsh(const char *text) {
    return escaped(text, "'[]:", (const char *[]){"'\\''", "\\[", "\\]", "\\:"});
}

static void print_for_zsh(void) {
    puts("#compdef taskctl\n\n_taskctl_value() {\n    compset -P '*='\n    _files\n}\n\n_taskctl() "
         "{\n    local -a verbs=(");
    EACH_VERB(verb)
        printf("        '%s:%s'\n", verb->name, for_zsh(verb->summary));
    puts("    )\n    if ((CURRENT == 2)); then\n        _describe verb verbs\n        return\n    "
         "fi\n"
         "    shift words\n    ((CURRENT--))\n    case $words[1] in");
    EACH_VERB(verb) {
        printf("    %s) _arguments", verb->name);
        EACH_OPTION(option, verb)
            printf(" \\\n        '%s%s[%s]%s'", option->repeats ? "*" : "", option->name,
                   for_zsh(option->help),
                   option->value ? format(":%s:_taskctl_value", for_zsh(option->value)) : "");
        printf("%s ;;\n", verb->run == verb_completion ? " ':shell:(bash zsh)'"
                          : verb->run == verb_manual   ? format(" ':verb:(%s)'", verb_names())
                          : verb->max_operands         ? " '*:file:_files'"
                                                       : "");
    }
    puts("    esac\n}\n\nif [[ $funcstack[1] == _taskctl ]]; then\n    _taskctl \"$@\"\nelse\n    "
         "compdef _taskctl taskctl\nfi");
}

void verb_completion(const struct command *command) {
    if (strcmp(command->operands[0], "bash") == 0)
        print_for_bash();
    else if (strcmp(command->operands[0], "zsh") == 0)
        print_for_zsh();
    else
        fail_usage("there is completion for bash and for zsh, not for '%s'", command->operands[0]);
}

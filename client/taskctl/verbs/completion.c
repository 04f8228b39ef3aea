/* `taskctl completion`, which prints a shell's completion script. The build installs what it
 * prints. */
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"

#include <stdio.h>
#include <string.h>

static const char *verb_names(const struct verb *const *verbs) {
    const char *names = "";
    for (size_t i = 0; verbs[i]; i++)
        names = format("%s%s%s", names, *names ? " " : "", verbs[i]->name);
    return names;
}

/* print_for_bash() prints a script that offers verbs and options. Where it offers nothing, bash
 * offers files, after an = too. */
static void print_for_bash(const struct verb *const *verbs) {
    printf("_taskctl() {\n    local word=${COMP_WORDS[COMP_CWORD]} words=\n"
           "    if ((COMP_CWORD == 1)); then\n        words='%s'\n"
           "    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in\n",
           verb_names(verbs));
    for (size_t i = 0; verbs[i]; i++) {
        const struct verb *verb = verbs[i];
        printf("        %s) words='", verb->name);
        for (enum option_id id = 0; id < OPTION_COUNT; id++)
            if (verb_takes(verb, id))
                printf("%s ", option_table[id].name);
        puts("' ;;");
    }
    printf("        esac\n    elif [[ ${COMP_WORDS[1]} == manual ]]; then\n        words='%s'\n"
           "    elif [[ ${COMP_WORDS[1]} == completion ]]; then\n        words='bash zsh'\n    fi\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
           "complete -o default -F _taskctl taskctl\n",
           verb_names(verbs));
}

/* for_zsh() escapes a text for use in a quoted specification of _arguments. */
static const char *for_zsh(const char *text) {
    return text_escape(text, "'[]:", (const char *[]){"'\\''", "\\[", "\\]", "\\:"});
}

/* zsh_operands() returns the part of a call of _arguments that completes the verb's operands. */
static const char *zsh_operands(const struct verb *const *verbs, const struct verb *verb) {
    if (strcmp(verb->name, "completion") == 0)
        return " ':shell:(bash zsh)'";
    if (strcmp(verb->name, "manual") == 0)
        return format(" ':verb:(%s)'", verb_names(verbs));
    return verb->max_operands ? " '*:file:_files'" : "";
}

static void print_for_zsh(const struct verb *const *verbs) {
    puts("#compdef taskctl\n\n_taskctl_value() {\n    compset -P '*='\n    _files\n}\n\n_taskctl() "
         "{\n    local -a verbs=(");
    for (size_t i = 0; verbs[i]; i++)
        printf("        '%s:%s'\n", verbs[i]->name, for_zsh(verbs[i]->summary));
    puts("    )\n    if ((CURRENT == 2)); then\n        _describe verb verbs\n        return\n    "
         "fi\n"
         "    shift words\n    ((CURRENT--))\n    case $words[1] in");
    for (size_t i = 0; verbs[i]; i++) {
        const struct verb *verb = verbs[i];
        printf("    %s) _arguments", verb->name);
        for (enum option_id id = 0; id < OPTION_COUNT; id++)
            if (verb_takes(verb, id))
                printf(" \\\n        '%s%s[%s]%s'", option_table[id].repeats ? "*" : "",
                       option_table[id].name, for_zsh(option_table[id].help),
                       option_table[id].value
                           ? format(":%s:_taskctl_value", for_zsh(option_table[id].value))
                           : "");
        printf("%s ;;\n", zsh_operands(verbs, verb));
    }
    puts("    esac\n}\n\nif [[ $funcstack[1] == _taskctl ]]; then\n    _taskctl \"$@\"\nelse\n    "
         "compdef _taskctl taskctl\nfi");
}

static void run_completion(const struct command *command) {
    if (strcmp(command->operands[0], "bash") == 0)
        print_for_bash(command->verbs);
    else if (strcmp(command->operands[0], "zsh") == 0)
        print_for_zsh(command->verbs);
    else
        fail_usage("there is completion for bash and for zsh, not for '%s'", command->operands[0]);
}

const struct verb completion_verb = {
    .name = "completion",
    .operands = "bash|zsh",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print a shell's completion script",
    .example = "source <(taskctl completion bash)",
    .options = OPTION_LIST(OPTION_HELP),
    .run = run_completion,
};

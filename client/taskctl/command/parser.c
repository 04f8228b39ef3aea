/* Parsing the command line with getopt_long(). It sees only the words that are options, one at a
 * time, since it would take a negative number for one. Every verb's options are known to it, so
 * that one on the wrong verb gets its own message. */
#include "client/taskctl/command/parser.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/help.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/values/number.h"
#include "core/base/nearest.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* getopt_long() returns this plus its id for a long option, and the letter for a short one. */
#define FIRST_LONG_CODE 256

/* The table of options in the form that getopt_long() wants. */
struct getopt_tables {
    const char *letters;
    struct option long_options[OPTION_COUNT + 1];
};

static bool is_long(enum option_id option) {
    return option_name(option)[1] == '-';
}

static int code_of(enum option_id option) {
    return is_long(option) ? FIRST_LONG_CODE + (int)option : option_name(option)[1];
}

static struct getopt_tables make_getopt_tables(void) {
    /* With "+" getopt_long() does not reorder the words, and with ":" it prints no errors. */
    struct getopt_tables tables = {.letters = "+:"};
    size_t count = 0;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_info *info = &option_table[id];
        if (is_long(id))
            tables.long_options[count++] =
                (struct option){.name = info->name + strlen("--"),
                                .has_arg = info->value ? required_argument : no_argument,
                                .val = code_of(id)};
        else
            tables.letters = format("%s%c%s", tables.letters, code_of(id), info->value ? ":" : "");
    }
    return tables;
}

/* option_for_opencl_term() returns the option that is meant by one of OpenCL's own words, such
 * as --global or --local-size. It returns NULL for any other word. */
static const char *option_for_opencl_term(const char *word) {
    if (strncmp(word, "--global", strlen("--global")) == 0)
        return option_name(strstr(word, "offset") ? OPTION_OFFSET : OPTION_GRID);
    if (strncmp(word, "--local", strlen("--local")) == 0 && strstr(word, "size"))
        return option_name(OPTION_BLOCK);
    return NULL;
}

/* fail_unknown_option() suggests the nearest of the verb's options. `verb` may be NULL. */
static _Noreturn void fail_unknown_option(const struct verb *verb, const char *word) {
    struct nearest nearest = {.typed = format("%.*s", (int)strcspn(word, "="), word),
                              .best = option_for_opencl_term(word)};
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (!verb || verb_takes(verb, id))
            nearest_consider(&nearest, option_name(id));
    fail_usage("unknown option %s (see taskctl %s --help)%s%s%s", word, verb ? verb->name : "VERB",
               NEAREST_HINT(nearest));
}

/* identify_option() returns the option that getopt_long() has found in a word. It refuses an
 * abbreviation, which a new option could make ambiguous and so break a script. */
static enum option_id identify_option(const struct verb *verb, const char *word, int code) {
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        bool is_spelled_out = strncmp(word, option_name(id), strlen(option_name(id))) == 0;
        if (code == code_of(id) && is_spelled_out)
            return id;
    }
    fail_unknown_option(verb, word);
}

static void add_option(struct command *command, enum option_id option, const char *value) {
    command->values[option] = value;
    command->given[command->given_count++] = (struct given_option){option, value};
}

/* read_option() reads the option at `optind` with its value, and moves `optind` past them. */
static void read_option(struct command *command, int argc, const struct getopt_tables *tables) {
    const char *word = command->argv[optind];
    int code = getopt_long(argc, command->argv, tables->letters, tables->long_options, NULL);
    bool lacks_value = code == ':';
    bool is_refused = code == '?';
    enum option_id option =
        identify_option(command->verb, word, lacks_value || is_refused ? optopt : code);
    if (lacks_value)
        fail_usage("%s needs %s", word, option_table[option].value);
    if (is_refused)
        fail_usage("%s takes no value", option_name(option));
    add_option(command, option, option_table[option].value ? optarg : "");
}

/* add_word() takes a word that is no option: "help", the verb, or else an operand. */
static void add_word(struct command *command, const char *word) {
    if (command->verb)
        command->operands[command->operand_count++] = word;
    else if (strcmp(word, "help") == 0)
        command->values[OPTION_HELP] = "";
    else
        command->verb = verb_find(command->verbs, word);
}

/* looks_like_option() is false for "-" and for a negative number, which are operands. */
static bool looks_like_option(const char *word) {
    return word[0] == '-' && word[1] && !number_recognize(word);
}

static void read_words(struct command *command, int argc) {
    struct getopt_tables tables = make_getopt_tables();
    bool options_ended = false;
    while (optind < argc) {
        const char *word = command->argv[optind];
        if (options_ended || !looks_like_option(word)) {
            add_word(command, word);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "-h") == 0) {
            add_option(command, OPTION_HELP, "");
        } else if (strncmp(word, "-cl-", strlen("-cl-")) == 0) {
            /* The flags of OpenCL's compiler need no --options before them. */
            add_option(command, OPTION_OPTIONS, word);
        } else {
            read_option(command, argc, &tables);
            continue;
        }
        optind++;
    }
}

/* check_against_verb() refuses options and operands that the verb does not take. */
static void check_against_verb(const struct command *command) {
    const struct verb *verb = command->verb;
    if (!verb)
        fail_usage("name a verb; see taskctl --help");
    bool was_given[OPTION_COUNT] = {false};
    for (size_t i = 0; i < command->given_count; i++) {
        enum option_id option = command->given[i].option;
        bool repeats = !option_table[option].value || option_table[option].repeats ||
                       (option == OPTION_WORKER && verb->takes_several_workers);
        if (!verb_takes(verb, option))
            fail_usage("%s does not take %s", verb->name, option_name(option));
        if (was_given[option] && !repeats)
            fail_usage("%s is given twice", option_name(option));
        was_given[option] = true;
    }
    if (command->operand_count < verb->min_operands)
        fail_usage("usage: taskctl %s [OPTION]... %s", verb->name, verb->operands);
    if (command->operand_count > verb->max_operands)
        fail_usage("unexpected argument '%s'", command->operands[verb->max_operands]);
}

struct command command_parse(int argc, char **argv, const struct verb *const *verbs) {
    /* --json is looked for first, so that a mistake before it is reported as JSON too. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], option_name(OPTION_JSON)) == 0)
            output_use_json();
    struct command command = {.argv = argv,
                              .verbs = verbs,
                              .operands = allocate((size_t)argc * sizeof(void *)),
                              .given = allocate((size_t)argc * sizeof *command.given)};
    read_words(&command, argc);
    if (command.values[OPTION_VERSION]) {
        puts("taskctl " CHIPD_VERSION);
        exit(EXIT_SUCCESS);
    }
    if (command.values[OPTION_HELP]) {
        help_print(&command);
        exit(EXIT_SUCCESS);
    }
    check_against_verb(&command);
    return command;
}

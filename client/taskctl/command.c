#include "command.h"

#include "array.h"
#include "core/base/nearest.h"
#include "outcome.h"
#include "usage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *option_name(enum option option) {
    return option_table[option].name;
}

uint64_t parse_count(enum option option, const char *text, uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value < least || value > most)
        fail_usage("%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                   option_name(option), text, least, most);
    return value;
}

double parse_seconds(const struct command *command, enum option option) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    const char *text = command->values[option];
    if (!text)
        return 0;
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (number > 0 && number < 1e9 && strcmp(unit, units[i].name) == 0)
            return number * units[i].seconds;
    fail_usage("%s: '%s' is not a time such as 500ms, 5s or 2m", option_name(option), text);
}

/* For OpenCL's own words, as in --global or --local-size; else NULL. */
static const char *option_for_opencl_term(const char *word) {
    if (strncmp(word, "--global", strlen("--global")) == 0)
        return option_name(strstr(word, "offset") ? OPTION_OFFSET : OPTION_GRID);
    if (strncmp(word, "--local", strlen("--local")) == 0 && strstr(word, "size"))
        return option_name(OPTION_BLOCK);
    return NULL;
}

/* Sets `*attached` to a value in the same word, as in --grid=8 or -DN=1. */
static enum option find_option(const struct verb *verb, const char *word, const char **attached) {
    for (enum option i = 0; i < OPTION_COUNT; i++) {
        size_t length = strlen(option_table[i].name);
        bool is_short = length == 2;
        if (strncmp(word, option_table[i].name, length) != 0 ||
            (word[length] && !is_short && word[length] != '='))
            continue;
        *attached = word[length] ? word + length + !is_short : NULL;
        return i;
    }
    if (strcmp(word, "-h") == 0)
        return OPTION_HELP;
    if (strncmp(word, "-cl-", strlen("-cl-")) == 0) {
        *attached = word;
        return OPTION_OPTIONS;
    }
    struct nearest nearest = {format("%.*s", (int)strcspn(word, "="), word),
                              option_for_opencl_term(word)};
    for (enum option i = 0; i < OPTION_COUNT; i++)
        if (!verb || verb->options >> i & 1)
            nearest_consider(&nearest, option_table[i].name);
    fail_usage("unknown option %s (see taskctl %s --help)%s%s%s", word, verb ? verb->name : "VERB",
               NEAREST_HINT(nearest));
}

/* Returns the number of words that it took after the first. */
static int add_option(struct command *command, char **words) {
    const char *value = NULL;
    enum option option = find_option(command->verb, words[0], &value);
    bool takes_next = option_table[option].value && !value;
    if (takes_next && !words[1])
        fail_usage("%s needs %s", words[0], option_table[option].value);
    if (value && !option_table[option].value)
        fail_usage("%s takes no value", option_table[option].name);
    value = takes_next ? words[1] : value;
    command->values[option] = value ? value : "";
    command->given[command->given_count++] = (struct given){option, command->values[option]};
    return takes_next;
}

static void add_word(struct command *command, const char *word) {
    if (command->verb) {
        command->operands[command->operand_count++] = word;
        return;
    }
    if (strcmp(word, "help") == 0)
        command->values[OPTION_HELP] = "";
    else
        command->verb = verb_named(word);
}

static void check_against_verb(const struct command *command) {
    const struct verb *verb = command->verb;
    if (!verb)
        fail_usage("name a verb; see taskctl --help");
    bool was_given[OPTION_COUNT] = {false};
    for (size_t i = 0; i < command->given_count; i++) {
        enum option option = command->given[i].option;
        bool repeats = !option_table[option].value || option_table[option].repeats ||
                       (option == OPTION_WORKER && verb->run == verb_status);
        if (!(verb->options >> option & 1))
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

struct command command_parse(int argc, char **argv) {
    /* First, so that a mistake before it is reported as JSON too. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], option_name(OPTION_JSON)) == 0)
            outcome_use_json();
    struct command command = {.operands = allocate((size_t)argc * sizeof(void *)),
                              .given = allocate((size_t)argc * sizeof *command.given)};
    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        if (options_ended || argv[i][0] != '-' || !argv[i][1] || number_recognize(argv[i]))
            add_word(&command, argv[i]);
        else if (strcmp(argv[i], "--") == 0)
            options_ended = true;
        else
            i += add_option(&command, &argv[i]);
    }
    if (command.values[OPTION_VERSION])
        puts("taskctl " CHIPD_VERSION);
    else if (command.values[OPTION_HELP])
        print_help(command.verb);
    else
        check_against_verb(&command);
    if (command.values[OPTION_VERSION] || command.values[OPTION_HELP])
        exit(EXIT_SUCCESS);
    return command;
}

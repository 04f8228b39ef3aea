#include "command.h"

#include "array.h"
#include "outcome.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const char *value; /* NULL for a flag */
    const char *help;
    bool repeats;
} options[OPTION_COUNT] = {
    [OPTION_IN] = {"--in", "NAME=TENSOR",
                   "an input: a.npy[:,::2].T, w.npz:KEY, @NAME, [1,2,3], or f32:4x8 for zeros",
                   true},
    [OPTION_INOUT] = {"--inout", "NAME=TENSOR", "a tensor that is read and written", true},
    [OPTION_OUT] = {"--out", "NAME[=SHAPE]",
                    "an output: f32:4x8, 4x8, @NAME, or a shape to be found", true},
    [OPTION_SET] = {"--set", "NAME=NUMBER",
                    "a scalar; word:0x3f800000 gives raw bits, FILE.npy a struct", true},
    [OPTION_LOCAL] = {"--local", "NAME=BYTES", "work-group memory", true},
    [OPTION_SAVE] = {"--save", "NAME=FILE",
                     "write a result to .npy, .npz or .safetensors, not to the screen", true},
    [OPTION_EXPECT] = {"--expect", "NAME=TENSOR", "exit with 1 if the result differs", true},
    [OPTION_CAST] = {"--cast", NULL,
                     "cast tensors to the types that are wanted, instead of refusing"},
    [OPTION_RTOL] = {"--rtol", "X", "relative tolerance of --expect; default: 1e-5"},
    [OPTION_ATOL] = {"--atol", "X", "absolute tolerance of --expect; default: 1e-8"},
    [OPTION_GRID] = {"--grid", "X[,Y[,Z]]", "work-items; default: one for each element written"},
    [OPTION_BLOCK] = {"--block", "X[,Y[,Z]]", "work-items in a group"},
    [OPTION_BLOCK_DIM] = {"--block-dim", "N", "work-groups, for a launch without a grid"},
    [OPTION_OUTPUT] = {"-o", "FILE", "the callable to write"},
    [OPTION_ENTRY] = {"--entry", "NAME", "the orchestration's function; default: run"},
    [OPTION_KERNEL] = {"--kernel", "NAME", "which kernel of a file that has several"},
    [OPTION_SIGNATURE] = {"--signature", "TEXT", "such as 'in a: f32[M,K], out c: f32[M]'"},
    [OPTION_DEFINE] = {"-D", "NAME[=VALUE]", "define a macro", true},
    [OPTION_ONLY] = {"--only", "MEASURE", "a name from the first column, such as local or cast",
                     true},
    [OPTION_ROUNDS] = {"--rounds", "N", "turns that each side takes; default: 30"},
    [OPTION_MEBIBYTES] = {"--mib", "N", "the size of the large transfers; default: 256"},
    [OPTION_DTYPE] = {"--dtype", "TYPE", "cast to this element type"},
    [OPTION_TO_WORKER] = {"--to-worker", "URL", "the worker of the destination, if it is another"},
    [OPTION_WORKER] = {"--worker", "URL", "default: $CHIPD_WORKER, else the host's default worker"},
    [OPTION_DEVICE] = {"--device", "SELECTOR", "such as gpu, opencl:cpu:0 or a UUID"},
    [OPTION_PRIVATE] = {"--private", NULL, "start a private worker even if one is running"},
    [OPTION_JSON] = {"--json", NULL, "print one JSON object and nothing else"},
    [OPTION_HELP] = {"--help", NULL, "show this"},
    [OPTION_VERSION] = {"--version", NULL, "show the version"},
};

/* The options from `first` to `last`, as bits. */
#define SPAN(first, last) ((UINT64_C(2) << OPTION_##last) - (UINT64_C(1) << OPTION_##first))
#define ON_A_WORKER SPAN(WORKER, HELP)

static const struct verb verbs[] = {
    {"submit", "FILE", 1, 1, "Run a kernel's source or a callable",
     SPAN(IN, BLOCK_DIM) | SPAN(KERNEL, DEFINE) | ON_A_WORKER, verb_submit},
    {"pack", "-o FILE [ORCHESTRATION.c|.so] [ID=]KERNEL.cl[:NAME]...", 1, SIZE_MAX,
     "Make a callable from a kernel, or from an orchestration and its children",
     SPAN(OUTPUT, DEFINE) | SPAN(JSON, HELP), verb_pack},
    {"copy", "TENSOR|NUMBER FILE[:KEY]|@NAME", 2, 2,
     "Copy a tensor to a file, or to the device under a name",
     SPAN(CAST, CAST) | SPAN(DTYPE, TO_WORKER) | ON_A_WORKER, verb_copy},
    {"ls", "", 0, 0, "List the resident tensors", ON_A_WORKER, verb_ls},
    {"rm", "@NAME...", 1, SIZE_MAX, "Remove resident tensors", ON_A_WORKER, verb_rm},
    {"inspect", "FILE|TENSOR", 1, 1,
     "Describe a callable, a kernel's source, a tensor or a file of them",
     SPAN(KERNEL, DEFINE) | ON_A_WORKER, verb_inspect},
    {"devices", "", 0, 0, "List the devices of the worker's host", ON_A_WORKER, verb_devices},
    {"status", "", 0, 0, "Show a worker's device and counters", ON_A_WORKER, verb_status},
    {"bench", "", 0, 0, "Measure the worker beside plain driver code",
     SPAN(ONLY, MEBIBYTES) | ON_A_WORKER, verb_bench},
};

const char *option_name(enum option option) {
    return options[option].name;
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

static void print_help(const struct verb *verb) {
    if (!verb) {
        puts("Usage: taskctl VERB [OPTION]...\n\nRuns kernels and callables on a chipd worker.\n");
        for (size_t i = 0; i < COUNT_OF(verbs); i++)
            printf("  %-9s%s\n", verbs[i].name, verbs[i].summary);
        puts("\nFor a verb's options: taskctl VERB --help");
        return;
    }
    printf("Usage: taskctl %s [OPTION]... %s\n\n%s.\n\n", verb->name, verb->operands,
           verb->summary);
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if (verb->options >> i & 1)
            printf("  %-24s%s\n",
                   format("%s %s", options[i].name, options[i].value ? options[i].value : ""),
                   options[i].help);
}

/* Sets `*attached` to a value in the same word, as in --grid=8 or -DN=1. */
static enum option find_option(const struct verb *verb, const char *word, const char **attached) {
    for (enum option i = 0; i < OPTION_COUNT; i++) {
        size_t length = strlen(options[i].name);
        bool is_short = length == 2;
        if (strncmp(word, options[i].name, length) != 0 ||
            (word[length] && !is_short && word[length] != '='))
            continue;
        *attached = word[length] ? word + length + !is_short : NULL;
        return i;
    }
    if (strcmp(word, "-h") != 0)
        fail_usage("unknown option %s; see taskctl %s --help", word, verb ? verb->name : "VERB");
    return OPTION_HELP;
}

/* Returns the number of words that it took after the first. */
static int add_option(struct command *command, char **words) {
    const char *value = NULL;
    enum option option = find_option(command->verb, words[0], &value);
    bool takes_next = options[option].value && !value;
    if (takes_next && !words[1])
        fail_usage("%s needs %s", words[0], options[option].value);
    if (value && !options[option].value)
        fail_usage("%s takes no value", options[option].name);
    if (command->values[option] && options[option].value && !options[option].repeats)
        fail_usage("%s is given twice", options[option].name);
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
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcmp(verbs[i].name, word) == 0)
            command->verb = &verbs[i];
    if (strcmp(word, "help") == 0)
        command->values[OPTION_HELP] = "";
    else if (!command->verb)
        fail_usage("unknown verb '%s'; see taskctl --help", word);
}

static void check_against_verb(const struct command *command) {
    const struct verb *verb = command->verb;
    if (!verb)
        fail_usage("name a verb; see taskctl --help");
    for (size_t i = 0; i < command->given_count; i++)
        if (!(verb->options >> command->given[i].option & 1))
            fail_usage("%s does not take %s", verb->name, option_name(command->given[i].option));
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

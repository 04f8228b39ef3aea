/* The command line, parsed. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum option {
    OPTION_IN,
    OPTION_INOUT,
    OPTION_OUT,
    OPTION_SET,
    OPTION_SAME,
    OPTION_LOCAL,
    OPTION_SAVE,
    OPTION_EXPECT,
    OPTION_RTOL,
    OPTION_ATOL,
    OPTION_CHECK,
    OPTION_REPEAT,
    OPTION_QUEUES,
    OPTION_PROFILE,
    OPTION_TRACE,
    OPTION_TIMELINE,
    OPTION_GRAPH,
    OPTION_PRIORITY,
    OPTION_TIMEOUT,
    OPTION_SWEEP,
    OPTION_RECORD,
    OPTION_CAST,
    OPTION_GRID,
    OPTION_BLOCK,
    OPTION_OFFSET,
    OPTION_BLOCK_DIM,
    OPTION_OUTPUT,
    OPTION_ENTRY,
    OPTION_FOR_DEVICE,
    OPTION_KERNEL,
    OPTION_SIGNATURE,
    OPTION_DEFINE,
    OPTION_INCLUDE,
    OPTION_OPTIONS,
    OPTION_ONLY,
    OPTION_ROUNDS,
    OPTION_MEBIBYTES,
    OPTION_DTYPE,
    OPTION_DURABLE,
    OPTION_TO_WORKER,
    OPTION_HOST,
    OPTION_CLIENT,
    OPTION_DAYS,
    OPTION_DRAIN_TIME,
    OPTION_WATCH,
    OPTION_ALL,
    OPTION_USER,
    OPTION_WORKER,
    OPTION_TLS_DIR,
    OPTION_TENANT,
    OPTION_DEVICE,
    OPTION_PRIVATE,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

struct given {
    enum option option;
    const char *value;
};

struct command {
    const struct verb *verb;
    const char **operands;
    size_t operand_count;
    struct given *given; /* every option, in order */
    size_t given_count;
    const char *values[OPTION_COUNT]; /* NULL if absent; "" for a flag */
};

struct verb {
    const char *name;
    const char *operands; /* for the help */
    size_t min_operands, max_operands;
    const char *summary, *example;
    uint64_t options; /* a bit for each that it takes */
    /* Returns only if it has succeeded. */
    void (*run)(const struct command *);
};

static inline bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

/* Exits after the help, the version or a mistake. */
struct command command_parse(int argc, char **argv);
/* Such as "--grid". */
const char *option_name(enum option option);
/* A whole number from `least` to `most`. */
uint64_t parse_count(enum option option, const char *text, uint64_t least, uint64_t most);
/* A time such as 500ms, in seconds; 0 if the option is not given. */
double parse_seconds(const struct command *command, enum option option);

void verb_submit(const struct command *command);
void verb_replay(const struct command *command);
void verb_pack(const struct command *command);
void verb_copy(const struct command *command);
void verb_ls(const struct command *command);
void verb_rm(const struct command *command);
void verb_unmark(const struct command *command);
void verb_inspect(const struct command *command);
void verb_devices(const struct command *command);
void verb_status(const struct command *command);
void verb_cancel(const struct command *command);
void verb_reset(const struct command *command);
void verb_release(const struct command *command);
void verb_bind(const struct command *command);
void verb_certs(const struct command *command);
void verb_bench(const struct command *command);
void verb_manual(const struct command *command);
void verb_completion(const struct command *command);

/* The table of options. The parser, the help, the manual pages and the completion all read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The help lists a verb's options in this order. */
enum option_id {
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

/* The groups of options that several verbs take. */
#define OUTPUT_OPTIONS OPTION_JSON, OPTION_HELP
#define ADDRESS_OPTIONS OPTION_WORKER, OPTION_TLS_DIR
/* A verb with these options may start a private worker. */
#define WORKER_OPTIONS ADDRESS_OPTIONS, OPTION_TENANT, OPTION_DEVICE, OPTION_PRIVATE
#define BUILD_OPTIONS OPTION_KERNEL, OPTION_SIGNATURE, OPTION_DEFINE, OPTION_INCLUDE, OPTION_OPTIONS
#define RUN_OPTIONS                                                                    \
    OPTION_SAVE, OPTION_EXPECT, OPTION_RTOL, OPTION_ATOL, OPTION_CHECK, OPTION_REPEAT, \
        OPTION_QUEUES, OPTION_PROFILE, OPTION_TRACE, OPTION_TIMELINE, OPTION_GRAPH,    \
        OPTION_PRIORITY, OPTION_TIMEOUT

struct option_info {
    const char *name;  /* With its dashes: "--grid" or "-D". */
    const char *value; /* What the help calls its value, or NULL for a flag. */
    const char *help;
    bool repeats; /* It may be given more than once. A flag always may. */
};

extern const struct option_info option_table[OPTION_COUNT];

/* option_name() returns a name such as "--grid". */
const char *option_name(enum option_id option);
/* option_synopsis() returns the name with its value, such as "--repeat N". */
const char *option_synopsis(enum option_id option);
/* option_parse_count() reads an option's value as a whole number from `least` to `most`, or fails.
 */
uint64_t option_parse_count(enum option_id option, const char *text, uint64_t least, uint64_t most);

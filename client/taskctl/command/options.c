/* The table of options. */
#include "client/taskctl/command/options.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

const struct option_info option_table[OPTION_COUNT] = {
    [OPTION_IN] = {"--in", "NAME=TENSOR",
                   "an input: a.npy[:,::2].T, w.npz:KEY, @NAME, [1,2,3], f32:4x8 or null", true},
    [OPTION_INOUT] = {"--inout", "NAME=TENSOR", "a tensor that is read and written", true},
    [OPTION_OUT] = {"--out", "NAME[=SHAPE]",
                    "an output: f32:4x8, 4x8, @NAME, or a shape to be found", true},
    [OPTION_SET] =
        {"--set", "NAME=VALUE",
         "a number, a vector as 1,2,3,4, a struct as dt=0.5,n=4 or FILE.npy, or a sampler", true},
    [OPTION_SAME] = {"--same", "NAME=OTHER", "give a parameter the very memory of another", true},
    [OPTION_LOCAL] = {"--local", "NAME=BYTES", "work-group memory", true},
    [OPTION_SAVE] = {"--save", "NAME=FILE",
                     "write a result to .npy, .npz or .safetensors, not to the screen", true},
    [OPTION_EXPECT] = {"--expect", "NAME=TENSOR", "exit with 1 if the result differs", true},
    [OPTION_RTOL] = {"--rtol", "X", "relative tolerance of --expect; default: 1e-5"},
    [OPTION_ATOL] = {"--atol", "X", "absolute tolerance of --expect; default: 1e-8"},
    [OPTION_CHECK] = {"--check", NULL, "look for writes past a tensor's ends, and to inputs"},
    [OPTION_REPEAT] = {"--repeat", "N", "time this many more runs"},
    [OPTION_QUEUES] = {"--queues", "N",
                       "that a composite's tasks may spread over; default: up to 8"},
    [OPTION_PROFILE] = {"--profile", "LEVEL",
                        "show the times of 1 tasks, 2 transfers too, 3 the orchestration too"},
    [OPTION_TRACE] = {"--trace", "FILE", "write the profile as JSON for Perfetto"},
    [OPTION_TIMELINE] = {"--timeline", "FILE", "draw the queues, tasks and transfers as SVG"},
    [OPTION_GRAPH] = {"--graph", "FILE", "write the tasks and their edges for Graphviz"},
    [OPTION_PRIORITY] = {"--priority", "N", "higher ones go first when runs queue; default: 0"},
    [OPTION_TIMEOUT] = {"--timeout", "TIME",
                        "such as 500ms, 5s or 2m, compiling included; default: the worker's"},
    [OPTION_SWEEP] = {"--sweep", "NAME=A,B",
                      "try each value of a macro, a scalar, grid, or block as in block=16x16,32x8",
                      true},
    [OPTION_RECORD] = {"--record", "FILE", "save the run for taskctl replay"},
    [OPTION_CAST] = {"--cast", NULL,
                     "cast tensors to the types that are wanted, instead of refusing"},
    [OPTION_GRID] = {"--grid", "X[,Y[,Z]]",
                     "work-items; default: one for each element, if all tensors have as many"},
    [OPTION_BLOCK] = {"--block", "X[,Y[,Z]]",
                      "work-items in a group; sizes may be such as 256/WPT"},
    [OPTION_OFFSET] = {"--offset", "X[,Y[,Z]]", "the first global id"},
    [OPTION_BLOCK_DIM] = {"--block-dim", "N", "work-groups, for a launch without a grid"},
    [OPTION_OUTPUT] = {"-o", "FILE", "the callable to write"},
    [OPTION_ENTRY] = {"--entry", "NAME", "the orchestration's function; default: run"},
    [OPTION_FOR_DEVICE] = {"--for-device", NULL,
                           "hold kernels as binaries for the worker's device and driver"},
    [OPTION_KERNEL] = {"--kernel", "NAME", "which kernel of a file that has several"},
    [OPTION_SIGNATURE] = {"--signature", "TEXT", "such as 'in a: f32[M,K], out c: f32[M]'"},
    [OPTION_DEFINE] = {"-D", "NAME[=VALUE]", "define a macro", true},
    [OPTION_INCLUDE] = {"-I", "FOLDER", "look for headers there too", true},
    [OPTION_OPTIONS] = {"--options", "TEXT",
                        "for the kernels' compiler, such as -cl-fast-relaxed-math", true},
    [OPTION_ONLY] = {"--only", "MEASURE", "a name from the first column, such as local or cast",
                     true},
    [OPTION_ROUNDS] = {"--rounds", "N", "turns that each side takes; default: 30"},
    [OPTION_MEBIBYTES] = {"--mib", "N", "the size of the large transfers; default: 256"},
    [OPTION_DTYPE] = {"--dtype", "TYPE",
                      "cast to this element type, such as f16, int64 or bfloat16"},
    [OPTION_DURABLE] = {"--durable", NULL, "make a resident tensor that outlives a crash"},
    [OPTION_TO_WORKER] = {"--to-worker", "URL", "the worker of the destination, if it is another"},
    [OPTION_HOST] = {"--host", "NAME|IP", "that clients will call the worker by", true},
    [OPTION_CLIENT] = {"--client", "NAME", "a user to make or renew a certificate for", true},
    [OPTION_DAYS] = {"--days", "N", "that the certificates last; default: 365"},
    [OPTION_DRAIN_TIME] = {"--drain-time", "TIME", "that runs get to end; default: the worker's"},
    [OPTION_WATCH] = {"--watch", NULL, "show tenants, runs and memory anew every second"},
    [OPTION_ALL] = {"--all", NULL, "for operators: of every tenant"},
    [OPTION_USER] = {"--user", "NAME", "for operators: the tenant of this account, uid or CN=NAME"},
    [OPTION_TENANT] = {"--tenant", "LABEL",
                       "keeps work apart from your other; default: $CHIPD_TENANT"},
    [OPTION_WORKER] = {"--worker", "URL",
                       "a socket or tls+tcp://HOST:PORT; default: $CHIPD_WORKER, else the host's"},
    [OPTION_TLS_DIR] = {"--tls-dir", "FOLDER",
                        "your certificate; default: $CHIPD_TLS_DIR, else ~/.config/chipd/tls"},
    [OPTION_DEVICE] = {"--device", "SELECTOR", "such as gpu, cuda:1, opencl:cpu:0 or a UUID"},
    [OPTION_PRIVATE] = {"--private", NULL, "start a private worker even if one is running"},
    [OPTION_JSON] = {"--json", NULL, "print one JSON object and nothing else"},
    [OPTION_HELP] = {"--help", NULL, "show this"},
    [OPTION_VERSION] = {"--version", NULL, "show the version"},
};

const char *option_name(enum option_id option) {
    return option_table[option].name;
}

const char *option_synopsis(enum option_id option) {
    const struct option_info *info = &option_table[option];
    return info->value ? format("%s %s", info->name, info->value) : info->name;
}

uint64_t option_parse_count(enum option_id option, const char *text, uint64_t least,
                            uint64_t most) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value < least || value > most)
        fail_usage("%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                   option_name(option), text, least, most);
    return value;
}

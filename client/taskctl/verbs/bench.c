/* `taskctl bench`. The benchmark is a program of its own, chipd-bench, from bench/runner/. */
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/program.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"

#include <unistd.h>

/* run_bench() replaces the process with chipd-bench, which reads the same command line. */
static void run_bench(const struct command *command) {
    const char *program = program_beside("chipd-bench");
    command->argv[0] = format("%s", program);
    execv(program, command->argv);
    file_fail("run", program);
}

const struct verb bench_verb = {
    .name = "bench",
    .operands = "",
    .summary = "Measure the worker beside plain driver code",
    .example = "taskctl bench --private --only local",
    .options =
        OPTION_LIST(OPTION_ONLY, OPTION_ROUNDS, OPTION_MEBIBYTES, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_bench,
};

/* `taskctl submit`, which runs a kernel or a callable. */
#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/overwrite.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/launch.h"
#include "client/taskctl/submit/recording_writer.h"
#include "client/taskctl/submit/results.h"
#include "client/taskctl/submit/run.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/sweep.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/submit/watchdog.h"

#include <sys/stat.h>

/* check_record() fails if the recording could not be written. It is read back after the run, so
 * it must be a regular file. */
static void check_record(const struct submission *submission, const char *path) {
    if (submission->command->values[OPTION_SWEEP])
        fail_usage("--record takes one run, not a --sweep");
    overwrite_check_output(option_name(OPTION_RECORD), path, CONTENT_RECORDING);
    file_check_writable(path);
    struct stat file_info;
    if (path_is_stdout(path) || (stat(path, &file_info) == 0 && !S_ISREG(file_info.st_mode)))
        fail_usage("--record needs a regular file, and %s is not one", path);
}

static void run_submit(const struct command *command) {
    command = callable_move_kernel_to_option(command);
    const char *path = command->operands[0];
    const char *record = command->values[OPTION_RECORD];
    bool is_sweep = command->values[OPTION_SWEEP];

    /* All that needs no worker is read and checked first. */
    struct submission submission = submission_from(command, path_base_name(path));
    struct bytes content = file_read(path);
    /* A sweep loads its own callables, but this one says which backend a private worker needs. */
    struct variant variant = {.callable = callable_load_with_options(command, path, content, NULL)};
    if (!is_sweep)
        variant.launch = launch_from(command, NULL);
    submission.bindings = bindings_read(command, NULL);
    if (record)
        check_record(&submission, record);

    submission_connect(&submission);
    const char *differs = NULL;
    if (is_sweep)
        differs = sweep_run(&submission, path, content, &variant);
    else
        variant_prepare(&submission, &variant);
    if (record)
        recording_begin(&submission, &variant, record);
    submission_run(&submission, &variant);
    watchdog_stop();
    if (record)
        recording_add_results(&submission, record);
    results_report(&submission, differs);
}

const struct verb submit_verb = {
    .name = "submit",
    .operands = "FILE[:KERNEL]",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run a kernel or a callable",
    .example = "taskctl submit scale.cl --in x=x.npy --set by=1.5 --out y --save y=y.npy",
    .options = OPTION_LIST(OPTION_IN, OPTION_INOUT, OPTION_OUT, OPTION_SET, OPTION_SAME,
                           OPTION_LOCAL, OPTION_SWEEP, OPTION_RECORD, OPTION_CAST, OPTION_GRID,
                           OPTION_BLOCK, OPTION_OFFSET, OPTION_BLOCK_DIM, RUN_OPTIONS,
                           BUILD_OPTIONS, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_submit,
};

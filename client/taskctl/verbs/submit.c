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
    const char *path = command->operands[0], *record = command->values[OPTION_RECORD],
               *differs = NULL;
    struct submission submission = submission_from(command, path_base_name(path));
    struct bytes content = file_read(path);
    struct variant variant = {NULL};
    if (!command->values[OPTION_SWEEP])
        variant = (struct variant){callable_load_with_options(command, path, content, NULL),
                                   launch_from(command, NULL)};
    else
        callable_load_with_options(command, path, content,
                                   NULL); /* which says what backend it is for */
    submission.bindings = bindings_read(command, NULL);
    if (record)
        check_record(&submission, record);

    submission_connect(&submission);
    if (variant.callable)
        variant_prepare(&submission, &variant);
    else
        differs = sweep_run(&submission, path, content, &variant);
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

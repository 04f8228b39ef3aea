/* `taskctl replay`, which runs a recording again. */
#include "client/taskctl/base/file_type.h"
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/overwrite.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/submit/launch.h"
#include "client/taskctl/submit/recording_reader.h"
#include "client/taskctl/submit/results.h"
#include "client/taskctl/submit/run.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/submit/watchdog.h"

static void run_replay(const struct command *command) {
    const char *path = command->operands[0];
    const struct recording *recording = recording_open(path, file_map(path));
    if (!recording)
        fail(CHIPD_ERR_FILE, "%s is not a recording; taskctl submit --record makes one", path);
    overwrite_note_input(path, CONTENT_RECORDING);
    struct variant variant = recording_variant(recording);
    struct submission submission = recording_submission(recording, command);
    recording_device(recording); /* A recording that names none is refused before the run. */

    submission_connect(&submission);
    variant_prepare(&submission, &variant);
    /* Earlier releases had a default grid for tensors of any sizes. A run that had one keeps it. */
    if (recording_has_results(recording) && launch_lacks_grid(&submission, &variant))
        variant.launch = launch_with_grid(&submission, &variant);
    submission_run(&submission, &variant);
    watchdog_stop();
    recording_compare(recording, &submission);
    results_report(&submission, NULL);
}

const struct verb replay_verb = {
    .name = "replay",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run again what submit --record has saved",
    .example = "taskctl replay bug.rec --device cpu",
    .options = OPTION_LIST(RUN_OPTIONS, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_replay,
};

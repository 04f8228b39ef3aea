/* A recording, described and replayed on no worker. The input is run.json, results.json and the
 * signature of its callable, each with a zero byte after it, and then the member "elements". */
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/formats/zip.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/operands/tensor.h"
#include "client/taskctl/submit/recording_reader.h"
#include "client/taskctl/submit/run.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/verb_table.h"
#include "tests/fuzz/support/taskctl.h"

/* A recording must not name one of this host's files, or a resident tensor. */
__typeof__(tensor_operand_open) __wrap_tensor_operand_open;
struct array __wrap_tensor_operand_open(const struct command *command, const char *text,
                                        const char *what, struct origin *origin) {
    (void)command, (void)text, (void)what, (void)origin;
    fuzz_fail(__FILE__, __LINE__, "a recording names no tensor outside it");
}

__typeof__(submission_connect) __wrap_submission_connect;
void __wrap_submission_connect(struct submission *submission) {
    (void)submission;
}

__typeof__(chipd_register_within) __wrap_chipd_register_within;
chipd_status __wrap_chipd_register_within(chipd_worker *worker, const chipd_callable *callable,
                                          uint64_t timeout_ms, const chipd_signature **signature) {
    (void)worker, (void)timeout_ms;
    *signature = chipd_callable_inspect(callable)->signature;
    return CHIPD_OK;
}

__typeof__(submission_run) __wrap_submission_run;
void __wrap_submission_run(struct submission *submission, struct variant *variant) {
    (void)submission, (void)variant;
}

__typeof__(outcome_fail_difference) __wrap_outcome_fail_difference;
void __wrap_outcome_fail_difference(const char *message) {
    fail_usage("%s", message);
}

static void add_member(struct zip_writer *writer, const char *name, const void *bytes,
                       size_t size) {
    zip_writer_begin(writer, name, size);
    zip_writer_add(writer, bytes, size);
    zip_writer_end(writer);
}

static void write_recording(const char *path, struct input *input) {
    const char *run = take_word(input), *results = take_word(input), *signature = take_word(input);
    chipd_callable *kernel;
    check(chipd_kernel_create(
        CHIPD_KERNEL_SPEC(.binary = "kernel", .signature = *signature ? signature : NULL),
        &kernel));
    const chipd_callable_info *info = chipd_callable_inspect(callable_keep(kernel));
    struct output_file *output = output_file_open(path);
    struct zip_writer *writer = zip_writer_open(output);
    add_member(writer, "callable.call", info->bytes, info->size);
    add_member(writer, "run.json", run, strlen(run));
    add_member(writer, "results.json", results, strlen(results));
    add_member(writer, "elements", input->data, input->size);
    zip_writer_close(writer);
    output_file_commit(output);
}

static const char *path;

static void describe(struct input *input) {
    remove(path);
    write_recording(path, input);
    const struct recording *recording = recording_open(path, file_read(path));
    if (recording)
        recording_describe(recording);
}

static void replay(struct input *input) {
    (void)input;
    replay_verb.run(&(struct command){
        .verb = &replay_verb, .operands = &path, .operand_count = 1, .given = allocate(0)});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    path = path ? path : fuzz_path("recording");
    run_as_command(describe, data, size);
    run_as_command(replay, data, size);
    return 0;
}

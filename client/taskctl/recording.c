/* Recordings, and taskctl replay. A recording is a zip archive; docs/taskctl.md gives its members.
 */
#include "claims.h"
#include "connection.h"
#include "formats/archive.h"
#include "outcome.h"
#include "submission.h"
#include "watchdog.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

#define FORMAT_VERSION 1
#define RUN_MEMBER "run.json"
#define RESULTS_MEMBER "results.json"
#define CALLABLE_MEMBER "callable.call"

/* ---- Writing ---- */

static void add_member(struct zip_writer *writer, const char *name, const void *bytes,
                       size_t size) {
    zip_writer_begin(writer, name, size);
    zip_writer_add(writer, bytes, size);
    zip_writer_end(writer);
}

static void add_json(struct zip_writer *writer, const char *name, json_object *json) {
    const char *text = json_object_to_json_string_ext(json, JSON_C_TO_STRING_PRETTY |
                                                                JSON_C_TO_STRING_NOSLASHESCAPE);
    add_member(writer, name, text, strlen(text));
}

/* With no `member`, only its type and shape. */
static void add_tensor(struct zip_writer *writer, json_object *json, const struct array *array,
                       const char *member) {
    struct array native = *array;
    native.type = type_native(array->type);
    array_put_layout(json, &native);
    if (!member)
        return;
    put_text(json, "member", member);
    zip_writer_begin(writer, member, array->count * type_bytes(native.type));
    array_emit(array, native.type, member, zip_writer_add, writer);
    zip_writer_end(writer);
}

static void put_axes(json_object *json, const char *key, const uint64_t sizes[3]) {
    json_object *list = put(json, key, json_object_new_array());
    for (size_t i = 0; i < 3; i++)
        append(list, json_object_new_uint64(sizes[i]));
}

void recording_begin(const struct submission *submission, const struct trial *trial,
                     const char *path) {
    struct draft *draft = draft_open(path);
    struct zip_writer *writer = zip_writer_open(draft);
    const chipd_callable_info *callable = chipd_callable_inspect(trial->callable);
    add_member(writer, CALLABLE_MEMBER, callable->bytes, callable->size);

    const chipd_device_info *device = chipd_worker_inspect(submission->worker)->device;
    json_object *run = json_for_command(json_object_new_object());
    put_count(run, "chipd_recording", FORMAT_VERSION);
    put_text(run, "name", submission->name);
    put_text(run, "device", format("%s, driver %s", device->name, device->driver));
    put_count(run, "rank", trial->launch.rank);
    put_count(run, "block_dim", trial->launch.block_dim);
    put_count(run, "queues", submission->queues);
    put_axes(run, "grid", trial->launch.grid);
    put_axes(run, "block", trial->launch.block);
    put_axes(run, "offset", trial->launch.offset);
    put_flag(run, "cast", submission->bindings.cast);
    put_flag(run, "check", submission->check);
    put(run, "rtol", json_object_new_double(submission->rtol));
    put(run, "atol", json_object_new_double(submission->atol));
    json_object *list = put(run, "arguments", json_object_new_array());
    for (size_t i = 0; i < submission->bindings.count; i++) {
        const struct binding *binding = &submission->bindings.all[i];
        if (binding->option == OPTION_SAVE)
            continue;
        json_object *json = append(list, json_object_new_object());
        put_text(json, "as", option_name(binding->option) + strlen("--"));
        put_text(json, "name", binding->name);
        if (binding->array.type.dtype)
            add_tensor(writer, json, &binding->array,
                       binding->option == OPTION_OUT ? NULL : format("arguments/%zu", i));
        else if (binding->option == OPTION_LOCAL)
            put_text(json, "value",
                     format("%" PRIu64, binding_local_bytes(&submission->bindings, binding)));
        else
            put_text(json, "value", binding->value);
    }
    add_json(writer, RUN_MEMBER, run);
    zip_writer_close(writer);
    draft_finish(draft);
    put_text(outcome_json(), "recorded", path);
}

void recording_add_results(const struct submission *submission, const char *path) {
    struct zip_member *members;
    size_t count;
    struct zip_reader *reader = zip_reader_open(path, file_map(path), &members, &count);
    struct draft *draft = draft_open(path);
    struct zip_writer *writer = zip_writer_open(draft);
    for (size_t i = 0; i < count; i++)
        zip_writer_copy(writer, reader, &members[i]);
    json_object *results = json_for_command(json_object_new_object());
    for (size_t i = 0; i < submission->bindings.count; i++) {
        const struct binding *binding = &submission->bindings.all[i];
        if (binding_is_result(binding))
            add_tensor(writer, put(results, binding->name, json_object_new_object()),
                       &binding->array, format("results/%zu", i));
    }
    add_json(writer, RESULTS_MEMBER, results);
    zip_writer_close(writer);
    draft_finish(draft);
}

/* ---- Reading ---- */

struct recording {
    const char *path;
    struct zip_reader *reader;
    struct zip_member *members;
    size_t count;
};

static _Noreturn void fail_corrupt(const struct recording *recording, const char *part) {
    fail(CHIPD_ERR_FILE, "%s is not a sound recording: '%s' is missing or wrong", recording->path,
         part);
}

/* No data if there is none of that name. */
static struct bytes member_named(const struct recording *recording, const char *name) {
    for (const struct zip_member *at = recording->members;
         at < recording->members + recording->count; at++) {
        if (strcmp(at->name, name) != 0)
            continue;
        char *bytes = zip_member_in_place(recording->reader, at);
        if (!bytes) {
            zip_member_open(recording->reader, at);
            zip_member_read(recording->reader, bytes = allocate(at->size), at->size);
        }
        return (struct bytes){bytes, at->size};
    }
    return (struct bytes){NULL, 0};
}

/* NULL unless it is an object. */
static json_object *json_member(const struct recording *recording, const char *name) {
    struct bytes text = member_named(recording, name);
    json_object *json =
        text.data && text.size < INT32_MAX
            ? json_for_command(json_tokener_parse(format("%.*s", (int)text.size, text.data)))
            : NULL;
    return json_object_is_type(json, json_type_object) ? json : NULL;
}

/* NULL if the recorded run failed. */
static json_object *results_of(const struct recording *recording) {
    json_object *results = json_member(recording, RESULTS_MEMBER);
    if (!results && member_named(recording, RESULTS_MEMBER).data)
        fail_corrupt(recording, RESULTS_MEMBER);
    return results;
}

static json_object *part_of(const struct recording *recording, json_object *json, const char *key,
                            json_type type) {
    json_object *part = json_object_object_get(json, key);
    if (!json_object_is_type(part, type) &&
        !(type == json_type_double && json_object_is_type(part, json_type_int)))
        fail_corrupt(recording, key);
    return part;
}

static const char *text_of(const struct recording *recording, json_object *json, const char *key) {
    return json_object_get_string(part_of(recording, json, key, json_type_string));
}

static int64_t number_up_to(const struct recording *recording, json_object *number, const char *key,
                            int64_t most) {
    int64_t value = json_object_get_int64(number);
    if (!json_object_is_type(number, json_type_int) || value < 0 || value > most)
        fail_corrupt(recording, key);
    return value;
}

static uint32_t count_of(const struct recording *recording, json_object *json, const char *key) {
    return (uint32_t)number_up_to(recording, json_object_object_get(json, key), key, UINT32_MAX);
}

/* Returns how many there are. */
static uint32_t read_sizes(const struct recording *recording, json_object *json, const char *key,
                           int64_t *sizes, size_t most) {
    json_object *list = part_of(recording, json, key, json_type_array);
    size_t count = json_object_array_length(list);
    if (count > most)
        fail_corrupt(recording, key);
    for (size_t i = 0; i < count; i++)
        sizes[i] = number_up_to(recording, json_object_array_get_idx(list, i), key, INT64_MAX);
    return (uint32_t)count;
}

static struct array read_tensor(const struct recording *recording, json_object *json,
                                bool has_elements) {
    struct array array = {type_parse(
        text_of(recording, json, json_object_object_get(json, "record") ? "record" : "dtype"),
        recording->path)};
    array.rank = read_sizes(recording, json, "shape", array.shape, CHIPD_MAX_RANK);
    size_t size = array_measure(&array, recording->path);
    array_set_strides(&array, false);
    if (!has_elements)
        return array;
    struct bytes elements = member_named(recording, text_of(recording, json, "member"));
    if (!elements.data || elements.size != size)
        fail_corrupt(recording, text_of(recording, json, "member"));
    array.data = (uint8_t *)elements.data;
    return array;
}

static struct binding read_binding(const struct recording *recording, json_object *json) {
    struct binding binding = {OPTION_IN, text_of(recording, json, "name"), "recorded"};
    while (strcmp(option_name(binding.option) + strlen("--"), text_of(recording, json, "as")) !=
               0 ||
           binding.option == OPTION_SAVE)
        if (++binding.option > OPTION_EXPECT)
            fail_corrupt(recording, "as");
    binding.label = format("%s %s", option_name(binding.option), binding.name);
    if (!json_object_object_get(json, "shape")) {
        binding.value = text_of(recording, json, "value");
        binding.is_null = binding.option <= OPTION_OUT;
        /* It must not name one of this host's files. */
        binding.is_recorded = true;
        if (binding.option == OPTION_EXPECT)
            fail_corrupt(recording, "shape");
        return binding;
    }
    struct array array = binding.array = read_tensor(recording, json, binding.option != OPTION_OUT);
    if (binding.option == OPTION_INOUT) {
        array_allocate(&binding.array, binding.label);
        array_copy(&binding.array, &array, binding.label);
    }
    return binding;
}

/* NULL if it is no recording. */
static json_object *open_recording(struct recording *recording, struct bytes content) {
    if (format_of(content) == FORMAT_NPZ)
        recording->reader =
            zip_reader_open(recording->path, content, &recording->members, &recording->count);
    json_object *run = json_member(recording, RUN_MEMBER),
                *version = json_object_object_get(run, "chipd_recording");
    if (!version)
        return NULL;
    if (json_object_get_int64(version) != FORMAT_VERSION)
        fail(CHIPD_ERR_UNSUPPORTED,
             "%s has format version %s, and taskctl " CHIPD_VERSION " reads version %d",
             recording->path, json_object_get_string(version), FORMAT_VERSION);
    return run;
}

static struct trial read_trial(const struct recording *recording, json_object *run) {
    struct bytes packed = member_named(recording, CALLABLE_MEMBER);
    chipd_callable *callable;
    check_in(recording->path, chipd_callable_parse(packed.data, packed.size, &callable));
    struct trial trial = {keep_callable(callable)};
    trial.launch.rank = count_of(recording, run, "rank");
    trial.launch.block_dim = count_of(recording, run, "block_dim");
    read_sizes(recording, run, "grid", (int64_t *)trial.launch.grid, 3);
    read_sizes(recording, run, "block", (int64_t *)trial.launch.block, 3);
    read_sizes(recording, run, "offset", (int64_t *)trial.launch.offset, 3);
    return trial;
}

static struct submission read_submission(const struct command *command,
                                         const struct recording *recording, json_object *run) {
    struct submission submission = submission_from(command, text_of(recording, run, "name"));
    submission.check |=
        json_object_get_boolean(part_of(recording, run, "check", json_type_boolean));
    if (!command->values[OPTION_QUEUES])
        submission.queues = count_of(recording, run, "queues");
    if (!command->values[OPTION_RTOL])
        submission.rtol = json_object_get_double(part_of(recording, run, "rtol", json_type_double));
    if (!command->values[OPTION_ATOL])
        submission.atol = json_object_get_double(part_of(recording, run, "atol", json_type_double));
    json_object *list = part_of(recording, run, "arguments", json_type_array);
    struct bindings recorded = {
        .all = allocate(json_object_array_length(list) * sizeof *recorded.all),
        .cast = json_object_get_boolean(part_of(recording, run, "cast", json_type_boolean))};
    for (; recorded.count < json_object_array_length(list); recorded.count++)
        recorded.all[recorded.count] =
            read_binding(recording, json_object_array_get_idx(list, recorded.count));
    submission.bindings = bindings_read(command, &recorded);
    return submission;
}

static void compare_with_recorded(const struct submission *submission,
                                  const struct recording *recording, const char *device) {
    json_object *results = results_of(recording);
    put_text(outcome_json(), "recorded_on", device);
    if (!results) {
        say("the recorded run, on %s, gave no results\n", device);
        return;
    }
    json_object *verdicts = put(outcome_json(), "as_recorded", json_object_new_object());
    json_object_object_foreach(results, name, json) {
        const struct binding *result =
            bindings_find(&submission->bindings, name, OPTION_INOUT, OPTION_OUT);
        if (!result || !binding_is_result(result))
            fail_corrupt(recording, name);
        struct array then = read_tensor(recording, json, true);
        const char *difference =
            array_compare(&result->array, &then, submission->rtol, submission->atol);
        put_flag(verdicts, name, !difference);
        say("%s is %sas it was on %s%s%s\n", name, difference ? "not " : "", device,
            difference ? ": " : "", difference ? difference : "");
    }
}

void verb_replay(const struct command *command) {
    struct recording recording = {.path = command->operands[0]};
    json_object *run = open_recording(&recording, file_map(recording.path));
    if (!run)
        fail(CHIPD_ERR_FILE, "%s is not a recording; taskctl submit --record makes one",
             recording.path);
    claim_input(recording.path, CONTENT_RECORDING);
    struct trial trial = read_trial(&recording, run);
    struct submission submission = read_submission(command, &recording, run);
    const char *device = text_of(&recording, run, "device");
    submission_connect(&submission);
    trial_prepare(&submission, &trial);
    /* Earlier releases had a default grid for tensors of any sizes. A run that had one keeps it. */
    if (results_of(&recording) && launch_lacks_grid(&submission, &trial))
        trial.launch = launch_with_grid(&submission, &trial);
    submission_run(&submission, &trial);
    watchdog_stop();
    compare_with_recorded(&submission, &recording, device);
    results_report(&submission, NULL);
}

/* ---- Describing ---- */

static void describe_axes(const char *key, const uint64_t sizes[3], uint32_t rank) {
    const char *text = "";
    for (uint32_t i = 0; i < 3; i++)
        rank = sizes[i] && rank <= i ? i + 1 : rank;
    for (uint32_t i = 0; i < 3 && i < rank; i++)
        text = format("%s%s%" PRIu64, text, i ? "," : "", sizes[i]);
    say_field(outcome_json(), "", key, text);
}

static const char *describe_value(const struct recording *recording, json_object *json) {
    if (!json_object_object_get(json, "shape"))
        return text_of(recording, json, "value");
    struct array array = read_tensor(recording, json, false);
    return array_describe(&array);
}

static void describe_arguments(const struct recording *recording, json_object *run) {
    json_object *list = part_of(recording, run, "arguments", json_type_array),
                *shown = put(outcome_json(), "arguments", json_object_new_array());
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *json = json_object_array_get_idx(list, i),
                    *item = append(shown, json_object_new_object());
        const char *as = text_of(recording, json, "as"), *name = text_of(recording, json, "name"),
                   *value = describe_value(recording, json);
        put_text(item, "as", as);
        put_text(item, "name", name);
        put_text(item, "value", value);
        say("--%-9s%s=%s\n", as, name, value);
    }
}

const chipd_callable *recording_describe(const char *path, struct bytes content) {
    struct recording recording = {.path = path};
    json_object *run = open_recording(&recording, content), *json = outcome_json();
    if (!run)
        return NULL;
    struct trial trial = read_trial(&recording, run);
    say_field(json, "", "kind", "recording");
    say_field(json, "", "name", text_of(&recording, run, "name"));
    put_text(json, "recorded_on", text_of(&recording, run, "device"));
    say("%-11s%s\n", "recorded", text_of(&recording, run, "device"));
    describe_axes("grid", trial.launch.grid, trial.launch.rank);
    describe_axes("block", trial.launch.block, 0);
    describe_axes("offset", trial.launch.offset, 0);
    describe_axes("block_dim", (uint64_t[3]){trial.launch.block_dim}, 0);
    describe_arguments(&recording, run);
    bool has_results = results_of(&recording);
    put_flag(json, "has_results", has_results);
    say("%-11s%s\n", "results", has_results ? "recorded" : "none, since the run failed");
    return trial.callable;
}

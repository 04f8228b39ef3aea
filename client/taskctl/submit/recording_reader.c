/* Reading, checking and describing a recording. */
#include "client/taskctl/submit/recording_reader.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/formats/zip.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/recording_format.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/compare.h"
#include "client/taskctl/values/type.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

struct recording {
    const char *path;
    struct zip_reader *reader;
    struct zip_member *members;
    size_t count;
    json_object *run; /* The content of RUN_MEMBER. */
};

static _Noreturn void fail_corrupt(const struct recording *recording, const char *part) {
    fail(CHIPD_ERR_FILE, "%s is not a sound recording: '%s' is missing or wrong", recording->path,
         part);
}

/* member_named() returns a member's content. Its `data` is NULL if there is no such member. */
static struct bytes member_named(const struct recording *recording, const char *name) {
    for (const struct zip_member *at = recording->members;
         at < recording->members + recording->count; at++) {
        if (strcmp(at->name, name) != 0)
            continue;
        char *bytes = zip_member_in_place(recording->reader, at);
        if (!bytes) {
            zip_member_open(recording->reader, at);
            bytes = allocate(at->size);
            zip_member_read(recording->reader, bytes, at->size);
        }
        return (struct bytes){bytes, at->size};
    }
    return (struct bytes){NULL, 0};
}

/* json_member() parses a member. It returns NULL unless that is a JSON object. */
static json_object *json_member(const struct recording *recording, const char *name) {
    struct bytes text = member_named(recording, name);
    if (!text.data || text.size >= INT32_MAX)
        return NULL;
    json_object *json =
        json_for_command(json_tokener_parse(format("%.*s", (int)text.size, text.data)));
    return json_object_is_type(json, json_type_object) ? json : NULL;
}

/* results_of() returns the recorded results, or NULL if the recorded run failed. */
static json_object *results_of(const struct recording *recording) {
    json_object *results = json_member(recording, RESULTS_MEMBER);
    if (!results && member_named(recording, RESULTS_MEMBER).data)
        fail_corrupt(recording, RESULTS_MEMBER);
    return results;
}

/* part_of() returns the value under a key, and fails unless it has this type. An integer may
 * stand for a double. */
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

/* read_sizes() reads a list of at most `most` sizes, and returns their number. */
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

/* read_tensor() returns the tensor that `json` describes. Its elements lie in the recording. */
static struct array read_tensor(const struct recording *recording, json_object *json,
                                bool has_elements) {
    const char *type_key = json_object_object_get(json, "record") ? "record" : "dtype";
    struct array array = {.type = type_parse(text_of(recording, json, type_key), recording->path)};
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

/* read_option() returns the option that gave an argument. A --save is never recorded. */
static enum option_id read_option(const struct recording *recording, json_object *json) {
    const char *name = format("--%s", text_of(recording, json, "as"));
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_is_binding(id) && id != OPTION_SAVE && strcmp(option_name(id), name) == 0)
            return id;
    fail_corrupt(recording, "as");
}

static struct binding read_binding(const struct recording *recording, json_object *json) {
    struct binding binding = {.name = text_of(recording, json, "name"), .value = "recorded"};
    binding.option = read_option(recording, json);
    binding.label = format("%s %s", option_name(binding.option), binding.name);
    if (!json_object_object_get(json, "shape")) {
        binding.value = text_of(recording, json, "value");
        binding.is_null = option_is_tensor(binding.option);
        /* The value must not be taken for the name of one of this host's files. */
        binding.is_recorded = true;
        if (binding.option == OPTION_EXPECT)
            fail_corrupt(recording, "shape");
        return binding;
    }
    struct array array = read_tensor(recording, json, binding.option != OPTION_OUT);
    binding.array = array;
    if (binding.option == OPTION_INOUT) {
        array_allocate(&binding.array, binding.label);
        array_copy(&binding.array, &array, binding.label);
    }
    return binding;
}

const struct recording *recording_open(const char *path, struct bytes content) {
    if (format_from_content(content) != FORMAT_NPZ)
        return NULL;
    struct recording *recording = allocate(sizeof *recording);
    recording->path = path;
    recording->reader = zip_reader_open(path, content, &recording->members, &recording->count);
    recording->run = json_member(recording, RUN_MEMBER);
    json_object *version = json_object_object_get(recording->run, "chipd_recording");
    if (!version)
        return NULL;
    if (json_object_get_int64(version) != RECORDING_VERSION)
        fail(CHIPD_ERR_UNSUPPORTED,
             "%s has format version %s, and taskctl " CHIPD_VERSION " reads version %d", path,
             json_object_get_string(version), RECORDING_VERSION);
    return recording;
}

const char *recording_device(const struct recording *recording) {
    return text_of(recording, recording->run, "device");
}

bool recording_has_results(const struct recording *recording) {
    return results_of(recording) != NULL;
}

struct variant recording_variant(const struct recording *recording) {
    json_object *run = recording->run;
    struct bytes packed = member_named(recording, CALLABLE_MEMBER);
    chipd_callable *callable;
    check_in(recording->path, chipd_callable_parse(packed.data, packed.size, &callable));
    struct variant variant = {callable_keep(callable)};
    variant.launch.rank = count_of(recording, run, "rank");
    variant.launch.block_dim = count_of(recording, run, "block_dim");
    read_sizes(recording, run, "grid", (int64_t *)variant.launch.grid, 3);
    read_sizes(recording, run, "block", (int64_t *)variant.launch.block, 3);
    read_sizes(recording, run, "offset", (int64_t *)variant.launch.offset, 3);
    return variant;
}

struct submission recording_submission(const struct recording *recording,
                                       const struct command *command) {
    json_object *run = recording->run;
    struct submission submission = submission_from(command, text_of(recording, run, "name"));
    if (json_object_get_boolean(part_of(recording, run, "check", json_type_boolean)))
        submission.check = true;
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

void recording_compare(const struct recording *recording, const struct submission *submission) {
    const char *device = recording_device(recording);
    json_object *results = results_of(recording);
    put_text(outcome_json(), "recorded_on", device);
    if (!results) {
        say("the recorded run, on %s, gave no results\n", device);
        return;
    }
    json_object *verdicts = put(outcome_json(), "as_recorded", json_object_new_object());
    json_object_object_foreach(results, name, json) {
        const struct binding *result =
            bindings_find_if(&submission->bindings, name, option_is_output);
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

/* ---- Describing ---- */

/* describe_axes() shows at least `rank` sizes, and all up to the last that is not 0. */
static void describe_axes(const char *key, const uint64_t sizes[3], uint32_t rank) {
    const char *text = "";
    for (uint32_t i = 0; i < 3; i++)
        if (sizes[i] && rank <= i)
            rank = i + 1;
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
    json_object *list = part_of(recording, run, "arguments", json_type_array);
    json_object *shown = put(outcome_json(), "arguments", json_object_new_array());
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        json_object *json = json_object_array_get_idx(list, i);
        json_object *item = append(shown, json_object_new_object());
        const char *as = text_of(recording, json, "as");
        const char *name = text_of(recording, json, "name");
        const char *value = describe_value(recording, json);
        put_text(item, "as", as);
        put_text(item, "name", name);
        put_text(item, "value", value);
        say("--%-9s%s=%s\n", as, name, value);
    }
}

const chipd_callable *recording_describe(const struct recording *recording) {
    json_object *run = recording->run;
    json_object *json = outcome_json();
    struct variant variant = recording_variant(recording);
    say_field(json, "", "kind", "recording");
    say_field(json, "", "name", text_of(recording, run, "name"));
    put_text(json, "recorded_on", recording_device(recording));
    say("%-11s%s\n", "recorded", recording_device(recording));
    describe_axes("grid", variant.launch.grid, variant.launch.rank);
    describe_axes("block", variant.launch.block, 0);
    describe_axes("offset", variant.launch.offset, 0);
    describe_axes("block_dim", (uint64_t[3]){variant.launch.block_dim}, 0);
    describe_arguments(recording, run);
    bool has_results = recording_has_results(recording);
    put_flag(json, "has_results", has_results);
    say("%-11s%s\n", "results", has_results ? "recorded" : "none, since the run failed");
    return variant.callable;
}

/* Writing the recording of --record. */
#include "client/taskctl/submit/recording_writer.h"

#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/output_file.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/zip.h"
#include "client/taskctl/submit/arguments.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/recording_format.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/array_json.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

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

/* add_tensor() describes a tensor in `json`, and writes its elements as `member` unless that is
 * NULL. */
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

void recording_begin(const struct submission *submission, const struct variant *variant,
                     const char *path) {
    struct output_file *output = output_file_open(path);
    struct zip_writer *writer = zip_writer_open(output);
    const chipd_callable_info *callable = chipd_callable_inspect(variant->callable);
    add_member(writer, CALLABLE_MEMBER, callable->bytes, callable->size);

    const chipd_device_info *device = chipd_worker_inspect(submission->worker)->device;
    json_object *run = json_for_command(json_object_new_object());
    put_count(run, "chipd_recording", RECORDING_VERSION);
    put_text(run, "name", submission->name);
    put_text(run, "device", format("%s, driver %s", device->name, device->driver));
    put_count(run, "rank", variant->launch.rank);
    put_count(run, "block_dim", variant->launch.block_dim);
    put_count(run, "queues", submission->queues);
    put_axes(run, "grid", variant->launch.grid);
    put_axes(run, "block", variant->launch.block);
    put_axes(run, "offset", variant->launch.offset);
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
    output_file_commit(output);
    put_text(outcome_json(), "recorded", path);
}

void recording_add_results(const struct submission *submission, const char *path) {
    struct zip_member *members;
    size_t count;
    struct zip_reader *reader = zip_reader_open(path, file_map(path), &members, &count);
    struct output_file *output = output_file_open(path);
    struct zip_writer *writer = zip_writer_open(output);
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
    output_file_commit(output);
}

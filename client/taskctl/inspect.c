/* taskctl inspect. It has the worker compile kernels, to read their parameters, but never has it
 * load an orchestration: that would run the file's code. */
#include "connection.h"
#include "inspect_tensor.h"
#include "outcome.h"
#include "source.h"

#include <string.h>
#include <unistd.h>

static void field(json_object *json, const char *indent, const char *key, const char *value) {
    if (!*value)
        return;
    put_text(json, key, value);
    say("%s%-11s%s\n", indent, key, value);
}

static const char *direction_text(chipd_direction direction) {
    static const char *const names[] = {
        [CHIPD_SCALAR] = "scalar", [CHIPD_IN] = "in",       [CHIPD_OUT] = "out",
        [CHIPD_INOUT] = "inout",   [CHIPD_LOCAL] = "local", [CHIPD_ANY_TAG] = "tensor",
    };
    return names[direction];
}

/* What a run cannot be checked for at this parameter. */
static const char *unchecked_in(const chipd_parameter *parameter) {
    bool tensor = parameter->direction != CHIPD_SCALAR && parameter->direction != CHIPD_LOCAL;
    const char *list =
        format("%s%s%s%s", parameter->direction == CHIPD_ANY_TAG ? ", direction" : "",
               !parameter->dtype && parameter->direction != CHIPD_LOCAL ? ", type" : "",
               parameter->record && record_hides_members(parameter->record) ? ", fields" : "",
               tensor && parameter->rank < 0 ? ", shape" : "");
    return *list ? list + 2 : list;
}

static void show_signature(json_object *json, const char *indent,
                           const chipd_signature *signature) {
    if (!signature) {
        field(json, indent, "unchecked", "all arguments: no signature is declared");
        return;
    }
    field(json, indent, "signature", chipd_signature_text(signature));
    json_object *parameters = put(json, "parameters", json_object_new_array());
    const char *unchecked = "", *spelled = "";
    const chipd_parameter *parameter;
    for (size_t i = 0; (parameter = chipd_signature_parameter(signature, i)); i++) {
        json_object *item = append(parameters, json_object_new_object());
        put_text(item, "name", parameter->name);
        put_text(item, "direction", direction_text(parameter->direction));
        put_text(item, "dtype",
                 parameter->record  ? "record"
                 : parameter->dtype ? chipd_dtype_name(parameter->dtype)
                                    : "any");
        if (parameter->record)
            put_text(item, "record", chipd_record_inspect(parameter->record)->text);
        if (parameter->type_name) {
            put_text(item, "kernel_type", parameter->type_name);
            spelled =
                format("%s%s%s %s", spelled, i ? ", " : "", parameter->type_name, parameter->name);
        }
        if (*unchecked_in(parameter))
            unchecked = format("%s%s%s (%s)", unchecked, *unchecked ? ", " : "", parameter->name,
                               unchecked_in(parameter));
    }
    if (*spelled)
        say("%s%-11s%s\n", indent, "takes", spelled);
    field(json, indent, "unchecked", unchecked);
}

static void show_callable(json_object *json, const char *indent, chipd_worker *worker,
                          const chipd_callable *callable) {
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    bool composite = info->format == CHIPD_SHARED_OBJECT;
    field(json, indent, "kind", composite ? "composite" : "kernel");
    field(json, indent, "source", info->name);
    field(json, indent, "hash", hash_text(callable));
    put_count(json, "bytes", info->size);
    say("%s%-11s%zu\n", indent, "bytes", info->size);
    field(json, indent, "entry", info->entry);
    field(json, indent, "options", info->options);
    field(
        json, indent, "format",
        (const char *[]){"", "OpenCL C", "shared object", "SPIR-V", "device binary"}[info->format]);
    field(json, indent, "for", info->device);
    const char *headers = "";
    for (size_t i = 0; i < info->header_count; i++)
        headers = format("%s%s%s", headers, i ? ", " : "", info->headers[i]);
    field(json, indent, "headers", headers);
    const chipd_signature *signature = info->signature;
    if (!composite && worker)
        check(chipd_register(worker, callable, &signature));
    if (composite || signature)
        show_signature(json, indent, signature);
}

void verb_inspect(const struct command *command) {
    const char *path = command->operands[0];
    json_object *json = outcome_json();
    if (access(path, F_OK)) {
        inspect_tensor(command, path, NULL);
        return;
    }
    struct bytes content = file_map(path);
    if (format_of(content) || format_is_foreign(content) || ends_with(path, ".npy") ||
        ends_with(path, ".npz") || ends_with(path, ".safetensors")) {
        inspect_tensor(command, path, tensor_file_from(path, content));
        return;
    }
    /* A source needs a zero byte after it. */
    content.data = memcpy(allocate(content.size + 1), content.data, content.size);
    const chipd_callable *callable = only_callable_from(command, path, content, NULL);
    chipd_worker *worker = NULL;
    chipd_status status = try_to_connect(command, &worker);
    if (status && (command->values[OPTION_WORKER] || command->values[OPTION_DEVICE]))
        check(status);
    if (!status && chipd_callable_inspect(callable)->format != CHIPD_SHARED_OBJECT)
        check(chipd_register(worker, callable, NULL));
    if (status)
        note("kernels' parameters are not shown: %s", chipd_error());
    else
        say("%-11s%s\n", "device", describe_device(worker));
    show_callable(json, "", worker, callable);

    const chipd_callable_info *info = chipd_callable_inspect(callable);
    json_object *children = put(json, "children", json_object_new_array());
    for (size_t i = 0; i < info->child_count; i++) {
        json_object *child = append(children, json_object_new_object());
        put(child, "id", json_object_new_int(info->children[i].id));
        put_text(child, "name", info->children[i].name);
        say("child %d: %s\n", info->children[i].id, info->children[i].name);
        show_callable(child, "  ", worker, info->children[i].kernel);
    }
}

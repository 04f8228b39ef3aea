/* `taskctl inspect`, which describes a callable, a recording or a tensor. It has the worker
 * compile kernels, to read their parameters. It never has the worker load an orchestration,
 * since that would run the file's code. */
#include "client/taskctl/base/files.h"
#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/connection.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/callable.h"
#include "client/taskctl/submit/recording_reader.h"
#include "client/taskctl/values/type.h"
#include "client/taskctl/verbs/inspect_tensor.h"

#include <string.h>
#include <unistd.h>

/* Only the compiler knows a source's kernels, and this refusal is where the worker lists them. */
#define BEFORE_KERNEL_NAMES "several kernels, so name one: "

static const char *direction_text(chipd_direction direction) {
    static const char *const names[] = {
        [CHIPD_SCALAR] = "scalar", [CHIPD_IN] = "in",       [CHIPD_OUT] = "out",
        [CHIPD_INOUT] = "inout",   [CHIPD_LOCAL] = "local", [CHIPD_ANY_TAG] = "tensor",
    };
    return names[direction];
}

/* unchecked_in() lists what a run cannot be checked for at this parameter, such as "type,
 * shape". */
static const char *unchecked_in(const chipd_parameter *parameter) {
    bool tensor = parameter->direction != CHIPD_SCALAR && parameter->direction != CHIPD_LOCAL;
    const char *list =
        format("%s%s%s%s", parameter->direction == CHIPD_ANY_TAG ? ", direction" : "",
               !parameter->dtype && parameter->direction != CHIPD_LOCAL ? ", type" : "",
               parameter->record && record_hides_members(parameter->record) ? ", fields" : "",
               tensor && parameter->rank < 0 ? ", shape" : "");
    return *list ? list + 2 : list;
}

static const char *dtype_text(const chipd_parameter *parameter) {
    if (parameter->record)
        return "record";
    return parameter->dtype ? chipd_dtype_name(parameter->dtype) : "any";
}

static void show_signature(json_object *json, const char *indent,
                           const chipd_signature *signature) {
    if (!signature) {
        say_field(json, indent, "unchecked", "all arguments: no signature is declared");
        return;
    }
    say_field(json, indent, "signature", chipd_signature_text(signature));
    json_object *parameters = put(json, "parameters", json_object_new_array());
    const char *unchecked = "", *spelled = "";
    for (size_t i = 0; i < chipd_signature_count(signature); i++) {
        const chipd_parameter *parameter = chipd_signature_parameter(signature, i);
        json_object *item = append(parameters, json_object_new_object());
        put_text(item, "name", parameter->name);
        put_text(item, "direction", direction_text(parameter->direction));
        put_text(item, "dtype", dtype_text(parameter));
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
    say_field(json, indent, "unchecked", unchecked);
}

/* show_callable() describes a callable without its children. If `worker` is NULL, it shows only
 * a declared signature. */
static void show_callable(json_object *json, const char *indent, chipd_worker *worker,
                          const chipd_callable *callable) {
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    bool composite = info->format == CHIPD_SHARED_OBJECT;
    say_field(json, indent, "kind", composite ? "composite" : "kernel");
    say_field(json, indent, "source", info->name);
    say_field(json, indent, "hash", callable_hash_text(callable));
    put_count(json, "bytes", info->size);
    say("%s%-11s%zu\n", indent, "bytes", info->size);
    say_field(json, indent, "entry", info->entry);
    say_field(json, indent, "options", info->options);
    static const char *const formats[] = {
        "", "OpenCL C", "shared object", "SPIR-V", "device binary", "CUDA C++", "CUDA binary"};
    const chipd_callable_info *other = chipd_callable_inspect(info->alternative);
    say_field(json, indent, "format", formats[info->format]);
    say_field(json, indent, "or",
              other ? format("%s (%s)", other->name, formats[other->format]) : "");
    say_field(json, indent, "backend", *info->backend ? info->backend : "opencl or cuda");
    say_field(json, indent, "for", info->device);
    const char *headers = "";
    for (size_t i = 0; i < info->header_count; i++)
        headers = format("%s%s%s", headers, i ? ", " : "", info->headers[i]);
    say_field(json, indent, "headers", headers);
    const chipd_signature *signature = info->signature;
    if (!composite && worker)
        check(chipd_register(worker, callable, &signature));
    if (composite || signature)
        show_signature(json, indent, signature);
}

static void show_with_children(json_object *json, const char *indent, chipd_worker *worker,
                               const chipd_callable *callable) {
    show_callable(json, indent, worker, callable);
    const chipd_callable_info *info = chipd_callable_inspect(callable);
    json_object *children = put(json, "children", json_object_new_array());
    for (size_t i = 0; i < info->child_count; i++) {
        json_object *child = append(children, json_object_new_object());
        put(child, "id", json_object_new_int(info->children[i].id));
        put_text(child, "name", info->children[i].name);
        say("%schild %d: %s\n", indent, info->children[i].id, info->children[i].name);
        show_callable(child, format("%s  ", indent), worker, info->children[i].kernel);
    }
}

/* show_kernel() shows a kernel's signature. If the worker refuses the kernel, it says so and
 * goes on, so that the others are still shown. */
static void show_kernel(json_object *json, chipd_worker *worker, const chipd_callable *kernel) {
    const chipd_signature *signature = NULL;
    if (chipd_register(worker, kernel, &signature)) {
        put_text(json, "refused", chipd_error());
        say_lines(format("  %-11s%s", "refused", chipd_error()));
    } else {
        show_signature(json, "  ", signature);
    }
}

/* show_kernels() shows each kernel in `names`, the worker's list. A list that was cut ends in
 * dots. */
static void show_kernels(const struct command *command, struct bytes content, chipd_worker *worker,
                         char *names) {
    json_object *list = put(outcome_json(), "kernels", json_object_new_array());
    while (names) {
        const char *name = strsep(&names, " ");
        if (strchr(name, '.')) {
            note("there are more kernels than can be listed; name one as FILE:KERNEL");
            return;
        }
        json_object *json = append(list, json_object_new_object());
        put_text(json, "name", name);
        say("kernel %s\n", name);
        show_kernel(json, worker,
                    callable_load(command, command->operands[0], content, name,
                                  command->values[OPTION_SIGNATURE], NULL));
    }
}

/* find_worker() returns NULL if no worker can be reached. It fails instead if the command line
 * names one. */
static chipd_worker *find_worker(const struct command *command) {
    chipd_worker *worker = NULL;
    chipd_status status = connection_try(command, &worker);
    if (status && (command->values[OPTION_WORKER] || command->values[OPTION_DEVICE]))
        check(status);
    if (status)
        note("kernels' parameters are not shown: %s", chipd_error());
    return worker;
}

static void inspect_program(const struct command *command, struct bytes content) {
    const char *path = command->operands[0];
    format_refuse_foreign(path, content);
    /* A source needs a zero byte after it. */
    content.data = memcpy(allocate(content.size + 1), content.data, content.size);
    const chipd_callable *callable = callable_load_with_options(command, path, content, NULL);
    chipd_worker *worker = find_worker(command);
    chipd_status status = CHIPD_OK;
    if (worker && chipd_callable_inspect(callable)->format != CHIPD_SHARED_OBJECT)
        status = chipd_register(worker, callable, NULL);
    char *names = NULL;
    if (status == CHIPD_ERR_ARGUMENT && !callable_is_packed(path, content))
        names = strstr(format("%s", chipd_error()), BEFORE_KERNEL_NAMES);
    if (!names)
        check(status);
    if (worker)
        say("%-11s%s\n", "device", describe_device(worker));
    show_with_children(outcome_json(), "", names ? NULL : worker, callable);
    if (names)
        show_kernels(command, content, worker, names + strlen(BEFORE_KERNEL_NAMES));
}

static bool holds_tensors(const char *path, struct bytes content) {
    return format_from_content(content) || format_from_extension(path);
}

/* names_a_kernel() says whether an operand is FILE:KERNEL, rather than FILE:KEY, a file or
 * another tensor. */
static bool names_a_kernel(const char *path) {
    return callable_split_kernel_name(&path) && path_exists(path) &&
           !holds_tensors(path, file_map(path));
}

static void run_inspect(const struct command *command) {
    if (names_a_kernel(command->operands[0]))
        command = callable_move_kernel_to_option(command);
    const char *path = command->operands[0];
    if (!path_exists(path)) {
        inspect_tensor(command, path, NULL);
        return;
    }
    struct bytes content = file_map(path);
    const struct recording *recording = recording_open(path, content);
    if (recording) {
        const chipd_callable *recorded = recording_describe(recording);
        say("callable\n");
        show_with_children(put(outcome_json(), "callable", json_object_new_object()), "  ", NULL,
                           recorded);
    } else if (holds_tensors(path, content)) {
        inspect_tensor(command, path, tensor_file_from(path, content));
    } else {
        inspect_program(command, content);
    }
}

const struct verb inspect_verb = {
    .name = "inspect",
    .operands = "FILE[:KERNEL]|TENSOR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Describe a callable, kernels, a recording, a tensor or a file of them",
    .example = "taskctl inspect blas.cl --kernel gemm -D TILE=16",
    .options = OPTION_LIST(BUILD_OPTIONS, WORKER_OPTIONS, OUTPUT_OPTIONS),
    .run = run_inspect,
};

/* taskctl submit */
#include "bindings.h"
#include "connection.h"
#include "outcome.h"
#include "source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint32_t read_axes(const struct command *command, enum option option, uint64_t least,
                          uint64_t sizes[3]) {
    uint32_t rank = 0;
    char *rest = command->values[option] ? format("%s", command->values[option]) : NULL;
    for (const char *size; (size = strsep(&rest, ",x")); rank++) {
        if (rank == 3)
            fail_usage("%s has at most 3 axes", option_name(option));
        sizes[rank] = parse_count(option, size, least, INT64_MAX);
    }
    return rank;
}

static chipd_launch read_launch(const struct command *command) {
    chipd_launch launch = {0};
    launch.rank = read_axes(command, OPTION_GRID, 0, launch.grid);
    read_axes(command, OPTION_BLOCK, 1, launch.block);
    const char *groups = command->values[OPTION_BLOCK_DIM];
    if (groups && launch.rank)
        fail_usage("give --grid or --block-dim, not both");
    if (groups)
        launch.block_dim = (uint32_t)parse_count(OPTION_BLOCK_DIM, groups, 1, UINT32_MAX);
    return launch;
}

static double read_tolerance(const struct command *command, enum option option, double usual) {
    const char *text = command->values[option];
    if (!text)
        return usual;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < 0)
        fail_usage("%s: '%s' is not a number from 0 up", option_name(option), text);
    return value;
}

/* Writes, at the first --save that names a file, all that go into it. */
static void save_to_file(const struct bindings *bindings, const struct binding *save) {
    struct keyed_array *arrays = allocate(bindings->count * sizeof *arrays);
    size_t count = 0;
    bool has_keys = false;
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (at != save && !bindings_share_file(at, save))
            continue;
        if (at < save)
            return;
        const struct array *array =
            &bindings_find(bindings, at->name, OPTION_INOUT, OPTION_OUT)->array;
        arrays[count++] = (struct keyed_array){binding_key(at), *array, array->type};
        has_keys |= at->destination.key != NULL;
    }
    const struct destination *file = &save->destination;
    tensor_file_write(file->path, file->format, arrays, count,
                      has_keys ? tensor_file_to_update(file->path, file->format) : NULL);
}

static void keep_results(const struct bindings *bindings) {
    const struct binding *end = bindings->all + bindings->count;
    for (const struct binding *at = bindings->all; at < end; at++)
        if (at->is_new)
            check(chipd_resident_name(at->array.resident, at->value + 1));
    for (const struct binding *at = bindings->all; at < end; at++) {
        if (at->option != OPTION_SAVE)
            continue;
        const struct array *array =
            &bindings_find(bindings, at->name, OPTION_INOUT, OPTION_OUT)->array;
        if (at->destination.worker)
            store_resident(&at->destination, array, array->type, bindings->cast);
        else
            save_to_file(bindings, at);
    }
}

static void show_result(const struct binding *result, const struct binding *save,
                        json_object *json) {
    const struct array *array = &result->array;
    const char *heading = format("%s: %s", result->name, array_describe(array));
    array_put_layout(json, array);
    if (array->resident) {
        put_text(json, "resident", chipd_resident_inspect(array->resident)->name);
        heading = format("%s in %s", heading, result->value);
    }
    if (save) {
        put_text(json, "saved", save->value);
        say("%s saved to %s\n", heading, save->value);
    } else if (outcome_is_json()) {
        array_put_values(json, array);
    } else {
        say("%s\n%s\n", heading, array_format(array));
    }
}

static void report_results(const struct bindings *bindings, double rtol, double atol) {
    json_object *results = put(outcome_json(), "results", json_object_new_object());
    const char *differences = NULL;
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (!binding_is_result(at))
            continue;
        json_object *json = put(results, at->name, json_object_new_object());
        show_result(at, bindings_find(bindings, at->name, OPTION_SAVE, OPTION_SAVE), json);
        const struct binding *expect =
            bindings_find(bindings, at->name, OPTION_EXPECT, OPTION_EXPECT);
        if (!expect)
            continue;
        const char *difference = array_compare(&at->array, &expect->array, rtol, atol);
        put_flag(json, "as_expected", !difference);
        if (!difference)
            say("%s is as expected\n", at->name);
        else if (differences)
            differences = format("%s\n%s: %s", differences, at->name, difference);
        else
            differences = format("%s: %s", at->name, difference);
    }
    if (!json_object_object_length(results) && bindings->count)
        note("no tensor is --out or --inout, so there is no result");
    if (differences)
        finish_with_difference(differences);
}

void verb_submit(const struct command *command) {
    const char *path = command->operands[0];
    chipd_launch launch = read_launch(command);
    double rtol = read_tolerance(command, OPTION_RTOL, 1e-5);
    double atol = read_tolerance(command, OPTION_ATOL, 1e-8);
    chipd_callable *callable = only_callable_from(command, path, file_read(path));
    struct bindings bindings = bindings_read(command);

    double started = seconds_now();
    chipd_worker *worker = connect_to_worker(command);
    double connected = seconds_now();
    const chipd_signature *signature;
    check(chipd_register(worker, callable, &signature));
    double registered = seconds_now();
    chipd_args *args = bindings_resolve(&bindings, signature);
    double submitted = seconds_now();
    check(chipd_run(worker, callable, args, CHIPD_RUN_CONFIG(.launch = launch)));
    double ran = seconds_now();

    json_object *timings = put(outcome_json(), "timings", json_object_new_object());
    put_number(timings, "connect_ms", 1e3 * (connected - started));
    put_number(timings, "register_ms", 1e3 * (registered - connected));
    put_number(timings, "run_ms", 1e3 * (ran - submitted));
    say("ran %s on %s in %.3f ms\n", base_name(path), describe_device(worker),
        1e3 * (ran - submitted));
    keep_results(&bindings);
    report_results(&bindings, rtol, atol);
}

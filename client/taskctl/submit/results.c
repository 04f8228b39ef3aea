/* Comparing, saving and printing the results of a run. */
#include "client/taskctl/submit/results.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/formats/format.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/operands/destination.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/array_json.h"
#include "client/taskctl/values/compare.h"
#include "client/taskctl/values/print.h"

/* save_to_file() writes all results that go into one file. It does so for the first --save that
 * names the file, and does nothing for the others. */
static void save_to_file(const struct bindings *bindings, const struct binding *save) {
    struct keyed_array *arrays = allocate(bindings->count * sizeof *arrays);
    size_t count = 0;
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (at != save && !bindings_share_file(at, save))
            continue;
        if (at < save)
            return;
        const struct array *array = &bindings_find_if(bindings, at->name, option_is_output)->array;
        arrays[count++] = (struct keyed_array){binding_key(at), *array, array->type};
    }
    const struct destination *file = &save->destination;
    tensor_file_write(file->path, file->format, arrays, count,
                      file->keeps_rest ? tensor_file_to_update(file->path, file->format) : NULL);
}

/* keep_results() names the new resident tensors, and carries out each --save. */
static void keep_results(const struct bindings *bindings) {
    const struct binding *end = bindings->all + bindings->count;
    for (const struct binding *at = bindings->all; at < end; at++)
        if (at->is_new)
            check(chipd_resident_name(at->array.resident, at->value + 1));
    for (const struct binding *at = bindings->all; at < end; at++) {
        if (at->option != OPTION_SAVE)
            continue;
        const struct array *array = &bindings_find_if(bindings, at->name, option_is_output)->array;
        if (at->destination.worker)
            destination_store_resident(&at->destination, array, array->type, bindings->cast);
        else
            save_to_file(bindings, at);
    }
}

/* show_result() reports one result. `save` is NULL unless it has been saved. */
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
    } else if (output_is_json()) {
        array_put_values(json, array);
    } else {
        say("%s\n", heading);
        say_lines(array_format(array));
    }
}

/* add_line() joins two texts with a newline. Either may be NULL. */
static const char *add_line(const char *text, const char *line) {
    if (!text)
        return line;
    return line ? format("%s\n%s", text, line) : text;
}

/* difference_of() says how a result differs from its --expect. It returns NULL if they agree, or
 * if nothing is expected. */
static const char *difference_of(const struct submission *submission,
                                 const struct binding *result) {
    const struct binding *expect =
        bindings_find(&submission->bindings, result->name, OPTION_EXPECT);
    if (!expect)
        return NULL;
    const char *difference =
        array_compare(&result->array, &expect->array, submission->rtol, submission->atol);
    return difference ? format("%s: %s", result->name, difference) : NULL;
}

const char *results_compare(const struct submission *submission) {
    const struct bindings *bindings = &submission->bindings;
    const char *differences = NULL;
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++)
        if (binding_is_result(at))
            differences = add_line(differences, difference_of(submission, at));
    return differences;
}

void results_report(const struct submission *submission, const char *also_differs) {
    const struct bindings *bindings = &submission->bindings;
    keep_results(bindings);
    json_object *results = put(outcome_json(), "results", json_object_new_object());
    const char *differences = NULL;
    for (const struct binding *at = bindings->all; at < bindings->all + bindings->count; at++) {
        if (!binding_is_result(at))
            continue;
        json_object *json = put(results, at->name, json_object_new_object());
        show_result(at, bindings_find(bindings, at->name, OPTION_SAVE), json);
        if (!bindings_find(bindings, at->name, OPTION_EXPECT))
            continue;
        const char *difference = difference_of(submission, at);
        put_flag(json, "as_expected", !difference);
        if (!difference)
            say_in(GREEN, "%s is as expected\n", at->name);
        differences = add_line(differences, difference);
    }
    if (!json_object_object_length(results) && bindings_have(bindings, OPTION_IN) &&
        !json_object_object_get(outcome_json(), "printed"))
        note("no tensor is --out or --inout, so there is no result");
    if (differences || also_differs)
        outcome_fail_difference(add_line(differences, also_differs));
}

#include "tests/fuzz/support/taskctl.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/formats/tensor_file.h"
#include "client/taskctl/values/array_json.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/print.h"
#include "client/taskctl/values/struct_text.h"
#include "client/taskctl/values/type.h"

#include <stdlib.h>

/* A few bytes of input can ask for terabytes of zeros. */
#define MAX_ALLOCATION_BYTES ((size_t)1 << 20)

static bool is_warm;

static void *bounded_calloc(size_t count, size_t size) {
    return is_warm && count * size > MAX_ALLOCATION_BYTES ? NULL : calloc(count, size);
}

#define calloc bounded_calloc
#include "client/taskctl/base/memory.c" // NOLINT(bugprone-suspicious-include)

bool must_succeed;

static void read_nothing(struct stream *stream, void *bytes, size_t size) {
    (void)stream, (void)bytes, (void)size;
}

static void write_nothing(void *sink, const void *bytes, size_t size) {
    (void)sink, (void)bytes, (void)size;
}

/* Has taskctl make what it makes once and keeps in static variables. */
static void warm_up(void) {
    outcome_json();
    struct array array = {{CHIPD_U8}, .count = 1, .stream = &(struct stream){read_nothing}};
    array_emit(&array, (struct element_type){CHIPD_F32}, "", write_nothing, NULL);
    is_warm = true;
}

struct task {
    void (*work)(struct input *);
    struct input input;
};

static void do_task(void *data) {
    struct task *task = data;
    task->work(&task->input);
}

void run_as_command(void (*work)(struct input *), const uint8_t *data, size_t size) {
    if (!is_warm)
        warm_up();
    const void *mark = memory_mark();
    must_succeed = false;
    struct failure failure = outcome_try(do_task, &(struct task){work, {data, size}});
    if (failure.status && failure.status != CHIPD_ERR_NO_MEMORY &&
        failure.status != CHIPD_ERR_LIMIT &&
        (must_succeed || exit_status_of(failure.status) != EXIT_BAD_INPUT))
        fuzz_fail(__FILE__, __LINE__, format("this refusal is right: %s", failure.message));
    memory_rewind(mark);
}

const char *take_word(struct input *input) {
    char *text = take_text(input);
    at_end(free, text);
    return text;
}

void show_array(const struct array *array) {
    array_describe(array);
    array_format(array);
    if (array->type.record)
        record_as_struct(array->type.record, "record");
    output_use_json();
    array_put_values(json_for_command(json_object_new_object()), array);
}

/* Padding does not count. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as records nest
static bool arrays_are_same(const struct array *a, const struct array *b) {
    if (!shapes_agree(a, b) || a->type.dtype != b->type.dtype)
        return false;
    struct array first = array_flatten(a, "first"), second = array_flatten(b, "second");
    if (!a->type.record)
        return memcmp(first.data, second.data, a->count * type_bytes(a->type)) == 0;
    const chipd_record_info *info = chipd_record_inspect(a->type.record);
    for (const chipd_field *at = info->fields; at < info->fields + info->field_count; at++) {
        const chipd_field *twin = record_find_field(b->type.record, at->name);
        REQUIRE(twin && twin->offset == at->offset && field_size(twin) == field_size(at));
        /* A nested record may come back as a vector, or as bytes if it is all padding. */
        if (at->record && !twin->record)
            continue;
        struct array one = array_field(&first, at->name, "first"),
                     other = array_field(&second, at->name, "second");
        if (!arrays_are_same(&one, &other))
            return false;
    }
    return type_bytes(a->type) == type_bytes(b->type);
}

void check_saves_as_it_is(const struct array *array, enum file_format format) {
    static const char *path;
    path = path ? path : fuzz_path("saved");
    must_succeed = true;
    tensor_file_write(path, format, &(struct keyed_array){"key", *array, type_native(array->type)},
                      1, NULL);
    struct tensor_file *file = tensor_file_open_existing(path, format);
    REQUIRE(file && file->count == 1);
    struct array again = array_load(tensor_file_read(file, 0, READ_ELEMENTS), path);
    REQUIRE(arrays_are_same(array, &again));
    must_succeed = false;
    remove(path);
}

/* The public calls that build an argument list. Each put_*() function adds one kind of argument. */
#include "client/lib/args/args.h"

#include "core/tensor/copy.h"
#include "core/tensor/record.h"

#include <string.h>

chipd_status chipd_args_create(chipd_args **out) {
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the argument list");
    *out = calloc(1, sizeof **out);
    return *out ? CHIPD_OK : FAIL_NO_MEMORY();
}

void chipd_args_destroy(chipd_args *args) {
    if (!args)
        return;
    error_clear(&args->error);
    for (size_t i = 0; i < args->capacity; i++)
        arena_release(&args->listed[i].arena);
    free(args->listed);
    free(args);
}

void chipd_args_clear(chipd_args *args) {
    if (!args)
        return;
    args->count = 0;
    args->tensor_count = 0;
    error_clear(&args->error);
}

static chipd_status make_room(chipd_args *args) {
    if (args->count < args->capacity)
        return CHIPD_OK;
    size_t capacity = max_u64(8, 2 * args->capacity);
    struct listed_argument *larger = realloc(args->listed, capacity * sizeof *larger);
    if (!larger)
        return FAIL_NO_MEMORY();
    for (size_t i = args->capacity; i < capacity; i++)
        larger[i].arena = (struct arena){0};
    args->listed = larger;
    args->capacity = capacity;
    return CHIPD_OK;
}

/* find_slot() returns the index of the argument with this name, or else the count. */
static size_t find_slot(const chipd_args *args, const char *name) {
    if (!*name)
        return args->count;
    size_t index = 0;
    while (index < args->count && strcmp(args->listed[index].name, name) != 0)
        index++;
    return index;
}

/* put() appends an argument, or replaces the one that has its name. The caller fills in the rest of
 * `*out`. */
static chipd_status put(chipd_args *args, const char *name, const struct argument *argument,
                        struct listed_argument **out) {
    if (!name)
        name = "";
    TRY(text_check_name(name));
    size_t index = find_slot(args, name);
    bool is_new = index == args->count;
    size_t count = is_new ? args->count + 1 : args->count;
    size_t tensor_count = args->tensor_count;
    if (!is_new && is_tensor(args->listed[index].argument.tag))
        tensor_count--;
    if (is_tensor(argument->tag))
        tensor_count++;
    TRY(bind_check_counts(tensor_count, count - tensor_count));
    if (is_new)
        TRY(make_room(args));
    args->count = count;
    args->tensor_count = tensor_count;
    struct listed_argument *listed = &args->listed[index];
    listed->argument = *argument;
    listed->operand = (struct operand){.flags = 0};
    listed->same_as = NULL;
    arena_reset(&listed->arena);
    memcpy(listed->name, name, strlen(name) + 1);
    *out = listed;
    return CHIPD_OK;
}

static chipd_status put_tensor(chipd_args *args, const char *name, chipd_direction tag,
                               const chipd_tensor *given) {
    if (!is_read(tag) && !is_written(tag))
        return FAIL(CHIPD_ERR_ARGUMENT, "a tensor's tag is CHIPD_IN, CHIPD_OUT or CHIPD_INOUT");
    struct operand operand;
    TRY(operand_read(given, is_written(tag), &operand));
    const struct view *view = &operand.view;
    struct argument argument = {.tag = tag, .type = operand.cast_to, .rank = view->rank};
    TRY(type_tensor_bytes(argument.type, view->rank, view->shape, &argument.bytes));
    if (is_read(tag))
        TRY(copy_check_types(argument.type, view->type));
    if (is_written(tag))
        TRY(copy_check_types(view->type, argument.type));
    struct listed_argument *listed = NULL;
    TRY(put(args, name, &argument, &listed));
    listed->operand = operand;
    TRY(record_copy(&listed->arena, argument.type.record, RECORD_NATIVE,
                    &listed->argument.type.record));
    TRY(record_copy(&listed->arena, view->type.record, RECORD_AS_IT_IS,
                    &listed->operand.view.type.record));
    listed->is_plain = type_equal(listed->argument.type, view->type) && view_is_plain(view);
    view_strides(view, listed->strides);
    if (view->rank)
        memcpy(listed->shape, view->shape, view->rank * sizeof *view->shape);
    return CHIPD_OK;
}

/* put_record_or_vector() copies a struct or a vector that the kernel takes by value. */
static chipd_status put_record_or_vector(chipd_args *args, const char *name,
                                         const chipd_tensor *given) {
    struct operand operand;
    TRY(operand_read(given, false, &operand));
    uint64_t count = view_count(&operand.view);
    bool is_record = operand.cast_to.record != NULL;
    uint64_t max_count = is_record ? 1 : MAX_LANES;
    if (operand.worker || !count || count > max_count) {
        struct text got = TEXT_ON_STACK(512);
        text_add_tensor(&got, operand.view.type, operand.view.rank, operand.view.shape);
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "a value is one record, or up to %d lanes, in the caller's memory, not %s%s",
                    MAX_LANES, operand.worker ? "a resident " : "", got.buffer);
    }
    TRY(copy_check_types(operand.cast_to, operand.view.type));
    struct listed_argument *listed = NULL;
    struct argument value = {
        .tag = CHIPD_SCALAR, .type.dtype = operand.cast_to.dtype, .rank = is_record ? 0 : 1};
    TRY(put(args, name, &value, &listed));
    struct argument *argument = &listed->argument;
    TRY(record_copy(&listed->arena, operand.cast_to.record, RECORD_NATIVE, &argument->type.record));
    listed->shape[0] = (int64_t)count;
    size_t size = count * type_size(argument->type);
    void *bytes = arena_alloc(&listed->arena, size);
    if (!bytes)
        return FAIL_NO_MEMORY();
    host_pack(bytes, argument->type, &operand.view, COPY_IS_LAST);
    argument->value = (struct scalar){CHIPD_RECORD, .borrowed = {bytes, size}};
    return CHIPD_OK;
}

static chipd_status put_value(chipd_args *args, const char *name, chipd_direction tag,
                              struct scalar value) {
    struct listed_argument *listed;
    return put(args, name, &(struct argument){.tag = tag, .value = value}, &listed);
}

static chipd_status put_scalar(chipd_args *args, const char *name, chipd_dtype dtype,
                               const void *bytes) {
    if (!dtype_of(dtype) || !bytes)
        return FAIL(CHIPD_ERR_ARGUMENT, "a scalar needs an element type and a value");
    struct scalar value = {.dtype = dtype, .bytes = {0}};
    memcpy(value.bytes, bytes, chipd_dtype_size(dtype));
    return put_value(args, name, CHIPD_SCALAR, value);
}

static chipd_status check_list(const chipd_args *args) {
    return args ? CHIPD_OK : FAIL(CHIPD_ERR_ARGUMENT, "there is no argument list");
}

/* note_outcome() names the argument in an error, and keeps the first error in the list. A caller
 * may therefore check only the run. */
static chipd_status note_outcome(chipd_args *args, const char *name, chipd_status status) {
    if (status)
        error_prepend("argument %s", ARGUMENT_LABEL(name, args->count));
    return error_save(&args->error, status);
}

chipd_status chipd_args_tensor(chipd_args *args, const char *name, chipd_direction tag,
                               const chipd_tensor *tensor) {
    TRY(check_list(args));
    return note_outcome(args, name, put_tensor(args, name, tag, tensor));
}

chipd_status chipd_args_scalar(chipd_args *args, const char *name, chipd_dtype dtype,
                               const void *value) {
    TRY(check_list(args));
    return note_outcome(args, name, put_scalar(args, name, dtype, value));
}

chipd_status chipd_args_value(chipd_args *args, const char *name, const chipd_tensor *value) {
    TRY(check_list(args));
    return note_outcome(args, name, put_record_or_vector(args, name, value));
}

chipd_status chipd_args_null(chipd_args *args, const char *name) {
    struct argument null = {.tag = CHIPD_IN, .is_null = true};
    struct listed_argument *listed;
    TRY(check_list(args));
    return note_outcome(args, name, put(args, name, &null, &listed));
}

static chipd_status put_same(chipd_args *args, const char *name, const char *other) {
    if (!other || !*other)
        return FAIL(CHIPD_ERR_ARGUMENT, "the other one needs a name");
    struct listed_argument *listed = NULL;
    TRY(put(args, name, &(struct argument){.tag = CHIPD_IN}, &listed));
    listed->same_as = arena_string(&listed->arena, other);
    return listed->same_as ? CHIPD_OK : FAIL_NO_MEMORY();
}

chipd_status chipd_args_same(chipd_args *args, const char *name, const char *other) {
    TRY(check_list(args));
    return note_outcome(args, name, put_same(args, name, other));
}

chipd_status chipd_args_int(chipd_args *args, const char *name, int64_t value) {
    return chipd_args_scalar(args, name, CHIPD_I64, &value);
}

chipd_status chipd_args_float(chipd_args *args, const char *name, double value) {
    return chipd_args_scalar(args, name, CHIPD_F64, &value);
}

static chipd_status add_word(chipd_args *args, const char *name, chipd_direction tag,
                             uint64_t word) {
    struct scalar value = {.bytes = {0}};
    value.word = word;
    TRY(check_list(args));
    return note_outcome(args, name, put_value(args, name, tag, value));
}

chipd_status chipd_args_word(chipd_args *args, const char *name, uint64_t word) {
    return add_word(args, name, CHIPD_SCALAR, word);
}

chipd_status chipd_args_local(chipd_args *args, const char *name, uint64_t bytes) {
    return add_word(args, name, CHIPD_LOCAL, bytes);
}

chipd_status args_view(const chipd_args *args, size_t room, struct arena *arena,
                       struct argument **out) {
    TRY(error_restore(&args->error));
    struct argument *view = arena_alloc(arena, max_u64(args->count, room) * sizeof *view);
    if (!view)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < args->count; i++) {
        const struct listed_argument *listed = &args->listed[i];
        view[i] = listed->argument;
        view[i].name = *listed->name ? listed->name : NULL;
        view[i].shape = listed->shape;
        for (size_t j = 0; listed->same_as && j < args->count; j++)
            if (strcmp(args->listed[j].name, listed->same_as) == 0)
                view[i].same_as = (uint16_t)(j + 1);
        if (listed->same_as && !view[i].same_as)
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "argument %s is to be the same as '%s', which is not given",
                        ARGUMENT_LABEL(view[i].name, i), listed->same_as);
    }
    *out = view;
    return bind_resolve_same(view, args->count);
}

chipd_status chipd_signature_shape(const chipd_signature *signature, const chipd_args *args,
                                   const char *name, uint32_t *rank,
                                   int64_t shape[CHIPD_MAX_RANK]) {
    if (!args || !name || !rank || !shape)
        return FAIL(CHIPD_ERR_ARGUMENT, "finding a shape needs arguments, a name and room");
    if (!signature)
        return FAIL(CHIPD_ERR_NOT_FOUND, "no shape is declared for '%s'", name);
    CLEANUP(arena_release) struct arena scratch = {0};
    struct argument *view = NULL;
    TRY(args_view(args, 0, &scratch, &view));
    return bind_infer_shape(signature, view, args->count, name, rank, shape);
}

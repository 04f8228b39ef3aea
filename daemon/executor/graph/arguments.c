#include "daemon/executor/graph/arguments.h"

#include "daemon/executor/graph/views.h"

#include <string.h>

chipd_status argument_table_init(struct argument_table *table, const struct stage *stage,
                                 struct storage_table *storages) {
    const struct run *run = stage->run;
    *table = (struct argument_table){
        .run = run,
        .storages = storages,
        .tensors = arena_array(&run->op->arena, run->count, sizeof(storage *))};
    if (!table->tensors)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < run->count; i++) {
        const struct argument *argument = &run->arguments[i];
        if (!is_tensor(argument->tag)) {
            table->scalar_count++;
            continue;
        }
        table->tensor_count++;
        /* The launch rules have seen to it that no others share memory that is written. */
        if (argument->same_as)
            continue;
        storage *made = storage_create(storages, STORAGE_ARGUMENT);
        if (!made)
            return FAIL_NO_MEMORY();
        made->memory = stage->tensors[i].on_device.memory;
        made->offset = stage->tensors[i].on_device.offset;
        made->size = argument->bytes;
        made->is_input = argument->tag == CHIPD_IN;
        made->is_null = argument->is_null;
        made->argument = i;
        table->tensors[i] = made;
    }
    return CHIPD_OK;
}

static chipd_status find_argument(const struct run *run, bool tensor, const char *name,
                                  size_t position, size_t *index) {
    const chipd_signature *signature = run->op->program->signature;
    const char *kind = tensor ? "tensor" : "scalar";
    size_t seen = 0;
    for (size_t at = 0; at < run->count; at++) {
        *index = run->order[at];
        if (is_tensor(run->arguments[*index].tag) != tensor)
            continue;
        const char *own = signature ? signature->parameters[at].name : run->arguments[*index].name;
        if (name ? own && strcmp(own, name) == 0 : seen == position)
            return CHIPD_OK;
        seen++;
    }
    if (name)
        return FAIL(CHIPD_ERR_ARGUMENT, "the orchestration wants a %s named '%s'%s%s", kind, name,
                    signature ? ", and its signature is " : "", signature ? signature->text : "");
    return FAIL(CHIPD_ERR_ARGUMENT,
                "the orchestration wants the %s at index %zu, and the run has %zu", kind, position,
                seen);
}

chipd_status argument_get_tensor(const struct argument_table *table, const char *name,
                                 size_t position, chipd_orch_tensor *out) {
    size_t index = 0;
    TRY(find_argument(table->run, true, name, position, &index));
    const struct argument *argument = &table->run->arguments[index];
    storage *in = table->tensors[argument->same_as ? argument->same_as - 1U : index];
    if (in->is_null)
        tensor_make_dense(table->storages, in, (struct type){CHIPD_F32}, 1, &(int64_t){0}, out);
    else
        tensor_make_dense(table->storages, in, argument->type, argument->rank, argument->shape,
                          out);
    return CHIPD_OK;
}

chipd_status argument_get_scalar(const struct argument_table *table, const char *name,
                                 size_t position, chipd_dtype dtype, struct scalar *value) {
    size_t index = 0;
    TRY(find_argument(table->run, false, name, position, &index));
    const struct argument *argument = &table->run->arguments[index];
    if (dtype || argument->value.dtype == CHIPD_RECORD)
        TRY_IN(scalar_convert(value, dtype ? dtype : CHIPD_U64, &argument->value), "argument %s",
               ARGUMENT_LABEL(name ? name : argument->name, index));
    else
        value->word = argument->value.word;
    return CHIPD_OK;
}

chipd_status argument_get_struct(const struct argument_table *table, const char *name,
                                 size_t position, void *out, size_t size) {
    size_t index = 0;
    TRY(find_argument(table->run, false, name, position, &index));
    const struct argument *argument = &table->run->arguments[index];
    if (argument->value.dtype != CHIPD_RECORD || scalar_size(&argument->value) != size)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "argument %s is a %s of %zu bytes, and the orchestration wants a struct of %zu",
                    ARGUMENT_LABEL(name ? name : argument->name, index),
                    argument->type.record ? "record" : "number", scalar_size(&argument->value),
                    size);
    memcpy(out, scalar_bytes(&argument->value), size);
    return CHIPD_OK;
}

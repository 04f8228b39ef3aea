/* The run's arguments, as an orchestration sees them. */
#include "daemon/executor/graph/graph.h"

#include <string.h>

/* Staging sees to it that no two share memory that is written, except as `same_as` says. */
chipd_status arguments_adopt(struct graph *graph) {
    const struct run *run = graph->run;
    graph->arguments = arena_array(&run->op->arena, run->count, sizeof(void *));
    if (!graph->arguments)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < run->count; i++) {
        const struct argument *argument = &run->arguments[i];
        graph->public.tensor_count += is_tensor(argument->tag);
        if (!is_tensor(argument->tag) || argument->same_as)
            continue;
        storage *made = graph->arguments[i] = storage_create(graph);
        if (!made)
            return FAIL_NO_MEMORY();
        made->memory = run->placed[i].on_device.memory;
        made->offset = run->placed[i].on_device.offset;
        made->size = argument->bytes;
        made->is_input = argument->tag == CHIPD_IN;
        made->argument = &run->placed[i];
        made->is_null = argument->is_null;
    }
    graph->public.scalar_count = run->count - graph->public.tensor_count;
    return CHIPD_OK;
}

/* Names and positions are the signature's if there is one, else those that the caller gave. */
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

chipd_status argument_tensor(struct graph *graph, const char *name, size_t position,
                             chipd_orch_tensor *out) {
    size_t index = 0;
    TRY(find_argument(graph->run, true, name, position, &index));
    const struct argument *argument = &graph->run->arguments[index];
    storage *in = graph->arguments[argument->same_as ? argument->same_as - 1U : index];
    if (in->is_null)
        tensor_make_dense(graph, in, (struct type){CHIPD_F32}, 1, &(int64_t){0}, out);
    else
        tensor_make_dense(graph, in, argument->type, argument->rank, argument->shape, out);
    return CHIPD_OK;
}

chipd_status argument_scalar(const struct run *run, const char *name, size_t position,
                             chipd_dtype dtype, struct scalar *value) {
    size_t index = 0;
    TRY(find_argument(run, false, name, position, &index));
    const struct argument *argument = &run->arguments[index];
    if (dtype || argument->value.dtype == CHIPD_RECORD)
        TRY_IN(scalar_convert(value, dtype ? dtype : CHIPD_U64, &argument->value), "argument %s",
               ARGUMENT_LABEL(name ? name : argument->name, index));
    else
        value->word = argument->value.word;
    return CHIPD_OK;
}

chipd_status argument_struct(const struct run *run, const char *name, size_t position, void *out,
                             size_t size) {
    size_t index = 0;
    TRY(find_argument(run, false, name, position, &index));
    const struct argument *argument = &run->arguments[index];
    if (argument->value.dtype != CHIPD_RECORD || scalar_size(&argument->value) != size)
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "argument %s is a %s of %zu bytes, and the orchestration wants a struct of %zu",
                    ARGUMENT_LABEL(name ? name : argument->name, index),
                    argument->type.record ? "record" : "number", scalar_size(&argument->value),
                    size);
    memcpy(out, scalar_bytes(&argument->value), size);
    return CHIPD_OK;
}
